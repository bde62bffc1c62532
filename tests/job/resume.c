/* Runs that are killed, stopped or out of disk lose nothing, and --resume ends with an unbroken run's bytes.
 */
#include "tests/support/support.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXTRACT "latchpipe --device cpu --max-keypoints 50 "
#define LARGE "latchpipe --device cpu \"$LATCHPIPE_SOURCE/data/sample.mp4\" "
/* Waits, for a minute at most, until the partial file has some frames. */
#define AWAIT_FRAMES                                                                                         \
    "for i in {1..6000}; do [[ $(stat -c %%s out.bin.partial) -gt 9000 ]] 2>&- && break; sleep .01; done"

enum { KEYPOINTS = 50, SIGNAL_STATUS = 128 };

static int make_clip(void **state) {
    if (enter_scratch(state))
        return -1;
    make_sample_clip("clip.mp4", 40, "scale=160:90");
    run_ok("ffmpeg -v error -stream_loop 29 -i clip.mp4 -c copy long.mp4");
    run_ok(EXTRACT "clip.mp4 -o whole.bin && " EXTRACT "clip.mp4 --end 0.1 -o earlier.bin");
    return 0;
}

static int start_afresh(void **state) {
    (void)state;
    return run("rm -f out.bin*; cp earlier.bin out.bin").status;
}

static size_t size_of(const char *path) {
    size_t size = 0;
    free(read_file(path, &size));
    return size;
}

static void die_at_once(int number) {
    (void)number;
    (void)raise(SIGKILL);
}

/* Runs a job in a child, which SIGKILL ends the moment that a file reaches `size` bytes. */
static void kill_at(const char *input, int keyframes, size_t size) {
    pid_t child = fork();
    if (child == 0) {
        latchpipe_job_settings settings;
        latchpipe_job *job = NULL;
        latchpipe_default_job_settings(&settings);
        settings.inputs = &input;
        settings.input_count = 1;
        settings.features.max_keypoints = KEYPOINTS;
        settings.features.device = LATCHPIPE_DEVICE_CPU;
        (void)signal(SIGXFSZ, die_at_once);
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){size, size});
        if (latchpipe_job_open(&settings, &job, NULL) == LATCHPIPE_OK)
            latchpipe_job_write(
                job, &(latchpipe_job_output){{.path = "out.bin"}, true, .keyframes = keyframes}, NULL);
        _exit(EXIT_FAILURE);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_same_files("out.bin", "earlier.bin");
    latchpipe_file *partial = NULL;
    if (latchpipe_file_open("out.bin.partial", &partial, NULL) == LATCHPIPE_OK)
        assert_false(latchpipe_file_get_info(partial)->complete);
    latchpipe_file_close(partial);
}

static void a_run_is_killed_at_fifty_points(void **state) {
    make_sample_clip("short.mp4", 16, "scale=160:90");
    run_ok(EXTRACT "short.mp4 -o short.bin");
    const size_t size = size_of("short.bin");
    /* In the preamble, the header and the index; the rest are drawn. */
    const size_t edges[] = {0, 5, 24, 70, size - 100, size - 1};
    uint64_t seed = 4;
    for (int i = 0; i < 50; i++) {
        size_t point = i < COUNT(edges) ? edges[i] : random_below(&seed, (uint32_t)size);
        assert_int_equal(start_afresh(state), 0);
        if (i % 4 == 0) /* so that the run which is killed next is a resumed one */
            kill_at("short.mp4", 0, point / 2);
        kill_at("short.mp4", 0, point);
        outcome resumed = run_ok(EXTRACT "short.mp4 -o out.bin --resume");
        if (point > size / 10)
            assert_contains(resumed.err, "resumed at frame");
        assert_same_files("out.bin", "short.bin");
        assert_false(exists("out.bin.partial"));
    }
}

static void images_resume_too(void **state) {
    (void)state;
    run_ok("mkdir stills && ffmpeg -v error -i clip.mp4 -frames:v 12 stills/%%d.jpg && " EXTRACT
           "stills -o stills.bin");
    kill_at("stills", 0, size_of("stills.bin") / 2);
    assert_contains(run_ok(EXTRACT "stills/ -o out.bin --resume").err, "resumed at frame");
    assert_same_files("out.bin", "stills.bin");
}

/* Uncompressed pictures keep their sizes, and the times are put back. */
static void other_contents_are_never_joined(void **state) {
    (void)state;
    run_ok("mkdir bitmaps && ffmpeg -v error -i clip.mp4 -frames:v 12 bitmaps/%%d.bmp clip.y4m");
    kill_at("bitmaps", 0, 20000);
    run_ok("cd bitmaps && cp -p 1.bmp ../time && cp 12.bmp 1.bmp && touch -r ../time 1.bmp");
    assert_one_line(run_expecting(1, EXTRACT "bitmaps -o out.bin --resume").err, "1.bmp is another picture");
    run_ok("rm out.bin.partial");
    kill_at("clip.y4m", 0, 20000);
    run_ok("cp -p clip.y4m time && printf other | dd of=clip.y4m bs=1 seek=120000 conv=notrunc");
    assert_one_line(run_expecting(1, EXTRACT "clip.y4m -o out.bin --resume").err, "the input was modified");
    run_ok("printf other | dd of=clip.y4m bs=1 seek=70000 conv=notrunc && touch -r time clip.y4m");
    assert_one_line(run_expecting(1, EXTRACT "clip.y4m -o out.bin --resume").err, "fingerprint was");
}

/* The long clip has enough frames for candidates to be thinned. */
static void keyframes_resume_too(void **state) {
    (void)state;
    run_ok(EXTRACT "long.mp4 --keyframes 9 -o keyframes.bin");
    for (size_t size = 1000000; size < 27000000; size += 8500000)
        kill_at("long.mp4", 9, size);
    assert_contains(run_ok(EXTRACT "long.mp4 --keyframes 9 -o out.bin --resume").err, "resumed at frame 1");
    assert_same_files("out.bin", "keyframes.bin");
    assert_string_equal(run_ok("ls out.bin*").out, "out.bin\n");
}

/* The demuxer skips a block whose header is zeros, so no record is marked, and the resumed run has passed it.
 */
static void a_loss_before_the_interruption_is_remembered(void **state) {
    run_ok("ffmpeg -v error -y -i long.mp4 -t 8 -c:v mjpeg -q:v 3 -cluster_size_limit 1 holed.mkv && "
           "at=$(ffprobe -v error -show_entries packet=pos -of csv=p=0 holed.mkv | sed -n 5p) && "
           "dd if=/dev/zero of=holed.mkv bs=1 seek=$((at - 3)) count=16 conv=notrunc");
    for (int keyframes = 0; keyframes <= 5; keyframes += 5) {
        const char *option = keyframes ? "--keyframes 5" : "";
        assert_int_equal(start_afresh(state), 0);
        run_expecting(3, EXTRACT "holed.mkv -o holed.bin %s", option);
        kill_at("holed.mkv", keyframes, 400000);
        assert_contains(run_ok("latchpipe info out.bin.partial --json").out, "\"lost_frames\": true");
        assert_contains(run_expecting(3, EXTRACT "holed.mkv -o out.bin --resume %s", option).err,
                        "resumed at");
        assert_same_files("out.bin", "holed.bin");
        assert_contains(run_ok("latchpipe info out.bin --json").out, "\"lost_frames\": true");
    }
    assert_contains(run_ok("latchpipe info whole.bin --json").out, "\"lost_frames\": false");
}

static void a_limit_on_file_size_is_reported(void **state) {
    (void)state;
    assert_one_line(run_expecting(1, "ulimit -f 40; " EXTRACT "clip.mp4 -o out.bin").err, "--resume");
    assert_same_files("out.bin", "earlier.bin");
    run_ok(EXTRACT "clip.mp4 -o out.bin --resume");
    assert_same_files("out.bin", "whole.bin");
}

/* A large file is written by a thread of its own, so its failures come late: in the middle, with the last
 * frames, and with the index. */
static void a_large_file_is_reported_and_resumed_wherever_it_fails(void **state) {
    (void)state;
    run_ok(LARGE "-o - >piped.bin && " LARGE "-o out.bin");
    assert_same_files("out.bin", "piped.bin");
    const size_t size = size_of("piped.bin"), kibibytes[] = {9 << 10, size / 1024 - 100, (size - 1) / 1024};
    assert_true(size > 10 << 20);
    run_ok("cp earlier.bin out.bin");
    for (int i = 0; i < COUNT(kibibytes); i++) {
        outcome failed = run_expecting(1, "ulimit -f %zu; " LARGE "-o out.bin --resume", kibibytes[i]);
        assert_one_line(failed.err, "File too large");
        assert_int_equal(size_of("out.bin.partial"), kibibytes[i] * 1024);
        assert_same_files("out.bin", "earlier.bin");
    }
    assert_contains(run_ok(LARGE "-o out.bin --resume").err, "resumed at frame");
    assert_same_files("out.bin", "piped.bin");
}

/* The disk is a small tmpfs, in a mount namespace of the test's own. */
static void the_disk_fills(void **state) {
    (void)state;
    if (run("mkdir -p disk && unshare -rm mount -t tmpfs tmpfs disk").status != 0)
        skip();
    outcome result =
        run_ok("unshare -rm bash -ec 'mount -t tmpfs -o size=64k tmpfs disk; cp earlier.bin disk/out.bin;"
               "for i in 1 2; do " EXTRACT "clip.mp4 -o disk/out.bin --resume || echo status $?; done;"
               "cmp earlier.bin disk/out.bin; mount -o remount,size=4m tmpfs disk;" EXTRACT
               "clip.mp4 -o disk/out.bin --resume; cmp whole.bin disk/out.bin; ls disk'");
    assert_string_equal(result.out, "status 1\nstatus 1\nout.bin\n");
    assert_contains(result.err, "disk/out.bin: cannot write: No space left on device");
    assert_contains(result.err, "resumed at frame");
}

static void signals_stop_a_run_cleanly(void **state) {
    const int signals[] = {SIGINT, SIGTERM};
    run_ok(EXTRACT "long.mp4 -o long.bin");
    for (int i = 0; i < COUNT(signals); i++) {
        assert_int_equal(start_afresh(state), 0);
        outcome stopped =
            run_expecting(SIGNAL_STATUS + signals[i],
                          EXTRACT "long.mp4 -o out.bin & " AWAIT_FRAMES "; kill -%d $!; wait $!", signals[i]);
        assert_contains(stopped.err, "out.bin.partial holds the frames so far, and --resume goes on");
        assert_same_files("out.bin", "earlier.bin");
        run_ok(EXTRACT "long.mp4 -o out.bin --resume");
        assert_same_files("out.bin", "long.bin");
    }
}

static void a_change_is_refused_and_named(void **state) {
    (void)state;
    static const char *const changes[][2] = {
        {"in.mp4 --max-keypoints 60", "max_keypoints was 50 and is now 60"},
        {"in.mp4 --bits 256 --upright", "bits was 512 and is now 256, upright was no and is now yes"},
        {"in.mp4 --every 2", "every was not set and is now 2"},
        {"in.mp4 --start 0.5", "start was not set and is now 0.500000"},
        {"in.mp4 --max-size 100", "max_size"},
        {"in.mp4 --keyframes 3", "keyframes"},
        {"in.mp4 --mask mask.png", "mask was not set"},
        {"long.mp4", "source was in.mp4 and is now long.mp4, fingerprint was"},
    };
    run_ok("cp clip.mp4 in.mp4 && ffmpeg -v error -i clip.mp4 -frames:v 1 mask.png");
    kill_at("in.mp4", 0, size_of("whole.bin") / 2);
    run_ok("cp out.bin.partial kept");
    for (int i = 0; i < COUNT(changes); i++)
        assert_one_line(run_expecting(1, EXTRACT "%s -o out.bin --resume", changes[i][0]).err, changes[i][1]);
    assert_one_line(run_expecting(1, "touch -d yesterday in.mp4; " EXTRACT "in.mp4 -o out.bin --resume").err,
                    "the input was modified");
    assert_same_files("out.bin.partial", "kept");
    run_ok(EXTRACT "clip.mp4 -o out.bin");
    assert_same_files("out.bin", "whole.bin");
}

static void a_hole_in_the_partial_file_is_redone(void **state) {
    (void)state;
    kill_at("clip.mp4", 0, size_of("whole.bin") - 1);
    run_ok("dd if=/dev/zero of=out.bin.partial bs=4096 seek=9 count=1 conv=notrunc && " EXTRACT
           "clip.mp4 -o out.bin --resume --threads 1");
    assert_same_files("out.bin", "whole.bin");
}

static void streams_cannot_be_resumed(void **state) {
    (void)state;
    assert_one_line(run_expecting(2, EXTRACT "clip.mp4 -o - --resume").err, "needs an output that is a file");
    assert_one_line(
        run_expecting(2, EXTRACT "- -o out.bin --resume <\"$LATCHPIPE_SOURCE/data/sample.mp4\"").err,
        "needs an input that is a file");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_run_is_killed_at_fifty_points),
        cmocka_unit_test_setup(images_resume_too, start_afresh),
        cmocka_unit_test_setup(other_contents_are_never_joined, start_afresh),
        cmocka_unit_test_setup(keyframes_resume_too, start_afresh),
        cmocka_unit_test(a_loss_before_the_interruption_is_remembered),
        cmocka_unit_test_setup(a_limit_on_file_size_is_reported, start_afresh),
        cmocka_unit_test_setup(a_large_file_is_reported_and_resumed_wherever_it_fails, start_afresh),
        cmocka_unit_test(the_disk_fills),
        cmocka_unit_test(signals_stop_a_run_cleanly),
        cmocka_unit_test_setup(a_change_is_refused_and_named, start_afresh),
        cmocka_unit_test_setup(a_hole_in_the_partial_file_is_redone, start_afresh),
        cmocka_unit_test(streams_cannot_be_resumed),
    };
    return cmocka_run_group_tests(tests, make_clip, leave_scratch);
}
