/* Reads an image file as a mask. */
#ifndef LATCHPIPE_IO_IMAGE_MASK_H
#define LATCHPIPE_IO_IMAGE_MASK_H

#include <latchpipe/extractor.h>

/* Gives an upright 8-bit image that is 0 where the file is black and 255 elsewhere. The caller passes
 * `mask->pixels` to free(). */
latchpipe_status lp_mask_read(const char *path, latchpipe_image *mask, latchpipe_error *error);

#endif
