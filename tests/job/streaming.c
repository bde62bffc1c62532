/* A job as it runs: live input, stopping, the bounds of its queues, and its trace. */
#include "tests/support/footage.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

enum { FRAMES = 40, PATIENCE_SECONDS = 60 };

static int make_inputs(void **state) {
    int result = enter_scratch(state);
    make_clip("camera.mkv", FRAMES, X264 " -g 10 -tune zerolatency -live 1 -cluster_time_limit 0");
    return result;
}

static void standard_input_gives_the_files_frames(void **state) {
    (void)state;
    make_clip("open.ts", FRAMES, X265("keyint=12:open-gop=1"));
    static const char *const paths[] = {"camera.mkv", "open.ts",   "whole.mkv",
                                        "whole.avi",  "early.mp4", "fragments.mp4"};
    run_ok(FFMPEG " -i camera.mkv -c copy whole.mkv -c:v mpeg4 whole.avi -c copy -movflags faststart "
                  "early.mp4 -c copy -movflags frag_keyframe+empty_moov fragments.mp4");
    for (int i = 0; i < COUNT(paths); i++) {
        run_ok("cat %s | latchpipe - -o - --max-size 80 | latchpipe export - --format csv -o - > piped.csv",
               paths[i]);
        run_ok("latchpipe %s -o file.bin --max-size 80 && latchpipe export file.bin --format csv -o - > "
               "file.csv",
               paths[i]);
        assert_same_files("piped.csv", "file.csv");
    }
}

static bool is_past(void *deadline) {
    return time(NULL) >= *(const time_t *)deadline;
}

/* The pipe stays open, so a frame that waited for a later packet, or for the end, would never come. */
static void live_frames_come_without_waiting_and_a_stop_ends_the_wait(void **state) {
    (void)state;
    size_t size = 0;
    char *stream = read_file("camera.mkv", &size);
    assert_int_equal(mkfifo("camera", S_IRUSR | S_IWUSR), 0);
    int camera = open("camera", O_RDWR | O_NONBLOCK);
    assert_true(fcntl(camera, F_SETPIPE_SZ, (int)size) >= 0);
    assert_int_equal(write(camera, stream, size), size);
    free(stream);

    time_t deadline = time(NULL) + PATIENCE_SECONDS;
    latchpipe_job_settings settings = settings_for(&(const char *){"camera"});
    settings.should_stop = is_past;
    settings.user = &deadline;
    latchpipe_job *job = open_job(settings);
    latchpipe_frame frame;
    latchpipe_error error;
    for (int i = 0; i < FRAMES; i++) {
        assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_OK, &error);
        assert_int_equal(frame.index, i);
    }
    deadline = time(NULL) + 1;
    assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_ERROR_STOPPED, &error);
    latchpipe_job_close(job);

    assert_status(latchpipe_job_open(&settings, &job, &error), LATCHPIPE_ERROR_STOPPED, &error);
    close(camera);
}

static void a_job_can_be_closed_at_any_frame(void **state) {
    (void)state;
    latchpipe_job_settings settings = settings_for(&(const char *){"camera.mkv"});
    for (int frames = 0; frames <= FRAMES; frames += 5) {
        latchpipe_job *job = open_job(settings);
        latchpipe_frame frame;
        for (int i = 0; i < frames; i++)
            assert_int_equal(latchpipe_job_next(job, &frame, NULL), LATCHPIPE_OK);
        latchpipe_job_close(job);
    }
}

/* Raw video is one segment, here of over ten times the bound on packets. The reader begins by stalling. */
static void a_slow_reader_holds_back_the_input(void **state) {
    (void)state;
    enum { SENT = 320, BOUND = 100 };
    start_raw_feed("raw.y4m.fifo", SENT);
    latchpipe_job_settings settings = settings_for(&(const char *){"raw.y4m.fifo"});
    settings.threads = 1;
    settings.features.max_size = 32;
    settings.features.max_keypoints = LATCHPIPE_MAX_KEYPOINTS; /* so that few results fill their bound */
    latchpipe_job *job = open_job(settings);
    latchpipe_frame frame;
    assert_int_equal(latchpipe_job_next(job, &frame, NULL), LATCHPIPE_OK);
    assert_in_range(wait_for_raw_feed(), 1, BOUND);
    for (int i = 1; i < 2 * BOUND; i++)
        assert_int_equal(latchpipe_job_next(job, &frame, NULL), LATCHPIPE_OK);
    latchpipe_job_close(job);
}

static void the_trace_has_every_stage_and_replaces_only_a_trace(void **state) {
    (void)state;
    run_ok("latchpipe camera.mkv -o traced.bin --trace trace.json && latchpipe camera.mkv -o plain.bin");
    assert_same_files("traced.bin", "plain.bin");
    run_ok("latchpipe camera.mkv -o traced.bin --trace trace.json");
    const char *counts =
        run_ok("python3 -c \"import json; names = [e['name'] for e in json.load(open('trace.json'))"
               "['traceEvents']]; print(*map(names.count, ['decode', 'detect', 'describe', 'write']))\"")
            .out;
    assert_string_equal(counts, "40 40 40 40\n");
    run_ok("cp camera.mkv copy.mkv");
    run_expecting(1, "latchpipe camera.mkv -o traced.bin --trace camera.mkv");
    assert_same_files("camera.mkv", "copy.mkv");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(standard_input_gives_the_files_frames),
        cmocka_unit_test(live_frames_come_without_waiting_and_a_stop_ends_the_wait),
        cmocka_unit_test(a_job_can_be_closed_at_any_frame),
        cmocka_unit_test(a_slow_reader_holds_back_the_input),
        cmocka_unit_test(the_trace_has_every_stage_and_replaces_only_a_trace),
    };
    return cmocka_run_group_tests(tests, make_inputs, leave_scratch);
}
