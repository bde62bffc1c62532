#include "pipeline/flow.h"

#include "io/nvdec.h"
#include "pipeline/cores.h"
#include "pipeline/demuxer.h"

/* One NVDEC engine against one core, a little under what an H100 and its host give at 1080p. */
enum { H264_SESSION_SPEED = 8, HEVC_SESSION_SPEED = 18 };

latchpipe_status lp_check_nvdec(const lp_source *source, latchpipe_error *error) {
    return source->video
               ? lp_nvdec_check_stream(source->info, error)
               : latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "NVDEC is used for video, not for images");
}

bool lp_suits_nvdec(const lp_source *source, latchpipe_decoder decoder) {
    return decoder != LATCHPIPE_DECODER_CPU && lp_check_nvdec(source, NULL) == LATCHPIPE_OK &&
           (decoder == LATCHPIPE_DECODER_NVDEC || !source->info->live);
}

static bool has_failed(void *runs) {
    return lp_runs_failed(runs);
}

latchpipe_status lp_flow_start(lp_flow *flow, lp_schedule *schedule, latchpipe_error *error) {
    const lp_source *source = flow->source;
    lp_runs_plan plan = {.flow = flow,
                         .name = source->name,
                         .selection = source->selection,
                         .live = source->info && source->info->live};
    if (source->info && lp_suits_nvdec(source, flow->decoder)) {
        const AVCodecParameters *stream = source->info->parameters;
        plan.session_speed = stream->codec_id == AV_CODEC_ID_HEVC ? HEVC_SESSION_SPEED : H264_SESSION_SPEED;
        plan.shape = (lp_shape){stream->codec_id, stream->format, stream->width, stream->height};
    }
    flow->runs = lp_runs_open(schedule, &plan);
    if (!flow->runs)
        return lp_out_of_memory(error);
    if (source->video)
        lp_video_set_interrupt(source->video, (lp_interrupt){has_failed, flow->runs});
    latchpipe_status status = lp_start_thread(&flow->demuxer, lp_demux, flow, error);
    if (status != LATCHPIPE_OK) {
        lp_runs_close(flow->runs);
        flow->runs = NULL;
    }
    return status;
}

void lp_flow_stop(lp_flow *flow) {
    if (!flow->runs)
        return;
    lp_runs_fail(flow->runs, LATCHPIPE_ERROR_STOPPED, NULL);
    pthread_join(flow->demuxer, NULL);
    lp_runs_close(flow->runs);
    flow->runs = NULL;
}
