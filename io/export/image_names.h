/* The names and the form in which exports hand pictures to other programs.
 *
 * Those programs, and their versions, differ in what they make of an orientation tag. So a still is handed on
 * as it is only if it needs no turning, scaling or converting. Every other picture is encoded upright, as its
 * keypoints are. */
#ifndef LATCHPIPE_IO_EXPORT_IMAGE_NAMES_H
#define LATCHPIPE_IO_EXPORT_IMAGE_NAMES_H

#include "io/export/scaling.h"
#include "io/files/paths.h"
#include "io/picture.h"

#include <latchpipe/export.h>

/* One feature file's share of the names. */
typedef struct lp_named_file {
    const latchpipe_file *file;
    latchpipe_frame *frames;
    int64_t count;
    const char **stills; /* every still's name, sorted; no other image may take one */
    size_t still_count;
    int digits;                /* in the name of a frame of video */
    char folder[NAME_MAX + 2]; /* of its images, with a slash; empty for the only file */

    /* For the owner to set: where the user says that the source is, or NULL, and where it was found. */
    const char *source;
    char origin[PATH_MAX];
} lp_named_file;

typedef struct lp_image_names {
    latchpipe_frame *frames; /* the records that have a picture, file after file */
    int64_t count;
    const char **stills; /* file after file */
    size_t still_count;
    lp_named_file *files;
    int file_count;
    latchpipe_image_options options;
    latchpipe_keypoint *scaled; /* of all frames, after lp_image_names_scale_keypoints */
} lp_image_names;

/* Reads the file's records. `options` and `should_stop` may be NULL. lp_image_names_close is due even after a
 * failure. */
latchpipe_status lp_image_names_open(lp_image_names *names, const latchpipe_file *file,
                                     const latchpipe_image_options *options, bool (*should_stop)(void *user),
                                     void *user, latchpipe_error *error);
latchpipe_status lp_image_names_open_all(lp_image_names *names, const latchpipe_file *const *files,
                                         int file_count, const latchpipe_image_options *options,
                                         bool (*should_stop)(void *user), void *user, latchpipe_error *error);
void lp_image_names_close(lp_image_names *names);

/* `frame` is one of `names->frames`. */
const lp_named_file *lp_file_of_image(const lp_image_names *names, const latchpipe_frame *frame);

/* Gives the frames the keypoints that suit their exported pictures. Their sizes stay those of the source. */
latchpipe_status lp_image_names_scale_keypoints(lp_image_names *names, latchpipe_error *error);

/* Whether other programs see the record's picture in the source's own file. */
bool lp_is_usable_unchanged(const lp_image_names *names, const latchpipe_frame *frame,
                            const lp_picture *decoded);

/* A still keeps its name, plus ".png" or ".jpg" if it is encoded in another format. A frame of video is named
 * by its index. The folder of its file comes first. `frame` is one of `names->frames`. */
latchpipe_status lp_name_image(const lp_image_names *names, const latchpipe_frame *frame, bool unchanged,
                               char name[PATH_MAX], latchpipe_error *error);

/* Saves the upright picture, at its exported size, at `path`, in the format that `name` ends in. */
latchpipe_status lp_encode_image(const lp_image_names *names, const latchpipe_frame *frame,
                                 const lp_picture *decoded, const char *name, const char *path,
                                 latchpipe_error *error);

/* Replaces whatever is at `path`. */
latchpipe_status lp_copy_image(const char *source, const char *path, latchpipe_error *error);

#endif
