/* Finds the packets of a segment that need not be decoded when only some of its frames are wanted: those
 * after the last wanted one, and unwanted pictures that no other refers to. */
#ifndef LATCHPIPE_PIPELINE_DECODE_PACKET_SKIPPING_H
#define LATCHPIPE_PIPELINE_DECODE_PACKET_SKIPPING_H

#include "pipeline/decode/frame_order.h"
#include "pipeline/decode/frame_selection.h"

/* Start it at zero. */
typedef struct lp_skip_plan {
    struct lp_planned_packet *packets; /* in the order of decoding */
    unsigned capacity;
    int64_t first_packet;
    int packet_count; /* 0 if nothing is skipped */
} lp_skip_plan;

/* `order` holds a whole segment, whose packets are numbered from `first_packet` and whose frames from
 * `first_index`. The frames that are skipped are marked in it. Where their order is in any doubt, none is.
 * False if memory is short. */
bool lp_plan_skips(lp_skip_plan *plan, lp_frame_order *order, const lp_selection *selection,
                   int64_t first_index, int64_t first_packet, int packet_count);

bool lp_is_skipped(const lp_skip_plan *plan, int64_t packet);

void lp_skip_plan_free(lp_skip_plan *plan);

#endif
