/* A stream that is cut into segments gives the frames of one decoder that reads it from front to back. */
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

/* Each segment that is decoded leaves this span, and so does the decoder's end. */
static int count_segments(latchpipe_job_settings settings) {
    return count_in_trace(settings, "wait for a segment") - 1;
}

static int make_structures(void **state) {
    int result = enter_scratch(state);
    for (const structure *kind = STRUCTURES; kind < STRUCTURES + STRUCTURE_COUNT; kind++)
        make_clip(kind->path, FRAMES, kind->options);
    return result;
}

static void every_structure_survives_splitting(void **state) {
    (void)state;
    for (const structure *kind = STRUCTURES; kind < STRUCTURES + STRUCTURE_COUNT; kind++) {
        print_message("%s\n", kind->path);
        const listing *frames = assert_decodes_as_reference(kind->path);
        latchpipe_job_settings settings = settings_for(&kind->path);
        assert_in_range(count_segments(settings), kind->least_segments,
                        kind->least_segments == 1 ? 1 : FRAMES);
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
    assert_true(count_segments(settings_for(&(const char *){"joined.ts"})) >= 5);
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
    assert_true(count_segments(settings_for(&(const char *){"once.h264"})) >= 4);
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

static void odd_streams_give_the_frames_of_one_decoder(void **state) {
    (void)state;
    make_odd_streams();
    for (int i = 0; i < ODD_STREAM_COUNT; i++) {
        print_message("%s\n", ODD_STREAMS[i]);
        latchpipe_job_settings settings = settings_for(&ODD_STREAMS[i]);
        const listing *frames = list_luma(settings);
        assert_clean(frames);
        /* A decoder that has seen full range keeps it for a later sequence that names none. */
        if (!strstr(ODD_STREAMS[i], "range"))
            assert_decodes_as_reference(ODD_STREAMS[i]);
        for (settings.threads = 1; settings.threads <= 3; settings.threads++)
            assert_same_frames(list_luma(settings), frames);
    }
}

/* Each of these adds fields to the headers, all of which must be read to know the order and the references.
 */
static void headers_are_followed_through_every_coding_tool(void **state) {
    (void)state;
    static const char *const options[] = {
        X264 " -profile:v baseline -slices 3",
        X264
        " -vf scale=160:112,fade=in:0:40 -x264-params weightp=2:ref=5:b-adapt=0:cqm=jvt:b-pyramid=strict",
        X264 " -pix_fmt gray -x264-params b-adapt=0:bframes=16:keyint=40",
        X265("scaling-list=default:ref=5:pools=1:slices=2:b-adapt=0:log2-max-poc-lsb=4:weightb=1"),
        X265("keyint=20:bframes=0:intra-refresh=1") " -pix_fmt yuv444p",
    };
    for (int i = 0; i < COUNT(options); i++) {
        print_message("%s\n", options[i]);
        make_clip("tools.mkv", FRAMES, options[i]);
        const listing *all = assert_decodes_as_reference("tools.mkv");
        latchpipe_job_settings settings = settings_for(&(const char *){"tools.mkv"});
        settings.every = 25;
        assert_same_frame(&list_luma(settings)->frames[2], &all->frames[50]);
        /* Frames after the last chosen one are left out only where every header could be read. */
        assert_in_range(count_in_trace(settings, "wait for the writer"), 3, FRAMES - 4);
    }
}

/* One decoder then takes segment after segment, and leaves each while it still holds pictures. */
static void a_decoder_that_is_used_again_gives_nothing_of_its_last_segment(void **state) {
    (void)state;
    static const char *const paths[] = {"open.mp4", "open.ts", "bare.hevc", "radl.mkv", "closed.mp4"};
    for (int i = 0; i < COUNT(paths); i++) {
        latchpipe_job_settings settings = settings_for(&paths[i]);
        const listing *all = list_luma(settings);
        settings.threads = 1;
        for (settings.every = 2; settings.every <= 7; settings.every++) {
            const listing *chosen = list_luma(settings);
            assert_clean(chosen);
            assert_int_equal(chosen->count, (FRAMES - 1) / settings.every + 1);
            for (int n = 0; n < chosen->count; n++)
                assert_same_frame(&chosen->frames[n], &all->frames[n * settings.every]);
        }
    }
}

static void joined_recordings_are_chosen_by_a_players_clock(void **state) {
    (void)state;
    static const char *const parts[] = {"closed.ts", "open.ts", "mpeg2.mpg"};
    for (int i = 0; i < COUNT(parts); i++) {
        run_ok("cat %s %s > twice.ts", parts[i], parts[i]);
        latchpipe_job_settings settings = settings_for(&(const char *){"twice.ts"});
        const listing *all = list_luma(settings);
        assert_clean(all);
        assert_int_equal(all->count, 2 * FRAMES);
        for (int first = 25; first < 2 * FRAMES - 20; first += 50) {
            settings.start = first * 1000000 / CLIP_RATE;
            settings.end = (2 * FRAMES - 10) * 1000000 / CLIP_RATE;
            const listing *chosen = list_luma(settings);
            assert_int_equal(chosen->count, 2 * FRAMES - 10 - first);
            for (int n = 0; n < chosen->count; n++)
                assert_same_frame(&chosen->frames[n], &all->frames[first + n]);
        }
    }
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

static void segments_with_no_chosen_frame_are_not_decoded(void **state) {
    (void)state;
    latchpipe_job_settings settings = settings_for(&(const char *){"closed.mp4"});
    settings.start = 2000000;
    assert_int_equal(count_segments(settings), 1);
    settings.start = 0;
    settings.every = 30;
    assert_int_equal(count_segments(settings), 2);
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
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_structure_survives_splitting),
        cmocka_unit_test(short_clips_with_b_frames_are_whole),
        cmocka_unit_test(cut_streams_keep_the_reference_count),
        cmocka_unit_test(a_stream_joined_midway_counts_from_zero),
        cmocka_unit_test(parameter_sets_sent_once_reach_every_decoder),
        cmocka_unit_test(each_frame_has_its_own_size),
        cmocka_unit_test(odd_streams_give_the_frames_of_one_decoder),
        cmocka_unit_test(headers_are_followed_through_every_coding_tool),
        cmocka_unit_test(a_decoder_that_is_used_again_gives_nothing_of_its_last_segment),
        cmocka_unit_test(joined_recordings_are_chosen_by_a_players_clock),
        cmocka_unit_test(times_are_the_containers),
        cmocka_unit_test(a_wrong_count_in_the_header_is_ignored),
        cmocka_unit_test(chosen_frames_are_those_of_the_full_run),
        cmocka_unit_test(segments_with_no_chosen_frame_are_not_decoded),
        cmocka_unit_test(pictures_that_no_chosen_frame_needs_are_not_decoded),
    };
    return cmocka_run_group_tests(tests, make_structures, leave_scratch);
}
