#include "pipeline/visit.h"

#include "pipeline/decoding.h"

static void accept_picture(void *context, lp_picture *picture) {
    const lp_visit *visit = context;
    latchpipe_error error = {0};
    latchpipe_status status = visit->visit(visit->user, picture, &error);
    av_frame_free(&picture->decoded.frame);
    if (status != LATCHPIPE_OK)
        lp_runs_fail(picture->flow->runs, status, &error);
    lp_runs_complete(picture->flow->runs, picture->result);
}

static latchpipe_status await_all(const latchpipe_job_settings *settings, lp_runs *runs,
                                  latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    while (status == LATCHPIPE_OK) {
        if (settings->should_stop && settings->should_stop(settings->user))
            lp_runs_fail(runs, LATCHPIPE_ERROR_STOPPED, NULL);
        const lp_result *result = NULL;
        status = lp_runs_next(runs, &result, error);
        if (result && result->fault && settings->on_fault)
            settings->on_fault(settings->user, result->fault);
    }
    return status == LATCHPIPE_END ? LATCHPIPE_OK : status;
}

static latchpipe_status decode(const lp_visit *visit, lp_flow *flow, lp_cores *cores,
                               latchpipe_error *error) {
    const lp_source *source = flow->source;
    lp_decoder_work work = {.schedule = lp_schedule_open(cores->count, 0),
                            .cores = cores,
                            .colour = visit->colour,
                            .accept = accept_picture,
                            .context = (void *)visit};
    if (!work.schedule)
        return lp_out_of_memory(error);
    lp_decoding *decoding = NULL;
    latchpipe_status status = lp_decoding_open(&work, &decoding, error);
    if (status == LATCHPIPE_OK)
        status = lp_flow_start(flow, work.schedule, error);
    lp_schedule_seal(work.schedule);
    if (status == LATCHPIPE_OK)
        status =
            flow->decoder == LATCHPIPE_DECODER_NVDEC
                ? lp_decoding_add_nvdec(decoding, visit->settings->features.device_index, error)
                : lp_decoding_add_cpu(decoding, source->video ? cores->count : source->images.count, error);
    if (status == LATCHPIPE_OK)
        status = await_all(visit->settings, flow->runs, error);
    lp_flow_stop(flow);
    lp_schedule_fail(work.schedule, LATCHPIPE_ERROR_STOPPED, NULL);
    lp_decoding_close(decoding);
    lp_schedule_close(work.schedule);
    return status;
}

latchpipe_status lp_visit_frames(const lp_visit *visit, latchpipe_error *error) {
    const latchpipe_job_settings *settings = visit->settings;
    bool nvdec = settings->decoder == LATCHPIPE_DECODER_NVDEC;
    lp_source source;
    lp_flow flow = {.source = &source, .decoder = nvdec ? LATCHPIPE_DECODER_NVDEC : LATCHPIPE_DECODER_CPU};
    lp_cores cores;
    lp_cores_init(&cores, settings->threads);
    latchpipe_status status = lp_source_open(settings, &source, error);
    source.selection.indices = visit->indices;
    source.selection.index_count = visit->index_count;
    source.selection.as_extracted = visit->as_extracted;
    if (status == LATCHPIPE_OK && nvdec)
        status = lp_check_nvdec(&source, error);
    if (status == LATCHPIPE_OK)
        status = decode(visit, &flow, &cores, error);
    lp_source_close(&source);
    lp_cores_free(&cores);
    return status;
}
