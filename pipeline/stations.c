#include "pipeline/stations.h"

#include "kernels/gpus.h"

/* Besides a video for each decoder, some are being opened, and some wait for the disk. */
enum { LEAST_SPARE_VIDEOS = 3, DECODERS_PER_SPARE_VIDEO = 4 };

static int count_stations(const lp_stations *stations) {
    const latchpipe_job_settings *settings = stations->settings;
    bool uses_gpu =
        settings->features.device != LATCHPIPE_DEVICE_CPU || settings->decoder == LATCHPIPE_DECODER_NVDEC;
    int gpus = uses_gpu && stations->every_gpu ? lp_count_gpus() : 1;
    return av_clip(gpus, 1, LP_MAX_STATIONS);
}

static bool has_room(const lp_station *station) {
    int decoders = station->stages ? lp_stages_decoders(station->stages) : 0;
    return station->videos < decoders + FFMAX(decoders / DECODERS_PER_SPARE_VIDEO, LEAST_SPARE_VIDEOS);
}

static latchpipe_status start(lp_stations *stations, int number, latchpipe_error *error) {
    lp_station *station = &stations->list[number];
    latchpipe_job_settings settings = *stations->settings;
    int cores = lp_count_cores(settings.threads);
    settings.threads = FFMAX(cores / stations->count + (number < cores % stations->count), 1);
    if (stations->every_gpu)
        settings.features.device_index = number;
    latchpipe_status status = lp_stages_start(&settings, NULL, &station->stages, error);
    if (status != LATCHPIPE_OK) {
        lp_stages_close(station->stages);
        station->stages = NULL;
    }
    return status;
}

latchpipe_status lp_stations_choose(lp_stations *stations, lp_station **station, latchpipe_error *error) {
    if (stations->count == 0)
        stations->count = count_stations(stations);
    *station = NULL;
    for (lp_station *each = stations->list; each < stations->list + stations->count; each++)
        if (has_room(each) && (!*station || each->videos < (*station)->videos))
            *station = each;
    return *station && !(*station)->stages ? start(stations, (int)(*station - stations->list), error)
                                           : LATCHPIPE_OK;
}

void lp_stations_expect(const lp_stations *stations, int64_t videos) {
    for (int i = 0; i < stations->count; i++)
        if (stations->list[i].stages)
            lp_schedule_expect(lp_stages_schedule(stations->list[i].stages),
                               (videos + stations->count - 1) / stations->count);
}

latchpipe_status lp_stations_check(const lp_stations *stations, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; i < stations->count && status == LATCHPIPE_OK; i++)
        if (stations->list[i].stages)
            status = lp_schedule_status(lp_stages_schedule(stations->list[i].stages), error);
    return status;
}

void lp_stations_tally(const lp_stations *stations, lp_usage *usage) {
    for (int i = 0; i < stations->count; i++)
        if (stations->list[i].stages)
            lp_stages_tally(stations->list[i].stages, usage);
}

void lp_stations_close(lp_stations *stations) {
    for (int i = 0; i < stations->count; i++)
        lp_stages_close(stations->list[i].stages);
}
