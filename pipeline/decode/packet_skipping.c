#include "pipeline/decode/packet_skipping.h"

typedef struct lp_planned_packet {
    lp_expected_frame *frame; /* NULL if it is not shown */
    bool needed, skipped;
} planned_packet;

/* A skipped frame's index rests on its order count alone, so the timestamps must agree with those. */
static bool is_order_certain(const lp_frame_order *order) {
    for (int i = 1; i < order->count; i++) {
        const lp_packet_facts *before = &order->frames[i - 1].facts, *after = &order->frames[i].facts;
        if (before->rank >= after->rank || lp_player_time(before->time) > lp_player_time(after->time))
            return false;
    }
    return !order->unsorted;
}

/* A picture that its own temporal layer does not refer to may still serve a higher one. */
static void mark_skipped(lp_skip_plan *plan) {
    bool needed_later = false;
    int top_layer = 0; /* among the later pictures that are decoded */
    for (int i = plan->packet_count - 1; i >= 0; i--) {
        planned_packet *packet = &plan->packets[i];
        const lp_packet_facts *facts = packet->frame ? &packet->frame->facts : NULL;
        bool serves = needed_later && (!facts || !facts->disposable || facts->layer < top_layer);
        packet->skipped = !packet->needed && !serves;
        needed_later |= packet->needed;
        if (packet->frame)
            packet->frame->skipped = packet->skipped;
        if (facts && !packet->skipped)
            top_layer = FFMAX(top_layer, facts->layer);
    }
}

bool lp_plan_skips(lp_skip_plan *plan, lp_frame_order *order, const lp_selection *selection,
                   int64_t first_index, int64_t first_packet, int packet_count) {
    if (!lp_selection_is_sparse(selection) || !is_order_certain(order))
        return true;
    av_fast_malloc(&plan->packets, &plan->capacity, (size_t)packet_count * sizeof *plan->packets);
    if (!plan->packets)
        return false;
    memset(plan->packets, 0, (size_t)packet_count * sizeof *plan->packets);
    plan->first_packet = first_packet;
    plan->packet_count = packet_count;
    for (int i = 0; i < order->count; i++)
        plan->packets[order->frames[i].packet - first_packet] =
            (planned_packet){&order->frames[i], .needed = lp_must_decode(selection, first_index + i)};
    mark_skipped(plan);
    return true;
}

bool lp_is_skipped(const lp_skip_plan *plan, int64_t packet) {
    return plan->packet_count > 0 && plan->packets[packet - plan->first_packet].skipped;
}

void lp_skip_plan_free(lp_skip_plan *plan) {
    av_free(plan->packets);
}
