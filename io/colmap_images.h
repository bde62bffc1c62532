/* Fills a COLMAP project's folder of images.
 *
 * COLMAP's versions differ in what they make of an orientation tag, so no saved image has one that turns it:
 * the pixels are upright, as the keypoints are. */
#ifndef LATCHPIPE_IO_COLMAP_IMAGES_H
#define LATCHPIPE_IO_COLMAP_IMAGES_H

#include "io/decoded.h"

#include <latchpipe/file.h>

/* Makes the folder that `path` is in, and those above it. */
latchpipe_status lp_make_folders_for(const char *path, latchpipe_error *error);

/* Saves the picture of `frame`, decoded from `source`, in `folder`. The caller frees `*name` with av_free.
 * A still keeps its name, and is copied unchanged if COLMAP can take it so. */
latchpipe_status lp_colmap_save_image(const latchpipe_destination *folder, const latchpipe_frame *frame,
                                      int digits, const char *source, const lp_decoded *decoded, char **name,
                                      latchpipe_error *error);

#endif
