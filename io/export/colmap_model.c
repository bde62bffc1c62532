#include "io/export/colmap_model.h"

#include "common/errors.h"

#include <dirent.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>

static const char *const MODEL_FILES[] = {
    "cameras.bin", "images.bin",   "points3D.bin", "rigs.bin",   "frames.bin",  "cameras.txt",
    "images.txt",  "points3D.txt", "rigs.txt",     "frames.txt", "project.ini",
};

static latchpipe_status add_model_files(lp_paths *models, const char *folder, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (size_t i = 0; !status && i < FF_ARRAY_ELEMS(MODEL_FILES); i++) {
        char path[PATH_MAX];
        struct stat facts;
        status = lp_path_in(folder, MODEL_FILES[i], path, error);
        if (!status && lstat(path, &facts) == 0)
            status = lp_paths_add(models, av_strdup(path), error);
        else if (!status && errno != ENOENT)
            status = lp_cannot_read(path, errno, error);
    }
    return status;
}

/* Of a link to a model that is kept elsewhere, only the link counts. */
static latchpipe_status add_numbered(lp_paths *models, const char *sparse, const char *name,
                                     latchpipe_error *error) {
    char path[PATH_MAX];
    struct stat facts;
    int before = models->count;
    latchpipe_status status = lp_path_in(sparse, name, path, error);
    if (status)
        return status;
    if (lstat(path, &facts) != 0)
        return lp_cannot_read(path, errno, error);
    if (S_ISDIR(facts.st_mode))
        status = add_model_files(models, path, error);
    if (!status && (models->count > before || S_ISLNK(facts.st_mode)))
        status = lp_paths_add(models, av_strdup(path), error);
    return status;
}

latchpipe_status lp_colmap_models_find(lp_paths *models, const char *sparse, latchpipe_error *error) {
    DIR *folder = opendir(sparse);
    if (!folder)
        return errno == ENOENT ? LATCHPIPE_OK : lp_cannot_write(sparse, errno, error);
    latchpipe_status status = add_model_files(models, sparse, error);
    while (!status) {
        errno = 0;
        const struct dirent *entry = readdir(folder);
        if (!entry) {
            status = errno ? lp_cannot_read(sparse, errno, error) : LATCHPIPE_OK;
            break;
        }
        if (!entry->d_name[strspn(entry->d_name, "0123456789")])
            status = add_numbered(models, sparse, entry->d_name, error);
    }
    closedir(folder);
    return status;
}

latchpipe_status lp_colmap_models_remove(const lp_paths *models, latchpipe_error *error) {
    for (int i = 0; i < models->count; i++)
        if (remove(models->items[i]) != 0 && errno != ENOENT && errno != ENOTEMPTY)
            return lp_cannot_write(models->items[i], errno, error);
    return LATCHPIPE_OK;
}
