/* Several of libavcodec's decoders stop in the middle of a damaged picture and give it out with no sign of
 * that. So each buffer is stamped down its right edge before decoding, and a stamp that survives shows a part
 * that was never decoded. */
#include "io/video/cpu_decoder.h"

#include <libavutil/imgutils.h>

enum {
    MAX_THREADS = 16, /* libavcodec gains nothing beyond this */
    STAMP_ROWS = 16,  /* one stamp in each row of the smallest blocks that a slice can be made of */
};

static const uint8_t STAMP[] = {0x03, 0xFB, 0x5A, 0xE1, 0x17, 0xC4, 0x89, 0x2E};

struct lp_cpu_decoder {
    const lp_video_info *info;
    AVCodecContext *context;
    AVFrame *frame;
    bool keyed;         /* a key packet has come; errors before it are those of a stream joined midway */
    bool damaged;       /* frames are suspect until the next key frame */
    bool unreported;    /* no frame has carried that mark yet */
    bool lost;          /* a key frame came before any did */
    int64_t damaged_at; /* the timestamp of the packet that failed */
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
    return avcodec_open2(context, info->codec, NULL);
}

latchpipe_status lp_cpu_decoder_open(const lp_video_info *info, int threads, lp_cpu_decoder **decoder,
                                     latchpipe_error *error) {
    *decoder = calloc(1, sizeof **decoder);
    if (!*decoder)
        return lp_out_of_memory(error);
    (*decoder)->info = info;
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

void lp_cpu_decoder_restart(lp_cpu_decoder *decoder) {
    avcodec_flush_buffers(decoder->context);
    *decoder = (lp_cpu_decoder){.info = decoder->info, .context = decoder->context, .frame = decoder->frame};
}

static bool is_key(const AVFrame *frame) {
#ifdef AV_FRAME_FLAG_KEY
    return frame->flags & AV_FRAME_FLAG_KEY;
#else
    return frame->key_frame;
#endif
}

static void note_damage(lp_cpu_decoder *decoder, int64_t timestamp) {
    decoder->unreported |= !decoder->damaged;
    decoder->damaged = true;
    decoder->damaged_at = timestamp;
}

static bool is_damaged(lp_cpu_decoder *decoder, const AVFrame *frame) {
    if (frame->decode_error_flags || (frame->flags & AV_FRAME_FLAG_CORRUPT) ||
        has_stamp(decoder->context, frame)) {
        note_damage(decoder, frame->pts);
    } else if (is_key(frame) && (frame->pts == AV_NOPTS_VALUE || frame->pts > decoder->damaged_at)) {
        decoder->lost |= decoder->unreported;
        decoder->damaged = false;
    }
    decoder->unreported = false;
    return decoder->damaged;
}

static latchpipe_status deliver(lp_cpu_decoder *decoder, lp_frame_sink sink, latchpipe_error *error) {
    const lp_video_info *info = decoder->info;
    bool damaged = is_damaged(decoder, decoder->frame);
    (void)av_frame_apply_cropping(decoder->frame,
                                  AV_FRAME_CROP_UNALIGNED); /* one that cannot be is ignored */
    latchpipe_status status = lp_check_size(info->name, decoder->frame->width, decoder->frame->height, error);
    if (status != LATCHPIPE_OK)
        return status;
    lp_picture decoded = {.frame = av_frame_alloc(), .orientation = info->orientation, .damaged = damaged};
    if (!decoded.frame)
        return lp_out_of_memory(error);
    av_frame_move_ref(decoded.frame, decoder->frame);
    if (decoded.frame->pts == AV_NOPTS_VALUE)
        decoded.frame->pts = decoded.frame->best_effort_timestamp;
    return sink.receive(sink.context, &decoded);
}

static latchpipe_status handle_failure(lp_cpu_decoder *decoder, int result, const AVPacket *packet,
                                       latchpipe_error *error) {
    const AVCodecContext *context = decoder->context;
    if (result == AVERROR(ENOMEM))
        return lp_out_of_memory(error);
    if (decoder->keyed)
        note_damage(decoder, packet ? packet->pts : INT64_MAX);
    return lp_check_size(decoder->info->name, context->width, context->height, error);
}

latchpipe_status lp_cpu_decoder_decode(lp_cpu_decoder *decoder, const AVPacket *packet, lp_frame_sink sink,
                                       latchpipe_error *error) {
    decoder->keyed |= packet && (packet->flags & AV_PKT_FLAG_KEY);
    if (packet && (packet->flags & AV_PKT_FLAG_CORRUPT) && decoder->keyed)
        note_damage(decoder, packet->pts);
    int result = avcodec_send_packet(decoder->context, packet);
    latchpipe_status status = result < 0 ? handle_failure(decoder, result, packet, error) : LATCHPIPE_OK;
    /* Each thread can have a failure to report. A decoder that fails without end is given up. */
    for (int failures = 0; status == LATCHPIPE_OK && failures <= 2 * MAX_THREADS;) {
        result = avcodec_receive_frame(decoder->context, decoder->frame);
        if (result == AVERROR(EAGAIN) || result == AVERROR_EOF)
            break;
        failures += result < 0;
        status = result < 0 ? handle_failure(decoder, result, packet, error) : deliver(decoder, sink, error);
    }
    return status;
}

bool lp_cpu_decoder_lost_frames(const lp_cpu_decoder *decoder) {
    return decoder->lost || decoder->unreported;
}

void lp_cpu_decoder_close(lp_cpu_decoder *decoder) {
    if (!decoder)
        return;
    avcodec_free_context(&decoder->context);
    av_frame_free(&decoder->frame);
    free(decoder);
}
