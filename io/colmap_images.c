#include "io/colmap_images.h"

#include "io/byte_source.h"
#include "io/outfile.h"
#include "io/rgb.h"

#include <errno.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>
#include <sys/stat.h>
#include <unistd.h>

static const char READ_BY_COLMAP[] = "jpg,jpeg,jpe,jfif,png,tif,tiff,pgm,ppm,bmp";
enum { MAX_IMAGE_BYTES = 1 << 30 };

latchpipe_status lp_make_folders_for(const char *path, latchpipe_error *error) {
    char folder[PATH_MAX];
    av_strlcpy(folder, path, sizeof folder);
    for (char *slash = folder; (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = 0;
        if (mkdir(folder, ACCESSPERMS) != 0 && errno != EEXIST)
            return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: cannot write: %s", folder,
                                  strerror(errno));
    }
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
    lp_outfile file;
    latchpipe_status status = lp_outfile_create(&file, &destination, &kind, &source, 1, error);
    if (!status)
        status = lp_outfile_write(&file, bytes, size, error);
    if (!status)
        status = lp_outfile_commit(&file, error);
    lp_outfile_close(&file, false);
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

static latchpipe_status encode(const char *source, const lp_decoded *decoded,
                               const latchpipe_destination *destination, latchpipe_error *error) {
    lp_rgb picture = {0};
    lp_rgb_format format = LP_RGB_PNG;
    lp_rgb_format_of(destination->path, &format);
    latchpipe_status status = lp_outfile_spare_inputs(destination->path, &source, 1, error);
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

latchpipe_status lp_colmap_save_image(const latchpipe_destination *folder, const latchpipe_frame *frame,
                                      int digits, const char *source, const lp_decoded *decoded, char **name,
                                      latchpipe_error *error) {
    if (frame->name && !stays_inside(frame->name))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the image name '%s' leads out of its folder",
                              frame->name);
    lp_rgb_format format = LP_RGB_PNG;
    bool unchanged = frame->name && decoded->orientation <= 1 && !decoded->damaged &&
                     av_match_ext(frame->name, READ_BY_COLMAP) &&
                     av_pix_fmt_desc_get(decoded->frame->format)->comp[0].depth == 8;
    if (frame->name)
        *name = av_asprintf("%s%s", frame->name,
                            unchanged || lp_rgb_format_of(frame->name, &format) ? "" : ".png");
    else
        *name = av_asprintf("%0*" PRId64 ".jpg", digits, frame->index);
    char *path = *name ? av_append_path_component(folder->path, *name) : NULL;
    const latchpipe_destination destination = {path, .force = folder->force};
    latchpipe_status status = path ? lp_make_folders_for(path, error) : lp_out_of_memory(error);
    if (!status)
        status = unchanged ? copy(source, &destination, error) : encode(source, decoded, &destination, error);
    av_free(path);
    return status;
}
