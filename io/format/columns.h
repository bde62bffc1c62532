/* A frame's record in a feature file, both ways: an lp_frame_fields, then tagged columns. */
#ifndef LATCHPIPE_IO_FORMAT_COLUMNS_H
#define LATCHPIPE_IO_FORMAT_COLUMNS_H

#include "io/format/blocks.h"

#define LP_COLUMN_KEYPOINTS LP_TAG('K', 'E', 'Y', 'P')
#define LP_COLUMN_DESCRIPTORS LP_TAG('D', 'E', 'S', 'C')
#define LP_COLUMN_SHARPNESS LP_TAG('S', 'H', 'R', 'P')
#define LP_COLUMN_LENS LP_TAG('L', 'E', 'N', 'S')
#define LP_COLUMN_NAME LP_TAG('N', 'A', 'M', 'E')
#define LP_COLUMN_FINGERPRINT LP_TAG('F', 'P', 'R', 'T')
#define LP_COLUMN_COLOURS LP_TAG('R', 'G', 'B', '8')
#define LP_COLUMN_TRACKS LP_TAG('T', 'R', 'A', 'K')
#define LP_COLUMN_NOTE LP_TAG('N', 'O', 'T', 'E')

enum { LP_COLUMN_KINDS = 9, LP_COLOUR_BYTES = 3 };

typedef struct lp_frame_fields {
    int64_t index, timestamp;
    int32_t width, height, count;
    uint32_t flags;
} lp_frame_fields;

typedef struct lp_column_header {
    uint32_t tag;
    uint32_t size; /* of the data, without its padding */
} lp_column_header;

typedef struct lp_lens {
    float pixel_aspect, focal_length;
} lp_lens;

/* A record as parts to write. They point into this and into the frame, so no array is copied. */
typedef struct lp_record {
    lp_frame_fields fields;
    lp_lens lens;
    lp_column_header headers[LP_COLUMN_KINDS];
    struct iovec parts[1 + 2 * LP_COLUMN_KINDS];
    int part_count;
} lp_record;

/* Both are false if a field is out of range. `note` holds bytes of the caller's own, and may be empty. */

bool lp_record_build(lp_record *record, const latchpipe_frame *frame, int bits, lp_bytes note);

/* Skips columns that it does not know. */
bool lp_record_parse(lp_bytes payload, const latchpipe_header *header, latchpipe_frame *frame,
                     lp_bytes *note);

#endif
