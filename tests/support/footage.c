#include "tests/support/footage.h"

#include "io/video/deinterlace.h"
#include "io/video/nvdec_session.h"
#include "pipeline/decode/for_each_frame.h"

#include <libavformat/avformat.h>
#include <libavutil/adler32.h>
#include <libavutil/avstring.h>
#include <libavutil/pixdesc.h>
#include <pthread.h>
#include <sys/stat.h>

enum { TEXTURE_SIDE = 400, TEXTURE_CELLS = 64, LISTINGS = 8, THREADS = 5 };

const structure STRUCTURES[] = {
    {"closed.mp4", X264 " -g 10", 6, true},
    {"closed.ts", X264 " -g 10", 6, true},
    {"bare.h264", X264 " -g 10", 6, true},
    {"one_gop.mkv", X264 " -g 1000 -sc_threshold 0", 1, true},
    {"intra.mp4", X264 " -g 1", 7, true},
    {"references.mp4", X264 " -g 30 -refs 16 -bf 8 -b-pyramid normal", 2, true},
    {"refresh.mp4", X264 " -g 10 -intra-refresh 1", 1, true},
    {"open_h264.mp4", X264 " -g 10 -x264-params open-gop=1:b-adapt=0", 1, true},
    {"interlaced.mp4", X264 " -g 10 -flags +ildct+ilme", 6, true},
    {"cropped.mp4", X264 " -g 10 -x264-params crop-rect=0,0,6,8", 6, true},
    {"cropped_all_round.mp4", X264 " -g 10 -x264-params crop-rect=2,4,6,8", 6, false},
    {"full_range.mp4", X264 " -g 10 -pix_fmt yuvj420p", 6, true},
    {"wide_pixels.mp4", X264 " -g 10 -aspect 20:7", 6, true},
    {"high10.mp4", X264 " -g 10 -pix_fmt yuv420p10le", 6, false},
    {"h264.avi", X264 " -g 10", 1, false},
    {"open.mp4", X265("keyint=5:open-gop=1"), 4, true},
    {"open.ts", X265("keyint=12:open-gop=1:b-adapt=0"), 5, true},
    {"bare.hevc", X265("keyint=12:open-gop=1:b-adapt=0"), 5, true},
    {"radl.mkv", X265("keyint=12:min-keyint=12:scenecut=0:open-gop=0:radl=2"), 5, true},
    {"layers.mp4", X265("keyint=30:b-adapt=0:bframes=7:temporal-layers=1"), 2, true},
    {"main10.mp4", X265("keyint=12") " -pix_fmt yuv420p10le", 5, true},
    {"packed.avi", "-c:v libxvid -g 10 -bf 2", 1, false},
    {"mpeg2.mpg", "-c:v mpeg2video -g 10 -bf 2", 1, false},
    {"vp8.webm", "-c:v libvpx -g 10 -keyint_min 10", 6, false},
    {"vp9.webm", "-c:v libvpx-vp9 -pix_fmt yuv420p -g 10 -cpu-used 8", 6, false},
    {"av1.mkv", "-c:v libaom-av1 -pix_fmt yuv420p -g 10 -usage realtime -cpu-used 8", 6, false},
    {"mjpeg.avi", "-c:v mjpeg", 60, false},
};
const int STRUCTURE_COUNT = COUNT(STRUCTURES);

static void make_texture(void) {
    uint8_t cells[TEXTURE_CELLS * TEXTURE_CELLS * 3];
    uint64_t seed = 1;
    random_bytes(&seed, cells, sizeof cells);
    write_file("cells.rgb", cells, sizeof cells);
    run_ok(FFMPEG " -f rawvideo -pix_fmt rgb24 -s %dx%d -i cells.rgb -s %dx%d texture.ppm", TEXTURE_CELLS,
           TEXTURE_CELLS, TEXTURE_SIDE, TEXTURE_SIDE);
}

void make_clip(const char *path, int frames, const char *options) {
    if (!exists("texture.ppm"))
        make_texture();
    run_ok(FFMPEG " -loop 1 -framerate %d -i texture.ppm -frames:v %d -vf crop=%d:%d:n:n/2 %s '%s'",
           CLIP_RATE, frames, CLIP_WIDTH, CLIP_HEIGHT, options, path);
}

void start_raw_feed(const char *path, int frames) {
    assert_int_equal(mkfifo(path, S_IRUSR | S_IWUSR), 0);
    run_ok(
        "{ echo YUV4MPEG2 W1024 H1024 F25:1 Cmono; for i in $(seq %d); do echo FRAME; head -c 1M /dev/zero;"
        " echo $i >> fed; done; } > %s 2> /dev/null < /dev/null &",
        frames, path);
}

int wait_for_raw_feed(void) {
    long fed = 0;
    for (long before = -1; fed != before; fed = strtol(run_ok("sleep 0.3; wc -l < fed").out, NULL, 10))
        before = fed;
    return (int)fed;
}

int main_stream_of(const char *path) {
    lp_demuxer *video = NULL;
    latchpipe_error error;
    av_log_set_level(AV_LOG_QUIET);
    assert_status(lp_demuxer_open(&(lp_demuxer_request){.path = path, .stream = -1}, &video, &error),
                  LATCHPIPE_OK, &error);
    int stream = lp_demuxer_get_info(video)->stream;
    lp_demuxer_close(video);
    return stream;
}

static AVFormatContext *open_reference(const char *path, int *stream) {
    AVFormatContext *format = NULL;
    *stream = main_stream_of(path);
    assert_int_equal(avformat_open_input(&format, path, NULL, NULL), 0);
    assert_true(avformat_find_stream_info(format, NULL) >= 0);
    return format;
}

void corrupt_packet(const char *path, int packet, int offset, int bytes, filling with) {
    int stream = 0;
    AVFormatContext *format = open_reference(path, &stream);
    AVPacket *found = av_packet_alloc();
    for (int seen = 0; seen <= packet; seen += found->stream_index == stream) {
        av_packet_unref(found);
        assert_int_equal(av_read_frame(format, found), 0);
    }
    size_t size = 0;
    char *data = read_file(path, &size);
    uint64_t seed = (uint64_t)packet;
    assert_in_range(found->pos + offset + bytes, 0, size);
    memset(data + found->pos + offset, 0, (size_t)bytes);
    if (with == NOISE)
        random_bytes(&seed, data + found->pos + offset, (size_t)bytes);
    write_file(path, data, size);
    free(data);
    av_packet_free(&found);
    avformat_close_input(&format);
}

latchpipe_job_settings settings_for(const char *const *path) {
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    settings.inputs = path;
    settings.input_count = 1;
    settings.threads = THREADS;
    settings.features.device = LATCHPIPE_DEVICE_CPU;
    return settings;
}

static void note_fault(void *user, const char *message) {
    listing *list = user;
    av_strlcatf(list->faults, sizeof list->faults, "%s\n", message);
}

static listing *new_listing(void) {
    static listing lists[LISTINGS];
    static int used;
    return memset(&lists[used++ % LISTINGS], 0, sizeof(listing));
}

static void add_frame(listing *list, const latchpipe_frame *frame, uint32_t hash) {
    if (list->count == MAX_LISTED)
        abort();
    listed_frame *added = &list->frames[list->count++];
    *added = (listed_frame){frame->index,
                            frame->timestamp,
                            frame->time,
                            frame->width,
                            frame->height,
                            frame->count,
                            frame->pixel_aspect,
                            frame->focal_length,
                            frame->damaged,
                            hash,
                            ""};
    av_strlcpy(added->name, frame->name ? frame->name : "", sizeof added->name);
}

/* Deep samples are hashed as if they filled 16 bits, which is how NVDEC gives them. */
static uint32_t hash_luma(const latchpipe_image *image) {
    uint32_t hash = image->limited_range;
    uint16_t widened[LATCHPIPE_MAX_SIDE];
    for (int y = 0; y < image->height; y++) {
        const uint8_t *row = (const uint8_t *)image->pixels + y * image->stride;
        for (int x = 0; x < image->width && image->depth > 8; x++)
            widened[x] = (uint16_t)(((const uint16_t *)row)[x] << (16 - image->depth));
        hash = image->depth > 8 ? av_adler32_update(hash, (const uint8_t *)widened, 2 * (size_t)image->width)
                                : av_adler32_update(hash, row, (size_t)image->width);
    }
    return hash;
}

static latchpipe_status note_luma(void *user, lp_pending_picture *picture, latchpipe_error *error) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    lp_frame_pool pool = {0};
    latchpipe_status status = picture->decoded.session
                                  ? lp_nvdec_download(&picture->decoded, &picture->image, &pool, error)
                                  : LATCHPIPE_OK;
    lp_frame_pool_free(&pool);
    if (status != LATCHPIPE_OK)
        return status;
    uint32_t hash = hash_luma(&picture->image);
    pthread_mutex_lock(&lock);
    add_frame(user, &picture->result->frame, hash);
    pthread_mutex_unlock(&lock);
    return LATCHPIPE_OK;
}

static int compare_indices(const void *a, const void *b) {
    return FFDIFFSIGN(((const listed_frame *)a)->index, ((const listed_frame *)b)->index);
}

const listing *list_luma(latchpipe_job_settings settings) {
    listing *list = new_listing();
    settings.user = list;
    settings.on_fault = note_fault;
    list->status = lp_for_each_frame(
        &(lp_frame_visitor){.settings = &settings, .visit = note_luma, .user = list}, &list->error);
    qsort(list->frames, (size_t)list->count, sizeof *list->frames, compare_indices);
    return list;
}

static void note_reference(listing *list, AVFrame *frame) {
    if (lp_is_interlaced(frame))
        assert_true(lp_deinterlace(frame, 0));
    latchpipe_image image = {.pixels = frame->data[0],
                             .width = frame->width,
                             .height = frame->height,
                             .stride = (size_t)frame->linesize[0],
                             .depth = av_pix_fmt_desc_get(frame->format)->comp[0].depth,
                             .limited_range = frame->color_range != AVCOL_RANGE_JPEG};
    int64_t timestamp = frame->pts == AV_NOPTS_VALUE ? frame->best_effort_timestamp : frame->pts;
    add_frame(list, &(latchpipe_frame){.index = list->count, .timestamp = timestamp}, hash_luma(&image));
}

const listing *list_reference(const char *path) {
    listing *list = new_listing();
    int stream = 0;
    AVFormatContext *format = open_reference(path, &stream);
    const AVCodec *codec = avcodec_find_decoder(format->streams[stream]->codecpar->codec_id);
    AVCodecContext *decoder = avcodec_alloc_context3(codec);
    assert_true(avcodec_parameters_to_context(decoder, format->streams[stream]->codecpar) >= 0);
    decoder->flags |= AV_CODEC_FLAG_UNALIGNED | AV_CODEC_FLAG_BITEXACT;
    decoder->idct_algo = FF_IDCT_SIMPLE;
    assert_int_equal(avcodec_open2(decoder, codec, NULL), 0);
    AVPacket *packet = av_packet_alloc();
    AVFrame *frame = av_frame_alloc();
    for (bool more = true; more; av_packet_unref(packet)) {
        more = av_read_frame(format, packet) == 0;
        if (!more || packet->stream_index == stream)
            avcodec_send_packet(decoder, more ? packet : NULL);
        while (avcodec_receive_frame(decoder, frame) == 0)
            note_reference(list, frame);
    }
    av_frame_free(&frame);
    av_packet_free(&packet);
    avcodec_free_context(&decoder);
    avformat_close_input(&format);
    return list;
}

static void note_features(listing *list, const latchpipe_frame *frame, int bits) {
    uint32_t hash = 1;
    if (frame->count > 0) {
        hash = av_adler32_update(hash, (const uint8_t *)frame->keypoints,
                                 frame->count * sizeof *frame->keypoints);
        hash = av_adler32_update(hash, frame->descriptors, (size_t)frame->count * bits / 8);
    }
    for (int i = 0; list->count == 0 && i < FFMIN(frame->count, MAX_KEPT_KEYPOINTS); i++)
        list->keypoints[i] = frame->keypoints[i];
    add_frame(list, frame, hash);
}

latchpipe_job *open_job(latchpipe_job_settings settings) {
    latchpipe_job *job = NULL;
    latchpipe_error error;
    assert_status(latchpipe_job_open(&settings, &job, &error), LATCHPIPE_OK, &error);
    return job;
}

const listing *list_features(latchpipe_job_settings settings) {
    listing *list = new_listing();
    settings.user = list;
    settings.on_fault = note_fault;
    latchpipe_job *job = NULL;
    latchpipe_status status = latchpipe_job_open(&settings, &job, &list->error);
    latchpipe_frame frame;
    while (status == LATCHPIPE_OK && (status = latchpipe_job_next(job, &frame, &list->error)) == LATCHPIPE_OK)
        note_features(list, &frame, settings.features.bits);
    list->status = status == LATCHPIPE_END ? LATCHPIPE_OK : status;
    if (job)
        latchpipe_job_get_summary(job, &list->summary);
    latchpipe_job_close(job);
    return list;
}

const listing *features_of(const char *path) {
    const listing *list = list_features(settings_for(&path));
    assert_clean(list);
    return list;
}

void assert_clean(const listing *frames) {
    assert_status(frames->status, LATCHPIPE_OK, &frames->error);
    assert_string_equal(frames->faults, "");
    for (int i = 0; i < frames->count; i++)
        assert_false(frames->frames[i].damaged);
}

void assert_same_frame(const listed_frame *frame, const listed_frame *expected) {
    assert_int_equal(frame->index, expected->index);
    assert_int_equal(frame->timestamp, expected->timestamp);
    assert_int_equal(frame->width, expected->width);
    assert_int_equal(frame->height, expected->height);
    assert_true(frame->pixel_aspect == expected->pixel_aspect);
    assert_int_equal(frame->damaged, expected->damaged);
    assert_int_equal(frame->hash, expected->hash);
}

void assert_same_frames(const listing *frames, const listing *expected) {
    assert_status(frames->status, expected->status, &frames->error);
    assert_string_equal(frames->faults, expected->faults);
    assert_int_equal(frames->count, expected->count);
    for (int i = 0; i < frames->count; i++)
        assert_same_frame(&frames->frames[i], &expected->frames[i]);
}

const listing *assert_decodes_as_reference(const char *path) {
    const listing *reference = list_reference(path), *frames = list_luma(settings_for(&path));
    assert_clean(frames);
    assert_int_equal(frames->count, reference->count);
    for (int i = 0; i < frames->count; i++) {
        const listed_frame *frame = &frames->frames[i], *expected = &reference->frames[i];
        assert_int_equal(frame->index, i);
        assert_int_equal(frame->hash, expected->hash);
        if (expected->timestamp != AV_NOPTS_VALUE)
            assert_int_equal(frame->timestamp, expected->timestamp);
        else if (i > 0)
            assert_true(frame->timestamp > frame[-1].timestamp);
    }
    return frames;
}

void assert_keypoints_agree(const listing *frames, const listing *expected, int percent) {
    const listed_frame *frame = &frames->frames[0], *other = &expected->frames[0];
    assert_int_equal(frame->width, other->width);
    assert_int_equal(frame->height, other->height);
    int agreeing = 0, most = FFMAX(frame->count, other->count);
    for (int i = 0; i < frame->count; i++) {
        const latchpipe_keypoint *a = &frames->keypoints[i], *b = expected->keypoints;
        while (b < expected->keypoints + other->count && hypotf(a->x - b->x, a->y - b->y) > 1)
            b++;
        agreeing += b < expected->keypoints + other->count;
    }
    if (100 * agreeing < percent * most || (most == 0 && percent > 0))
        fail_msg("%d of %d and %d keypoints agree", agreeing, frame->count, other->count);
}

void assert_agrees_with_picture(const char *path, int percent) {
    run_ok(FFMPEG " -i '%s' -frames:v 1 picture.png", path);
    assert_keypoints_agree(features_of(path), features_of("picture.png"), percent);
}
