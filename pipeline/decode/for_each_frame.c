#include "pipeline/decode/for_each_frame.h"

#include "pipeline/decode/decoder_pool.h"

static void accept_picture(void *context, lp_pending_picture *picture) {
    const lp_frame_visitor *visit = context;
    latchpipe_error error = {0};
    latchpipe_status status = visit->visit(visit->user, picture, &error);
    av_frame_free(&picture->decoded.frame);
    if (status != LATCHPIPE_OK)
        lp_queue_fail(picture->input->queue, status, &error);
    lp_queue_complete(picture->input->queue, picture->result);
}

static latchpipe_status await_all(const latchpipe_job_settings *settings, lp_segment_queue *queue,
                                  latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    while (status == LATCHPIPE_OK) {
        if (settings->should_stop && settings->should_stop(settings->user))
            lp_queue_fail(queue, LATCHPIPE_ERROR_STOPPED, NULL);
        const lp_result *result = NULL;
        status = lp_queue_next(queue, &result, error);
        if (result && result->fault && settings->on_fault)
            settings->on_fault(settings->user, result->fault);
    }
    return status == LATCHPIPE_END ? LATCHPIPE_OK : status;
}

static latchpipe_status decode(const lp_frame_visitor *visit, lp_input *input, lp_cores *cores,
                               latchpipe_error *error) {
    const lp_source *source = input->source;
    lp_decode_context work = {.scheduler = lp_scheduler_open(cores->count, 0),
                              .cores = cores,
                              .colour = visit->colour,
                              .accept = accept_picture,
                              .context = (void *)visit};
    if (!work.scheduler)
        return lp_out_of_memory(error);
    lp_decoder_pool *decoding = NULL;
    latchpipe_status status = lp_decoder_pool_open(&work, &decoding, error);
    if (status == LATCHPIPE_OK)
        status = lp_input_start(input, work.scheduler, error);
    lp_scheduler_seal(work.scheduler);
    if (status == LATCHPIPE_OK)
        status = input->decoder == LATCHPIPE_DECODER_NVDEC
                     ? lp_decoder_pool_add_nvdec(decoding, visit->settings->features.device_index, error)
                     : lp_decoder_pool_add_cpu(decoding, source->video ? cores->count : source->images.count,
                                               error);
    if (status == LATCHPIPE_OK)
        status = await_all(visit->settings, input->queue, error);
    lp_input_stop(input);
    lp_scheduler_fail(work.scheduler, LATCHPIPE_ERROR_STOPPED, NULL);
    lp_decoder_pool_close(decoding);
    lp_scheduler_close(work.scheduler);
    return status;
}

latchpipe_status lp_for_each_frame(const lp_frame_visitor *visit, latchpipe_error *error) {
    const latchpipe_job_settings *settings = visit->settings;
    bool nvdec = settings->decoder == LATCHPIPE_DECODER_NVDEC;
    lp_source source;
    lp_input input = {.source = &source, .decoder = nvdec ? LATCHPIPE_DECODER_NVDEC : LATCHPIPE_DECODER_CPU};
    lp_cores cores;
    lp_cores_init(&cores, settings->threads);
    latchpipe_status status = lp_source_open(settings, &source, error);
    source.selection.indices = visit->indices;
    source.selection.index_count = visit->index_count;
    source.selection.as_extracted = visit->as_extracted;
    if (status == LATCHPIPE_OK && nvdec)
        status = lp_check_nvdec(&source, error);
    if (status == LATCHPIPE_OK)
        status = decode(visit, &input, &cores, error);
    lp_source_close(&source);
    lp_cores_free(&cores);
    return status;
}
