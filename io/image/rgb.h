/* Upright colour pictures, made from decoded frames and saved as PNG or JPEG. */
#ifndef LATCHPIPE_IO_IMAGE_RGB_H
#define LATCHPIPE_IO_IMAGE_RGB_H

#include "io/picture.h"

#include <latchpipe/file.h>

typedef struct lp_rgb {
    int width, height;
    size_t stride;
    uint8_t *pixels; /* red, green, blue; to be freed with free */
} lp_rgb;

typedef enum lp_rgb_format { LP_RGB_PNG, LP_RGB_JPEG } lp_rgb_format;

/* The picture starts black. */
latchpipe_status lp_rgb_make(lp_rgb *picture, int width, int height, latchpipe_error *error);

latchpipe_status lp_rgb_of(const lp_picture *decoded, lp_rgb *picture, latchpipe_error *error);

/* Whether the name ends as a PNG's or a JPEG's does, and which. */
bool lp_rgb_format_of(const char *name, lp_rgb_format *format);

/* The file has no orientation tag, and has a comment by which it is known as latchpipe's. */
latchpipe_status lp_rgb_save(const lp_rgb *picture, lp_rgb_format format,
                             const latchpipe_destination *destination, latchpipe_error *error);

#endif
