/* Reads from a HEIF file's boxes what libheif does not tell before version 1.16: how an item is cropped and
 * turned. Its own transformations copy the picture, and cannot mirror more than 8 bits. */
#ifndef LATCHPIPE_IO_IMAGE_FORMATS_HEIF_BOXES_H
#define LATCHPIPE_IO_IMAGE_FORMATS_HEIF_BOXES_H

#include "io/image/span.h"

typedef struct lp_heif_view {
    int left, top, width, height; /* the part of the stored picture that is shown */
    int orientation;              /* the EXIF code that turns that part upright */
} lp_heif_view;

/* `width` and `height` are the item's as stored. The view's width is 0 if the crop is invalid. */
lp_heif_view lp_heif_view_of(lp_span file, uint32_t item, int width, int height);

#endif
