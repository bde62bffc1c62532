/* A stream that is cut into runs gives the frames of one decoder that reads it from front to back. */
#include "tests/support/footage.h"

#include <stdlib.h>
#include <string.h>

enum { FRAMES = 60 };

static int count_in_trace(latchpipe_job_settings settings, const char *span) {
    settings.threads = 1;
    settings.trace_path = "trace.json";
    settings.features.max_size = 32;
    assert_clean(list_features(settings));
    return (int)strtol(run_ok("grep -c '%s' trace.json", span).out, NULL, 10);
}

/* Each run that is decoded leaves this span, and so does the decoder's end. */
static int count_runs(latchpipe_job_settings settings) {
    return count_in_trace(settings, "wait for a segment") - 1;
}

static void every_structure_survives_splitting(void **state) {
    (void)state;
    for (const structure *kind = STRUCTURES; kind < STRUCTURES + STRUCTURE_COUNT; kind++) {
        print_message("%s\n", kind->path);
        make_clip(kind->path, FRAMES, kind->options);
        const listing *frames = assert_decodes_as_reference(kind->path);
        latchpipe_job_settings settings = settings_for(&kind->path);
        assert_in_range(count_runs(settings), kind->least_runs, kind->least_runs == 1 ? 1 : FRAMES);
        for (settings.threads = 1; settings.threads <= 14; settings.threads += 13)
            assert_same_frames(list_luma(settings), frames);
    }
}

static void short_clips_with_b_frames_are_whole(void **state) {
    (void)state;
    static const int lengths[] = {1, 2, 17};
    for (int i = 0; i < COUNT(lengths); i++) {
        make_clip("short.mp4", lengths[i], X264 " -bf 3");
        assert_int_equal(assert_decodes_as_reference("short.mp4")->count, lengths[i]);
    }
}

static void cut_streams_keep_the_reference_count(void **state) {
    (void)state;
    static const char *const sources[] = {"closed.mp4", "open.mp4", "open_h264.mp4", "refresh.mp4"};
    for (int i = 0; i < COUNT(sources); i++) {
        run_ok(FFMPEG " -ss 0.9 -i %s -c copy cut.mp4 -c copy cut.mkv", sources[i]);
        assert_in_range(assert_decodes_as_reference("cut.mp4")->count, 10, FRAMES - 22);
        assert_in_range(assert_decodes_as_reference("cut.mkv")->count, 10, FRAMES - 15);
    }
}

static void a_stream_joined_midway_counts_from_zero(void **state) {
    (void)state;
    run_ok("tail -c +$((188 * ($(stat -c %%s closed.ts) / 188 / 4) + 1)) closed.ts > joined.ts");
    assert_in_range(assert_decodes_as_reference("joined.ts")->count, 40, 50);
    assert_true(count_runs(settings_for(&(const char *){"joined.ts"})) >= 5);
}

static void parameter_sets_sent_once_reach_every_decoder(void **state) {
    (void)state;
    /* The second half has its own size, and says so only in its first packet. */
    make_clip("small.h264", 1, X264 " -bf 0 -s 96x64");
    make_clip("rest.h264", 40, X264 " -bf 0 -s 96x64 -g 10 -bsf:v filter_units=remove_types=7-8");
    make_clip("large.h264", 20, X264 " -bf 0 -g 10");
    run_ok("cat large.h264 small.h264 rest.h264 > once.h264");
    assert_int_equal(assert_decodes_as_reference("once.h264")->count, 61);

    run_ok("cat small.h264 rest.h264 > once.h264");
    assert_int_equal(assert_decodes_as_reference("once.h264")->count, 41);
    assert_true(count_runs(settings_for(&(const char *){"once.h264"})) >= 4);
}

static void each_frame_has_its_own_size(void **state) {
    (void)state;
    make_clip("small.hevc", 12, X265("keyint=12") " -s 96x64");
    run_ok("cat bare.hevc small.hevc bare.hevc > sizes.hevc");
    const listing *frames = assert_decodes_as_reference("sizes.hevc");
    assert_int_equal(frames->count, 2 * FRAMES + 12);
    for (int i = 0; i < frames->count; i++)
        assert_int_equal(frames->frames[i].width, i >= FRAMES && i < FRAMES + 12 ? 96 : CLIP_WIDTH);
}

static void times_are_the_containers(void **state) {
    (void)state;
    make_clip("variable.mkv", 30, X264 " -g 10 -vf 'setpts=N+N*N' -vsync passthrough -output_ts_offset 7");
    const listing *frames = assert_decodes_as_reference("variable.mkv");
    for (int n = 0; n < 30; n++)
        assert_float_equal(frames->frames[n].time, 7 + (n + n * n) / 25.0, 1e-4);

    run_ok(FFMPEG " -i intra.mp4 -c copy -bsf:v 'setts=ts=floor(N/3)*1000' repeated.mkv");
    assert_int_equal(assert_decodes_as_reference("repeated.mkv")->count, FRAMES);

    frames = list_luma(settings_for(&(const char *){"bare.h264"}));
    assert_float_equal(frames->frames[50].time, 50.0 / CLIP_RATE, 1e-6);
}

static void a_wrong_count_in_the_header_is_ignored(void **state) {
    (void)state;
    enum { STREAM_LENGTH_FIELD = 40 }; /* from the start of an AVI's "strh" chunk */
    size_t size = 0;
    char *avi = read_file("mjpeg.avi", &size);
    ((char *)memmem(avi, size, "strh", 4))[STREAM_LENGTH_FIELD] = 7;
    write_file("miscounted.avi", avi, size);
    free(avi);
    assert_int_equal(features_of("miscounted.avi")->count, FRAMES);
}

static void chosen_frames_are_those_of_the_full_run(void **state) {
    (void)state;
    uint64_t seed = 4;
    for (const structure *kind = STRUCTURES; kind < STRUCTURES + STRUCTURE_COUNT; kind++) {
        latchpipe_job_settings settings = settings_for(&kind->path);
        const listing *all = list_luma(settings);
        /* Times run from the stream's start, which is before the first frame only where there is no pts. */
        double origin = strstr(kind->path, "4.avi") || strstr(kind->path, "packed") ? 0 : all->frames[0].time;
        for (int trial = 0; trial < 6; trial++) {
            int first = (int)random_below(&seed, FRAMES / 2),
                end = first + 1 + (int)random_below(&seed, FRAMES / 3);
            settings.start = (int64_t)((all->frames[first].time - origin) * 1e6 + 0.5);
            settings.end = (int64_t)((all->frames[end].time - origin) * 1e6 + 0.5);
            settings.every = trial % 2 ? 1 + (int)random_below(&seed, 15) : 1;
            const listing *chosen = list_luma(settings);
            assert_clean(chosen);
            int count = 0;
            for (int i = first; i < end; i++)
                if (i % settings.every == 0)
                    assert_same_frame(&chosen->frames[count++], &all->frames[i]);
            assert_int_equal(chosen->count, count);
        }
    }
}

static void runs_with_no_chosen_frame_are_not_decoded(void **state) {
    (void)state;
    latchpipe_job_settings settings = settings_for(&(const char *){"closed.mp4"});
    settings.start = 2000000;
    assert_int_equal(count_runs(settings), 1);
    settings.start = 0;
    settings.every = 30;
    assert_int_equal(count_runs(settings), 2);
}

static int count_decoded(const char *path, int every) {
    latchpipe_job_settings settings = settings_for(&path);
    const listing *all = list_luma(settings);
    settings.every = every;
    const listing *chosen = list_luma(settings);
    assert_int_equal(chosen->count, (all->count + every - 1) / every);
    for (int i = 0; i < chosen->count; i++)
        assert_same_frame(&chosen->frames[i], &all->frames[i * every]);
    return count_in_trace(settings, "wait for the writer");
}

static void pictures_that_no_chosen_frame_needs_are_not_decoded(void **state) {
    (void)state;
    /* Of each four frames, two are referred to. */
    make_clip("pyramid.mp4", FRAMES, X264 " -g 1000 -bf 3 -x264-params b-adapt=0:scenecut=0");
    make_clip("pyramid.hevc", FRAMES, X265("keyint=1000:scenecut=0:b-adapt=0:bframes=3"));
    assert_int_equal(count_decoded("pyramid.mp4", 28), 28);
    assert_int_equal(count_decoded("pyramid.hevc", 28), 28);
    assert_int_equal(count_decoded("pyramid.mp4", 1), FRAMES);
    assert_in_range(count_decoded("layers.mp4", 7), 9, FRAMES / 2);

    /* Timestamps that are in the order of decoding say nothing of a frame's index. */
    run_ok(FFMPEG " -i pyramid.mp4 -c copy -bsf:v 'setts=pts=N*512:dts=N*512' mistimed.mp4");
    assert_true(count_decoded("mistimed.mp4", 7) > 56);
}

int main(void) {
    /* The first test makes the clips that later ones use. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_structure_survives_splitting),
        cmocka_unit_test(short_clips_with_b_frames_are_whole),
        cmocka_unit_test(cut_streams_keep_the_reference_count),
        cmocka_unit_test(a_stream_joined_midway_counts_from_zero),
        cmocka_unit_test(parameter_sets_sent_once_reach_every_decoder),
        cmocka_unit_test(each_frame_has_its_own_size),
        cmocka_unit_test(times_are_the_containers),
        cmocka_unit_test(a_wrong_count_in_the_header_is_ignored),
        cmocka_unit_test(chosen_frames_are_those_of_the_full_run),
        cmocka_unit_test(runs_with_no_chosen_frame_are_not_decoded),
        cmocka_unit_test(pictures_that_no_chosen_frame_needs_are_not_decoded),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
