/* What a still's file says besides its pixels, for the exports. */
#ifndef LATCHPIPE_IO_IMAGE_METADATA_H
#define LATCHPIPE_IO_IMAGE_METADATA_H

#include "io/image/span.h"
#include "io/position.h"

/* One allocation, to be freed with av_free. */
typedef struct lp_metadata {
    uint64_t optics; /* as lp_exif_optics gives it */
    lp_position position;
    /* For an upright RGB copy of the picture. Each may be empty. */
    lp_span exif, profile;
    uint8_t bytes[];
} lp_metadata;

/* Both give NULL if memory is short. */

/* From bare EXIF data and an ICC profile, either of which may be empty. */
lp_metadata *lp_metadata_make(lp_span exif, lp_span profile);

/* From a JPEG, PNG, WebP or TIFF file. A TIFF's tags are read, but cannot be handed on without its pixels. */
lp_metadata *lp_metadata_read(lp_span file);

#endif
