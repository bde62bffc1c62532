/* Several of libavcodec's decoders stop in the middle of a damaged picture and give it out with no sign of
 * that. So each buffer is stamped down its right edge before decoding, and a stamp that survives shows a part
 * that was never decoded. */
#include "io/video/cpu_decoder.h"

#include "io/allocation.h"

#include <libavutil/imgutils.h>
#include <stdatomic.h>

enum {
    MAX_THREADS = 16, /* libavcodec gains nothing beyond this */
    MAX_FAILURES =
        2 * MAX_THREADS, /* in one call: each thread may have some, but a decoder may also fail for ever */
    STAMP_ROWS = 16,     /* one stamp in each row of the smallest blocks that a slice can be made of */
};

static const uint8_t STAMP[] = {0x03, 0xFB, 0x5A, 0xE1, 0x17, 0xC4, 0x89, 0x2E};

struct lp_cpu_decoder {
    const lp_video_info *info;
    AVCodecContext *context;
    AVFrame *frame;
    int64_t failed_at;        /* the `pts` of the last packet that it refused; -1 if there was none */
    bool drained;             /* it has given all its pictures */
    atomic_bool lacks_memory; /* libavcodec's threads set it too */
};

int lp_cpu_decoder_threads(const lp_video_info *info, int available) {
    /* Frame threads hold frames back. With MPEG-4's B-frames they also lose the marks of concealed errors. */
    if (info->live || (info->codec->id == AV_CODEC_ID_MPEG4 && info->parameters->video_delay > 0))
        return 1;
    return av_clip(available, 1, MAX_THREADS);
}

/* The top row's place for a stamp in an uncropped frame, or NULL if the frame is not stamped. */
static uint8_t *find_stamps(const AVCodecContext *context, const AVFrame *frame) {
    enum AVCodecID codec = context->codec_id;
    if (codec != AV_CODEC_ID_H264 && codec != AV_CODEC_ID_HEVC && codec != AV_CODEC_ID_MJPEG)
        return NULL;
    int row_bytes = av_image_get_linesize(frame->format, frame->width, 0);
    return row_bytes >= (int)sizeof STAMP ? frame->data[0] + row_bytes - sizeof STAMP : NULL;
}

static bool has_stamp(const AVCodecContext *context, const AVFrame *frame) {
    const uint8_t *stamps = find_stamps(context, frame);
    for (ptrdiff_t y = 0; stamps && y < frame->height; y += STAMP_ROWS)
        if (memcmp(stamps + y * frame->linesize[0], STAMP, sizeof STAMP) == 0)
            return true;
    return false;
}

static int get_stamped_buffer(AVCodecContext *context, AVFrame *frame, int flags) {
    if (lp_check_size("", context->width, context->height, NULL) != LATCHPIPE_OK)
        return AVERROR(ERANGE);
    int result = avcodec_default_get_buffer2(context, frame, flags);
    if (result == AVERROR(ENOMEM) || lp_allocation_failed())
        ((lp_cpu_decoder *)context->opaque)->lacks_memory = true;
    uint8_t *stamps = result < 0 ? NULL : find_stamps(context, frame);
    for (ptrdiff_t y = 0; stamps && y < frame->height; y += STAMP_ROWS)
        memcpy(stamps + y * frame->linesize[0], STAMP, sizeof STAMP);
    return result;
}

static int open_context(lp_cpu_decoder *decoder, int threads) {
    const lp_video_info *info = decoder->info;
    AVCodecContext *context = decoder->context = avcodec_alloc_context3(info->codec);
    decoder->frame = av_frame_alloc();
    if (!context || !decoder->frame || avcodec_parameters_to_context(context, info->parameters) < 0)
        return AVERROR(ENOMEM);
    context->opaque = decoder;
    context->pkt_timebase = info->time_base;
    context->thread_count = threads;
    context->flags |= AV_CODEC_FLAG_BITEXACT;
    context->idct_algo = FF_IDCT_SIMPLE; /* the same on every processor */
    context->apply_cropping = 0;
    context->get_buffer2 = get_stamped_buffer;
    /* Before FFmpeg 6.1, frame threads lose H.264's marks of concealed errors. The stamps then tell. */
    if (info->codec->id == AV_CODEC_ID_H264 && threads > 1 &&
        LIBAVCODEC_VERSION_INT < AV_VERSION_INT(60, 31, 100))
        context->error_concealment = 0;
    /* Otherwise the H.264 decoder learns the depth of reordering by dropping frames. */
    if (info->codec->id == AV_CODEC_ID_H264 && !info->live)
        context->strict_std_compliance = FF_COMPLIANCE_STRICT;
    /* FFmpeg 7.1 and later would leave out a picture that lacks a reference, where earlier versions give it.
     */
    if (info->codec->id == AV_CODEC_ID_HEVC)
        context->flags |= AV_CODEC_FLAG_OUTPUT_CORRUPT;
    errno = 0;
    int result = avcodec_open2(context, info->codec, NULL);
    bool lacks_threads = result == AVERROR(EAGAIN);
    return lacks_threads || lp_allocation_failed() ? AVERROR(ENOMEM) : result;
}

latchpipe_status lp_cpu_decoder_open(const lp_video_info *info, int threads, lp_cpu_decoder **decoder,
                                     latchpipe_error *error) {
    *decoder = calloc(1, sizeof **decoder);
    if (!*decoder)
        return lp_out_of_memory(error);
    (*decoder)->info = info;
    (*decoder)->failed_at = -1;
    (*decoder)->drained = true;
    int result = open_context(*decoder, threads);
    if (result >= 0)
        return LATCHPIPE_OK;
    lp_cpu_decoder_close(*decoder);
    *decoder = NULL;
    return latchpipe_fail(error, result == AVERROR(ENOMEM) ? LATCHPIPE_ERROR_MEMORY : LATCHPIPE_ERROR_INPUT,
                          "%s: its %s decoder cannot start: %s", info->name, info->codec->name,
                          av_err2str(result));
}

bool lp_cpu_decoder_is_reusable(const lp_cpu_decoder *decoder) {
    /* H.264's decoder keeps the last range that it saw for a sequence that names none. */
    return (decoder->context->color_range == AVCOL_RANGE_JPEG) ==
           (decoder->info->parameters->color_range == AVCOL_RANGE_JPEG);
}

/* avcodec_flush_buffers leaves pictures in the output queue of FFmpeg 8's HEVC decoder, so that is emptied
 * first. */
void lp_cpu_decoder_restart(lp_cpu_decoder *decoder) {
    if (!decoder->drained)
        avcodec_send_packet(decoder->context, NULL);
    for (int failures = 0; !decoder->drained && failures <= MAX_FAILURES;) {
        int result = avcodec_receive_frame(decoder->context, decoder->frame);
        decoder->drained = result == AVERROR_EOF;
        failures += result < 0;
    }
    av_frame_unref(decoder->frame);
    avcodec_flush_buffers(decoder->context);
    decoder->failed_at = -1;
}

static latchpipe_status deliver(lp_cpu_decoder *decoder, lp_frame_sink sink, latchpipe_error *error) {
    AVFrame *frame = decoder->frame;
    bool damaged = frame->decode_error_flags || (frame->flags & AV_FRAME_FLAG_CORRUPT) ||
                   has_stamp(decoder->context, frame);
    (void)av_frame_apply_cropping(frame, AV_FRAME_CROP_UNALIGNED); /* an impossible crop is ignored */
    latchpipe_status status = lp_check_size(decoder->info->name, frame->width, frame->height, error);
    if (status != LATCHPIPE_OK)
        return status;
    lp_picture picture = {.frame = av_frame_alloc(), .damaged = damaged};
    if (!picture.frame)
        return lp_out_of_memory(error);
    av_frame_move_ref(picture.frame, frame);
    return sink.receive(sink.context, &picture);
}

/* Takes what a call of libavcodec returned. Only a lack of memory and a picture past the limit are failures.
 */
static latchpipe_status check(lp_cpu_decoder *decoder, int result, const AVPacket *packet,
                              latchpipe_error *error) {
    if (result == AVERROR(ENOMEM) || lp_allocation_failed() || decoder->lacks_memory)
        return lp_out_of_memory(error);
    if (result >= 0 || result == AVERROR(EAGAIN) || result == AVERROR_EOF)
        return LATCHPIPE_OK;
    decoder->failed_at = packet ? packet->pts : INT64_MAX;
    return lp_check_size(decoder->info->name, decoder->context->width, decoder->context->height, error);
}

latchpipe_status lp_cpu_decoder_decode(lp_cpu_decoder *decoder, const AVPacket *packet, lp_frame_sink sink,
                                       latchpipe_error *error) {
    errno = 0;
    latchpipe_status status = check(decoder, avcodec_send_packet(decoder->context, packet), packet, error);
    decoder->drained = false;
    for (int failures = 0; status == LATCHPIPE_OK && failures <= MAX_FAILURES;) {
        errno = 0;
        int result = avcodec_receive_frame(decoder->context, decoder->frame);
        status = check(decoder, result, packet, error);
        decoder->drained = result == AVERROR_EOF;
        if (result == AVERROR(EAGAIN) || decoder->drained)
            break;
        failures += result < 0;
        if (status == LATCHPIPE_OK && result >= 0)
            status = deliver(decoder, sink, error);
    }
    return status;
}

int64_t lp_cpu_decoder_last_failure(const lp_cpu_decoder *decoder) {
    return decoder->failed_at;
}

void lp_cpu_decoder_close(lp_cpu_decoder *decoder) {
    if (!decoder)
        return;
    avcodec_free_context(&decoder->context);
    av_frame_free(&decoder->frame);
    free(decoder);
}
