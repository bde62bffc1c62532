/* The demux thread's work on a video: reads it once, front to back, and begins a new segment wherever the
 * splitter allows.
 *
 * In an open GOP the pictures that lead a key picture need both it and the GOP before. So the old segment
 * also gets that key picture, hidden, and the leading pictures; the new segment gets the key picture and the
 * rest. */
#include "pipeline/decode/video_source.h"

enum { MIN_SEGMENT_PACKETS = 8 }; /* shorter segments cost more to start than they gain */

typedef struct splitting {
    const lp_input *input;
    lp_splitter *splitter;
    lp_trace_row row;
    int segment_packets, min_segment_packets;
    int packets_past_end; /* in a row */

    AVPacket *open_key; /* an open GOP's key picture, while its leading pictures pass; empty otherwise */
    lp_packet_facts open_facts;
    bool open_key_shared; /* the old segment has got it */
} splitting;

static latchpipe_status add(splitting *self, const AVPacket *packet, const lp_packet_facts *facts) {
    int64_t time = lp_player_time(facts->time);
    bool wanted = time == AV_NOPTS_VALUE || lp_time_is_wanted(&self->input->source->selection, time);
    self->segment_packets = FFMIN(self->segment_packets + 1, MIN_SEGMENT_PACKETS);
    return lp_queue_add(self->input->queue, packet, facts, facts->shown && wanted);
}

static latchpipe_status begin_segment(splitting *self, const AVPacket *packet, const lp_packet_facts *facts) {
    lp_trace_lap(&self->row, "demux", -1);
    latchpipe_status status = lp_queue_begin(self->input->queue, lp_player_time(facts->time));
    lp_trace_lap(&self->row, "wait for decoders", -1);
    self->segment_packets = 0;
    return status == LATCHPIPE_OK ? add(self, packet, facts) : status;
}

static latchpipe_status share_open_key(splitting *self) {
    if (self->open_key_shared)
        return LATCHPIPE_OK;
    self->open_key_shared = true;
    lp_packet_facts hidden = self->open_facts;
    hidden.shown = false;
    int flags = self->open_key->flags;
    self->open_key->flags |= AV_PKT_FLAG_DISCARD;
    latchpipe_status status = add(self, self->open_key, &hidden);
    self->open_key->flags = flags;
    return status;
}

/* Begins the segment of the key picture that was held back, if there is one. */
static latchpipe_status release_open_key(splitting *self) {
    latchpipe_status status =
        self->open_key->size ? begin_segment(self, self->open_key, &self->open_facts) : LATCHPIPE_OK;
    av_packet_unref(self->open_key);
    return status;
}

/* After an open GOP's key picture, a loss may have taken frames of both segments. */
static latchpipe_status add_loss(splitting *self, const lp_packet_facts *facts) {
    latchpipe_status status = add(self, NULL, facts);
    if (status != LATCHPIPE_OK || !self->open_key->size)
        return status;
    status = release_open_key(self);
    return status == LATCHPIPE_OK ? add(self, NULL, facts) : status;
}

static bool starts_segment(const splitting *self, const lp_packet_facts *facts) {
    /* Holding an open key picture back would delay a live stream. */
    if (facts->role != LP_PACKET_START && (facts->role != LP_PACKET_OPEN || self->input->source->live))
        return false;
    return self->segment_packets >= (facts->needs_fresh_decoder ? 1 : self->min_segment_packets);
}

static latchpipe_status route(splitting *self, AVPacket *packet, const lp_packet_facts *facts,
                              latchpipe_error *error) {
    if (facts->role == LP_PACKET_USELESS)
        return LATCHPIPE_OK;
    /* A leading picture whose header is destroyed is still known by its time. */
    int64_t time = lp_player_time(facts->time);
    bool is_earlier = facts->role == LP_PACKET_INSIDE && time != AV_NOPTS_VALUE &&
                      time < lp_player_time(self->open_facts.time);
    bool leads = self->open_key->size && (facts->role == LP_PACKET_LEADING || is_earlier);
    latchpipe_status status = leads ? share_open_key(self) : release_open_key(self);
    if (status != LATCHPIPE_OK)
        return status;
    if (!starts_segment(self, facts))
        return add(self, packet, facts);
    if (!lp_splitter_prepare_start(self->splitter, packet))
        return lp_out_of_memory(error);
    if (facts->role == LP_PACKET_START)
        return begin_segment(self, packet, facts);
    av_packet_move_ref(self->open_key, packet);
    self->open_facts = *facts;
    self->open_key_shared = false;
    return LATCHPIPE_OK;
}

/* Whether no later packet can hold a frame from before the chosen end. */
static bool is_past_end(splitting *self, const AVPacket *packet, lp_packet_time time) {
    time.pts = time.pts == AV_NOPTS_VALUE ? packet->dts : time.pts;
    bool is_late = lp_player_time(time) >= self->input->source->selection.end;
    self->packets_past_end = is_late ? self->packets_past_end + 1 : 0;
    return self->packets_past_end > 2 * LP_MAX_REORDER; /* a packet may be one field */
}

/* Returns LATCHPIPE_END when no more packets are needed. */
static latchpipe_status take_packet(splitting *self, AVPacket *packet, latchpipe_error *error) {
    const lp_input *input = self->input;
    lp_demuxed found;
    latchpipe_status status = lp_demuxer_read(input->source->own, packet, &found, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (!found.is_loss && is_past_end(self, packet, found.time))
        return LATCHPIPE_END;
    lp_packet_facts facts;
    if (!lp_splitter_inspect(self->splitter, packet, found, &facts))
        return lp_out_of_memory(error);
    if (found.is_loss) {
        lp_queue_add_fault(input->queue, error->message);
        return add_loss(self, &facts);
    }
    if (facts.software_only && facts.role != LP_PACKET_USELESS && input->decoder == LATCHPIPE_DECODER_NVDEC)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_DEVICE,
            "%s: a damaged or irregular stretch needs the CPU's decoder, but NVDEC was demanded",
            input->source->name);
    return route(self, packet, &facts, error);
}

static bool has_failed(void *queue) {
    return lp_queue_failed(queue);
}

latchpipe_status lp_split_video(const lp_input *input, latchpipe_error *error) {
    const lp_video_info *info = lp_demuxer_get_info(input->source->own);
    lp_demuxer_set_interrupt(input->source->own, (lp_interrupt){has_failed, input->queue});
    splitting self = {.input = input,
                      .splitter = lp_splitter_open(info),
                      .row = lp_trace_add_row(input->trace, "demuxer", 0),
                      .min_segment_packets = lp_codec_is_intra(info->codec->id) ? 1 : MIN_SEGMENT_PACKETS,
                      .open_key = av_packet_alloc()};
    AVPacket *packet = av_packet_alloc();
    latchpipe_status status = self.splitter && self.open_key && packet
                                  ? lp_queue_begin(input->queue, AV_NOPTS_VALUE)
                                  : lp_out_of_memory(error);
    while (status == LATCHPIPE_OK) {
        status = take_packet(&self, packet, error);
        av_packet_unref(packet);
    }
    if (status == LATCHPIPE_END)
        status = release_open_key(&self);
    lp_trace_lap(&self.row, "demux", -1);
    av_packet_free(&packet);
    av_packet_free(&self.open_key);
    lp_splitter_close(self.splitter);
    return status;
}
