/* Finds the packets of a segment that need not be decoded when only some of its frames are wanted: those
 * after the last wanted one, and unwanted pictures that no other refers to. */
#ifndef LATCHPIPE_PIPELINE_DECODE_PACKET_SKIPPING_H
#define LATCHPIPE_PIPELINE_DECODE_PACKET_SKIPPING_H

#include "pipeline/decode/input.h"

/* Start it at zero. */
typedef struct lp_pruning {
    struct lp_pruned_packet *packets; /* in the order of decoding */
    struct lp_pruned_packet **frames; /* those that are shown, in the order of display */
    int packet_count, frame_count;    /* 0 if nothing is left out */
    unsigned packets_capacity, frames_capacity;
} lp_pruning;

/* Reads through the claimed segment, which must then be rewound. Where the order of its pictures is in any
 * doubt, or memory is short, nothing is left out. */
void lp_pruning_plan(lp_pruning *pruning, const lp_input *input, lp_claim *claim);

/* Both count from the start of the segment. */
bool lp_pruning_skips_packet(const lp_pruning *pruning, int64_t number);
bool lp_pruning_skips_frame(const lp_pruning *pruning, int64_t position);

void lp_pruning_free(lp_pruning *pruning);

#endif
