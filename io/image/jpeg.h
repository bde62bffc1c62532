/* Decodes a JPEG file with libjpeg-turbo. */
#ifndef LATCHPIPE_IO_IMAGE_JPEG_H
#define LATCHPIPE_IO_IMAGE_JPEG_H

#include "io/picture.h"

typedef struct lp_jpeg_request {
    const char *path; /* for messages */
    const uint8_t *bytes;
    size_t size;
    bool colour; /* RGB24; otherwise luma alone is decoded, wherever the file has it */
    lp_frame_pool *pool;
} lp_jpeg_request;

bool lp_is_jpeg(const uint8_t *bytes, size_t size);

/* Fills `decoded->frame` and `decoded->damaged`. Returns LATCHPIPE_END for more than 8 bits a sample, which
 * only some versions of the library decode. */
latchpipe_status lp_jpeg_decode(const lp_jpeg_request *request, lp_picture *decoded, latchpipe_error *error);

#endif
