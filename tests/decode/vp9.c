/* Which VP9 packets are left to NVDEC. With the argument `cuda`: that it gives the CPU's bytes. */
#include "tests/support/footage.h"

#include "io/video/bitstream/vp9_headers.h"
#include "io/video/demuxer.h"

#define VP9 "-c:v libvpx-vp9 -deadline realtime -cpu-used 8"
#define SIZE " -s 192x144" /* NVDEC's least for VP9 is 128x128 */
#define LAYERS "-c:v libvpx-vp9 -cpu-used 5 -auto-alt-ref 6" SIZE

enum { FRAMES = 32, GOP = 16, EXIT_FAILED = 1 };

static latchpipe_decoder decoder = LATCHPIPE_DECODER_CPU;

/* libvpx makes hidden frames, and shows them again, only in the second of two passes. */
static const struct {
    const char *path, *options;
    int passes;
} REGULAR[] = {
    {"layers.webm", LAYERS " -colorspace bt709", 2},
    {"hidden.webm", LAYERS " -bsf:v vp9_superframe_split -fflags -autobsf", 2},
    {"plain.webm", VP9 " -aq-mode 3" SIZE, 1},
    {"odd.mp4", VP9 " -error-resilient 1 -s 195x147 -aspect 2", 1},
    {"deep.webm", VP9 " -pix_fmt yuv420p10le" SIZE, 1},
    {"full.webm", VP9 " -color_range pc" SIZE, 1},
};

static void encode(const char *path, const char *options, int passes) {
    for (int pass = 1; pass <= passes; pass++) {
        char stage[32] = "";
        if (passes > 1)
            (void)snprintf(stage, sizeof stage, "-pass %d", pass);
        run_ok(FFMPEG
               " -i \"$LATCHPIPE_SOURCE/data/sample.mp4\" -frames:v %d -g %d -keyint_min %d -threads 1 "
               "-b:v 200k %s %s %s",
               FRAMES, GOP, GOP, options, stage, path);
    }
}

static int make_clips(void **state) {
    int result = enter_scratch(state);
    for (int i = 0; i < COUNT(REGULAR); i++)
        encode(REGULAR[i].path, REGULAR[i].options, REGULAR[i].passes);
    encode("chroma.webm", VP9 " -pix_fmt yuv440p" SIZE, 1);
    encode("small.webm", VP9 " -s 160x144", 1);
    /* The matrix may change. The size, the depth and the range may not. */
    run_ok("printf 'file %%s\\n' plain.webm layers.webm deep.webm full.webm small.webm plain.webm > list");
    run_ok(FFMPEG " -f concat -i list -c copy mixed.mkv");
    return result;
}

typedef struct census {
    int shown, hidden, superframes, repeats, keys, irregular;
} census;

/* Whatever a packet's bytes, the frames of a regular one lie within it. */
static void read_damaged_copies(const AVCodecParameters *stream, const AVPacket *packet, uint64_t *seed) {
    enum { COPIES = 20, EDGE_BYTES = 12 };
    for (int i = 0; i < COPIES; i++) {
        AVPacket copy = {.size = i % 4 ? packet->size : 1 + (int)random_below(seed, (uint32_t)packet->size)};
        copy.data = av_memdup(packet->data, (size_t)copy.size);
        int at = (int)random_below(seed, (uint32_t)FFMIN(copy.size, EDGE_BYTES));
        random_bytes(seed, &copy.data[i % 2 ? at : copy.size - 1 - at], 1);
        lp_vp9_packet found = lp_vp9_read(stream, &copy);
        for (int n = 0; found.regular && n < found.count; n++)
            assert_in_range(found.frames[n].data + found.frames[n].size - copy.data, 1, copy.size);
        av_free(copy.data);
    }
}

static census take_census(const char *path) {
    lp_demuxer *video = NULL;
    latchpipe_error error;
    av_log_set_level(AV_LOG_QUIET);
    assert_status(lp_demuxer_open(&(lp_demuxer_request){.path = path, .stream = -1}, &video, &error),
                  LATCHPIPE_OK, &error);
    const AVCodecParameters *stream = lp_demuxer_get_info(video)->parameters;
    AVPacket *packet = av_packet_alloc();
    census sum = {0};
    uint64_t seed = 1;
    for (lp_demuxed demuxed; lp_demuxer_read(video, packet, &demuxed, &error) == LATCHPIPE_OK;) {
        lp_vp9_packet found = lp_vp9_read(stream, packet);
        sum.shown += found.shown;
        sum.hidden += !found.shown;
        sum.superframes += found.count > 1;
        sum.repeats += found.frames[0].repeats;
        sum.keys += found.frames[0].key;
        sum.irregular += !found.regular;
        read_damaged_copies(stream, packet, &seed);
        av_packet_unref(packet);
    }
    av_packet_free(&packet);
    lp_demuxer_close(video);
    return sum;
}

static void usual_streams_are_regular(void **state) {
    (void)state;
    for (int i = 0; i < COUNT(REGULAR); i++) {
        census sum = take_census(REGULAR[i].path);
        assert_int_equal(sum.shown, FRAMES);
        assert_in_range(sum.keys, FRAMES / GOP, FRAMES / 4);
        assert_int_equal(sum.irregular, 0);
        assert_decodes_as_reference(REGULAR[i].path);
    }
    census layers = take_census("layers.webm");
    assert_true(layers.superframes > 0 && layers.repeats > 0);
    assert_true(take_census("hidden.webm").hidden > 0);
}

static void another_chroma_size_depth_or_range_is_not(void **state) {
    (void)state;
    assert_int_equal(take_census("chroma.webm").irregular, FRAMES);
    /* Only key frames state the last three. */
    assert_int_equal(take_census("mixed.mkv").irregular, take_census("small.webm").keys +
                                                             take_census("deep.webm").keys +
                                                             take_census("full.webm").keys);
    assert_decodes_as_reference("mixed.mkv");
    assert_one_line(run_expecting(EXIT_FAILED, "latchpipe chroma.webm -o x.bin --decoder nvdec").err,
                    "not vp9 in yuv440p");
}

static void chosen_frames_are_those_of_the_whole_video(void **state) {
    (void)state;
    enum { EVERY = 7 };
    for (int i = 0; i < 2; i++) {
        latchpipe_job_settings settings = settings_for(&REGULAR[i].path);
        const listing *all = list_luma(settings);
        settings.every = EVERY;
        settings.decoder = decoder;
        const listing *chosen = list_luma(settings);
        assert_int_equal(chosen->count, 1 + (FRAMES - 1) / EVERY);
        for (int n = 0; n < chosen->count; n++)
            assert_same_frame(&chosen->frames[n], &all->frames[(ptrdiff_t)n * EVERY]);
    }
}

/* Each session goes from one of the clips to another. */
static void nvdec_gives_the_cpus_files(void **state) {
    (void)state;
    for (int i = 0; i < COUNT(REGULAR); i++)
        run_ok("for i in 1 2 3; do mkdir -p videos/$i && ln %s videos/$i; done", REGULAR[i].path);
    run_ok("latchpipe batch videos -o cpu --colour --device cpu");
    run_ok("latchpipe batch videos -o gpu --colour --device cuda --decoder nvdec");
    run_ok("diff -r -x .latchpipe -x report.jsonl cpu gpu");
}

static void irregular_segments_go_to_the_cpu(void **state) {
    (void)state;
    assert_one_line(run_expecting(EXIT_FAILED, "latchpipe mixed.mkv -o x.bin --decoder nvdec").err,
                    "needs the CPU's decoder");
    run_ok(FFMPEG " -stream_loop 59 -i mixed.mkv -c copy long.mkv");
    assert_contains(run_ok("latchpipe long.mkv -o auto.bin --colour --max-keypoints 50 --threads 1").err,
                    "NVDEC session");
    run_ok("latchpipe long.mkv -o cpu.bin --colour --max-keypoints 50 --device cpu");
    assert_same_files("auto.bin", "cpu.bin");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(usual_streams_are_regular),
        cmocka_unit_test(another_chroma_size_depth_or_range_is_not),
        cmocka_unit_test(chosen_frames_are_those_of_the_whole_video),
    };
    const struct CMUnitTest gpu_tests[] = {
        cmocka_unit_test(chosen_frames_are_those_of_the_whole_video),
        cmocka_unit_test(nvdec_gives_the_cpus_files),
        cmocka_unit_test(irregular_segments_go_to_the_cpu),
    };
    if (device_to_test(argc, argv) == LATCHPIPE_DEVICE_CPU)
        return cmocka_run_group_tests(tests, make_clips, leave_scratch);
    decoder = LATCHPIPE_DECODER_NVDEC;
    return cmocka_run_group_tests(gpu_tests, make_clips, leave_scratch);
}
