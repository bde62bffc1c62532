#include "pipeline/decoding.h"

#include "pipeline/cores.h"
#include "pipeline/decoder.h"
#include "pipeline/demuxer.h"

#include <libavutil/avstring.h>
#include <limits.h>

/* The driver does not spread sessions evenly, so with one for each engine some engines stand idle. */
enum { SESSIONS_PER_ENGINE = 2, MAX_SESSIONS = 16 };

struct lp_decoding {
    lp_flow *flow;
    pthread_t demuxer;
    bool demuxing;
    lp_nvdec_device *device;
    atomic_int count; /* of decoders that have started */
    lp_decoder decoders[];
};

latchpipe_status lp_decoding_open(lp_flow *flow, size_t result_bytes, lp_decoding **decoding,
                                  latchpipe_error *error) {
    const lp_source *source = flow->source;
    *decoding = calloc(1, sizeof **decoding + (size_t)(flow->cores + MAX_SESSIONS) * sizeof(lp_decoder));
    if (!*decoding)
        return lp_out_of_memory(error);
    (*decoding)->flow = flow;
    /* With all of the machine to use, the kernel shares it out better: taking turns leaves cores idle. */
    bool unlimited = flow->cores >= lp_count_cores(0);
    sem_init(&flow->free_cores, 0, unlimited ? SEM_VALUE_MAX : (unsigned)flow->cores);
    flow->runs = lp_runs_open(&(lp_runs_plan){.name = source->name,
                                              .selection = source->selection,
                                              .cores = flow->cores,
                                              .live = source->info && source->info->live,
                                              .result_bytes = result_bytes});
    return flow->runs ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static latchpipe_status add_decoders(lp_decoding *decoding, int count, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int rank = 0; rank < count && status == LATCHPIPE_OK; rank++) {
        lp_decoder *decoder = &decoding->decoders[decoding->count];
        decoder->flow = decoding->flow;
        decoder->device = decoding->device;
        decoder->rank = rank;
        status = lp_start_thread(&decoder->thread, lp_decode, decoder, error);
        decoding->count += status == LATCHPIPE_OK;
    }
    return status;
}

static bool has_failed(void *runs) {
    return lp_runs_failed(runs);
}

latchpipe_status lp_decoding_start(lp_decoding *decoding, latchpipe_error *error) {
    lp_flow *flow = decoding->flow;
    const lp_source *source = flow->source;
    if (source->video)
        lp_video_set_interrupt(source->video, (lp_interrupt){has_failed, flow->runs});
    latchpipe_status status = lp_start_thread(&decoding->demuxer, lp_demux, flow, error);
    decoding->demuxing = status == LATCHPIPE_OK;
    if (status != LATCHPIPE_OK || flow->decoder == LATCHPIPE_DECODER_NVDEC)
        return status;
    return add_decoders(decoding, source->video ? flow->cores : FFMIN(flow->cores, source->images.count),
                        error);
}

latchpipe_status lp_decoding_check_nvdec(const lp_source *source, latchpipe_error *error) {
    return source->video
               ? lp_nvdec_check_stream(source->info, error)
               : latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "NVDEC is used for video, not for images");
}

latchpipe_status lp_decoding_add_nvdec(lp_decoding *decoding, int device_index, latchpipe_error *error) {
    latchpipe_status status =
        lp_nvdec_device_open(device_index, decoding->flow->source->info, &decoding->device, error);
    if (status != LATCHPIPE_OK)
        return status;
    return add_decoders(decoding,
                        FFMIN(SESSIONS_PER_ENGINE * lp_nvdec_device_engines(decoding->device), MAX_SESSIONS),
                        error);
}

void lp_decoding_summarize(lp_decoding *decoding, latchpipe_job_summary *summary) {
    int sessions = 0, cpu_decoders = 0;
    for (int i = 0; i < decoding->count; i++) {
        const lp_decoder *decoder = &decoding->decoders[i];
        sessions += decoder->used_nvdec;
        cpu_decoders += decoder->used_cpu;
        if (decoder->has_note)
            summary->note = decoder->note;
    }
    const lp_video_info *info = decoding->flow->source->info;
    char *text = summary->decoder;
    size_t size = sizeof summary->decoder;
    (void)snprintf(text, size, "%s on ", info ? avcodec_get_name(info->codec->id) : "images");
    if (sessions > 0)
        av_strlcatf(text, size, "%d NVDEC session%s%s", sessions, sessions == 1 ? "" : "s",
                    cpu_decoders ? " and " : "");
    if (cpu_decoders > 0 || sessions == 0)
        av_strlcatf(text, size, "%d CPU decoder%s", cpu_decoders, cpu_decoders == 1 ? "" : "s");
}

void lp_decoding_close(lp_decoding *decoding) {
    if (!decoding)
        return;
    if (decoding->demuxing)
        pthread_join(decoding->demuxer, NULL);
    for (int i = 0; i < decoding->count; i++)
        pthread_join(decoding->decoders[i].thread, NULL);
    lp_nvdec_device_close(decoding->device);
    lp_runs_close(decoding->flow->runs);
    sem_destroy(&decoding->flow->free_cores);
    free(decoding);
}
