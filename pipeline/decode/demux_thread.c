/* Reads the video once, front to back, and begins a new segment wherever the splitter allows.
 *
 * In an open GOP the pictures that lead a key picture need both it and the GOP before. So the old segment
 * also gets that key picture, hidden, and the leading pictures; the new segment gets the key picture and the
 * rest. */
#include "pipeline/decode/demux_thread.h"

enum {
    MIN_SEGMENT_PACKETS = 8, /* shorter segments cost more to start than they gain */
    MAX_REORDER = 16,        /* the most frames that can be decoded before a frame and shown after it */
};

typedef struct demuxer {
    lp_input *input;
    lp_splitter *splitter;
    lp_trace_row row;
    int segment_packets, min_segment_packets;
    int packets_past_end;

    AVPacket *open_start; /* held back until its leading pictures have passed; empty otherwise */
    lp_packet_facts open_facts;
    bool open_start_shared;
} demuxer;

static latchpipe_status add(demuxer *self, const AVPacket *packet, lp_packet_facts facts) {
    const lp_source *source = self->input->source;
    bool wanted = packet->pts == AV_NOPTS_VALUE || lp_time_is_wanted(&source->selection, packet->pts);
    self->segment_packets = FFMIN(self->segment_packets + 1, MIN_SEGMENT_PACKETS);
    return lp_queue_add(self->input->queue, packet, facts, facts.shown && wanted);
}

static latchpipe_status begin_segment(demuxer *self, const AVPacket *packet, lp_packet_facts facts) {
    lp_trace_lap(&self->row, "demux", -1);
    latchpipe_status status = lp_queue_begin(self->input->queue);
    lp_trace_lap(&self->row, "wait for decoders", -1);
    self->segment_packets = 0;
    return status == LATCHPIPE_OK ? add(self, packet, facts) : status;
}

static latchpipe_status share_open_start(demuxer *self) {
    if (self->open_start_shared)
        return LATCHPIPE_OK;
    self->open_start_shared = true;
    lp_packet_facts hidden = self->open_facts;
    hidden.shown = false;
    int flags = self->open_start->flags;
    self->open_start->flags |= AV_PKT_FLAG_DISCARD;
    latchpipe_status status = add(self, self->open_start, hidden);
    self->open_start->flags = flags;
    return status;
}

static latchpipe_status begin_open_segment(demuxer *self) {
    latchpipe_status status =
        self->open_start->size ? begin_segment(self, self->open_start, self->open_facts) : LATCHPIPE_OK;
    av_packet_unref(self->open_start);
    return status;
}

static latchpipe_status route(demuxer *self, AVPacket *packet, lp_packet_facts facts,
                              latchpipe_error *error) {
    if (facts.role == LP_PACKET_USELESS)
        return LATCHPIPE_OK;
    bool leads = facts.role == LP_PACKET_LEADING && self->open_start->size;
    latchpipe_status status = leads ? share_open_start(self) : begin_open_segment(self);
    if (status != LATCHPIPE_OK)
        return status;
    /* Holding a packet back would delay a live stream. */
    bool may_start =
        facts.role == LP_PACKET_START || (facts.role == LP_PACKET_OPEN && !self->input->source->info->live);
    if (!may_start || self->segment_packets < self->min_segment_packets)
        return add(self, packet, facts);
    if (!lp_splitter_prepare_start(self->splitter, packet))
        return lp_out_of_memory(error);
    if (facts.role == LP_PACKET_START)
        return begin_segment(self, packet, facts);
    av_packet_move_ref(self->open_start, packet);
    self->open_facts = facts;
    self->open_start_shared = false;
    return LATCHPIPE_OK;
}

static bool is_past_end(demuxer *self, const AVPacket *packet) {
    int64_t timestamp = packet->pts == AV_NOPTS_VALUE ? packet->dts : packet->pts;
    self->packets_past_end = timestamp >= self->input->source->selection.end ? self->packets_past_end + 1 : 0;
    return self->packets_past_end > 2 * MAX_REORDER; /* a packet may be one field */
}

static latchpipe_status take_packet(demuxer *self, AVPacket *packet, latchpipe_error *error) {
    const lp_input *input = self->input;
    latchpipe_status status = lp_demuxer_read(input->source->video, packet, error);
    /* The system may give the bytes another time, so an output without them must not pass for finished. */
    if (status == LATCHPIPE_ERROR_INPUT && error->system_error)
        return status;
    if (status == LATCHPIPE_ERROR_INPUT) {
        lp_queue_add_fault(input->queue, error->message);
        return LATCHPIPE_OK;
    }
    if (status != LATCHPIPE_OK || is_past_end(self, packet)) {
        latchpipe_status last = begin_open_segment(self);
        return last != LATCHPIPE_OK ? last : status == LATCHPIPE_OK ? LATCHPIPE_END : status;
    }
    lp_packet_facts facts;
    if (!lp_splitter_inspect(self->splitter, packet, &facts))
        return lp_out_of_memory(error);
    if (facts.software_only && input->decoder == LATCHPIPE_DECODER_NVDEC)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_DEVICE,
            "%s: a damaged or irregular stretch needs the CPU's decoder, but NVDEC was demanded",
            input->source->name);
    return route(self, packet, facts, error);
}

static latchpipe_status cut_video(lp_input *input, latchpipe_error *error) {
    const lp_video_info *info = input->source->info;
    demuxer self = {.input = input,
                    .splitter = lp_splitter_open(info),
                    .row = lp_trace_add_row(input->trace, "demuxer", 0),
                    .min_segment_packets = lp_codec_is_intra(info->codec->id) ? 1 : MIN_SEGMENT_PACKETS,
                    .open_start = av_packet_alloc()};
    AVPacket *packet = av_packet_alloc();
    latchpipe_status status =
        self.splitter && self.open_start && packet ? lp_queue_begin(input->queue) : lp_out_of_memory(error);
    while (status == LATCHPIPE_OK) {
        status = take_packet(&self, packet, error);
        av_packet_unref(packet);
    }
    lp_trace_lap(&self.row, "demux", -1);
    av_packet_free(&packet);
    av_packet_free(&self.open_start);
    lp_splitter_close(self.splitter);
    return status;
}

static latchpipe_status list_images(const lp_input *input) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; i < input->source->images.count && status == LATCHPIPE_OK; i++) {
        status = lp_queue_begin(input->queue);
        if (status == LATCHPIPE_OK)
            status = lp_queue_add(input->queue, NULL, (lp_packet_facts){.shown = true, .software_only = true},
                                  true);
    }
    return status;
}

void *lp_demux(void *argument) {
    lp_input *input = argument;
    latchpipe_error error = {.message = "stopped"};
    latchpipe_status status = input->source->video ? cut_video(input, &error) : list_images(input);
    if (status != LATCHPIPE_OK && status != LATCHPIPE_END)
        lp_queue_fail(input->queue, status, &error);
    lp_queue_end_input(input->queue);
    return NULL;
}
