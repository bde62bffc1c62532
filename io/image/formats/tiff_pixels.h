/* Turns the strips or tiles of one TIFF directory into a frame. */
#ifndef LATCHPIPE_IO_IMAGE_FORMATS_TIFF_PIXELS_H
#define LATCHPIPE_IO_IMAGE_FORMATS_TIFF_PIXELS_H

#include "io/image/formats/formats.h"
#include "io/image/ifd.h"

#include <tiffio.h>

/* libtiff must be at `directory`. Returns LATCHPIPE_ERROR_INPUT with no message if libtiff has reported the
 * cause. */
latchpipe_status lp_tiff_read_pixels(TIFF *tiff, lp_ifd directory, const lp_image_file *file,
                                     lp_picture *picture, latchpipe_error *error);

#endif
