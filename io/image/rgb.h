/* Upright colour pictures, made from decoded frames. */
#ifndef LATCHPIPE_IO_IMAGE_RGB_H
#define LATCHPIPE_IO_IMAGE_RGB_H

#include "io/image/write.h"
#include "io/picture.h"

typedef struct lp_rgb {
    int width, height;
    size_t stride;
    uint8_t *pixels; /* red, green, blue; to be freed with free */
} lp_rgb;

/* The picture starts black. */
latchpipe_status lp_rgb_make(lp_rgb *picture, int width, int height, latchpipe_error *error);

latchpipe_status lp_rgb_of(const lp_picture *source, lp_rgb *picture, latchpipe_error *error);

/* The same, scaled so that the upright picture has this size. */
latchpipe_status lp_rgb_at_size(const lp_picture *source, lp_size size, lp_rgb *picture,
                                latchpipe_error *error);

#endif
