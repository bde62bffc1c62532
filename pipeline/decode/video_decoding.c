/* A decoder thread's work on one segment of a video.
 *
 * A fast pass comes first: on NVDEC, with several threads, or with packets skipped. It makes a record only of
 * the very picture that the frame order expects, with no sign of damage. At anything else, the reference pass
 * decodes the segment again from its start, with a fresh libavcodec decoder and every packet, and takes up
 * where the fast pass left off. So what damage or an odd stream does to the output depends on no device.
 * NVDEC could not even be left to conceal damage: it would fill it from its surfaces, which may hold another
 * video. */
#include "pipeline/decode/video_source.h"

#include "io/allocation.h"
#include "io/video/deinterlace.h"

/* The reference pass has one thread, so that each error is tied to its packet. A segment of more frames than
 * this would then take too long, and goes without a second pass on the CPU. */
enum { MAX_SINGLE_THREAD_FRAMES = 600 };

typedef enum pass_kind { PASS_NVDEC, PASS_FAST_CPU, PASS_REFERENCE } pass_kind;

typedef struct pass {
    lp_decoder *decoder;
    lp_video_decoders *own;
    const lp_input *input;
    const lp_video_info *info;
    int64_t first_packet; /* the number of the segment's first, in this pass */
    int64_t last_failure; /* of the CPU's decoder, as far as the frame order knows of it */
    bool is_last;         /* there can be no other pass, so this one takes what comes */
    bool gave_up;         /* it has met something that is for the reference pass */
    bool unmarked_damage; /* NVDEC met damage in this segment, and no frame has been marked */
} pass;

/* Meets a picture or an error that the frame order did not expect. A status other than LATCHPIPE_OK ends the
 * pass. */
static latchpipe_status handle_unexpected(pass *self) {
    lp_decoder *decoder = self->decoder;
    self->gave_up = !self->is_last;
    if (self->gave_up)
        return LATCHPIPE_ERROR_STOPPED;
    if (decoder->on_nvdec)
        return latchpipe_fail(
            &decoder->error, LATCHPIPE_ERROR_DEVICE,
            "%s: NVDEC gives other frames than the stream promises; the CPU's decoder can take it",
            self->info->name);
    lp_queue_keep_on_cpu(self->input->queue, &decoder->claim);
    return lp_memory_is_short() ? lp_out_of_memory(&decoder->error) : LATCHPIPE_OK;
}

static latchpipe_status check_failures(pass *self) {
    int64_t failure = self->decoder->on_nvdec ? -1 : lp_cpu_decoder_last_failure(self->own->cpu);
    bool is_new = failure > self->last_failure;
    self->last_failure = failure;
    return is_new && lp_frame_order_fail(&self->own->order, failure) ? handle_unexpected(self) : LATCHPIPE_OK;
}

static float upright_aspect(const lp_video_info *info, const lp_picture *picture) {
    AVRational aspect =
        info->container_aspect.num > 0 ? info->container_aspect : picture->frame->sample_aspect_ratio;
    if (aspect.num <= 0 || aspect.den <= 0)
        return 1;
    return (float)av_q2d(lp_turn_of(picture->orientation).transpose ? av_inv_q(aspect) : aspect);
}

/* NVDEC's frames lack libavcodec's flag, so that counts only in a stream that NVDEC never decodes. */
static bool is_interlaced(const pass *self, const lp_picture *picture, lp_frame_place place) {
    return place.interlaced || self->info->parameters->field_order > AV_FIELD_PROGRESSIVE ||
           (self->input->source->nvdec_speed == 0 && lp_is_interlaced(picture->frame));
}

static latchpipe_status deinterlace(pass *self, lp_picture *picture) {
    lp_decoder *decoder = self->decoder;
    int low_bits = 0;
    if (picture->session) {
        latchpipe_image image;
        latchpipe_status status = lp_luma_of(&decoder->converter, picture, &image, &decoder->error);
        low_bits = image.depth - av_pix_fmt_desc_get(self->info->parameters->format)->comp[0].depth;
        if (status == LATCHPIPE_OK)
            status = lp_nvdec_download(picture, &image, &self->own->downloads, &decoder->error);
        if (status != LATCHPIPE_OK)
            return status;
    }
    return lp_deinterlace(picture->frame, low_bits) ? LATCHPIPE_OK : lp_out_of_memory(&decoder->error);
}

/* Returns LATCHPIPE_ERROR_STOPPED when the rest of the segment need not be decoded. */
static latchpipe_status make_record(pass *self, lp_picture *picture, lp_frame_place place) {
    const lp_selection *selection = &self->input->source->selection;
    const lp_claim *claim = &self->decoder->claim;
    int64_t index = claim->first_index + place.position;
    picture->orientation = place.orientation;
    picture->damaged = place.damaged;
    self->unmarked_damage &= !place.damaged;
    latchpipe_frame record = {.index = index,
                              .timestamp =
                                  self->info->timed ? place.timestamp : index * self->info->frame_duration,
                              .pixel_aspect = upright_aspect(self->info, picture)};
    bool wanted = (!self->info->timed || lp_time_is_wanted(selection, place.time)) &&
                  lp_next_wanted(selection, index) == index;
    latchpipe_status status = LATCHPIPE_OK;
    if (wanted && is_interlaced(self, picture, place))
        status = deinterlace(self, picture);
    if (status == LATCHPIPE_OK)
        status = lp_pass_picture(self->decoder, picture, record, wanted);
    else
        av_frame_free(&picture->frame);
    bool is_done = !claim->provisional && index + 1 < claim->end_index &&
                   lp_next_wanted(selection, index + 1) >= claim->end_index;
    return status == LATCHPIPE_OK && is_done ? LATCHPIPE_ERROR_STOPPED : status;
}

static latchpipe_status receive(void *context, lp_picture *picture) {
    pass *self = context;
    lp_decoder *decoder = self->decoder;
    lp_frame_order *order = &self->own->order;
    latchpipe_status status = check_failures(self);
    lp_frame_place place =
        lp_frame_order_take(order, picture->frame->pts, picture->frame->pkt_dts, picture->damaged);
    /* Where NVDEC is demanded, its own reports of damage stand. */
    bool only_damaged = decoder->on_nvdec && self->is_last && place.position >= 0 && place.in_order;
    self->unmarked_damage |= decoder->on_nvdec && picture->damaged;
    if (status == LATCHPIPE_OK && !(place.in_order && place.sound) && !only_damaged)
        status = handle_unexpected(self);
    if (status == LATCHPIPE_OK && picture->damaged)
        lp_queue_mark_provisional(self->input->queue, &decoder->claim);
    /* NVDEC reports the errors of references in time, and a live stream does not wait for them. */
    decoder->claim.provisional = !place.is_settled && !decoder->on_nvdec && !self->info->live;
    if (status != LATCHPIPE_OK || place.position < 0) {
        av_frame_free(&picture->frame);
        return status;
    }
    if (decoder->on_nvdec)
        lp_scheduler_set_session(decoder->context->scheduler, &decoder->claim, true);
    return make_record(self, picture, place);
}

/* Decodes a packet, or ends the segment if it is NULL. */
static latchpipe_status decode_packet(pass *self, const AVPacket *packet) {
    lp_decoder *decoder = self->decoder;
    lp_frame_sink sink = {receive, self};
    if (decoder->on_nvdec)
        return lp_nvdec_decode(self->own->session, packet, sink, &decoder->error);
    lp_take_core(decoder->context->cores);
    latchpipe_status status = lp_cpu_decoder_decode(self->own->cpu, packet, sink, &decoder->error);
    lp_give_core(decoder->context->cores);
    return status == LATCHPIPE_OK ? check_failures(self) : status;
}

static latchpipe_status start_nvdec(pass *self) {
    lp_decoder *decoder = self->decoder;
    lp_nvdec **session = &self->own->session;
    latchpipe_status status =
        *session ? LATCHPIPE_OK : lp_nvdec_open(decoder->device, session, &decoder->error);
    return status == LATCHPIPE_OK ? lp_nvdec_restart(*session, self->info, &decoder->error) : status;
}

static void close_cpu_decoder(lp_video_decoders *own) {
    lp_cpu_decoder_close(own->cpu);
    own->cpu = NULL;
}

static latchpipe_status start_cpu(pass *self, pass_kind kind) {
    lp_video_decoders *own = self->own;
    const lp_claim *claim = &self->decoder->claim;
    bool single = kind == PASS_REFERENCE && own->order.count <= MAX_SINGLE_THREAD_FRAMES;
    int threads = lp_cpu_decoder_threads(self->info, single ? 1 : claim->threads);
    /* A decoder that has been further on may hold parameter sets that replace the header's. */
    if (own->cpu && (kind == PASS_REFERENCE || threads != own->cpu_threads ||
                     claim->first_index < own->cpu_index || !lp_cpu_decoder_is_reusable(own->cpu)))
        close_cpu_decoder(own);
    own->cpu_threads = threads;
    own->cpu_index = claim->first_index;
    if (!own->cpu)
        return lp_cpu_decoder_open(self->info, threads, &own->cpu, &self->decoder->error);
    lp_cpu_decoder_restart(own->cpu);
    return LATCHPIPE_OK;
}

/* Lists the frames of a segment that is whole, before any is decoded, and plans which packets to skip. */
static latchpipe_status list_frames(pass *self, bool may_skip) {
    lp_video_decoders *own = self->own;
    lp_claim *claim = &self->decoder->claim;
    latchpipe_status status;
    int count = 0;
    for (lp_packet_facts facts;
         (status = lp_queue_next_packet(self->input->queue, claim, NULL, &facts)) == LATCHPIPE_OK;)
        if (!lp_frame_order_add(&own->order, self->first_packet + count++, &facts))
            return lp_out_of_memory(&self->decoder->error);
    lp_queue_rewind(claim);
    if (status != LATCHPIPE_END)
        return status;
    if (may_skip && !lp_plan_skips(&own->skips, &own->order, &self->input->source->selection,
                                   claim->first_index, self->first_packet, count))
        return lp_out_of_memory(&self->decoder->error);
    return LATCHPIPE_OK;
}

/* A packet's number travels in its `pts`, which every decoder hands on. Numbers never repeat on a thread, so
 * a picture that is left over from an earlier pass is known as such. */
static latchpipe_status decode_packets(pass *self) {
    lp_video_decoders *own = self->own;
    lp_claim *claim = &self->decoder->claim;
    latchpipe_status status;
    for (lp_packet_facts facts;
         (status = lp_queue_next_packet(self->input->queue, claim, own->packet, &facts)) == LATCHPIPE_OK;) {
        int64_t number = own->packet->pts = own->packets++;
        if (!claim->repeatable && !lp_frame_order_add(&own->order, number, &facts))
            status = lp_out_of_memory(&self->decoder->error);
        else if (facts.role != LP_PACKET_LOST && !lp_is_skipped(&own->skips, number))
            status = decode_packet(self, own->packet);
        av_packet_unref(own->packet);
        if (status != LATCHPIPE_OK)
            return status;
    }
    if (status == LATCHPIPE_END)
        status = decode_packet(self, NULL);
    if (status == LATCHPIPE_OK && !lp_frame_order_finish(&own->order, claim->end_time))
        status = handle_unexpected(self);
    return status;
}

static latchpipe_status make_pass(pass *self, pass_kind kind) {
    lp_video_decoders *own = self->own;
    lp_claim *claim = &self->decoder->claim;
    self->decoder->on_nvdec = kind == PASS_NVDEC;
    self->first_packet = own->packets;
    self->last_failure = -1;
    self->gave_up = false;
    own->skips.packet_count = 0;
    lp_queue_rewind(claim);
    lp_frame_order_start(&own->order, self->info, claim->misnumbered);
    latchpipe_status status =
        claim->repeatable ? list_frames(self, kind != PASS_REFERENCE && !claim->software_only) : LATCHPIPE_OK;
    if (kind == PASS_NVDEC)
        self->is_last = self->input->decoder == LATCHPIPE_DECODER_NVDEC;
    else
        self->is_last = kind == PASS_REFERENCE || !claim->repeatable ||
                        (own->order.count > MAX_SINGLE_THREAD_FRAMES && own->skips.packet_count == 0);
    if (status == LATCHPIPE_OK)
        status = kind == PASS_NVDEC ? start_nvdec(self) : start_cpu(self, kind);
    return status == LATCHPIPE_OK ? decode_packets(self) : status;
}

static void note_nvdec_failure(lp_decoder *decoder) {
    if (!atomic_load(&decoder->has_note)) {
        decoder->note = decoder->error;
        atomic_store(&decoder->has_note, true);
    }
}

/* Returns whether the segment is settled, with `*status`. If not, the CPU must decode it. */
static bool try_nvdec(pass *self, latchpipe_status *status) {
    lp_decoder *decoder = self->decoder;
    lp_claim *claim = &decoder->claim;
    bool demanded = self->input->decoder == LATCHPIPE_DECODER_NVDEC;
    *status = lp_nvdec_device_check(decoder->device, self->info, &decoder->error);
    if (*status != LATCHPIPE_OK && !demanded) {
        note_nvdec_failure(decoder);
        lp_scheduler_refuse_nvdec(decoder->context->scheduler, claim);
        return false;
    }
    if (demanded || (claim->repeatable && !claim->software_only)) {
        if (*status == LATCHPIPE_OK)
            *status = make_pass(self, PASS_NVDEC);
        if (demanded || (*status != LATCHPIPE_ERROR_DEVICE && !self->gave_up))
            return true;
    }
    if (*status == LATCHPIPE_ERROR_DEVICE)
        note_nvdec_failure(decoder);
    lp_scheduler_set_session(decoder->context->scheduler, claim, false);
    return false;
}

static void report_losses(pass *self) {
    const lp_frame_order *order = &self->own->order;
    lp_claim *claim = &self->decoder->claim;
    latchpipe_error fault = {0};
    int64_t first = claim->first_index;
    int64_t last =
        claim->end_index < INT64_MAX ? claim->end_index - 1 : first + FFMAX(order->position - 1, 0);
    if (order->lost > 0)
        latchpipe_fail(&fault, LATCHPIPE_OK,
                       "%s: %" PRId64 " of frames %" PRId64 " to %" PRId64 " could not be decoded",
                       self->info->name, order->lost, first, last);
    else if (order->lost_data || self->unmarked_damage)
        latchpipe_fail(&fault, LATCHPIPE_OK,
                       "%s: damaged data was skipped among frames %" PRId64 " to %" PRId64, self->info->name,
                       first, last);
    if (*fault.message)
        lp_queue_report(self->input->queue, claim, fault.message);
    claim->frames = order->position;
    claim->misnumbered = order->misnumbered;
}

latchpipe_status lp_decode_video(lp_decoder *decoder) {
    lp_video_decoders *own = decoder->own;
    const lp_input *input = decoder->claim.input;
    pass self = {decoder, own, input, .info = lp_demuxer_get_info(input->source->own)};
    if (decoder->claim.new_input) /* nothing of one video may reach the next */
        close_cpu_decoder(own);
    if (!own->packet)
        own->packet = av_packet_alloc();
    if (!own->packet)
        return lp_out_of_memory(&decoder->error);
    latchpipe_status status = LATCHPIPE_OK;
    bool settled = decoder->device && try_nvdec(&self, &status);
    if (!settled && !self.gave_up)
        status = make_pass(&self, PASS_FAST_CPU);
    if (self.gave_up) {
        lp_queue_withdraw_provisional(input->queue, &decoder->claim); /* their references may have failed */
        status = make_pass(&self, PASS_REFERENCE);
        close_cpu_decoder(own); /* what it has met must not reach the next segment */
    }
    if (status == LATCHPIPE_OK || status == LATCHPIPE_ERROR_STOPPED)
        report_losses(&self);
    return status;
}

void lp_video_decoders_close(void *decoders) {
    lp_video_decoders *own = decoders;
    lp_nvdec_close(own->session);
    lp_cpu_decoder_close(own->cpu);
    av_packet_free(&own->packet);
    lp_frame_order_free(&own->order);
    lp_skip_plan_free(&own->skips);
    lp_frame_pool_free(&own->downloads);
}
