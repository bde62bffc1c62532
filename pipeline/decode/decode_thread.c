/* If NVDEC fails in a segment, gives too few frames or meets damage, software makes a second pass and takes
 * up where it left off. NVDEC would fill a damaged part from its surfaces, which may hold another video. */
#include "pipeline/decode/decode_thread.h"

#include "io/image/read.h"
#include "io/video/cpu_decoder.h"
#include "pipeline/decode/packet_skipping.h"

typedef struct worker {
    lp_decode_thread *decoder;
    const lp_decode_context *work;
    lp_claim claim;
    lp_trace_row row;
    latchpipe_error error;

    lp_nvdec *session;
    bool session_has_stream; /* that of the claimed input */
    lp_cpu_decoder *software;
    int software_threads;
    int64_t software_index; /* the first of its last segment */
    lp_image_reader stills;
    lp_luma_converter converter;
    AVPacket *packet;
    lp_pruning pruning;

    bool on_nvdec;
    bool unmarked_damage; /* NVDEC met damage in this segment, and software has marked none */
    int64_t last_timestamp;
} worker;

static int64_t timestamp_of(worker *self, int64_t index, int64_t pts) {
    const lp_video_info *info = self->claim.input->source->info;
    if (!info || !info->timed)
        return index * (info ? info->frame_duration : 1);
    if (pts == AV_NOPTS_VALUE)
        pts = self->claim.position ? av_sat_add64(self->last_timestamp, info->frame_duration)
                                   : info->first_timestamp;
    return self->last_timestamp = pts;
}

static float upright_aspect(const lp_video_info *info, const lp_picture *decoded) {
    AVRational aspect =
        info && info->container_aspect.num > 0 ? info->container_aspect : decoded->frame->sample_aspect_ratio;
    if (aspect.num <= 0 || aspect.den <= 0)
        return 1;
    return (float)av_q2d(lp_turn_of(decoded->orientation).transpose ? av_inv_q(aspect) : aspect);
}

static latchpipe_frame describe(worker *self, const lp_picture *decoded) {
    const lp_source *source = self->claim.input->source;
    const AVFrame *frame = decoded->frame;
    int64_t index = self->claim.first_index + self->claim.position;
    int64_t timestamp = timestamp_of(self, index, frame ? frame->pts : AV_NOPTS_VALUE);
    latchpipe_frame record = {.index = index,
                              .timestamp = timestamp,
                              .time = (double)timestamp * source->time_base.num / source->time_base.den,
                              .name = source->video ? NULL : source->images.names[index],
                              .damaged = !frame || decoded->damaged,
                              .pixel_aspect = 1};
    if (frame) {
        bool transposed = lp_turn_of(decoded->orientation).transpose;
        record.width = transposed ? frame->height : frame->width;
        record.height = transposed ? frame->width : frame->height;
        record.pixel_aspect = upright_aspect(source->info, decoded);
        record.focal_length = decoded->focal_length;
    }
    return record;
}

/* Gives the frame its place and hands it to the next stage. Either may wait, so the core is given up. */
static latchpipe_status pass_on(worker *self, lp_pending_picture *picture, const latchpipe_frame *record,
                                bool wanted) {
    const lp_input *input = self->claim.input;
    lp_trace_lap(&self->row, self->on_nvdec ? "NVDEC" : "decode", record->index);
    if (!self->on_nvdec)
        lp_give_core(self->work->cores);
    latchpipe_status status = lp_queue_place(input->queue, &self->claim, wanted, &picture->result);
    lp_trace_lap(&self->row, "wait for the writer", record->index);
    if (picture->result) {
        atomic_store(self->on_nvdec ? &self->decoder->used_nvdec : &self->decoder->used_cpu, true);
        picture->result->frame = *record;
        if (picture->decoded.frame)
            self->work->accept(self->work->context, picture);
        else
            lp_queue_complete(input->queue, picture->result);
    } else {
        av_frame_free(&picture->decoded.frame);
    }
    if (!self->on_nvdec)
        lp_take_core(self->work->cores);
    lp_trace_lap(&self->row, "wait for extractors", record->index);
    return status;
}

/* Counts the frames, up to the decoder's next, whose packets it is not given. */
static latchpipe_status pass_skipped_frames(worker *self) {
    latchpipe_status status = LATCHPIPE_OK;
    lp_result *none = NULL;
    while (status == LATCHPIPE_OK && lp_pruning_skips_frame(&self->pruning, self->claim.position))
        status = lp_queue_place(self->claim.input->queue, &self->claim, false, &none);
    return status;
}

/* Returns LATCHPIPE_ERROR_STOPPED when the rest of the segment need not be decoded, and LATCHPIPE_END when
 * software should decode it. */
static latchpipe_status receive(void *context, lp_picture *decoded) {
    worker *self = context;
    const lp_input *input = self->claim.input;
    const lp_selection *selection = &input->source->selection;
    lp_pending_picture picture = {.input = input, .decoded = *decoded};
    self->unmarked_damage &= !decoded->damaged;
    if (self->on_nvdec && decoded->damaged && input->decoder != LATCHPIPE_DECODER_NVDEC) {
        self->unmarked_damage = true;
        av_frame_free(&picture.decoded.frame);
        return LATCHPIPE_END;
    }
    latchpipe_frame record = describe(self, decoded);
    bool wanted = lp_next_wanted(selection, record.index) == record.index &&
                  lp_time_is_wanted(selection, record.timestamp);

    latchpipe_status status = LATCHPIPE_OK;
    if (self->on_nvdec)
        lp_scheduler_set_session(self->work->scheduler, &self->claim, true);
    if (wanted && decoded->frame && !self->work->colour)
        status = lp_luma_of(&self->converter, &picture.decoded, &picture.image, &self->error);
    if (status != LATCHPIPE_OK) {
        av_frame_free(&picture.decoded.frame);
        return status;
    }
    status = pass_on(self, &picture, &record, wanted);
    if (status == LATCHPIPE_OK)
        status = pass_skipped_frames(self);
    int64_t next = record.index + 1, end = self->claim.end_index;
    return status == LATCHPIPE_OK && next < end && lp_next_wanted(selection, next) >= end
               ? LATCHPIPE_ERROR_STOPPED
               : status;
}

static latchpipe_status decode_packet(worker *self, const AVPacket *packet) {
    lp_frame_sink sink = {receive, self};
    if (self->on_nvdec)
        return lp_nvdec_decode(self->session, packet, sink, &self->error);
    lp_take_core(self->work->cores);
    latchpipe_status status = lp_cpu_decoder_decode(self->software, packet, sink, &self->error);
    lp_give_core(self->work->cores);
    return status;
}

static latchpipe_status start_nvdec(worker *self) {
    latchpipe_status status =
        self->session ? LATCHPIPE_OK : lp_nvdec_open(self->decoder->device, &self->session, &self->error);
    if (status == LATCHPIPE_OK && !self->session_has_stream)
        status = lp_nvdec_set_stream(self->session, self->claim.input->source->info, &self->error);
    self->session_has_stream = status == LATCHPIPE_OK;
    return status == LATCHPIPE_OK ? lp_nvdec_restart(self->session, &self->error) : status;
}

static latchpipe_status start_software(worker *self) {
    const lp_video_info *info = self->claim.input->source->info;
    int threads = lp_cpu_decoder_threads(info, self->claim.threads);
    /* Parameter sets from later in the stream could replace the header's. */
    bool goes_back = self->claim.first_index < self->software_index;
    self->software_index = self->claim.first_index;
    if (!self->software || threads != self->software_threads || goes_back ||
        !lp_cpu_decoder_is_reusable(self->software)) {
        lp_cpu_decoder_close(self->software);
        self->software_threads = threads;
        latchpipe_status status = lp_cpu_decoder_open(info, threads, &self->software, &self->error);
        if (status != LATCHPIPE_OK)
            return status;
    }
    lp_cpu_decoder_restart(self->software);
    return LATCHPIPE_OK;
}

static latchpipe_status make_pass(worker *self, bool on_nvdec) {
    self->on_nvdec = on_nvdec;
    lp_queue_rewind(&self->claim);
    latchpipe_status status = on_nvdec ? start_nvdec(self) : start_software(self);
    if (status == LATCHPIPE_OK)
        status = pass_skipped_frames(self);
    for (int64_t number = 0; status == LATCHPIPE_OK; number++) {
        status = lp_queue_next_packet(self->claim.input->queue, &self->claim, self->packet);
        if (status == LATCHPIPE_END)
            return decode_packet(self, NULL);
        if (status == LATCHPIPE_OK && !lp_pruning_skips_packet(&self->pruning, number))
            status = decode_packet(self, self->packet);
        av_packet_unref(self->packet);
    }
    return status;
}

static void note_failure(worker *self) {
    lp_decode_thread *decoder = self->decoder;
    if (!atomic_load(&decoder->has_note)) {
        decoder->note = self->error;
        atomic_store(&decoder->has_note, true);
    }
}

/* Returns LATCHPIPE_END if software should decode the segment. */
static latchpipe_status try_nvdec(worker *self) {
    lp_claim *claim = &self->claim;
    latchpipe_status status =
        lp_nvdec_device_check(self->decoder->device, claim->input->source->info, &self->error);
    if (claim->input->decoder == LATCHPIPE_DECODER_NVDEC)
        return status == LATCHPIPE_OK ? make_pass(self, true) : status;
    if (status != LATCHPIPE_OK) {
        note_failure(self);
        lp_scheduler_refuse_nvdec(self->work->scheduler, claim);
        return LATCHPIPE_END;
    }
    status = claim->repeatable && !claim->software_only ? make_pass(self, true) : LATCHPIPE_END;
    if (status == LATCHPIPE_OK && claim->first_index + claim->position != claim->end_index)
        status = LATCHPIPE_END;
    if (status == LATCHPIPE_ERROR_DEVICE)
        note_failure(self);
    if (status != LATCHPIPE_END && status != LATCHPIPE_ERROR_DEVICE)
        return status;
    lp_scheduler_set_session(self->work->scheduler, claim, false);
    return LATCHPIPE_END;
}

/* Nothing of one video may reach the next, so only a session's surfaces are kept. */
static void forget_video(worker *self) {
    lp_cpu_decoder_close(self->software);
    self->software = NULL;
    self->session_has_stream = false;
}

static latchpipe_status decode_video(worker *self) {
    latchpipe_status status = self->decoder->device ? try_nvdec(self) : LATCHPIPE_END;
    return status == LATCHPIPE_END ? make_pass(self, false) : status;
}

/* Among several images, one that cannot be read is reported and keeps its place, as a frame of no size. */
static latchpipe_status decode_image(worker *self) {
    const lp_input *input = self->claim.input;
    const lp_image_list *images = &input->source->images;
    lp_picture decoded;
    lp_frame_pool_pin(&self->stills.pool, self->work->pinner);
    lp_take_core(self->work->cores);
    latchpipe_status status =
        lp_image_read(&self->stills, images->paths[self->claim.first_index], &decoded, &self->error);
    if (status == LATCHPIPE_ERROR_INPUT && images->count > 1) {
        lp_queue_report(input->queue, &self->claim, self->error.message);
        status = LATCHPIPE_OK;
    }
    if (status == LATCHPIPE_OK)
        status = receive(self, &decoded);
    lp_give_core(self->work->cores);
    return status;
}

static void decode_segment(worker *self) {
    lp_segment_queue *queue = self->claim.input->queue;
    lp_trace_lap(&self->row, "wait for a segment", -1);
    if (self->claim.new_input)
        forget_video(self);
    lp_pruning_plan(&self->pruning, self->claim.input, &self->claim);
    self->unmarked_damage = false;
    latchpipe_status status = !self->packet                      ? lp_out_of_memory(&self->error)
                              : self->claim.input->source->video ? decode_video(self)
                                                                 : decode_image(self);
    if (status != LATCHPIPE_OK && status != LATCHPIPE_ERROR_STOPPED)
        lp_queue_fail(queue, status, &self->error);
    bool had_errors = self->software && !self->on_nvdec && lp_cpu_decoder_lost_frames(self->software);
    lp_queue_release(queue, &self->claim,
                     (lp_segment_ending){status == LATCHPIPE_OK, had_errors, self->unmarked_damage});
}

void *lp_decode(void *argument) {
    lp_decode_thread *decoder = argument;
    const lp_decode_context *work = decoder->work;
    bool nvdec = decoder->device != NULL;
    worker self = {.decoder = decoder,
                   .work = work,
                   .claim = {.nvdec = nvdec,
                             .rank = decoder->rank,
                             .engines = nvdec ? lp_nvdec_device_engines(decoder->device) : 0},
                   .row =
                       lp_trace_add_row(work->trace, nvdec ? "NVDEC session" : "CPU decoder", decoder->rank),
                   .stills.colour = work->colour,
                   .packet = av_packet_alloc()};
    while (lp_scheduler_claim(work->scheduler, &self.claim))
        decode_segment(&self);
    lp_trace_lap(&self.row, "wait for a segment", -1);
    lp_nvdec_close(self.session);
    lp_cpu_decoder_close(self.software);
    lp_image_reader_free(&self.stills);
    lp_luma_converter_free(&self.converter);
    av_packet_free(&self.packet);
    lp_pruning_free(&self.pruning);
    lp_trace_lap(&self.row, "close", -1);
    return NULL;
}
