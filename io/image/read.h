/* Decodes one image file: JPEG through libjpeg-turbo, and other formats through FFmpeg. The file's contents
 * decide, not its name. */
#ifndef LATCHPIPE_IO_IMAGE_READ_H
#define LATCHPIPE_IO_IMAGE_READ_H

#include "io/picture.h"

/* What one thread keeps between images. Start it at zero. */
typedef struct lp_image_reader {
    bool colour; /* keep colour, even where luma alone is quicker */
    uint8_t *bytes;
    unsigned capacity;
    lp_frame_pool pool;
} lp_image_reader;

/* The caller frees `decoded->frame`. */
latchpipe_status lp_image_read(lp_image_reader *reader, const char *path, lp_picture *decoded,
                               latchpipe_error *error);

void lp_image_reader_free(lp_image_reader *reader);

#endif
