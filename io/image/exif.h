/* Reads the orientation and the focal length from EXIF data. */
#ifndef LATCHPIPE_IO_IMAGE_EXIF_H
#define LATCHPIPE_IO_IMAGE_EXIF_H

#include "io/image/ifd.h"

/* The first directory of the EXIF data in a JPEG, PNG, WebP or TIFF file, or in bare EXIF data. */
lp_ifd lp_exif_find(lp_span file);

/* From 1 to 8. `fallback` is for a directory that has none. */
int lp_exif_orientation(lp_ifd exif, int fallback);

/* The focal length in pixels of a picture of this size, or 0 if it is unknown or implausible. */
float lp_exif_focal_length(lp_ifd exif, int width, int height);

#endif
