#include "pipeline/batch/gpu_balancer.h"

#include "kernels/gpus.h"

/* Besides a video for each decoder, some are being opened, and some wait for the disk. */
enum { LEAST_SPARE_VIDEOS = 3, DECODERS_PER_SPARE_VIDEO = 4 };

static int count_stations(const lp_gpu_balancer *stations) {
    const latchpipe_job_settings *settings = stations->settings;
    bool uses_gpu =
        settings->features.device != LATCHPIPE_DEVICE_CPU || settings->decoder == LATCHPIPE_DECODER_NVDEC;
    int gpus = uses_gpu && stations->every_gpu ? lp_count_gpus() : 1;
    return av_clip(gpus, 1, LP_MAX_GPUS);
}

static bool has_room(const lp_gpu_workers *station) {
    int decoders = station->workers ? lp_workers_decoders(station->workers) : 0;
    return station->videos < decoders + FFMAX(decoders / DECODERS_PER_SPARE_VIDEO, LEAST_SPARE_VIDEOS);
}

static latchpipe_status start(lp_gpu_balancer *stations, int number, latchpipe_error *error) {
    lp_gpu_workers *station = &stations->list[number];
    latchpipe_job_settings settings = *stations->settings;
    int cores = lp_count_cores(settings.threads);
    settings.threads = FFMAX(cores / stations->count + (number < cores % stations->count), 1);
    if (stations->every_gpu)
        settings.features.device_index = number;
    latchpipe_status status = lp_workers_start(&settings, NULL, &station->workers, error);
    if (status != LATCHPIPE_OK) {
        lp_workers_close(station->workers);
        station->workers = NULL;
    }
    return status;
}

latchpipe_status lp_gpu_balancer_choose(lp_gpu_balancer *stations, lp_gpu_workers **station,
                                        latchpipe_error *error) {
    if (stations->count == 0)
        stations->count = count_stations(stations);
    *station = NULL;
    for (lp_gpu_workers *each = stations->list; each < stations->list + stations->count; each++)
        if (has_room(each) && (!*station || each->videos < (*station)->videos))
            *station = each;
    return *station && !(*station)->workers ? start(stations, (int)(*station - stations->list), error)
                                            : LATCHPIPE_OK;
}

void lp_gpu_balancer_expect(const lp_gpu_balancer *stations, int64_t videos) {
    for (int i = 0; i < stations->count; i++)
        if (stations->list[i].workers)
            lp_scheduler_expect(lp_workers_scheduler(stations->list[i].workers),
                                (videos + stations->count - 1) / stations->count);
}

latchpipe_status lp_gpu_balancer_check(const lp_gpu_balancer *stations, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; i < stations->count && status == LATCHPIPE_OK; i++)
        if (stations->list[i].workers)
            status = lp_scheduler_status(lp_workers_scheduler(stations->list[i].workers), error);
    return status;
}

void lp_gpu_balancer_tally(const lp_gpu_balancer *stations, lp_device_summary *usage) {
    for (int i = 0; i < stations->count; i++)
        if (stations->list[i].workers)
            lp_workers_tally(stations->list[i].workers, usage);
}

void lp_gpu_balancer_close(lp_gpu_balancer *stations) {
    for (int i = 0; i < stations->count; i++)
        lp_workers_close(stations->list[i].workers);
}
