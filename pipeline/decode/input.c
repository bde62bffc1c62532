#include "pipeline/decode/input.h"

#include "common/threads.h"
#include "io/video/nvdec_session.h"
#include "pipeline/decode/demux_thread.h"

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

static bool has_failed(void *queue) {
    return lp_queue_failed(queue);
}

latchpipe_status lp_input_start(lp_input *input, lp_scheduler *scheduler, latchpipe_error *error) {
    const lp_source *source = input->source;
    lp_queue_plan plan = {.input = input,
                          .name = source->name,
                          .selection = source->selection,
                          .live = source->info && source->info->live};
    if (source->info && lp_suits_nvdec(source, input->decoder)) {
        const AVCodecParameters *stream = source->info->parameters;
        plan.session_speed = stream->codec_id == AV_CODEC_ID_HEVC ? HEVC_SESSION_SPEED : H264_SESSION_SPEED;
        plan.format = (lp_stream_format){stream->codec_id, stream->format, stream->width, stream->height};
    }
    input->queue = lp_queue_open(scheduler, &plan);
    if (!input->queue)
        return lp_out_of_memory(error);
    if (source->video)
        lp_demuxer_set_interrupt(source->video, (lp_interrupt){has_failed, input->queue});
    latchpipe_status status = lp_start_thread(&input->demuxer, lp_demux, input, error);
    if (status != LATCHPIPE_OK) {
        lp_queue_close(input->queue);
        input->queue = NULL;
    }
    return status;
}

void lp_input_stop(lp_input *input) {
    if (!input->queue)
        return;
    lp_queue_fail(input->queue, LATCHPIPE_ERROR_STOPPED, NULL);
    pthread_join(input->demuxer, NULL);
    lp_queue_close(input->queue);
    input->queue = NULL;
}
