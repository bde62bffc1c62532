#include "io/export/colmap_images.h"

#include "io/files/atomic_output.h"
#include "io/files/find_source.h"
#include "io/files/paths.h"
#include "io/files/read_file.h"
#include "io/image/rgb.h"

#include <errno.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>
#include <sys/stat.h>
#include <unistd.h>

static const char READ_BY_COLMAP[] = "jpg,jpeg,jpe,jfif,png,tif,tiff,pgm,ppm,bmp";
enum { MAX_IMAGE_BYTES = 1 << 30, LEAST_DIGITS = 6 };

typedef struct lp_file_identity {
    uint64_t device, inode;
} identity;

static bool identify(const char *path, identity *file) {
    struct stat facts;
    if (stat(path, &facts) != 0)
        return false;
    *file = (identity){facts.st_dev, facts.st_ino};
    return true;
}

static int compare_identities(const void *a, const void *b) {
    return memcmp(a, b, sizeof(identity));
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static void note_original(lp_colmap_images *images, const latchpipe_file *file, const latchpipe_frame *frame,
                          const char *source) {
    char path[PATH_MAX];
    if (lp_find_source_file(file, frame, source, path))
        images->original_count += identify(path, &images->originals[images->original_count]);
}

latchpipe_status lp_colmap_images_open(lp_colmap_images *images, const latchpipe_file *file,
                                       const char *source, latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    images->names = (const char **)calloc((size_t)info->totals.frames + 1, sizeof *images->names);
    images->originals = calloc(2 * (size_t)info->totals.frames + 1, sizeof *images->originals);
    if (!images->names || !images->originals)
        return lp_out_of_memory(error);
    for (int64_t i = 0; i < info->totals.frames; i++) {
        latchpipe_frame frame;
        latchpipe_status status = latchpipe_file_read(file, i, &frame, error);
        if (status)
            return status;
        images->digits = FFMAX(LEAST_DIGITS, snprintf(NULL, 0, "%" PRId64, frame.index));
        if (!frame.name)
            continue;
        images->names[images->name_count++] = frame.name;
        note_original(images, file, &frame, NULL);
        if (source)
            note_original(images, file, &frame, source);
    }
    qsort(images->originals, images->original_count, sizeof *images->originals, compare_identities);
    qsort((void *)images->names, images->name_count, sizeof *images->names, compare_names);
    for (size_t i = 1; i < images->name_count; i++)
        if (strcmp(images->names[i - 1], images->names[i]) == 0)
            return latchpipe_fail(
                error, LATCHPIPE_ERROR_INPUT,
                "%s: has the image '%s' more than once, and COLMAP takes each name only once", info->path,
                images->names[i]);
    return LATCHPIPE_OK;
}

/* Whether the file is the start of `bytes`, or with `whole`, all of them. */
static bool holds(const char *path, const uint8_t *bytes, size_t size, bool whole) {
    uint8_t *found = NULL;
    unsigned capacity = 0;
    size_t found_size = 0;
    bool same = lp_read_file(path, size, &found, &capacity, &found_size, NULL) == LATCHPIPE_OK &&
                (found_size == size || !whole) && memcmp(found, bytes, found_size) == 0;
    av_free(found);
    return same;
}

/* A copy bears no mark, so it is known by its bytes. One that is already there may be the source itself. */
static latchpipe_status write_copy(latchpipe_destination destination, const char *source,
                                   const uint8_t *bytes, size_t size, latchpipe_error *error) {
    static const lp_file_kind kind = {.noun = "copy of that image", .signature = ""};
    char partial[PATH_MAX + sizeof LP_PARTIAL_SUFFIX];
    (void)snprintf(partial, sizeof partial, "%s" LP_PARTIAL_SUFFIX, destination.path);
    if (holds(destination.path, bytes, size, true))
        return LATCHPIPE_OK;
    destination.force |= access(destination.path, F_OK) != 0 && holds(partial, bytes, size, false);
    lp_atomic_output file;
    latchpipe_status status = lp_atomic_output_create(&file, &destination, &kind, &source, 1, error);
    if (!status)
        status = lp_atomic_output_write(&file, bytes, size, error);
    if (!status)
        status = lp_atomic_output_commit(&file, error);
    lp_atomic_output_close(&file, false);
    return status;
}

static latchpipe_status copy(const char *source, const latchpipe_destination *destination,
                             latchpipe_error *error) {
    uint8_t *bytes = NULL;
    unsigned capacity = 0;
    size_t size = 0;
    latchpipe_status status = lp_read_file(source, MAX_IMAGE_BYTES, &bytes, &capacity, &size, error);
    if (!status)
        status = write_copy(*destination, source, bytes, size, error);
    av_free(bytes);
    return status;
}

static latchpipe_status encode(const char *source, const lp_picture *decoded,
                               const latchpipe_destination *destination, latchpipe_error *error) {
    lp_rgb picture = {0};
    lp_rgb_format format = LP_RGB_PNG;
    lp_rgb_format_of(destination->path, &format);
    latchpipe_status status = lp_refuse_if_input(destination->path, &source, 1, error);
    if (!status)
        status = lp_rgb_of(decoded, &picture, error);
    if (!status)
        status = lp_rgb_save(&picture, format, destination, error);
    free(picture.pixels);
    return status;
}

/* A name comes from a file, so it must not be able to lead out of the folder. */
static bool stays_inside(const char *name) {
    return *name && *name != '/' && strncmp(name, "../", 3) != 0 && !strstr(name, "/../");
}

/* Adds ".png" until the name is no other still's. A name that has that ending never comes here, so no two
 * results are equal. */
static char *name_as_png(const lp_colmap_images *images, const char *name) {
    char *longer = av_asprintf("%s.png", name);
    while (longer && bsearch((const void *)&longer, (const void *)images->names, images->name_count,
                             sizeof *images->names, compare_names)) {
        char *taken = longer;
        longer = av_asprintf("%s.png", taken);
        av_free(taken);
    }
    return longer;
}

/* An image that meets its own original is spared by `copy` and `encode`. */
static latchpipe_status spare_others(const lp_colmap_images *images, const char *path, const char *source,
                                     latchpipe_error *error) {
    identity existing, own;
    if (!identify(path, &existing) || (identify(source, &own) && compare_identities(&existing, &own) == 0) ||
        !bsearch(&existing, images->originals, images->original_count, sizeof existing, compare_identities))
        return LATCHPIPE_OK;
    return lp_refuse_if_input(path, &path, 1, error);
}

latchpipe_status lp_colmap_save_image(const lp_colmap_images *images, const latchpipe_frame *frame,
                                      const char *source, const lp_picture *decoded, char **name,
                                      latchpipe_error *error) {
    if (frame->name && !stays_inside(frame->name))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the image name '%s' leads out of its folder",
                              frame->name);
    lp_rgb_format format = LP_RGB_PNG;
    bool unchanged = frame->name && decoded->orientation <= 1 && !decoded->damaged &&
                     av_match_ext(frame->name, READ_BY_COLMAP) &&
                     av_pix_fmt_desc_get(decoded->frame->format)->comp[0].depth == 8;
    if (!frame->name)
        *name = av_asprintf("%0*" PRId64 ".jpg", images->digits, frame->index);
    else if (unchanged || lp_rgb_format_of(frame->name, &format))
        *name = av_strdup(frame->name);
    else
        *name = name_as_png(images, frame->name);
    char *path = *name ? av_append_path_component(images->folder.path, *name) : NULL;
    if (!path)
        return lp_out_of_memory(error);
    const latchpipe_destination destination = {path, .force = images->folder.force};
    latchpipe_status status = spare_others(images, path, source, error);
    if (!status)
        status = lp_make_folders_for(path, error);
    if (!status)
        status = unchanged ? copy(source, &destination, error) : encode(source, decoded, &destination, error);
    av_free(path);
    return status;
}

void lp_colmap_images_close(lp_colmap_images *images) {
    free((void *)images->names);
    free(images->originals);
}
