/* Decodes one image file. The file's contents decide its format, not its name. */
#ifndef LATCHPIPE_IO_IMAGE_READ_H
#define LATCHPIPE_IO_IMAGE_READ_H

#include "io/picture.h"

#define LP_DEVELOP_RAW_FIRST "camera RAW files must be developed first, to JPEG or TIFF"

/* What one thread keeps between images. Start it at zero. */
typedef struct lp_image_reader {
    bool colour;   /* keep colour, even where luma alone is quicker */
    bool chroma;   /* give the luma that `colour` being false does, and colour in `frame` or `colours` */
    bool alpha;    /* keep transparency */
    bool metadata; /* keep that too. With any of the last three, the caller calls lp_picture_free */
    uint8_t *bytes;
    unsigned capacity;
    lp_frame_pool pool;
} lp_image_reader;

/* The caller frees `picture->frame`, which is NULL after a failure. LATCHPIPE_ERROR_INPUT with no
 * `system_error` is a fault of the file's contents; so is `picture->damaged`. */
latchpipe_status lp_image_read(lp_image_reader *reader, const char *path, lp_picture *picture,
                               latchpipe_error *error);

void lp_image_reader_free(lp_image_reader *reader);

typedef enum lp_image_kind { LP_NO_IMAGE, LP_STILL_IMAGE, LP_IMAGE_OR_ANIMATION } lp_image_kind;

/* What the first bytes of a file show it to be. */
lp_image_kind lp_image_kind_of(const uint8_t *head, size_t size);

#endif
