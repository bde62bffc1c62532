#include "io/lists/image_folder.h"

#include "common/errors.h"

#include <dirent.h>
#include <fcntl.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <sys/stat.h>

enum {
    MAX_DEPTH = 6,       /* of a search, which links could lead in a circle */
    COST_OF_OPENING = 20 /* a folder, in entries */
};

bool lp_has_image_extension(const char *path) {
    return av_match_ext(path,
                        "jpg,jpeg,jpe,jfif,mpo,png,tif,tiff,pgm,ppm,pbm,pnm,pam,webp,bmp,jp2,jxl,dpx,exr,"
                        "avif,heic,heif,hif");
}

bool lp_has_raw_extension(const char *path) {
    return av_match_ext(path,
                        "dng,nef,nrw,cr2,cr3,crw,arw,sr2,srf,raf,orf,rw2,rwl,pef,srw,x3f,3fr,fff,iiq,erf,"
                        "mef,mos,mrw,kdc,dcr,gpr");
}

typedef enum entry_kind { OTHER, IMAGE, RAW, FOLDER, NO_MORE, FAILED } entry_kind;

/* After FAILED, errno has the cause. */
static entry_kind next_entry(DIR *folder, const char **name) {
    errno = 0;
    const struct dirent *entry = readdir(folder);
    if (!entry)
        return errno ? FAILED : NO_MORE;
    *name = entry->d_name;
    if (**name == '.')
        return OTHER;
    struct stat facts = {.st_mode = DTTOIF(entry->d_type)};
    if ((entry->d_type == DT_LNK || entry->d_type == DT_UNKNOWN) &&
        fstatat(dirfd(folder), *name, &facts, 0) != 0) {
        if (!lp_is_bad_path(errno))
            return FAILED;
        facts.st_mode = S_IFREG; /* a broken link keeps its place */
    }
    if (!S_ISREG(facts.st_mode))
        return S_ISDIR(facts.st_mode) ? FOLDER : OTHER;
    if (lp_has_image_extension(*name))
        return IMAGE;
    return lp_has_raw_extension(*name) ? RAW : OTHER;
}

static int compare_paths(const void *a, const void *b) {
    return av_strcasecmp(*(const char *const *)a, *(const char *const *)b);
}

/* A twin's path starts as the RAW file's does, up to and with the point of its extension. */
static int compare_with_twin(const void *raw, const void *image) {
    size_t length = (size_t)(strrchr(raw, '.') + 1 - (const char *)raw);
    return av_strncasecmp(raw, *(const char *const *)image, length);
}

static void drop_developed_raws(lp_image_folder *folder) {
    lp_paths *images = &folder->images, *raws = &folder->raws;
    if (images->count == 0 || raws->count == 0)
        return;
    qsort((void *)images->items, (size_t)images->count, sizeof *images->items, compare_paths);
    for (int i = raws->count - 1; i >= 0; i--) {
        if (bsearch(raws->items[i], (void *)images->items, (size_t)images->count, sizeof *images->items,
                    compare_with_twin)) {
            av_free(raws->items[i]);
            raws->items[i] = raws->items[--raws->count];
        }
    }
}

latchpipe_status lp_image_folder_read(const char *path, lp_image_folder *folder, latchpipe_error *error) {
    *folder = (lp_image_folder){0};
    DIR *entries = opendir(path);
    if (!entries)
        return lp_cannot_read(path, errno, error);
    lp_paths *const lists[] = {
        [IMAGE] = &folder->images, [RAW] = &folder->raws, [FOLDER] = &folder->subfolders};
    latchpipe_status status = LATCHPIPE_OK;
    const char *name = NULL;
    for (entry_kind kind; status == LATCHPIPE_OK && (kind = next_entry(entries, &name)) != NO_MORE;) {
        if (kind == FAILED)
            status = lp_cannot_read(path, errno, error);
        else if (kind != OTHER)
            status = lp_paths_add(lists[kind], av_append_path_component(path, name), error);
    }
    closedir(entries);
    drop_developed_raws(folder);
    return status;
}

void lp_image_folder_free(lp_image_folder *folder) {
    lp_paths_free(&folder->images);
    lp_paths_free(&folder->subfolders);
    lp_paths_free(&folder->raws);
}

int lp_count_images(const char *path, int most) {
    DIR *entries = opendir(path);
    if (!entries)
        return 0;
    int count = 0;
    const char *name = NULL;
    for (entry_kind kind; count < most && (kind = next_entry(entries, &name)) != NO_MORE && kind != FAILED;)
        count += kind == IMAGE;
    closedir(entries);
    return count;
}

// NOLINTNEXTLINE(misc-no-recursion)
static latchpipe_status search(const char *path, int level, int *budget, int *depth, latchpipe_error *error) {
    *budget -= COST_OF_OPENING;
    DIR *entries = opendir(path);
    if (!entries)
        return lp_is_bad_path(errno) ? LATCHPIPE_OK : lp_cannot_read(path, errno, error);
    latchpipe_status status = LATCHPIPE_OK;
    const char *name = NULL;
    for (entry_kind kind; status == LATCHPIPE_OK && !*depth && --*budget > 0 &&
                          (kind = next_entry(entries, &name)) != NO_MORE;) {
        if (kind == FAILED) {
            status = lp_cannot_read(path, errno, error);
        } else if (kind == IMAGE) {
            *depth = level;
        } else if (kind == FOLDER && level < MAX_DEPTH) {
            char *below = av_append_path_component(path, name);
            status = below ? search(below, level + 1, budget, depth, error) : lp_out_of_memory(error);
            av_free(below);
        }
    }
    closedir(entries);
    return status;
}

latchpipe_status lp_find_image_below(const char *path, int *budget, int *depth, latchpipe_error *error) {
    *depth = 0;
    return search(path, 1, budget, depth, error);
}
