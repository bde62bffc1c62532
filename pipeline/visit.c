#include "pipeline/visit.h"

#include "pipeline/cores.h"
#include "pipeline/decoding.h"

typedef struct visitor {
    const lp_visit *visit;
    lp_flow flow;
} visitor;

static void accept_picture(void *context, lp_picture *picture) {
    visitor *self = context;
    latchpipe_error error = {""};
    latchpipe_status status = self->visit->visit(self->visit->user, picture, &error);
    av_frame_free(&picture->decoded.frame);
    if (status != LATCHPIPE_OK)
        lp_runs_fail(self->flow.runs, status, &error);
    lp_runs_complete(self->flow.runs, picture->result);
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

latchpipe_status lp_visit_frames(const lp_visit *visit, latchpipe_error *error) {
    const latchpipe_job_settings *settings = visit->settings;
    bool nvdec = settings->decoder == LATCHPIPE_DECODER_NVDEC;
    lp_source source;
    lp_decoding *decoding = NULL;
    visitor self = {visit,
                    {.source = &source,
                     .cores = lp_count_cores(settings->threads),
                     .decoder = nvdec ? LATCHPIPE_DECODER_NVDEC : LATCHPIPE_DECODER_CPU,
                     .colour = visit->colour,
                     .accept = accept_picture,
                     .context = &self}};
    latchpipe_status status = lp_source_open(settings, &source, error);
    source.selection.indices = visit->indices;
    source.selection.index_count = visit->index_count;
    if (status == LATCHPIPE_OK && nvdec)
        status = lp_decoding_check_nvdec(&source, error);
    if (status == LATCHPIPE_OK)
        status = lp_decoding_open(&self.flow, 0, &decoding, error);
    if (status == LATCHPIPE_OK)
        status = lp_decoding_start(decoding, error);
    if (status == LATCHPIPE_OK && nvdec)
        status = lp_decoding_add_nvdec(decoding, settings->features.device_index, error);
    if (status == LATCHPIPE_OK)
        status = await_all(settings, self.flow.runs, error);
    if (self.flow.runs)
        lp_runs_fail(self.flow.runs, LATCHPIPE_ERROR_STOPPED, NULL);
    lp_decoding_close(decoding);
    lp_source_close(&source);
    return status;
}
