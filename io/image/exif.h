/* Reads the orientation, the optics and the position from EXIF data. */
#ifndef LATCHPIPE_IO_IMAGE_EXIF_H
#define LATCHPIPE_IO_IMAGE_EXIF_H

#include "io/image/ifd.h"
#include "io/position.h"

/* The data of a JPEG's next segment that has this marker and starts with this name. Start `*next` at 0. */
lp_span lp_jpeg_segment(lp_span file, int marker, const char *name, size_t *next);

/* The data of the first chunk of that name, if the file is a WebP. */
lp_span lp_webp_chunk(lp_span file, const char *name);

/* The first directory of the EXIF data in a JPEG, PNG, WebP or TIFF file, or in bare EXIF data. */
lp_ifd lp_exif_find(lp_span file);

/* From 1 to 8. `fallback` is for a directory that has none. */
int lp_exif_orientation(lp_ifd exif, int fallback);

/* The focal length in pixels of a picture of this size, or 0 if it is unknown or implausible. */
float lp_exif_focal_length(lp_ifd exif, int width, int height);

/* Makes bare EXIF data suit an upright copy: resets the orientation, and unlinks the unturned thumbnail. */
void lp_exif_set_upright(uint8_t *exif, size_t size);

lp_position lp_exif_position(lp_ifd exif);

/* A hash of the make, model and serial number, the lens, and its focal length and digital zoom. It is 0 if
 * none of them is known. */
uint64_t lp_exif_optics(lp_ifd exif);

#endif
