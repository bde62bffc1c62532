/* Opening CUDA and closing it again takes as long as a short job. So a job begins on the CPU, and the GPU
 * joins from another thread, if there is enough work to repay it. Only a long job for NVDEC waits for the
 * GPU: busy cores slow the start of the sessions by more than they would decode meanwhile. */
#include "pipeline/stages.h"

#include "kernels/pinned.h"
#include "pipeline/cores.h"
#include "pipeline/decoding.h"
#include "pipeline/extraction.h"

#include <dlfcn.h>
#include <stdatomic.h>

/* What a core decodes and extracts in about half a second, and in two seconds. */
static const double SHORT_JOB_PIXELS = 60e6, LONG_JOB_PIXELS = 240e6;
static const double IMAGE_PIXELS = 6e6; /* a guess */

enum { CORES_PER_EXTRACTOR = 8 };

struct lp_stages {
    const latchpipe_job_settings *settings;
    lp_flow flow;
    lp_decoding *decoding;
    lp_extraction *extraction;
    bool wants_cuda, wants_nvdec;
    lp_pinner pinner;

    pthread_t opener;
    bool opening;
    atomic_int gpu_status; /* why the GPU is not in full use; once it is set, `gpu_error` is fixed */
    latchpipe_error gpu_error;
    bool gpu_was_demanded;
};

/* 0 if it is not known. */
static double pixels_per_core(const lp_flow *flow) {
    const lp_source *source = flow->source;
    const AVCodecParameters *stream = source->video ? source->info->parameters : NULL;
    double pixels = stream ? (double)stream->width * stream->height * source->selection.every : IMAGE_PIXELS;
    return (double)lp_source_expected_frames(source) * pixels / flow->cores;
}

static void choose_devices(lp_stages *stages) {
    const lp_source *source = stages->flow.source;
    latchpipe_device device = stages->settings->features.device;
    latchpipe_decoder decoder = stages->settings->decoder;
    double work = pixels_per_core(&stages->flow);
    bool repays = decoder == LATCHPIPE_DECODER_NVDEC || work == 0 || work > SHORT_JOB_PIXELS;
    stages->wants_cuda = device == LATCHPIPE_DEVICE_CUDA || (device == LATCHPIPE_DEVICE_AUTO && repays);
    stages->wants_nvdec = decoder == LATCHPIPE_DECODER_NVDEC ||
                          (decoder == LATCHPIPE_DECODER_AUTO && stages->wants_cuda && repays &&
                           lp_decoding_check_nvdec(source, NULL) == LATCHPIPE_OK && !source->info->live);
}

/* Records the first thing that the job has to do without. If that was demanded, the job fails. */
static void do_without(lp_stages *stages, latchpipe_status status, bool demanded,
                       const latchpipe_error *error) {
    if (status == LATCHPIPE_OK)
        return;
    stages->gpu_was_demanded |= demanded;
    if (demanded)
        lp_runs_fail(stages->flow.runs, status, error);
    if (stages->gpu_status == LATCHPIPE_OK) {
        stages->gpu_error = *error;
        stages->gpu_status = status;
    }
}

static void *open_gpu(void *argument) {
    lp_stages *stages = argument;
    const latchpipe_settings *features = &stages->settings->features;
    bool nvdec_demanded = stages->settings->decoder == LATCHPIPE_DECODER_NVDEC;
    latchpipe_error error = {""};
    latchpipe_status cuda =
        stages->wants_cuda ? lp_extraction_add_gpu(stages->extraction, &error) : LATCHPIPE_OK;
    do_without(stages, cuda, features->device == LATCHPIPE_DEVICE_CUDA, &error);
    stages->pinner = (lp_pinner){lp_pinned_allocate, lp_pinned_free, features->device_index};
    if (stages->wants_cuda && cuda == LATCHPIPE_OK)
        stages->flow.pinner = &stages->pinner;
    if (stages->wants_nvdec && (cuda == LATCHPIPE_OK || nvdec_demanded))
        do_without(stages, lp_decoding_add_nvdec(stages->decoding, features->device_index, &error),
                   nvdec_demanded, &error);

    if (stages->gpu_status != LATCHPIPE_OK)
        lp_runs_hold_cpu(stages->flow.runs, false);

    /* One extractor cannot keep up with all the NVDEC engines, or with the copies of many cores' frames. */
    int useful = stages->wants_nvdec ? stages->flow.cores : stages->flow.cores / CORES_PER_EXTRACTOR;
    int extractors = stages->wants_cuda ? FFMIN(useful, LP_MAX_GPU_EXTRACTORS) : 0;
    for (int i = 1;
         i < extractors && stages->gpu_status == LATCHPIPE_OK && !lp_runs_failed(stages->flow.runs); i++)
        if (lp_extraction_add_gpu(stages->extraction, NULL) != LATCHPIPE_OK)
            break;
    return NULL;
}

latchpipe_status lp_stages_start(const latchpipe_job_settings *settings, lp_source *source, lp_trace *trace,
                                 lp_stages **stages, latchpipe_error *error) {
    lp_stages *self = *stages = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->settings = settings;
    self->flow = (lp_flow){.source = source,
                           .trace = trace,
                           .cores = lp_count_cores(settings->threads),
                           .decoder = settings->decoder};
    choose_devices(self);
    const latchpipe_settings *features = &settings->features;
    size_t result_bytes =
        (size_t)features->max_keypoints * (sizeof(latchpipe_keypoint) + (size_t)features->bits / 8);

    latchpipe_status status = lp_decoding_open(&self->flow, result_bytes, &self->decoding, error);
    if (status == LATCHPIPE_OK)
        status = lp_extraction_open(&self->flow, features, &self->extraction, error);
    if (status == LATCHPIPE_OK && self->wants_nvdec && pixels_per_core(&self->flow) > LONG_JOB_PIXELS)
        lp_runs_hold_cpu(self->flow.runs, true);
    if (status == LATCHPIPE_OK)
        status = lp_decoding_start(self->decoding, error);
    if (status == LATCHPIPE_OK && (self->wants_cuda || self->wants_nvdec)) {
        status = lp_start_thread(&self->opener, open_gpu, self, error);
        self->opening = status == LATCHPIPE_OK;
    }
    return status;
}

lp_runs *lp_stages_runs(const lp_stages *stages) {
    return stages->flow.runs;
}

latchpipe_status lp_stages_await_gpu(lp_stages *stages, latchpipe_error *error) {
    if (stages->opening)
        pthread_join(stages->opener, NULL);
    stages->opening = false;
    return stages->gpu_was_demanded
               ? latchpipe_fail(error, stages->gpu_status, "%s", stages->gpu_error.message)
               : LATCHPIPE_OK;
}

/* Whether the attempt to open CUDA got as far as a driver. A machine that has none needs no explanation. */
static bool found_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver && dlclose(driver) == 0;
}

void lp_stages_summarize(lp_stages *stages, latchpipe_job_summary *summary) {
    lp_decoding_summarize(stages->decoding, summary);
    if (stages->gpu_status != LATCHPIPE_OK && found_driver())
        summary->note = stages->gpu_error;
    lp_extraction_summarize(stages->extraction, summary);
    latchpipe_error cause = summary->note;
    if (*cause.message)
        latchpipe_fail(&summary->note, LATCHPIPE_OK, "the CPU stood in: %.1000s", cause.message);
}

void lp_stages_close(lp_stages *stages) {
    if (!stages)
        return;
    if (stages->flow.runs)
        lp_runs_fail(stages->flow.runs, LATCHPIPE_ERROR_STOPPED, NULL);
    lp_stages_await_gpu(stages, NULL);
    lp_extraction_stop(stages->extraction);
    lp_decoding_close(stages->decoding);
    lp_extraction_close(stages->extraction);
    free(stages);
}
