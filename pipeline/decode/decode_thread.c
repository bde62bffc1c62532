#include "pipeline/decode/decode_thread.h"

static void complete_record(latchpipe_frame *record, const lp_picture *picture, AVRational time_base) {
    record->time = (double)record->timestamp * time_base.num / time_base.den;
    record->damaged = picture->damaged;
    if (!picture->frame)
        return;
    lp_size size = lp_upright_size(picture->frame->width, picture->frame->height, picture->orientation);
    record->width = size.width;
    record->height = size.height;
    record->focal_length = picture->focal_length;
}

/* Reserves the frame's place in the order, and hands it to the next stage. Either may wait. */
static latchpipe_status hand_over(lp_decoder *decoder, lp_pending_picture *pending,
                                  const latchpipe_frame *record, bool wanted) {
    lp_segment_queue *queue = pending->input->queue;
    latchpipe_status status = lp_queue_place(queue, &decoder->claim, record->index, wanted, &pending->result);
    lp_trace_lap(&decoder->row, "wait for the writer", record->index);
    if (!pending->result) {
        lp_picture_free(&pending->decoded);
        return status;
    }
    atomic_store(decoder->on_nvdec ? &decoder->used_nvdec : &decoder->used_cpu, true);
    pending->result->frame = *record;
    pending->bytes = lp_picture_bytes(&pending->decoded);
    if (pending->decoded.frame)
        decoder->context->accept(decoder->context->user, pending);
    else
        lp_queue_complete(queue, pending->result);
    return status;
}

latchpipe_status lp_pass_picture(lp_decoder *decoder, lp_picture *picture, latchpipe_frame record,
                                 bool wanted) {
    lp_pending_picture pending = {.input = decoder->claim.input, .decoded = *picture};
    complete_record(&record, picture, pending.input->source->time_base);
    latchpipe_status status = LATCHPIPE_OK;
    if (wanted && picture->frame && decoder->context->prepare)
        status = decoder->context->prepare(decoder, &record, &pending);
    if (status == LATCHPIPE_OK && wanted && picture->frame && !decoder->context->colour)
        status = lp_luma_of(&decoder->converter, &pending.decoded, &pending.image, &decoder->error);
    if (status != LATCHPIPE_OK) {
        lp_picture_free(&pending.decoded);
        return status;
    }
    lp_trace_lap(&decoder->row, decoder->on_nvdec ? "NVDEC" : "decode", record.index);
    if (!decoder->on_nvdec)
        lp_give_core(decoder->context->cores);
    status = hand_over(decoder, &pending, &record, wanted);
    if (!decoder->on_nvdec)
        lp_take_core(decoder->context->cores);
    lp_trace_lap(&decoder->row, "wait for extractors", record.index);
    return status;
}

/* Frees what the last type of source kept, and makes room for `type`'s, unless that is NULL. */
static void change_type(lp_decoder *decoder, const lp_source_type *type) {
    if (decoder->own)
        decoder->type->close_decoder(decoder->own);
    free(decoder->own);
    decoder->own = type ? calloc(1, type->decoder_size) : NULL;
    decoder->type = type;
}

static void decode_segment(lp_decoder *decoder) {
    const lp_input *input = decoder->claim.input;
    if (!decoder->own || decoder->type != input->source->type)
        change_type(decoder, input->source->type);
    latchpipe_status status =
        decoder->own ? decoder->type->decode(decoder) : lp_out_of_memory(&decoder->error);
    if (status != LATCHPIPE_OK && status != LATCHPIPE_ERROR_STOPPED)
        lp_queue_fail(input->queue, status, &decoder->error);
    lp_queue_release(input->queue, &decoder->claim);
}

void *lp_decode(void *argument) {
    lp_decoder *decoder = argument;
    bool nvdec = decoder->device != NULL;
    decoder->claim = (lp_claim){.nvdec = nvdec,
                                .rank = decoder->rank,
                                .engines = nvdec ? lp_nvdec_device_engines(decoder->device) : 0};
    decoder->row =
        lp_trace_add_row(decoder->context->trace, nvdec ? "NVDEC session" : "CPU decoder", decoder->rank);
    for (bool claimed = true; claimed;) {
        claimed = lp_scheduler_claim(decoder->context->scheduler, &decoder->claim);
        lp_trace_lap(&decoder->row, "wait for a segment", -1);
        if (claimed)
            decode_segment(decoder);
    }
    change_type(decoder, NULL);
    lp_luma_converter_free(&decoder->converter);
    lp_mask_reader_free(&decoder->masks);
    lp_colour_converter_free(&decoder->colours);
    lp_trace_lap(&decoder->row, "close", -1);
    return NULL;
}
