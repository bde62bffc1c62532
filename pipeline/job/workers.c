/* Opening CUDA and closing it again takes as long as a short job. So work begins on the CPU, and the GPU
 * joins from another thread, if there is enough work to repay it. Only a long job for NVDEC waits for the
 * GPU: busy cores slow the start of the sessions by more than they would decode meanwhile. */
#include "pipeline/job/workers.h"

#include "kernels/runtime/pinned.h"
#include "pipeline/decode/decoder_pool.h"
#include "pipeline/extractor/extractor.h"
#include "pipeline/job/early_pictures.h"
#include "pipeline/job/extractor_pool.h"
#include "pipeline/job/preparation.h"
#include "pipeline/track/held_pictures.h"

#include <dlfcn.h>

/* What a core decodes and extracts in about half a second, and in two seconds. */
static const double SHORT_JOB_PIXELS = 60e6, LONG_JOB_PIXELS = 240e6;

enum { CORES_PER_EXTRACTOR = 8, BATCH_EXTRACTORS = 2, CORES_PER_SPARE = 5 };

struct lp_workers {
    latchpipe_job_settings settings;
    lp_cores cores;
    lp_decode_context context;
    lp_decoder_pool *decoders;
    lp_extractor_pool *extractors;
    lp_early_pictures *early; /* NULL unless the cores decode ahead while the GPU opens */
    bool reader_extracts;     /* the job tracks or is live, so its reader makes the features */
    lp_picture_holder holder; /* which then takes the pictures in place of the extractors */
    bool wants_cuda, wants_nvdec;
    const AVCodecParameters *stream; /* of the only input, if that is a video */
    lp_pinner pinner;

    pthread_t opener;
    bool opening;
    atomic_int gpu_status; /* why the GPU is not in full use; once it is set, `gpu_error` is fixed */
    latchpipe_error gpu_error;
};

/* 0 if it is not known. */
static double pixels_per_core(const lp_source *source, int cores) {
    double pixels = source->frame_pixels * (lp_is_video(source) ? source->selection.every : 1);
    return (double)lp_source_expected_frames(source) * pixels / cores;
}

static void choose_devices(lp_workers *workers, const lp_input *only) {
    latchpipe_device device = workers->settings.features.device;
    latchpipe_decoder decoder = workers->settings.decoder;
    int cores = workers->reader_extracts ? 1 : workers->cores.count;
    double work = only ? pixels_per_core(only->source, cores) : 0;
    bool repays = decoder == LATCHPIPE_DECODER_NVDEC || work == 0 || work > SHORT_JOB_PIXELS;
    workers->wants_cuda = device == LATCHPIPE_DEVICE_CUDA || (device == LATCHPIPE_DEVICE_AUTO && repays);
    workers->wants_nvdec =
        decoder == LATCHPIPE_DECODER_NVDEC || (decoder == LATCHPIPE_DECODER_AUTO && workers->wants_cuda &&
                                               repays && (!only || lp_suits_nvdec(only)));
    lp_scheduler_hold_cpu(workers->context.scheduler, workers->wants_nvdec && work > LONG_JOB_PIXELS);
}

/* Records the first thing that the work has to do without. If that was demanded, the work fails. */
static void do_without(lp_workers *workers, latchpipe_status status, bool demanded,
                       const latchpipe_error *error) {
    if (status == LATCHPIPE_OK)
        return;
    if (demanded)
        lp_extractor_pool_fail(workers->extractors, status, error);
    if (workers->gpu_status == LATCHPIPE_OK) {
        workers->gpu_error = *error;
        workers->gpu_status = status;
    }
}

static void *open_gpu(void *argument) {
    lp_workers *workers = argument;
    const latchpipe_settings *features = &workers->settings.features;
    lp_scheduler *scheduler = workers->context.scheduler;
    bool nvdec_demanded = workers->settings.decoder == LATCHPIPE_DECODER_NVDEC;
    latchpipe_error error = {0};
    latchpipe_status cuda =
        workers->wants_cuda ? lp_extractor_pool_add_gpu(workers->extractors, &error) : LATCHPIPE_OK;
    do_without(workers, cuda, features->device == LATCHPIPE_DEVICE_CUDA, &error);
    workers->pinner = (lp_pinner){lp_pinned_allocate, lp_pinned_free, features->device_index};
    if (workers->wants_cuda && cuda == LATCHPIPE_OK)
        workers->context.pinner = &workers->pinner;
    if (workers->wants_nvdec && (cuda == LATCHPIPE_OK || nvdec_demanded))
        do_without(
            workers,
            lp_decoder_pool_add_nvdec(workers->decoders, features->device_index, workers->stream, &error),
            nvdec_demanded, &error);

    if (workers->gpu_status != LATCHPIPE_OK)
        lp_scheduler_hold_cpu(scheduler, false);

    /* One extractor cannot keep up with all the NVDEC engines, or with the copies of many cores' frames. In a
     * batch each sets itself up for every size, so there are as few as will do. */
    int for_nvdec = FFMIN(workers->cores.count, workers->stream ? LP_MAX_GPU_EXTRACTORS : BATCH_EXTRACTORS);
    int useful = FFMAX(workers->wants_nvdec ? for_nvdec : 0, workers->cores.count / CORES_PER_EXTRACTOR);
    int count = workers->wants_cuda && !workers->reader_extracts ? FFMIN(useful, LP_MAX_GPU_EXTRACTORS) : 0;
    for (int i = 1; i < count && workers->gpu_status == LATCHPIPE_OK && !lp_scheduler_status(scheduler, NULL);
         i++)
        if (lp_extractor_pool_add_gpu(workers->extractors, NULL) != LATCHPIPE_OK)
            break;
    lp_early_pictures_release(workers->early);
    return NULL;
}

/* With small stills, feeding the GPU and writing the file keep nearly one core in five busy. Were those
 * threads to take turns with decoders, all the decoders would often be waiting for them. If no GPU opens, the
 * extractors take those cores. */
static int count_cpu_decoders(const lp_workers *workers, const lp_input *only) {
    int cores = workers->cores.count;
    if (only && only->source->many_small_files && workers->wants_cuda)
        return cores - cores / CORES_PER_SPARE;
    return only ? lp_useful_decoders(only->source) : cores;
}

static latchpipe_status start_threads(lp_workers *workers, lp_input *only, latchpipe_error *error) {
    lp_decode_context *context = &workers->context;
    latchpipe_status status = lp_decoder_pool_open(context, &workers->decoders, error);
    if (status == LATCHPIPE_OK)
        status = lp_extractor_pool_open(context, &workers->settings.features, &workers->extractors, error);
    if (workers->reader_extracts)
        lp_picture_holder_init(&workers->holder, context, workers->settings.features.device_index);
    else if (status == LATCHPIPE_OK && only && workers->wants_cuda && !workers->wants_nvdec &&
             !only->source->live)
        workers->early = lp_early_pictures_open(context);
    if (status == LATCHPIPE_OK && only) {
        status = lp_input_start(only, context->scheduler, error);
        lp_scheduler_seal(context->scheduler);
    }
    if (status == LATCHPIPE_OK && workers->settings.decoder != LATCHPIPE_DECODER_NVDEC)
        status = lp_decoder_pool_add_cpu(workers->decoders, count_cpu_decoders(workers, only), error);
    if (status == LATCHPIPE_OK && (workers->wants_cuda || workers->wants_nvdec)) {
        status = lp_start_thread(&workers->opener, open_gpu, workers, error);
        workers->opening = status == LATCHPIPE_OK;
    }
    if (!workers->opening)
        lp_early_pictures_release(workers->early);
    return status;
}

latchpipe_status lp_workers_start(const latchpipe_job_settings *settings, lp_input *only,
                                  lp_workers **workers, latchpipe_error *error) {
    lp_workers *self = *workers = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->settings = *settings;
    self->reader_extracts = settings->tracks || (only && settings->live);
    lp_cores_init(&self->cores, settings->threads);
    const latchpipe_settings *features = &settings->features;
    size_t result_bytes =
        (size_t)features->max_keypoints *
        (sizeof(latchpipe_keypoint) + (size_t)features->bits / 8 + (settings->colour ? LP_CHANNELS : 0));
    self->context = (lp_decode_context){.scheduler = lp_scheduler_open(self->cores.count, result_bytes),
                                        .cores = &self->cores,
                                        .prepare = lp_prepare_picture,
                                        .samples_colours = settings->colour,
                                        .trace = only ? only->trace : NULL};
    if (!self->context.scheduler)
        return lp_out_of_memory(error);
    self->stream = only ? only->source->parameters : NULL;
    choose_devices(self, only);
    return start_threads(self, only, error);
}

lp_scheduler *lp_workers_scheduler(const lp_workers *workers) {
    return workers->context.scheduler;
}

lp_cores *lp_workers_cores(lp_workers *workers) {
    return &workers->cores;
}

latchpipe_status lp_workers_open_for_reader(lp_workers *workers, int in_flight, latchpipe_tracker **tracker,
                                            latchpipe_extractor **extractor, latchpipe_error *error) {
    latchpipe_tracker_settings settings = {workers->settings.features,
                                           .min_distance = workers->settings.min_distance};
    settings.features.in_flight = in_flight;
    settings.features.timing = false;
    if (!workers->wants_cuda)
        settings.features.device = LATCHPIPE_DEVICE_CPU;
    latchpipe_status status = workers->settings.tracks
                                  ? latchpipe_tracker_open(&settings, tracker, error)
                                  : latchpipe_extractor_open(&settings.features, extractor, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (workers->settings.tracks)
        *extractor = (latchpipe_extractor *)latchpipe_tracker_get_extractor(*tracker);
    lp_extractor_use_no_threads(*extractor);
    lp_extractor_pool_note_device(workers->extractors, *extractor);
    return LATCHPIPE_OK;
}

int lp_workers_decoders(const lp_workers *workers) {
    return lp_decoder_pool_count(workers->decoders);
}

latchpipe_status lp_workers_await_gpu(lp_workers *workers, latchpipe_error *error) {
    if (workers->opening)
        pthread_join(workers->opener, NULL);
    workers->opening = false;
    return lp_scheduler_status(workers->context.scheduler, error);
}

/* Whether the attempt to open CUDA got as far as a driver. A machine that has none needs no explanation. */
static bool found_driver(void) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
    return driver && dlclose(driver) == 0;
}

void lp_workers_tally(lp_workers *workers, lp_device_summary *devices) {
    lp_decoder_pool_tally(workers->decoders, &devices->decoders);
    if (workers->gpu_status != LATCHPIPE_OK && found_driver())
        devices->note = workers->gpu_error;
    lp_extractor_pool_tally(workers->extractors, devices);
}

void lp_workers_close(lp_workers *workers) {
    if (!workers)
        return;
    if (workers->context.scheduler) {
        lp_scheduler_fail(workers->context.scheduler, LATCHPIPE_ERROR_STOPPED, NULL);
        lp_workers_await_gpu(workers, NULL);
    }
    lp_extractor_pool_close(workers->extractors);
    lp_decoder_pool_close(workers->decoders);
    lp_early_pictures_close(workers->early);
    lp_scheduler_close(workers->context.scheduler);
    lp_picture_holder_free(&workers->holder);
    lp_cores_free(&workers->cores);
    free(workers);
}
