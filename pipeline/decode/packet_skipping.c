/* A frame's index is its place in the order of display, which a decoder shows only by decoding. Here it is
 * taken from the pictures' own counts, and used only if the timestamps agree with them. */
#include "pipeline/decode/packet_skipping.h"

typedef struct lp_pruned_packet {
    lp_picture_order order;
    int64_t timestamp;
    bool shown, needed, skipped;
} entry;

static bool append(lp_pruning *self, entry added) {
    entry *grown = av_fast_realloc(self->packets, &self->packets_capacity,
                                   ((size_t)self->packet_count + 1) * sizeof added);
    if (!grown)
        return false;
    self->packets = grown;
    self->packets[self->packet_count++] = added;
    self->frame_count += added.shown;
    return true;
}

static bool list_packets(lp_pruning *self, const lp_input *input, lp_claim *claim) {
    lp_splitter *splitter = lp_splitter_open(input->source->info);
    AVPacket *packet = av_packet_alloc();
    latchpipe_status status = LATCHPIPE_OK;
    bool sound = splitter && packet;
    lp_queue_rewind(claim);
    while (sound && (status = lp_queue_next_packet(input->queue, claim, packet)) == LATCHPIPE_OK) {
        lp_packet_facts facts;
        lp_picture_order order;
        sound = lp_splitter_inspect(splitter, packet, &facts) && !facts.uncounted &&
                facts.role != LP_PACKET_USELESS && lp_splitter_order(splitter, packet, &order) &&
                append(self, (entry){.order = order, .timestamp = packet->pts, .shown = facts.shown});
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    lp_splitter_close(splitter);
    return status == LATCHPIPE_END && self->frame_count == claim->end_index - claim->first_index;
}

static int compare_order(const void *a, const void *b) {
    return FFDIFFSIGN((*(entry *const *)a)->order.rank, (*(entry *const *)b)->order.rank);
}

static bool sort_frames(lp_pruning *self, bool timed) {
    av_fast_malloc((void *)&self->frames, &self->frames_capacity,
                   (size_t)self->frame_count * sizeof(entry *));
    entry **frames = self->frames;
    if (!frames)
        return false;
    for (int i = 0, count = 0; i < self->packet_count; i++)
        if (self->packets[i].shown)
            frames[count++] = &self->packets[i];
    qsort((void *)frames, (size_t)self->frame_count, sizeof(entry *), compare_order);
    for (int i = 1; i < self->frame_count; i++)
        if (frames[i - 1]->order.rank == frames[i]->order.rank ||
            (timed && frames[i - 1]->timestamp > frames[i]->timestamp))
            return false;
    return true;
}

/* A picture that its own temporal layer does not refer to may still serve a higher one. */
static void mark_skipped(lp_pruning *self) {
    bool needed_later = false;
    int top_layer = 0; /* among the later pictures that are decoded */
    for (int i = self->packet_count - 1; i >= 0; i--) {
        entry *packet = &self->packets[i];
        bool serves = needed_later && (!packet->order.disposable || packet->order.layer < top_layer);
        packet->skipped = !packet->needed && !serves;
        needed_later |= packet->needed;
        top_layer = packet->skipped ? top_layer : FFMAX(top_layer, packet->order.layer);
    }
}

void lp_pruning_plan(lp_pruning *pruning, const lp_input *input, lp_claim *claim) {
    const lp_selection *selection = &input->source->selection;
    pruning->packet_count = pruning->frame_count = 0;
    if (!lp_selection_is_sparse(selection) || !claim->repeatable || claim->software_only)
        return;
    if (!list_packets(pruning, input, claim) || !sort_frames(pruning, input->source->info->timed)) {
        pruning->packet_count = pruning->frame_count = 0;
        return;
    }
    for (int i = 0; i < pruning->frame_count; i++)
        pruning->frames[i]->needed = lp_must_decode(selection, claim->first_index + i);
    mark_skipped(pruning);
}

bool lp_pruning_skips_packet(const lp_pruning *pruning, int64_t number) {
    return number < pruning->packet_count && pruning->packets[number].skipped;
}

bool lp_pruning_skips_frame(const lp_pruning *pruning, int64_t position) {
    return position < pruning->frame_count && pruning->frames[position]->skipped;
}

void lp_pruning_free(lp_pruning *pruning) {
    av_free(pruning->packets);
    av_free((void *)pruning->frames);
}
