/* Fills a COLMAP project's folder of images.
 *
 * COLMAP's versions differ in what they make of an orientation tag, so no saved image has one that turns it:
 * the pixels are upright, as the keypoints are. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_IMAGES_H
#define LATCHPIPE_IO_EXPORT_COLMAP_IMAGES_H

#include "io/picture.h"

#include <latchpipe/file.h>

/* Set `folder` and zero the rest. */
typedef struct lp_colmap_images {
    latchpipe_destination folder;
    int digits; /* in the name of a frame of video */

    /* Sorted: the stills' names, which no other image may take, and their files, which none may replace. */
    const char **names;
    struct lp_file_identity *originals;
    size_t name_count, original_count;
} lp_colmap_images;

/* Takes note of the file's frames, and writes nothing. `source` is where the user says that they came from,
 * or NULL. Fails if an image is there twice. lp_colmap_images_close is due whether or not this succeeds. */
latchpipe_status lp_colmap_images_open(lp_colmap_images *images, const latchpipe_file *file,
                                       const char *source, latchpipe_error *error);

/* Saves the picture of `frame`, decoded from `source`. Any thread may call it, and the caller frees `*name`
 * with av_free. A still keeps its name, and is copied unchanged if COLMAP can take it so. */
latchpipe_status lp_colmap_save_image(const lp_colmap_images *images, const latchpipe_frame *frame,
                                      const char *source, const lp_picture *decoded, char **name,
                                      latchpipe_error *error);

void lp_colmap_images_close(lp_colmap_images *images);

#endif
