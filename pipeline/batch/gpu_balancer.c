#include "pipeline/batch/gpu_balancer.h"

#include "kernels/runtime/gpus.h"

/* Besides a video for each decoder, some are being opened, and some wait for the disk. */
enum { LEAST_EXTRA_VIDEOS = 3, DECODERS_PER_EXTRA_VIDEO = 4 };

static int count_gpus(const lp_gpu_balancer *balancer) {
    const latchpipe_job_settings *settings = balancer->settings;
    bool uses_gpu =
        settings->features.device != LATCHPIPE_DEVICE_CPU || settings->decoder == LATCHPIPE_DECODER_NVDEC;
    int gpus = uses_gpu && balancer->every_gpu ? lp_count_gpus() : 1;
    return av_clip(gpus, 1, LP_MAX_GPUS);
}

static bool has_room(const lp_gpu_workers *gpu) {
    int decoders = gpu->workers ? lp_workers_decoders(gpu->workers) : 0;
    return gpu->videos < decoders + FFMAX(decoders / DECODERS_PER_EXTRA_VIDEO, LEAST_EXTRA_VIDEOS);
}

static latchpipe_status start(lp_gpu_balancer *balancer, int number, latchpipe_error *error) {
    lp_gpu_workers *gpu = &balancer->list[number];
    latchpipe_job_settings settings = *balancer->settings;
    int cores = lp_count_cores(settings.threads);
    settings.threads = FFMAX(cores / balancer->count + (number < cores % balancer->count), 1);
    if (balancer->every_gpu)
        settings.features.device_index = number;
    latchpipe_status status = lp_workers_start(&settings, NULL, &gpu->workers, error);
    if (status != LATCHPIPE_OK) {
        lp_workers_close(gpu->workers);
        gpu->workers = NULL;
    }
    return status;
}

latchpipe_status lp_gpu_balancer_choose(lp_gpu_balancer *balancer, lp_gpu_workers **gpu,
                                        latchpipe_error *error) {
    if (balancer->count == 0)
        balancer->count = count_gpus(balancer);
    *gpu = NULL;
    for (lp_gpu_workers *each = balancer->list; each < balancer->list + balancer->count; each++)
        if (has_room(each) && (!*gpu || each->videos < (*gpu)->videos))
            *gpu = each;
    return *gpu && !(*gpu)->workers ? start(balancer, (int)(*gpu - balancer->list), error) : LATCHPIPE_OK;
}

void lp_gpu_balancer_expect(const lp_gpu_balancer *balancer, int64_t videos) {
    for (int i = 0; i < balancer->count; i++)
        if (balancer->list[i].workers)
            lp_scheduler_expect(lp_workers_scheduler(balancer->list[i].workers),
                                (videos + balancer->count - 1) / balancer->count);
}

latchpipe_status lp_gpu_balancer_check(const lp_gpu_balancer *balancer) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; i < balancer->count && status == LATCHPIPE_OK; i++)
        if (balancer->list[i].workers)
            status = lp_scheduler_status(lp_workers_scheduler(balancer->list[i].workers), NULL);
    return status;
}

void lp_gpu_balancer_tally(const lp_gpu_balancer *balancer, lp_device_summary *usage) {
    for (int i = 0; i < balancer->count; i++)
        if (balancer->list[i].workers)
            lp_workers_tally(balancer->list[i].workers, usage);
}

void lp_gpu_balancer_close(lp_gpu_balancer *balancer) {
    for (int i = 0; i < balancer->count; i++)
        lp_workers_close(balancer->list[i].workers);
}
