/* Saves pictures as PNG or JPEG, and masks as PNG. */
#ifndef LATCHPIPE_IO_IMAGE_WRITE_H
#define LATCHPIPE_IO_IMAGE_WRITE_H

#include "io/picture.h"

#include <latchpipe/file.h>

typedef struct lp_rgb lp_rgb;

typedef enum lp_rgb_format { LP_RGB_PNG, LP_RGB_JPEG } lp_rgb_format;

/* Whether the name ends as a PNG's or a JPEG's does, and which. */
bool lp_rgb_format_of(const char *name, lp_rgb_format *format);

/* The file has no orientation tag, and has a comment by which it is known as latchpipe's. */
latchpipe_status lp_rgb_save(const lp_rgb *picture, lp_rgb_format format,
                             const latchpipe_destination *destination, latchpipe_error *error);

/* The same for a decoded picture, which is turned upright and scaled to `size`. It keeps its metadata. */
latchpipe_status lp_picture_save(const lp_picture *source, lp_size size, lp_rgb_format format,
                                 const latchpipe_destination *destination, latchpipe_error *error);

/* Saves a mask as a grey PNG of `size`, which is not larger than it. What touches black is black. */
latchpipe_status lp_mask_save(const AVFrame *mask, lp_size size, const latchpipe_destination *destination,
                              latchpipe_error *error);

/* Whether the first bytes of a file have that comment. */
enum { LP_RGB_MARKED_BYTES = 64 }; /* are enough */
bool lp_rgb_is_marked(const uint8_t *bytes, size_t size);

#endif
