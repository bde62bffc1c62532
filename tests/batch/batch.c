/* latchpipe batch: the single command's bytes for each video, whatever befalls the others or the run. */
#include "tests/support/footage.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#define BATCH "latchpipe batch --device cpu "

enum { FRAMES = 20, EXIT_DAMAGED = 3, SIGNAL_STATUS = 128 };

static int make_videos(void **state) {
    enter_scratch(state);
    run_ok("mkdir -p good/{a,b}");
    make_clip("good/a/1.mp4", FRAMES, X264 " -g 10");
    make_clip("good/b/1.mp4", FRAMES, X265("keyint=10") " -s 96x64");
    make_clip("good/b/1.mov", FRAMES, "-c:v mpeg4 -s 128x80");
    make_clip("whole.mkv", FRAMES, X264 " -g 10 -s 96x64");
    run_ok("head -c $(($(stat -c %%s whole.mkv) * 3 / 4)) whole.mkv > cut.mkv");
    return 0;
}

static int start_afresh(void **state) {
    (void)state;
    return run("rm -rf v out && cp -rp good v").status;
}

static void assert_as_single(const char *input, const char *output, const char *options) {
    run("latchpipe '%s' -o single.bin --device cpu %s", input, options);
    assert_same_files("single.bin", output);
}

/* The outcomes and inputs of the report, sorted by input. */
static const char *outcomes(void) {
    return run_ok(
               "cat out/report*.jsonl | cut -d '\"' -f 4,8 | tr '\"' ' ' | LC_ALL=C sort -k 2 | tr '\\n' ,")
        .out;
}

static void bad_videos_do_not_stop_the_rest(void **state) {
    (void)state;
    run_ok("cp cut.mkv v && echo text > v/a/0.mp4");
    const char *messages = run_expecting(EXIT_DAMAGED, BATCH "v -o out").err;
    assert_contains(messages, "failed: v/a/0.mp4: not a video");
    assert_contains(messages, "damaged: v/cut.mkv: the file is cut short");
    assert_contains(messages, "5 videos: 4 done, 1 failed; 1 damaged");
    assert_as_single("v/a/1.mp4", "out/a/1.mp4.bin", "");
    assert_as_single("v/b/1.mp4", "out/b/1.mp4.bin", "");
    assert_as_single("v/b/1.mov", "out/b/1.mov.bin", "");
    assert_as_single("v/cut.mkv", "out/cut.mkv.bin", "");

    assert_one_line(run_expecting(EXIT_DAMAGED, "rm v/a/0.mp4; " BATCH "v -o out -q").err,
                    "damaged: v/cut.mkv");
    assert_string_equal(outcomes(),
                        "skipped v/a/1.mp4,skipped v/b/1.mov,skipped v/b/1.mp4,skipped v/cut.mkv,");
}

static void a_mask_of_another_size_fails_only_those_videos(void **state) {
    (void)state;
    run_ok(FFMPEG " -f lavfi -i color=white:s=96x64 -frames:v 1 mask.png");
    assert_contains(run_expecting(EXIT_DAMAGED, BATCH "v -o out --mask mask.png --keyframes 3").err,
                    "v/a/1.mp4: the mask is 96x64");
    assert_string_equal(outcomes(), "failed v/a/1.mp4,failed v/b/1.mov,done v/b/1.mp4,");
    assert_as_single("v/b/1.mp4", "out/b/1.mp4.bin", "--mask mask.png --keyframes 3");
}

static void frames_skipped_in_a_video_are_not_missed_in_an_image(void **state) {
    (void)state;
    make_clip("v/0.mp4", 8, X264 " -bf 2 -b_strategy 0 -b-pyramid none");
    run_ok(FFMPEG " -i v/0.mp4 v/%%d.png");
    run_ok(BATCH "v/0.mp4 v/?.png -o out --every 3 --threads 1");
    assert_string_equal(run_ok("grep -c '\"damaged\": false, \"frames\": 1,' out/report.jsonl").out, "8\n");
    assert_as_single("v/0.mp4", "out/v/0.mp4.bin", "--every 3");
    run_ok("for i in {1..8}; do latchpipe v/$i.png --every 3 -o - | cmp - out/v/$i.png.bin || exit; done");
}

static void a_rerun_does_what_has_changed(void **state) {
    (void)state;
    static const char *const changes[] = {
        "touch -d 2001-01-01 v/a/1.mp4",
        "cp -p v/a/1.mp4 old && sed -i 1s/isom/iso2/ v/a/1.mp4 && touch -r old v/a/1.mp4",
        "ln -sf ../../good/a/1.mp4 v/a/1.mp4",
        "rm out/a/1.mp4.bin",
        "truncate -s -8 out/a/1.mp4.bin",
        "latchpipe v/a/1.mp4 --end 0.2 -o out/a/1.mp4.bin",
        "truncate -s 20 out/a/.latchpipe/*",
    };
    static const char *const options[] = {"--bits 256", "--every 2",  "--end 0.5",
                                          "--upright",  "--stream 0", ""};
    run_ok(BATCH "v -o out");
    for (int i = 0; i < COUNT(changes); i++) {
        run_ok("%s && " BATCH "v -o out", changes[i]);
        assert_string_equal(outcomes(), "done v/a/1.mp4,skipped v/b/1.mov,skipped v/b/1.mp4,");
    }
    assert_as_single("v/a/1.mp4", "out/a/1.mp4.bin", "");
    assert_one_line(
        run_ok("mv v moved; latchpipe batch moved -o out --device cuda:99 --threads 1; mv moved v").err,
        "3 videos: 3 up to date");
    for (int i = 0; i < COUNT(options); i++)
        assert_contains(run_ok(BATCH "v/a -o out/a %s && " BATCH "v/a -o out/a", options[i]).err,
                        *options[i] ? "1 done" : "1 up to date");
}

static void only_force_replaces_what_is_not_its_own(void **state) {
    (void)state;
    assert_one_line(
        run_expecting(1, "mkdir out && echo mine | tee out/{report.jsonl,1.mov.bin} && " BATCH "v/b -o out")
            .err,
        "not a latchpipe report");
    run_ok("rm out/report.jsonl && " BATCH "v/a -o out");
    const char *messages = run_expecting(EXIT_DAMAGED, BATCH "v/b -o out").err;
    assert_contains(messages, "out/1.mov.bin: exists and is not a latchpipe feature file");
    assert_contains(messages, "out/1.mp4.bin: holds the features of another video");
    messages = run_expecting(EXIT_DAMAGED, "mv v/a away; " BATCH "v/b -o out").err;
    assert_contains(messages, "out/1.mp4.bin: holds the features of another video");
    run_ok("mv away v/a");
    assert_string_equal(run_ok("cat out/1.mov.bin").out, "mine\n");
    assert_as_single("v/a/1.mp4", "out/1.mp4.bin", "");
    assert_contains(run_ok(BATCH "v/b -o out --force").err, "2 done");
}

static void an_interrupted_run_goes_on(void **state) {
    (void)state;
    static const int signals[] = {SIGKILL, SIGTERM};
    run_ok(FFMPEG " -stream_loop 19 -i v/a/1.mp4 -c copy v/long.mp4 && latchpipe v/long.mp4 -o long.bin");
    for (int i = 0; i < COUNT(signals); i++) {
        run_expecting(
            SIGNAL_STATUS + signals[i],
            "rm -rf out; " BATCH
            "v -o out --threads 1 & while kill -0 $! && ! find out -name 'long*' -size +50k | grep .; "
            "do sleep 0.01; done; kill -%d $!; wait $!",
            signals[i]);
        assert_contains(run_ok(BATCH "v -o out").err, " resumed)");
        assert_same_files("long.bin", "out/long.mp4.bin");
        assert_as_single("v/b/1.mp4", "out/b/1.mp4.bin", "");
    }
    run_expecting(EXIT_DAMAGED, "rm v/long.mp4; (ulimit -f 30; " BATCH "v -o out --upright)");
    assert_true(exists("out/a/1.mp4.bin.partial"));
    assert_null(strstr(run_ok(BATCH "v -o out --bits 256").err, "resumed"));
    assert_as_single("v/a/1.mp4", "out/a/1.mp4.bin", "--bits 256");
}

static void shards_share_a_folder_inside_the_input(void **state) {
    (void)state;
    run_ok("ln -s v/features out; mkdir v/features; for i in 1 2 3; do " BATCH
           "v -o v/features --shard $i/3 & done; wait");
    assert_string_equal(outcomes(), "done v/a/1.mp4,done v/b/1.mov,done v/b/1.mp4,");
    assert_contains(run_ok("find v -name '1.m[po][4v]' | " BATCH "--list - --root v -o out").err,
                    "3 up to date");
    assert_one_line(run_expecting(2, BATCH "names.txt -o out").err, "--list FILE");
    assert_one_line(run_expecting(2, BATCH "v -o out --shard 4/3").err, "from 0 to N-1 or from 1 to N");
}

static void what_would_fail_every_video_ends_the_run(void **state) {
    (void)state;
    run_ok("for i in {1..400}; do echo mine > v/$i.mp4.bin; done; tee v/{1..400}.mp4 < whole.mkv > copy");
    assert_contains(run_expecting(1, BATCH "v -o v --threads 2").err, "gave up after 100 failures in a row");
    assert_one_line(run_expecting(1, "latchpipe batch v -o out --device cuda:99 --threads 2 -q").err, "CUDA");
    assert_in_range(strtol(run_ok("wc -l < out/report.jsonl").out, NULL, 10), 1, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(bad_videos_do_not_stop_the_rest, start_afresh),
        cmocka_unit_test_setup(a_mask_of_another_size_fails_only_those_videos, start_afresh),
        cmocka_unit_test_setup(frames_skipped_in_a_video_are_not_missed_in_an_image, start_afresh),
        cmocka_unit_test_setup(a_rerun_does_what_has_changed, start_afresh),
        cmocka_unit_test_setup(only_force_replaces_what_is_not_its_own, start_afresh),
        cmocka_unit_test_setup(an_interrupted_run_goes_on, start_afresh),
        cmocka_unit_test_setup(shards_share_a_folder_inside_the_input, start_afresh),
        cmocka_unit_test_setup(what_would_fail_every_video_ends_the_run, start_afresh),
    };
    return cmocka_run_group_tests(tests, make_videos, leave_scratch);
}
