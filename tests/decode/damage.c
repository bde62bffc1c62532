/* After damage, every record that is not marked is the sound video's record of that index, with its time. */
#include "tests/support/footage.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { FRAMES = 60, GOP = 12, EXIT_DAMAGED = 3, HOLE_BYTES = 16384, HOLES = 5 };

#define H264 X264 " -g 12 -sc_threshold 0 -qp 4"
#define HEVC X265("keyint=12:scenecut=0:qp=4")

static const listing *decode(const char *path, int threads) {
    latchpipe_job_settings settings = settings_for(&path);
    settings.threads = threads;
    const listing *frames = list_luma(settings);
    assert_status(frames->status, LATCHPIPE_OK, &frames->error);
    return frames;
}

/* Returns how many frames are not marked. */
static int assert_unmarked_are_true(const listing *frames, const listing *sound) {
    int count = 0;
    for (const listed_frame *frame = frames->frames; frame < frames->frames + frames->count; frame++) {
        if (frame->damaged)
            continue;
        assert_in_range(frame->index, 0, sound->count - 1);
        assert_same_frame(frame, &sound->frames[frame->index]);
        count++;
    }
    return count;
}

/* Copies the video with zeros in place of some of its bytes, from `percent` of its length on. */
static void make_hole(const char *path, const char *copy, int percent) {
    size_t size = 0;
    char *data = read_file(path, &size);
    assert_in_range(size * percent / 100 + HOLE_BYTES, 0, size);
    memset(data + size * percent / 100, 0, HOLE_BYTES);
    write_file(copy, data, size);
    free(data);
}

static void a_zeroed_stretch_leaves_later_frames_their_indices_and_times(void **state) {
    (void)state;
    static const char *const kinds[][2] = {
        {"h264.mkv", H264 " -cluster_time_limit 400"},
        {"h264.ts", H264},
        {"h264.mp4", H264},
        {"h264.avi", H264},
        {"h264.flv", H264},
        {"hevc.ts", HEVC},
        {"hevc.mp4", HEVC},
        {"mpeg4.avi", "-c:v mpeg4 -g 12 -bf 2 -q:v 1"},
        {"mjpeg.avi", "-c:v mjpeg -q:v 8"},
        {"wmv2.wmv", "-c:v wmv2 -g 12 -q:v 1"},
        {"mpeg2.mpg", "-c:v mpeg2video -g 12 -bf 2 -q:v 1"},
        {"mpeg2.ts", "-c:v mpeg2video -g 12 -bf 2 -q:v 1"},
    };
    for (int i = 0; i < COUNT(kinds); i++) {
        char options[256];
        (void)snprintf(options, sizeof options, "%s" NVDEC_SIZE, kinds[i][1]);
        make_clip(kinds[i][0], FRAMES, options);
        static listing sound;
        sound = *decode(kinds[i][0], 1);
        for (int hole = 0; hole < HOLES; hole++) {
            print_message("%s, hole %d\n", kinds[i][0], hole);
            make_hole(kinds[i][0], "holed", 20 + 11 * hole);
            const listing *frames = decode("holed", 1 + hole);
            int kept = assert_unmarked_are_true(frames, &sound);
            assert_in_range(kept, FRAMES - 3 * GOP, FRAMES - 1);
            assert_true(*frames->faults || kept < frames->count);
            assert_false(frames->frames[frames->count - 1].damaged);
        }
        run_expecting(EXIT_DAMAGED, "latchpipe holed -o holed.bin --max-size 32");
    }
}

/* A hole may begin just after an open GOP's key frame, or leave no packet after it. */
static void a_zeroed_stretch_anywhere_in_open_gops_is_found(void **state) {
    (void)state;
    static const char *const options[] = {HEVC, H264 " -x264-params open-gop=1:b-adapt=0"};
    for (int i = 0; i < COUNT(options); i++) {
        char all[256];
        (void)snprintf(all, sizeof all, "%s -cluster_time_limit 200" NVDEC_SIZE, options[i]);
        make_clip("open.mkv", FRAMES, all);
        static listing sound;
        sound = *decode("open.mkv", 1);
        size_t size = 0;
        free(read_file("open.mkv", &size));
        for (int percent = 20; size * percent / 100 + HOLE_BYTES < size; percent += 2) {
            print_message("%d, at %d%%\n", i, percent);
            make_hole("open.mkv", "holed", percent);
            const listing *frames = decode("holed", 2);
            assert_in_range(assert_unmarked_are_true(frames, &sound), 1, FRAMES - 1);
            assert_true(*frames->faults || frames->count == FRAMES);
        }
    }
}

static void a_recording_that_begins_within_a_gop_counts_the_frames_that_come(void **state) {
    (void)state;
    make_clip("whole.ts", FRAMES, HEVC);
    for (int part = 3; part <= 7; part += 2) {
        run_ok("tail -c +$((188 * ($(stat -c %%s whole.ts) / 188 / %d) + 1)) whole.ts > late.ts", part);
        const listing *frames = decode("late.ts", 2);
        assert_int_equal(frames->frames[frames->count - 1].index, frames->count - 1);
        assert_false(frames->frames[frames->count - 1].damaged);
    }
}

static void padding_and_pauses_are_no_damage(void **state) {
    (void)state;
    run_ok(FFMPEG " -f lavfi -i color=d=2 -f lavfi -i sine=d=2 -target pal-vcd disc.mpg");
    assert_clean(decode("disc.mpg", 2));
    make_clip("pause.ts", FRAMES,
              H264 " -vf 'scale=160:112,setpts=PTS+gte(N\\,30)*30/TB' -vsync passthrough");
    latchpipe_job_settings settings = settings_for(&(const char *){"pause.ts"});
    settings.start = 30000000;
    const listing *late = list_luma(settings);
    assert_clean(late);
    assert_int_equal(late->count, FRAMES - 30);
}

static void chosen_frames_after_a_loss_are_those_of_the_full_run(void **state) {
    (void)state;
    make_clip("sound.ts", FRAMES, H264 NVDEC_SIZE);
    make_hole("sound.ts", "holed.ts", 25);
    latchpipe_job_settings settings = settings_for(&(const char *){"holed.ts"});
    settings.start = 4 * GOP * 1000000 / CLIP_RATE;
    settings.every = 5;
    const listing *chosen = list_luma(settings);
    assert_int_equal(assert_unmarked_are_true(chosen, decode("sound.ts", 1)), 2);
    assert_int_equal(chosen->frames[0].index, 50);
}

static void frames_are_marked_where_nothing_tells_how_many_were_lost(void **state) {
    (void)state;
    make_clip("variable.ts", FRAMES, H264 " -vf 'scale=320:224,setpts=N+floor(N/4)' -vsync passthrough");
    make_clip("indexed.avi", FRAMES, "-c:v mjpeg -q:v 8" NVDEC_SIZE);
    run_ok("head -c -%d indexed.avi > unindexed.avi", 8 + 16 * FRAMES);
    static const char *const paths[] = {"variable.ts", "unindexed.avi"};
    for (int i = 0; i < COUNT(paths); i++) {
        make_hole(paths[i], "holed", 40);
        const listing *frames = decode("holed", 2);
        assert_in_range(assert_unmarked_are_true(frames, decode(paths[i], 1)), GOP, FRAMES / 2);
        assert_true(frames->frames[frames->count - 1].damaged);
    }
}

static void a_missing_reference_is_marked_up_to_the_next_key_frame(void **state) {
    (void)state;
    make_streams_without_a_reference();
    for (int i = 0; i < STREAMS_WITHOUT_A_REFERENCE_COUNT; i++) {
        const char *path = STREAMS_WITHOUT_A_REFERENCE[i];
        char whole[32];
        (void)snprintf(whole, sizeof whole, "%c_%s.mkv", strstr(path, "anchor") ? 'b' : 'p',
                       strstr(path, "h264") ? "h264" : "hevc");
        print_message("%s\n", path);
        const listing *frames = decode(path, 1), *sound = decode(whole, 1);
        int first_damaged = strstr(path, "no_key") ? GOP : strstr(path, "no_p") ? GOP + 3 : GOP + 1;
        int kept = 0;
        for (const listed_frame *frame = frames->frames; frame < frames->frames + frames->count; frame++) {
            /* The file never had the missing frame, so it has no index. */
            bool after = frame->index >= 2 * GOP - 1;
            assert_int_equal(frame->damaged, frame->index >= first_damaged && !after);
            assert_true(frame->damaged || frame->hash == sound->frames[frame->index + after].hash);
            kept += !frame->damaged;
        }
        assert_int_equal(kept, first_damaged + GOP);
        assert_same_frames(decode(path, 4), frames);
        run_expecting(EXIT_DAMAGED, "latchpipe %s -o damaged.bin --max-size 32", path);
    }
}

/* The decoder reports the errors only with the frame that has them, which is shown after these. */
static void b_frames_before_a_corrupt_reference_are_marked(void **state) {
    (void)state;
    make_clip("anchor.mp4", FRAMES, "-c:v mpeg4 -g 12 -bf 2 -q:v 1 -vf scale=160:112,noise=alls=40:allf=t");
    const listing *sound = features_of("anchor.mp4");
    corrupt_packet("anchor.mp4", 4, 300, 300, NOISE);
    const listing *frames = list_features(settings_for(&(const char *){"anchor.mp4"}));
    assert_int_equal(assert_unmarked_are_true(frames, sound), FRAMES - 8);
}

static void shorten(void *user, const latchpipe_progress *progress) {
    if (progress->frames == 1)
        assert_int_equal(truncate(user, 100000), 0);
}

static void a_video_that_shrinks_while_it_is_read_fails_the_job(void **state) {
    (void)state;
    make_clip("short.mkv", FRAMES, H264);
    run_ok(FFMPEG " -stream_loop 19 -i short.mkv -c copy long.mkv");
    latchpipe_job_settings settings = settings_for(&(const char *){"long.mkv"});
    settings.threads = 1;
    settings.features.max_keypoints = LATCHPIPE_MAX_KEYPOINTS; /* so that few results may wait */
    settings.on_progress = shorten;
    settings.user = "long.mkv";
    latchpipe_job *job = open_job(settings);
    latchpipe_error error;
    assert_status(latchpipe_job_write(job, &(latchpipe_job_output){.destination.path = "long.bin"}, &error),
                  LATCHPIPE_ERROR_INPUT, &error);
    latchpipe_job_close(job);
    assert_contains(error.message, "long.mkv: was shortened or overwritten while it was read");
    assert_false(exists("long.bin"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(a_zeroed_stretch_leaves_later_frames_their_indices_and_times),
        scratch_test(a_zeroed_stretch_anywhere_in_open_gops_is_found),
        scratch_test(a_recording_that_begins_within_a_gop_counts_the_frames_that_come),
        scratch_test(padding_and_pauses_are_no_damage),
        scratch_test(chosen_frames_after_a_loss_are_those_of_the_full_run),
        scratch_test(frames_are_marked_where_nothing_tells_how_many_were_lost),
        scratch_test(a_missing_reference_is_marked_up_to_the_next_key_frame),
        scratch_test(b_frames_before_a_corrupt_reference_are_marked),
        scratch_test(a_video_that_shrinks_while_it_is_read_fails_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
