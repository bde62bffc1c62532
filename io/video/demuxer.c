#include "io/video/demuxer.h"

#include "io/allocation.h"
#include "io/files/paths.h"
#include "io/picture.h"
#include "io/video/orientation.h"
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
    int64_t header_end;
    bool had_index; /* the header held an index of the frames */
    lp_gap_watch gaps;
    lp_timeline timeline;

    /* A file is read one packet ahead, since only the next packet shows that a loss has reached this one. */
    AVPacket *next;
    latchpipe_error loss; /* what was lost before `next`, until it is reported; otherwise empty */
    bool follows_loss, ended;
};

/* Fails if the machine is at fault, and not the file. errno must have been cleared before FFmpeg's call. */
static latchpipe_status check_machine(const lp_demuxer *video, int result, latchpipe_error *error) {
    if (lp_allocation_failed() || (result == AVERROR(ENOMEM) && lp_memory_is_short()))
        return lp_out_of_memory(error);
    return lp_byte_source_check(&video->bytes, video->info.name, error);
}

static latchpipe_status refuse(const lp_demuxer *video, const char *cause, latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: %s", video->info.name, cause);
}

static latchpipe_status open_container(lp_demuxer *video, latchpipe_error *error) {
    AVIOContext *bytes = video->bytes.context;
#if LIBAVFORMAT_VERSION_MAJOR < 59
    AVInputFormat *format = NULL;
#else
    const AVInputFormat *format = NULL;
#endif
    errno = 0;
    int result = av_probe_input_buffer2(bytes, &format, "", NULL, 0, 0);
    latchpipe_status status = check_machine(video, result, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (result < 0 && result != AVERROR_INVALIDDATA)
        return refuse(video, av_err2str(result), error);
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
    video->format->flags |= AVFMT_FLAG_CUSTOM_IO; /* or closing it unopened would close `bytes` too */
    if (video->info.live) {
        video->format->fps_probe_size = 0;
        video->format->max_analyze_duration = LIVE_ANALYSIS_MICROSECONDS;
    }
    AVDictionary *options = NULL;
    result = av_dict_set(&options, "protocol_whitelist", "none", 0);
    if (result >= 0)
        result = avformat_open_input(&video->format, "", format, &options);
    av_dict_free(&options);
    status = check_machine(video, result, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (result == AVERROR_INVALIDDATA || result == AVERROR_EOF)
        return refuse(video, "its header or index is damaged or missing, as in an unfinished recording",
                      error);
    return result < 0 ? refuse(video, av_err2str(result), error) : LATCHPIPE_OK;
}

static bool is_video(const AVStream *stream) {
    return stream->codecpar->codec_type == AVMEDIA_TYPE_VIDEO &&
           !(stream->disposition & AV_DISPOSITION_ATTACHED_PIC);
}

static int64_t area_of(const AVStream *stream) {
    return FFMIN((int64_t)stream->codecpar->width * stream->codecpar->height, INT32_MAX);
}

/* The main stream moves; among those it is marked as a default; among those it is the largest. */
static int64_t rank_of(const AVStream *stream) {
    int64_t merit = 2 * (stream->nb_frames != 1) + !!(stream->disposition & AV_DISPOSITION_DEFAULT);
    return merit * INT32_MAX + area_of(stream);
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

/* The number of another moving stream that is at least as large, or -1. Smaller ones are previews. */
static int find_twin(const AVFormatContext *format, const AVStream *chosen) {
    for (unsigned i = 0; i < format->nb_streams; i++) {
        const AVStream *stream = format->streams[i];
        if (stream != chosen && is_video(stream) && stream->nb_frames != 1 &&
            area_of(stream) >= area_of(chosen))
            return stream->index;
    }
    return -1;
}

static latchpipe_status check_size(const lp_demuxer *video, const AVStream *stream, latchpipe_error *error) {
    return stream ? lp_check_size(video->info.name, stream->codecpar->width, stream->codecpar->height, error)
                  : LATCHPIPE_OK;
}

static latchpipe_status choose_stream(lp_demuxer *video, const lp_demuxer_request *request,
                                      latchpipe_error *error) {
    /* Analysing the streams decodes a few frames, so what the header admits is refused first. */
    AVStream *declared = find_stream(video->format, request->stream);
    latchpipe_status status = check_size(video, declared, error);
    if (status != LATCHPIPE_OK)
        return status;
    const AVIndexEntry *first = declared ? lp_index_entry(declared, 0) : NULL;
    video->header_end = avio_tell(video->bytes.context);
    video->had_index = first;
    if (video->info.live && first && av_match_name("mov", video->format->iformat->name) &&
        first->pos < video->header_end)
        return refuse(video, "an MP4 with its index at the end cannot come through a pipe; name the file",
                      error);
    /* What this leaves unknown, decoding finds. */
    status = check_machine(video, avformat_find_stream_info(video->format, NULL), error);
    if (status != LATCHPIPE_OK)
        return status;

    video->stream = find_stream(video->format, request->stream);
    const AVStream *main_stream = find_stream(video->format, -1);
    if (!main_stream)
        return refuse(video, "it has no video stream", error);
    if (!video->stream)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: stream %d is not a video stream; the main one is %d", video->info.name,
                              request->stream, main_stream->index);
    video->info.other_stream = request->stream < 0 ? find_twin(video->format, main_stream) : -1;
    return check_size(video, video->stream, error);
}

static void fill_times(lp_demuxer *video) {
    lp_video_info *info = &video->info;
    const AVStream *stream = video->stream;
    AVRational rate = av_guess_frame_rate(video->format, video->stream, NULL);
    info->time_base = stream->time_base;
    info->timed = !av_match_name(video->format->iformat->name, BARE_FORMATS);
    info->first_timestamp = info->timed && stream->start_time != AV_NOPTS_VALUE ? stream->start_time : 0;
    info->frame_duration = rate.num > 0 ? FFMAX(av_rescale_q(1, av_inv_q(rate), stream->time_base), 1) : 1;
    info->frame_ticks = rate.num > 0 ? 1 / (av_q2d(rate) * av_q2d(stream->time_base)) : 1;
    video->timeline.frame_ticks = info->frame_ticks;
    info->expected_frames = FFMAX(stream->nb_frames, 0);
    if (info->expected_frames == 0 && video->format->duration > 0 && rate.num > 0)
        info->expected_frames = av_rescale_q(video->format->duration, AV_TIME_BASE_Q, av_inv_q(rate));
}

static latchpipe_status fill_info(lp_demuxer *video, latchpipe_error *error) {
    lp_video_info *info = &video->info;
    const AVCodecParameters *parameters = video->stream->codecpar;
    info->codec = avcodec_find_decoder(parameters->codec_id);
    if (!info->codec)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_INPUT, "%s: this FFmpeg has no decoder for its codec, %s", info->name,
            parameters->codec_id == AV_CODEC_ID_NONE ? av_fourcc2str(parameters->codec_tag)
                                                     : avcodec_get_name(parameters->codec_id));
    info->parameters = avcodec_parameters_alloc();
    video->next = av_packet_alloc();
    if (!video->next || !info->parameters || avcodec_parameters_copy(info->parameters, parameters) < 0)
        return lp_out_of_memory(error);
    info->stream = video->stream->index;
    info->container_aspect = video->stream->sample_aspect_ratio;
    info->orientation = lp_container_orientation(video->stream);
    fill_times(video);

    video->gaps =
        lp_watch_gaps(video->format, video->stream, &video->bytes, video->header_end, video->had_index);
    for (unsigned i = 0; i < video->format->nb_streams && !video->gaps.needs_every_stream; i++)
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
    opened->info.name = lp_is_standard_stream(request->path) ? "standard input" : request->path;
    latchpipe_status status = lp_byte_source_open(&opened->bytes, request->path, request->interrupt, error);
    opened->info.live = opened->bytes.is_pipe;
    if (status == LATCHPIPE_OK)
        status = open_container(opened, error);
    if (status == LATCHPIPE_OK)
        status = choose_stream(opened, request, error);
    if (status == LATCHPIPE_OK)
        status = fill_info(opened, error);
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

static latchpipe_status look_for_two_frames(void *moves, AVFormatContext *format, latchpipe_error *error) {
    if (is_plain_image(format->iformat))
        return LATCHPIPE_OK;
    AVPacket *packet = av_packet_alloc();
    if (!packet)
        return lp_out_of_memory(error);
    int frames = 0;
    while (frames < 2 && av_read_frame(format, packet) >= 0) {
        const AVStream *stream = format->streams[packet->stream_index];
        frames += is_video(stream) && stream->nb_frames != 1; /* tiles and thumbnails have one each */
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    *(bool *)moves = frames == 2;
    return LATCHPIPE_OK;
}

latchpipe_status lp_visit_container(const char *path, lp_container_visitor *visit, void *user,
                                    latchpipe_error *error) {
    lp_demuxer video = {.info.name = path};
    latchpipe_error cause = {0};
    latchpipe_status status = lp_byte_source_open(&video.bytes, path, (lp_interrupt){0}, &cause);
    if (status == LATCHPIPE_OK)
        status = open_container(&video, &cause);
    if (status == LATCHPIPE_OK)
        status = visit(user, video.format, &cause);
    if (status == LATCHPIPE_OK)
        status = check_machine(&video, 0, &cause);
    avformat_close_input(&video.format);
    lp_byte_source_close(&video.bytes);
    return status == LATCHPIPE_ERROR_MEMORY || cause.system_error ? lp_pass_on(status, &cause, error)
                                                                  : LATCHPIPE_OK;
}

latchpipe_status lp_video_moves(const char *path, bool *moves, latchpipe_error *error) {
    *moves = false;
    return lp_visit_container(path, look_for_two_frames, moves, error);
}

const lp_video_info *lp_demuxer_get_info(const lp_demuxer *video) {
    return &video->info;
}

void lp_demuxer_set_interrupt(lp_demuxer *video, lp_interrupt interrupt) {
    video->bytes.interrupt = interrupt;
}

/* The demuxer has given up with `result`. */
static latchpipe_status end_stream(lp_demuxer *video, int result, latchpipe_error *error) {
    video->ended = true;
    bool is_cut = lp_is_cut_short(&video->gaps);
    video->follows_loss |= !is_cut && lp_ends_in_corruption(&video->gaps);
    if (is_cut)
        refuse(video, "the file is cut short, and the rest of the video is lost", &video->loss);
    else if (result != AVERROR_EOF || (video->follows_loss && !*video->loss.message))
        refuse(video, "the rest of the file cannot be read", &video->loss);
    lp_byte_source_look_for_change(&video->bytes);
    return lp_byte_source_check(&video->bytes, video->info.name, error);
}

/* Reads on until `next` holds a packet of the stream, or the file ends. */
static latchpipe_status read_ahead(lp_demuxer *video, latchpipe_error *error) {
    AVPacket *next = video->next;
    for (int failures = 0; !video->ended && (next->size == 0 || next->stream_index != video->info.stream);) {
        av_packet_unref(next);
        errno = 0;
        int result = av_read_frame(video->format, next);
        bool gap = result >= 0 && (lp_follows_gap(&video->gaps, next) || failures > 0);
        latchpipe_status status = check_machine(video, result, error); /* a packet may be only part of one */
        if (status != LATCHPIPE_OK)
            return status;
        failures = result < 0 ? failures + 1 : 0;
        if (result == AVERROR_EOF || failures > MAX_FAILED_READS)
            return end_stream(video, result, error);
        if (gap && !video->follows_loss)
            latchpipe_fail(&video->loss, LATCHPIPE_OK,
                           "%s: a corrupt stretch before byte %" PRId64 " is lost", video->info.name,
                           next->pos);
        video->follows_loss |= gap;
    }
    return LATCHPIPE_OK;
}

latchpipe_status lp_demuxer_read(lp_demuxer *video, AVPacket *packet, lp_demuxed *found,
                                 latchpipe_error *error) {
    latchpipe_status status = read_ahead(video, error);
    *found = (lp_demuxed){.is_loss = *video->loss.message, .time.pts = AV_NOPTS_VALUE, .next = video->next};
    if (status != LATCHPIPE_OK)
        return status;
    if (found->is_loss) {
        found->time.steady = !video->gaps.count_is_lost;
        lp_pass_on(LATCHPIPE_OK, &video->loss, error);
        *video->loss.message = 0;
        return LATCHPIPE_OK;
    }
    if (video->ended)
        return LATCHPIPE_END;
    av_packet_move_ref(packet, video->next);
    if (video->info.timed)
        found->time = lp_timeline_advance(&video->timeline, packet, video->follows_loss);
    found->time.steady &= !video->gaps.count_is_lost;
    video->follows_loss = false;
    status = video->info.live ? LATCHPIPE_OK : read_ahead(video, error);
    if (video->follows_loss || lp_share_zeroed_stretch(video->info.codec->id, packet, video->next))
        packet->flags |= AV_PKT_FLAG_CORRUPT;
    return status;
}

void lp_demuxer_close(lp_demuxer *video) {
    if (!video)
        return;
    av_packet_free(&video->next);
    avcodec_parameters_free(&video->info.parameters);
    avformat_close_input(&video->format);
    lp_byte_source_close(&video->bytes);
    free(video);
}
