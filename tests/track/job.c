/* --tracks: the same file however it is made, and what other commands do with it. */
#include "tests/support/support.h"

#define TRACK "latchpipe --quiet --tracks --max-keypoints 60 --device cpu "

enum { FRAMES = 48, POINTS = 60 };

static int make_clip(void **state) {
    if (enter_scratch(state))
        return -1;
    make_sample_clip("part.mp4", FRAMES / 6, "scale=320:180,crop=256:144:3*n:0");
    run_ok("mkdir videos && ffmpeg -v error -stream_loop 5 -i part.mp4 -c copy videos/clip.mp4");
    run_ok(TRACK "videos/clip.mp4 -o whole.bin --threads 1");
    return 0;
}

static latchpipe_file *open_file(const char *path) {
    latchpipe_file *file;
    latchpipe_error error;
    assert_status(latchpipe_file_open(path, &file, &error), LATCHPIPE_OK, &error);
    return file;
}

static latchpipe_frame frame_at(const latchpipe_file *file, int64_t position) {
    latchpipe_frame frame;
    latchpipe_error error;
    assert_status(latchpipe_file_read(file, position, &frame, &error), LATCHPIPE_OK, &error);
    return frame;
}

static void tracks_last_across_segments(void **state) {
    (void)state;
    latchpipe_file *file = open_file("whole.bin");
    assert_int_equal(latchpipe_file_get_info(file)->totals.frames, FRAMES);
    latchpipe_frame last = frame_at(file, FRAMES - 1);
    assert_int_equal(last.count, POINTS);
    assert_in_range(last.track_ids[POINTS / 10], 0, POINTS - 1);
    latchpipe_file_close(file);
}

static void threads_and_batches_give_the_same_bytes(void **state) {
    (void)state;
    run_ok(TRACK "videos/clip.mp4 -o parallel.bin --threads 5");
    assert_same_files("parallel.bin", "whole.bin");
    run_ok("cp videos/clip.mp4 videos/again.mp4 && latchpipe batch videos -o out --tracks --max-keypoints 60 "
           "--device cpu --threads 3");
    assert_same_files("out/clip.mp4.bin", "whole.bin");
}

static void a_resumed_run_has_the_bytes_of_an_unbroken_one(void **state) {
    (void)state;
    assert_int_not_equal(run("ulimit -f 120; " TRACK "videos/clip.mp4 -o cut.bin").status, 0);
    latchpipe_file *partial = open_file("cut.bin.partial");
    assert_in_range(latchpipe_file_get_info(partial)->totals.frames, 10, FRAMES - 10);
    latchpipe_file_close(partial);
    assert_contains(run(TRACK "videos/clip.mp4 -o cut.bin --resume --min-distance 9").err, "cannot resume");
    run_ok(TRACK "videos/clip.mp4 -o cut.bin --resume");
    assert_same_files("cut.bin", "whole.bin");
}

static void keyframes_and_colours_leave_the_tracks_as_they_are(void **state) {
    (void)state;
    run_ok(TRACK "videos/clip.mp4 -o chosen.bin --keyframes 3 --colour");
    latchpipe_file *whole = open_file("whole.bin"), *chosen = open_file("chosen.bin");
    for (int i = 0; i < 3; i++) {
        latchpipe_frame frame = frame_at(chosen, i), same = frame_at(whole, frame.index);
        assert_non_null(frame.colours);
        assert_int_equal(frame.count, same.count);
        assert_memory_equal(frame.track_ids, same.track_ids, frame.count * sizeof *frame.track_ids);
        assert_memory_equal(frame.keypoints, same.keypoints, frame.count * sizeof *frame.keypoints);
    }
    latchpipe_file_close(whole);
    latchpipe_file_close(chosen);
    assert_contains(run_ok("latchpipe export chosen.bin -o -").out, ",descriptor,track,red,green,blue\n");
    assert_string_equal(run_ok("latchpipe export whole.bin -o - | cut -d, -f12- | sed -n '1,3p'").out,
                        "track\n0\n1\n");
}

static void tracks_pass_over_an_image_that_cannot_be_read(void **state) {
    (void)state;
    run_ok("mkdir stills && ffmpeg -v error -i part.mp4 -frames 3 stills/%%d.png && truncate -s 20 "
           "stills/2.png");
    assert_contains(run(TRACK "stills -o stills.bin").err, "2.png");
    latchpipe_file *file = open_file("stills.bin");
    assert_int_equal(frame_at(file, 1).count, 0);
    assert_in_range(frame_at(file, 2).track_ids[POINTS / 2], 0, POINTS - 1);
    latchpipe_file_close(file);
}

/* Marks are the only bright pixels, and the first frame has only dots. */
static void draw_shows_trails(void **state) {
    (void)state;
    run_ok("latchpipe draw whole.bin --source videos/clip.mp4 --frame 0 -o dots.png && "
           "latchpipe draw whole.bin --source videos/clip.mp4 --frame 7 -o trails.png");
    run_ok("marks() { ffmpeg -v error -i $1 -f rawvideo -pix_fmt rgb24 - | LC_ALL=C tr -d '\\0-\\237' | wc "
           "-c; }; "
           "(( $(marks dots.png) > 0 && $(marks trails.png) > 2 * $(marks dots.png) ))");
}

static void a_distance_needs_tracks(void **state) {
    (void)state;
    assert_contains(run_expecting(2, "latchpipe part.mp4 -o none.bin --min-distance 5").err,
                    "needs --tracks");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracks_last_across_segments),
        cmocka_unit_test(threads_and_batches_give_the_same_bytes),
        cmocka_unit_test(a_resumed_run_has_the_bytes_of_an_unbroken_one),
        cmocka_unit_test(keyframes_and_colours_leave_the_tracks_as_they_are),
        cmocka_unit_test(tracks_pass_over_an_image_that_cannot_be_read),
        cmocka_unit_test(draw_shows_trails),
        cmocka_unit_test(a_distance_needs_tracks),
    };
    return cmocka_run_group_tests(tests, make_clip, leave_scratch);
}
