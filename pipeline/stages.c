/* Opening CUDA and closing it again takes as long as a short job. So work begins on the CPU, and the GPU
 * joins from another thread, if there is enough work to repay it. Only a long job for NVDEC waits for the
 * GPU: busy cores slow the start of the sessions by more than they would decode meanwhile. */
#include "pipeline/stages.h"

#include "kernels/pinned.h"
#include "pipeline/decoding.h"
#include "pipeline/extraction.h"

#include <dlfcn.h>

/* What a core decodes and extracts in about half a second, and in two seconds. */
static const double SHORT_JOB_PIXELS = 60e6, LONG_JOB_PIXELS = 240e6;
static const double IMAGE_PIXELS = 6e6; /* a guess */

enum { CORES_PER_EXTRACTOR = 8 };

struct lp_stages {
    latchpipe_job_settings settings;
    lp_cores cores;
    lp_decoder_work work;
    lp_decoding *decoding;
    lp_extraction *extraction;
    bool wants_cuda, wants_nvdec;
    lp_pinner pinner;

    pthread_t opener;
    bool opening;
    atomic_int gpu_status; /* why the GPU is not in full use; once it is set, `gpu_error` is fixed */
    latchpipe_error gpu_error;
};

/* 0 if it is not known. */
static double pixels_per_core(const lp_source *source, int cores) {
    const AVCodecParameters *stream = source->video ? source->info->parameters : NULL;
    double pixels = stream ? (double)stream->width * stream->height * source->selection.every : IMAGE_PIXELS;
    return (double)lp_source_expected_frames(source) * pixels / cores;
}

static void choose_devices(lp_stages *stages, const lp_flow *only) {
    latchpipe_device device = stages->settings.features.device;
    latchpipe_decoder decoder = stages->settings.decoder;
    double work = only ? pixels_per_core(only->source, stages->cores.count) : 0;
    bool repays = decoder == LATCHPIPE_DECODER_NVDEC || work == 0 || work > SHORT_JOB_PIXELS;
    stages->wants_cuda = device == LATCHPIPE_DEVICE_CUDA || (device == LATCHPIPE_DEVICE_AUTO && repays);
    stages->wants_nvdec =
        decoder == LATCHPIPE_DECODER_NVDEC || (decoder == LATCHPIPE_DECODER_AUTO && stages->wants_cuda &&
                                               repays && (!only || lp_suits_nvdec(only->source, decoder)));
    lp_schedule_hold_cpu(stages->work.schedule, stages->wants_nvdec && work > LONG_JOB_PIXELS);
}

/* Records the first thing that the work has to do without. If that was demanded, the work fails. */
static void do_without(lp_stages *stages, latchpipe_status status, bool demanded,
                       const latchpipe_error *error) {
    if (status == LATCHPIPE_OK)
        return;
    if (demanded)
        lp_extraction_fail(stages->extraction, status, error);
    if (stages->gpu_status == LATCHPIPE_OK) {
        stages->gpu_error = *error;
        stages->gpu_status = status;
    }
}

static void *open_gpu(void *argument) {
    lp_stages *stages = argument;
    const latchpipe_settings *features = &stages->settings.features;
    lp_schedule *schedule = stages->work.schedule;
    bool nvdec_demanded = stages->settings.decoder == LATCHPIPE_DECODER_NVDEC;
    latchpipe_error error = {0};
    latchpipe_status cuda =
        stages->wants_cuda ? lp_extraction_add_gpu(stages->extraction, &error) : LATCHPIPE_OK;
    do_without(stages, cuda, features->device == LATCHPIPE_DEVICE_CUDA, &error);
    stages->pinner = (lp_pinner){lp_pinned_allocate, lp_pinned_free, features->device_index};
    if (stages->wants_cuda && cuda == LATCHPIPE_OK)
        stages->work.pinner = &stages->pinner;
    if (stages->wants_nvdec && (cuda == LATCHPIPE_OK || nvdec_demanded))
        do_without(stages, lp_decoding_add_nvdec(stages->decoding, features->device_index, &error),
                   nvdec_demanded, &error);

    if (stages->gpu_status != LATCHPIPE_OK)
        lp_schedule_hold_cpu(schedule, false);

    /* One extractor cannot keep up with all the NVDEC engines, or with the copies of many cores' frames. */
    int useful = stages->wants_nvdec ? stages->cores.count : stages->cores.count / CORES_PER_EXTRACTOR;
    int extractors = stages->wants_cuda ? FFMIN(useful, LP_MAX_GPU_EXTRACTORS) : 0;
    for (int i = 1;
         i < extractors && stages->gpu_status == LATCHPIPE_OK && !lp_schedule_status(schedule, NULL); i++)
        if (lp_extraction_add_gpu(stages->extraction, NULL) != LATCHPIPE_OK)
            break;
    return NULL;
}

static latchpipe_status start_threads(lp_stages *stages, lp_flow *only, latchpipe_error *error) {
    lp_decoder_work *work = &stages->work;
    latchpipe_status status = lp_decoding_open(work, &stages->decoding, error);
    if (status == LATCHPIPE_OK)
        status = lp_extraction_open(work, &stages->settings.features, &stages->extraction, error);
    if (status == LATCHPIPE_OK && only) {
        status = lp_flow_start(only, work->schedule, error);
        lp_schedule_seal(work->schedule);
    }
    int decoders = only && !only->source->video ? only->source->images.count : stages->cores.count;
    if (status == LATCHPIPE_OK && stages->settings.decoder != LATCHPIPE_DECODER_NVDEC)
        status = lp_decoding_add_cpu(stages->decoding, decoders, error);
    if (status == LATCHPIPE_OK && (stages->wants_cuda || stages->wants_nvdec)) {
        status = lp_start_thread(&stages->opener, open_gpu, stages, error);
        stages->opening = status == LATCHPIPE_OK;
    }
    return status;
}

latchpipe_status lp_stages_start(const latchpipe_job_settings *settings, lp_flow *only, lp_stages **stages,
                                 latchpipe_error *error) {
    lp_stages *self = *stages = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->settings = *settings;
    lp_cores_init(&self->cores, settings->threads);
    const latchpipe_settings *features = &settings->features;
    size_t result_bytes =
        (size_t)features->max_keypoints * (sizeof(latchpipe_keypoint) + (size_t)features->bits / 8);
    self->work = (lp_decoder_work){.schedule = lp_schedule_open(self->cores.count, result_bytes),
                                   .cores = &self->cores,
                                   .trace = only ? only->trace : NULL};
    if (!self->work.schedule)
        return lp_out_of_memory(error);
    choose_devices(self, only);
    return start_threads(self, only, error);
}

lp_schedule *lp_stages_schedule(const lp_stages *stages) {
    return stages->work.schedule;
}

lp_cores *lp_stages_cores(lp_stages *stages) {
    return &stages->cores;
}

int lp_stages_decoders(const lp_stages *stages) {
    return lp_decoding_count(stages->decoding);
}

latchpipe_status lp_stages_await_gpu(lp_stages *stages, latchpipe_error *error) {
    if (stages->opening)
        pthread_join(stages->opener, NULL);
    stages->opening = false;
    return lp_schedule_status(stages->work.schedule, error);
}

/* Whether the attempt to open CUDA got as far as a driver. A machine that has none needs no explanation. */
static bool found_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver && dlclose(driver) == 0;
}

void lp_stages_tally(lp_stages *stages, lp_usage *usage) {
    lp_decoding_tally(stages->decoding, usage);
    if (stages->gpu_status != LATCHPIPE_OK && found_driver())
        usage->note = stages->gpu_error;
    lp_extraction_tally(stages->extraction, usage);
}

void lp_stages_close(lp_stages *stages) {
    if (!stages)
        return;
    if (stages->work.schedule) {
        lp_schedule_fail(stages->work.schedule, LATCHPIPE_ERROR_STOPPED, NULL);
        lp_stages_await_gpu(stages, NULL);
    }
    lp_extraction_close(stages->extraction);
    lp_decoding_close(stages->decoding);
    lp_schedule_close(stages->work.schedule);
    lp_cores_free(&stages->cores);
    free(stages);
}
