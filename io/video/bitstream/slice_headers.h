/* Follows an H.264 or HEVC stream through its parameter sets and slice headers, without decoding it. That
 * gives each picture's place in the order of display, and shows when a reference picture is missing. */
#ifndef LATCHPIPE_IO_VIDEO_BITSTREAM_SLICE_HEADERS_H
#define LATCHPIPE_IO_VIDEO_BITSTREAM_SLICE_HEADERS_H

#include "io/video/bitstream/nal.h"

typedef struct lp_slice_header {
    int64_t order_count;    /* the picture order count, which rises in the order of display */
    bool restarts_order;    /* the counts start afresh: all earlier pictures are shown before this one */
    bool drops_earlier;     /* no_output_of_prior_pics_flag: pictures that wait to be shown are cancelled */
    bool intra;             /* the slice refers to no other picture */
    bool hidden;            /* the picture is decoded but not shown */
    bool missing_reference; /* a reference picture that the stream should have had by now never came */
    bool concealed_gap; /* the same, but the stream allows it, and each decoder fills the gap its own way */
    bool field;         /* H.264: half of a frame */
    bool interlaced;    /* H.264: of a sequence that may code fields */
    bool high_444;      /* H.264: of a 4:4:4 profile, which lossless 4:2:0 is too */
} lp_slice_header;

/* A codec's functions. `state` is `state_size` bytes that start at zero. */
typedef struct lp_header_parser {
    size_t state_size;
    void (*read_parameter_set)(void *state, const lp_nal *nal);
    /* Takes the first slice of each picture, in the order of decoding. False if it cannot be read. */
    bool (*read_slice)(void *state, const lp_nal *nal, lp_slice_header *header);
    /* Says that the next picture starts a new coded video sequence. */
    void (*end_sequence)(void *state);
} lp_header_parser;

extern const lp_header_parser lp_h264_parser, lp_hevc_parser;

/* The order count whose low `bits` are `low`, and which lies nearest to `previous`. Both codecs send it so.
 */
static inline int64_t lp_unwrap_order_count(int64_t previous, int64_t low, int bits) {
    int64_t period = INT64_C(1) << bits, step = (low - previous) & (period - 1);
    return previous + (step > period / 2 ? step - period : step);
}

#endif
