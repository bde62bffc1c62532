#include "io/video/demuxer.h"

#include "io/picture.h"
#include "io/video/byte_source.h"
#include "io/video/truncation.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>

enum {
    LIVE_ANALYSIS_MICROSECONDS = 500000,
    MAX_FAILED_READS = 100, /* in a row, before the rest of the file is given up */
};

/* Formats that only name other files or addresses, and those that draw text as pictures. */
static const char PLAYLIST_FORMATS[] = "hls,dash,concat,imf,sdp,vobsub,avisynth,vapoursynth";
static const char TEXT_FORMATS[] = "tty,bin,xbin,adf,idf";
/* Bitstreams with no container. Only some versions of FFmpeg mark them as having no timestamps. */
static const char BARE_FORMATS[] = "h264,hevc,vvc,av1,obu,mpegvideo,m4v,h263,vc1,mjpeg";

struct lp_demuxer {
    lp_video_info info;
    lp_byte_source bytes;
    AVFormatContext *format;
    AVStream *stream;
    bool ended;
    lp_loss_watch losses;
    AVPacket *held; /* the packet after a gap, while the gap is being reported */
};

static latchpipe_status refuse(const lp_demuxer *video, const char *cause, latchpipe_error *error) {
    if (video->bytes.interrupted)
        return lp_stopped(error);
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: %s", video->info.name, cause);
}

/* For a failure of FFmpeg's, which may be the system's refusal to read. */
static latchpipe_status refuse_with(const lp_demuxer *video, int result, latchpipe_error *error) {
    int code = video->bytes.read_error;
    return code ? lp_cannot_read(video->info.name, code, error) : refuse(video, av_err2str(result), error);
}

static latchpipe_status open_container(lp_demuxer *video, latchpipe_error *error) {
    AVIOContext *bytes = video->bytes.context;
#if LIBAVFORMAT_VERSION_MAJOR < 59
    AVInputFormat *format = NULL;
#else
    const AVInputFormat *format = NULL;
#endif
    int result = av_probe_input_buffer2(bytes, &format, "", NULL, 0, 0);
    if (result < 0 && result != AVERROR_INVALIDDATA)
        return refuse_with(video, result, error);
    if (result < 0 && avio_r8(bytes) == 0 && avio_tell(bytes) == 0)
        return refuse(video, "it is empty", error);
    if (result < 0 || av_match_name(format->name, TEXT_FORMATS))
        return refuse(video, "not a video or an image of a known format", error);
    if (av_match_name(format->name, PLAYLIST_FORMATS))
        return refuse(video, "a playlist or script, which is not followed; name the video itself", error);

    video->format = avformat_alloc_context();
    if (!video->format)
        return lp_out_of_memory(error);
    video->format->pb = bytes;
    if (video->info.live) {
        video->format->fps_probe_size = 0;
        video->format->max_analyze_duration = LIVE_ANALYSIS_MICROSECONDS;
    }
    AVDictionary *options = NULL;
    result = av_dict_set(&options, "protocol_whitelist", "none", 0);
    if (result >= 0)
        result = avformat_open_input(&video->format, "", format, &options);
    av_dict_free(&options);
    if (result == AVERROR_INVALIDDATA || result == AVERROR_EOF)
        return refuse(video, "its header or index is damaged or missing, as in an unfinished recording",
                      error);
    return result < 0 ? refuse_with(video, result, error) : LATCHPIPE_OK;
}

static bool is_video(const AVStream *stream) {
    return stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
           !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
}

/* The main stream moves; among those it is marked as a default; among those it is the largest. */
static int64_t rank_of(const AVStream *stream) {
    int64_t area = FFMIN((int64_t)stream->codecpar->width * stream->codecpar->height, INT32_MAX);
    int64_t merit = 2 * (stream->nb_frames != 1) + !!(stream->disposition & AV_DISPOSITION_DEFAULT);
    return merit * INT32_MAX + area;
}

static AVStream *find_stream(const AVFormatContext *format, int wanted) {
    AVStream *best = NULL;
    for (unsigned i = 0; i < format->nb_streams; i++) {
        AVStream *stream = format->streams[i];
        if (is_video(stream) && (wanted < 0 || wanted == stream->index) &&
            (!best || rank_of(stream) > rank_of(best)))
            best = stream;
    }
    return best;
}

static latchpipe_status check_size(const lp_demuxer *video, const AVStream *stream, latchpipe_error *error) {
    return stream ? lp_check_size(video->info.name, stream->codecpar->width, stream->codecpar->height, error)
                  : LATCHPIPE_OK;
}

static latchpipe_status choose_stream(lp_demuxer *video, const lp_demuxer_request *request,
                                      latchpipe_error *error) {
    /* Analysing the streams decodes a few frames, so what the header admits is refused first. */
    latchpipe_status status = check_size(video, find_stream(video->format, request->stream), error);
    if (status != LATCHPIPE_OK)
        return status;
    const AVIndexEntry *first =
        lp_mp4_sample(video->format, find_stream(video->format, request->stream), false);
    if (video->info.live && first && first->pos < avio_tell(video->bytes.context))
        return refuse(video, "an MP4 with its index at the end cannot come through a pipe; name the file",
                      error);
    if (request->still && video->format->nb_streams > 1)
        return refuse(video, "an image in several parts, such as a tiled HEIC, is not supported", error);
    if (!request->still)
        (void)avformat_find_stream_info(video->format, NULL); /* what it leaves unknown, decoding finds */

    video->stream = find_stream(video->format, request->stream);
    const AVStream *main_stream = find_stream(video->format, -1);
    if (!main_stream || video->bytes.interrupted)
        return refuse(video, "it has no video stream", error);
    if (!video->stream)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: stream %d is not a video stream; the main one is %d", video->info.name,
                              request->stream, main_stream->index);
    return check_size(video, video->stream, error);
}

static const int32_t *display_matrix(const AVStream *stream) {
#if LIBAVCODEC_VERSION_INT >= AV_VERSION_INT(60, 31, 100)
    const AVPacketSideData *side = av_packet_side_data_get(
        stream->codecpar->coded_side_data, stream->codecpar->nb_coded_side_data, AV_PKT_DATA_DISPLAYMATRIX);
    return side ? (const int32_t *)side->data : NULL;
#else
    return (const int32_t *)av_stream_get_side_data(stream, AV_PKT_DATA_DISPLAYMATRIX, NULL);
#endif
}

/* The matrix takes a stored (x, y) to (m[0] x + m[3] y, m[1] x + m[4] y) on the screen. */
static int orientation_of(const int32_t *m) {
    static const int straight[2][2] = {{1, 4}, {2, 3}}, transposed[2][2] = {{5, 8}, {6, 7}};
    if (!m)
        return 1;
    return llabs(m[1]) > llabs(m[0]) ? transposed[m[3] < 0][m[1] < 0] : straight[m[0] < 0][m[4] < 0];
}

static void describe_times(lp_demuxer *video) {
    lp_video_info *info = &video->info;
    const AVStream *stream = video->stream;
    AVRational rate = av_guess_frame_rate(video->format, video->stream, NULL);
    info->time_base = stream->time_base;
    info->timed = !av_match_name(video->format->iformat->name, BARE_FORMATS);
    info->first_timestamp = info->timed && stream->start_time != AV_NOPTS_VALUE ? stream->start_time : 0;
    info->frame_duration = rate.num > 0 ? FFMAX(av_rescale_q(1, av_inv_q(rate), stream->time_base), 1) : 1;
    info->expected_frames = FFMAX(stream->nb_frames, 0);
    if (info->expected_frames == 0 && video->format->duration > 0 && rate.num > 0)
        info->expected_frames = av_rescale_q(video->format->duration, AV_TIME_BASE_Q, av_inv_q(rate));
}

static latchpipe_status describe_stream(lp_demuxer *video, latchpipe_error *error) {
    lp_video_info *info = &video->info;
    const AVCodecParameters *parameters = video->stream->codecpar;
    info->codec = avcodec_find_decoder(parameters->codec_id);
    if (!info->codec)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_INPUT, "%s: this FFmpeg has no decoder for its codec, %s", info->name,
            parameters->codec_id == AV_CODEC_ID_NONE ? av_fourcc2str(parameters->codec_tag)
                                                     : avcodec_get_name(parameters->codec_id));
    info->parameters = avcodec_parameters_alloc();
    video->held = av_packet_alloc();
    if (!video->held || !info->parameters || avcodec_parameters_copy(info->parameters, parameters) < 0)
        return lp_out_of_memory(error);
    info->stream = video->stream->index;
    info->container_aspect = video->stream->sample_aspect_ratio;
    info->orientation = orientation_of(display_matrix(video->stream));
    describe_times(video);

    video->losses = lp_watch_losses(video->format, video->stream, &video->bytes);
    for (unsigned i = 0; i < video->format->nb_streams && !video->losses.needs_every_stream; i++)
        if (video->format->streams[i] != video->stream)
            video->format->streams[i]->discard = AVDISCARD_ALL;
    return LATCHPIPE_OK;
}

latchpipe_status lp_demuxer_open(const lp_demuxer_request *request, lp_demuxer **video,
                                 latchpipe_error *error) {
    lp_demuxer *opened = calloc(1, sizeof *opened);
    *video = NULL;
    if (!opened)
        return lp_out_of_memory(error);
    opened->info.name = strcmp(request->path, "-") == 0 ? "standard input" : request->path;
    latchpipe_status status = lp_byte_source_open(&opened->bytes, request->path, request->interrupt, error);
    opened->info.live = opened->bytes.is_pipe;
    if (status == LATCHPIPE_OK)
        status = open_container(opened, error);
    if (status == LATCHPIPE_OK)
        status = choose_stream(opened, request, error);
    if (status == LATCHPIPE_OK)
        status = describe_stream(opened, error);
    if (status == LATCHPIPE_OK)
        *video = opened;
    else
        lp_demuxer_close(opened);
    return status;
}

/* Bytes after a plain image, such as an MPO's other pictures, are not frames. */
static bool is_plain_image(const AVInputFormat *format) {
    return strstr(format->name, "_pipe") || av_match_name(format->name, "mjpeg");
}

static bool has_more_frames(AVFormatContext *format, int count) {
    if (is_plain_image(format->iformat))
        return false;
    AVPacket *packet = av_packet_alloc();
    int frames = 0;
    while (packet && frames < count && av_read_frame(format, packet) >= 0) {
        const AVStream *stream = format->streams[packet->stream_index];
        frames += is_video(stream) && stream->nb_frames != 1; /* tiles and thumbnails have one each */
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    return frames == count;
}

bool lp_video_moves(const char *path) {
    lp_demuxer video = {.info.name = path};
    bool moves = lp_byte_source_open(&video.bytes, path, (lp_interrupt){0}, NULL) == LATCHPIPE_OK &&
                 open_container(&video, NULL) == LATCHPIPE_OK && has_more_frames(video.format, 2);
    avformat_close_input(&video.format);
    lp_byte_source_close(&video.bytes);
    return moves;
}

bool lp_demuxer_goes_on(lp_demuxer *video) {
    return has_more_frames(video->format, 1);
}

const lp_video_info *lp_demuxer_get_info(const lp_demuxer *video) {
    return &video->info;
}

void lp_demuxer_set_interrupt(lp_demuxer *video, lp_interrupt interrupt) {
    video->bytes.interrupt = interrupt;
}

static latchpipe_status end_stream(lp_demuxer *video, int result, latchpipe_error *error) {
    video->ended = true;
    if (video->bytes.context->error < 0)
        return refuse_with(video, video->bytes.context->error, error);
    if (lp_is_cut_short(&video->losses))
        return refuse(video, "the file is cut short, and the rest of the video is lost", error);
    return result == AVERROR_EOF ? LATCHPIPE_END
                                 : refuse(video, "the rest of the file cannot be read", error);
}

latchpipe_status lp_demuxer_read(lp_demuxer *video, AVPacket *packet, latchpipe_error *error) {
    av_packet_move_ref(packet, video->held);
    for (int failures = 0;
         !video->ended && (packet->size == 0 || packet->stream_index != video->info.stream);) {
        av_packet_unref(packet);
        int result = av_read_frame(video->format, packet);
        if (video->bytes.context->error < 0) /* even if it gave a packet, which may be a part of one */
            return end_stream(video, result, error);
        if (result < 0) {
            if (result == AVERROR_EOF || ++failures > MAX_FAILED_READS)
                return end_stream(video, result, error);
        } else if (lp_follows_gap(&video->losses, packet) || failures > 0) {
            av_packet_move_ref(video->held, packet);
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                                  "%s: a corrupt stretch before byte %" PRId64 " is lost", video->info.name,
                                  video->held->pos);
        }
    }
    return video->ended ? LATCHPIPE_END : LATCHPIPE_OK;
}

void lp_demuxer_close(lp_demuxer *video) {
    if (!video)
        return;
    av_packet_free(&video->held);
    avcodec_parameters_free(&video->info.parameters);
    avformat_close_input(&video->format);
    lp_byte_source_close(&video->bytes);
    free(video);
}
