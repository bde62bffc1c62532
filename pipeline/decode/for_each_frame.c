#include "pipeline/decode/for_each_frame.h"

#include "pipeline/decode/decoder_pool.h"

static void accept_picture(void *user, lp_pending_picture *picture) {
    const lp_frame_visitor *visitor = user;
    latchpipe_error error = {0};
    latchpipe_status status = visitor->visit(visitor->user, picture, &error);
    av_frame_free(&picture->decoded.frame);
    if (status != LATCHPIPE_OK)
        lp_queue_fail(picture->input->queue, status, &error);
    lp_queue_complete(picture->input->queue, picture->result);
}

static latchpipe_status await_all(lp_input *input, const latchpipe_job_settings *settings,
                                  latchpipe_error *error) {
    latchpipe_status status;
    for (const lp_result *result; (status = lp_input_next(input, settings, &result, error)) == LATCHPIPE_OK;)
        if (result->fault && settings->on_fault)
            settings->on_fault(settings->user, result->fault);
    return status == LATCHPIPE_END ? LATCHPIPE_OK : status;
}

static latchpipe_status decode(const lp_frame_visitor *visitor, lp_input *input, lp_cores *cores,
                               latchpipe_error *error) {
    lp_decode_context context = {.scheduler = lp_scheduler_open(cores->count, 0),
                                 .cores = cores,
                                 .colour = visitor->colour,
                                 .accept = accept_picture,
                                 .user = (void *)visitor};
    if (!context.scheduler)
        return lp_out_of_memory(error);
    lp_decoder_pool *pool = NULL;
    latchpipe_status status = lp_decoder_pool_open(&context, &pool, error);
    if (status == LATCHPIPE_OK)
        status = lp_input_start(input, context.scheduler, error);
    lp_scheduler_seal(context.scheduler);
    if (status == LATCHPIPE_OK)
        status = input->decoder == LATCHPIPE_DECODER_NVDEC
                     ? lp_decoder_pool_add_nvdec(pool, visitor->settings->features.device_index, error)
                     : lp_decoder_pool_add_cpu(pool, lp_useful_decoders(input->source), error);
    if (status == LATCHPIPE_OK)
        status = await_all(input, visitor->settings, error);
    lp_input_stop(input);
    lp_scheduler_fail(context.scheduler, LATCHPIPE_ERROR_STOPPED, NULL);
    lp_decoder_pool_close(pool);
    lp_scheduler_close(context.scheduler);
    return status;
}

latchpipe_status lp_for_each_frame(const lp_frame_visitor *visitor, latchpipe_error *error) {
    const latchpipe_job_settings *settings = visitor->settings;
    bool nvdec = settings->decoder == LATCHPIPE_DECODER_NVDEC;
    lp_source source;
    lp_input input = {.source = &source, .decoder = nvdec ? LATCHPIPE_DECODER_NVDEC : LATCHPIPE_DECODER_CPU};
    lp_cores cores;
    lp_cores_init(&cores, settings->threads);
    latchpipe_status status = lp_source_open(settings, &source, error);
    source.selection.indices = visitor->indices;
    source.selection.index_count = visitor->index_count;
    source.selection.as_extracted = visitor->as_extracted;
    if (status == LATCHPIPE_OK)
        status = decode(visitor, &input, &cores, error);
    lp_source_close(&source);
    lp_cores_free(&cores);
    return status;
}
