/* Decodes the formats that have no decoder of their own here with libavcodec. The whole file is one packet.
 */
#include "io/image/formats/formats.h"

#include <libavcodec/avcodec.h>
#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <libavutil/imgutils.h>

enum { FIRST_PROBE_BYTES = 2048, LAST_PROBE_BYTES = 32768 };

/* libavformat's name for the file's format, or "". */
static const char *probe(lp_span file) {
    if (LP_HAS_AT(file, 0, "P7\n")) /* FFmpeg 5's probe misses even its own PAM files */
        return "pam_pipe";
    uint8_t head[LAST_PROBE_BYTES + AVPROBE_PADDING_SIZE];
    for (size_t wanted = FIRST_PROBE_BYTES; wanted <= LAST_PROBE_BYTES; wanted *= 2) {
        size_t size = FFMIN(wanted, file.size);
        memcpy(head, file.data, size);
        memset(head + size, 0, AVPROBE_PADDING_SIZE);
        AVProbeData data = {.filename = "", .buf = head, .buf_size = (int)size};
        const AVInputFormat *format = av_probe_input_format2(&data, true, &(int){AVPROBE_SCORE_RETRY});
        if (format)
            return format->name;
    }
    return "";
}

/* libavformat names a format of single images after its codec, as in "bmp_pipe". */
static enum AVCodecID image_codec_of(const char *format) {
    if (av_match_name(format, "jpeg_pipe,mjpeg"))
        return AV_CODEC_ID_MJPEG;
    if (av_match_name(format, "j2k_pipe"))
        return AV_CODEC_ID_JPEG2000;
    if (av_match_name(format, "gif"))
        return AV_CODEC_ID_GIF;
    char name[32];
    av_strlcpy(name, format, sizeof name);
    char *suffix = strstr(name, "_pipe");
    if (!suffix)
        return AV_CODEC_ID_NONE;
    *suffix = 0;
    const AVCodecDescriptor *codec = avcodec_descriptor_get_by_name(name);
    return codec ? codec->id : AV_CODEC_ID_NONE;
}

bool lp_is_ffmpeg_image(lp_span file) {
    return image_codec_of(probe(file)) != AV_CODEC_ID_NONE;
}

typedef struct gif_extent {
    int pictures;
    bool cut_short;
} gif_extent;

static size_t gif_palette_bytes(uint64_t flags) {
    return flags & 0x80 ? 6U << (flags & 7) : 0;
}

/* After its header, a GIF is a series of pictures (',') and extensions ('!'), each of which ends in blocks
 * that start with their lengths. */
static gif_extent measure_gif(lp_span file) {
    int pictures = 0;
    size_t at = 13 + gif_palette_bytes(lp_big_endian(file, 10, 1));
    while (LP_HAS_AT(file, at, ",") || LP_HAS_AT(file, at, "!")) {
        bool picture = file.data[at] == ',';
        pictures += picture;
        at += picture ? 11 + gif_palette_bytes(lp_big_endian(file, at + 9, 1)) : 2;
        for (size_t length = 1; length > 0; at += 1 + length)
            length = lp_big_endian(file, at, 1);
    }
    return (gif_extent){pictures, at > file.size};
}

/* Whether the file lacks its end, for the formats whose decoders do not notice. */
static bool is_cut_short(enum AVCodecID codec, lp_span file) {
    if (codec == AV_CODEC_ID_WEBP) /* the RIFF header has the size of what follows it */
        return 8 + lp_span_integer(file, 4, 4, false) > file.size + 1;
    if (codec == AV_CODEC_ID_GIF)
        return measure_gif(file).cut_short;
    if (codec != AV_CODEC_ID_JPEG2000)
        return false;
    const uint8_t *tile = memmem(file.data, file.size, "\xFF\x90\x00\x0A", 4);
    return !tile || !memmem(tile, file.size - (size_t)(tile - file.data), "\xFF\xD9", 2);
}

/* The EXR and JPEG decoders skip what they cannot decode, and report nothing. So their first plane is filled
 * with this pattern beforehand, and any copy that survives shows a part that was never decoded. */
static const uint8_t UNWRITTEN[] = {0x6D, 0xF2, 0x0B, 0x97, 0xC8, 0x35, 0xAE, 0x51};

static int patterns_in_row(const AVCodecContext *context, const AVFrame *frame) {
    if (context->codec_id != AV_CODEC_ID_EXR && context->codec_id != AV_CODEC_ID_MJPEG)
        return 0;
    return av_image_get_linesize(frame->format, frame->width, 0) / (int)sizeof UNWRITTEN;
}

static int get_patterned_buffer(AVCodecContext *context, AVFrame *frame, int flags) {
    if (lp_check_size("", context->width, context->height, NULL) != LATCHPIPE_OK)
        return AVERROR(ERANGE);
    int result = avcodec_default_get_buffer2(context, frame, flags);
    int count = result < 0 ? 0 : patterns_in_row(context, frame);
    for (ptrdiff_t y = 0; y < frame->height; y++)
        for (int i = 0; i < count; i++)
            memcpy(frame->data[0] + y * frame->linesize[0] + i * sizeof UNWRITTEN, UNWRITTEN,
                   sizeof UNWRITTEN);
    return result;
}

static bool has_unwritten_part(const AVCodecContext *context, const AVFrame *frame) {
    int count = patterns_in_row(context, frame);
    for (ptrdiff_t y = 0; y < frame->height; y++)
        for (int i = 0; i < count; i++)
            if (memcmp(frame->data[0] + y * frame->linesize[0] + i * sizeof UNWRITTEN, UNWRITTEN,
                       sizeof UNWRITTEN) == 0)
                return true;
    return false;
}

/* Returns FFmpeg's error code. */
static int decode(AVCodecContext *context, lp_span bytes, AVFrame *frame) {
    context->thread_count = 1;
    context->flags |= AV_CODEC_FLAG_BITEXACT;
    context->idct_algo = FF_IDCT_SIMPLE; /* the same on every processor */
    context->get_buffer2 = get_patterned_buffer;
    AVPacket *packet = av_packet_alloc();
    int result = packet ? av_new_packet(packet, (int)bytes.size) : AVERROR(ENOMEM);
    if (result >= 0) {
        memcpy(packet->data, bytes.data, bytes.size);
        packet->flags |= AV_PKT_FLAG_KEY;
        result = avcodec_open2(context, NULL, NULL);
    }
    if (result >= 0)
        result = avcodec_send_packet(context, packet);
    av_packet_free(&packet);
    if (result >= 0)
        result = avcodec_receive_frame(context, frame);
    if (result == AVERROR(EAGAIN) && (result = avcodec_send_packet(context, NULL)) >= 0)
        result = avcodec_receive_frame(context, frame);
    return result;
}

static latchpipe_status decode_or_explain(AVCodecContext *context, const lp_image_file *file,
                                          lp_picture *picture, latchpipe_error *error) {
    const AVFrame *frame = picture->frame;
    int result = decode(context, file->bytes, picture->frame);
    if (result == AVERROR(ENOMEM))
        return lp_out_of_memory(error);
    latchpipe_status status = lp_check_size(file->path, context->width, context->height, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (result < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: its %s data is damaged, unsupported or too large", file->path,
                              avcodec_get_name(context->codec_id));
    picture->damaged = frame->decode_error_flags || (frame->flags & AV_FRAME_FLAG_CORRUPT) ||
                       is_cut_short(context->codec_id, file->bytes) || has_unwritten_part(context, frame);
    return LATCHPIPE_OK;
}

latchpipe_status lp_ffmpeg_decode(const lp_image_file *file, lp_picture *picture, latchpipe_error *error) {
    if (file->bytes.size == 0)
        return lp_refuse_image(file, "it is empty", error);
    const char *format = lp_is_jpeg(file->bytes) ? "mjpeg" : probe(file->bytes);
    if (!*format)
        return lp_refuse_image(file, "not a video or an image of a known format", error);
    enum AVCodecID id = image_codec_of(format);
    if (id == AV_CODEC_ID_NONE || (id == AV_CODEC_ID_GIF && measure_gif(file->bytes).pictures > 1))
        return lp_refuse_image(file, LP_NOT_ONE_IMAGE, error);
    const AVCodec *codec = avcodec_find_decoder(id);
    if (!codec)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: this FFmpeg has no decoder for its codec, %s", file->path,
                              avcodec_get_name(id));
    AVCodecContext *context = avcodec_alloc_context3(codec);
    picture->frame = av_frame_alloc();
    latchpipe_status status = context && picture->frame ? decode_or_explain(context, file, picture, error)
                                                        : lp_out_of_memory(error);
    avcodec_free_context(&context);
    return status;
}
