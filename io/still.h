/* Decodes one image file: JPEG through libjpeg-turbo, and other formats through FFmpeg. The file's contents
 * decide, not its name. */
#ifndef LATCHPIPE_IO_STILL_H
#define LATCHPIPE_IO_STILL_H

#include "io/decoded.h"

/* What one thread keeps between images. Start it at zero. */
typedef struct lp_still_reader {
    bool colour; /* keep colour, even where luma alone is quicker */
    uint8_t *bytes;
    unsigned capacity;
    lp_frame_pool pool;
} lp_still_reader;

/* The caller frees `decoded->frame`. */
latchpipe_status lp_still_read(lp_still_reader *reader, const char *path, lp_decoded *decoded,
                               latchpipe_error *error);

void lp_still_reader_free(lp_still_reader *reader);

#endif
