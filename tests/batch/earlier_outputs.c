/* A batch never loses another video's features, and does again what is out of date. The first release made
 * the files in stored/, which hold no fingerprints. */
#include "describe/version.h"
#include "io/batch/done_marker.h"
#include "tests/support/footage.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#define BATCH "latchpipe batch --device cpu --max-keypoints 4 v -o out "
#define SINGLE "latchpipe --device cpu --max-keypoints 4 "
#define STORED "\"$LATCHPIPE_SOURCE\"/tests/batch/stored"

enum { EXIT_DAMAGED = 3 };
static latchpipe_error error;
static int calls_until_failure = -1;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
ssize_t __real_pread(int fd, void *bytes, size_t size, off_t offset);
void *__real_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset);

static bool fails_now(int code) {
    bool fails = calls_until_failure >= 0 && calls_until_failure-- == 0;
    if (fails)
        errno = code;
    return fails;
}

ssize_t __wrap_pread(int fd, void *bytes, size_t size, off_t offset) {
    return fails_now(EIO) ? -1 : __real_pread(fd, bytes, size, offset);
}

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset) {
    return fd >= 0 && fails_now(ENOMEM) ? MAP_FAILED
                                        : __real_mmap(address, size, protection, flags, fd, offset);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

/* Two cards, whose videos have one name, one size and one time. */
static int make_cards(void **state) {
    enter_scratch(state);
    make_clip("first.y4m", 24, "-pix_fmt yuv420p");
    make_clip("second.y4m", 24, "-pix_fmt yuv420p -vf hflip");
    run_ok("touch -r first.y4m second.y4m && " SINGLE "first.y4m -o whole.bin");
    return 0;
}

static int start_afresh(void **state) {
    (void)state;
    return run("rm -rf v out kept && mkdir v out && cp -p first.y4m v/1.y4m").status;
}

static void assert_kept(const char *change, const char *path) {
    run_ok("cp %s kept && %s", path, change);
    assert_contains(run_expecting(EXIT_DAMAGED, BATCH).err, "holds the features of another video");
    assert_same_files("kept", path);
}

static void another_card_needs_force(void **state) {
    static const char *const runs[][2] = {
        {BATCH, "out/1.y4m.bin"},
        {BATCH "&& rm -r out/.latchpipe", "out/1.y4m.bin"},
        {BATCH "&& truncate -s -900 out/1.y4m.bin", "out/1.y4m.bin"},
        {SINGLE "v/1.y4m -o out/1.y4m.bin", "out/1.y4m.bin"},
        {SINGLE "- -o out/1.y4m.bin <v/1.y4m", "out/1.y4m.bin"},
        {"(ulimit -f 4; ! " BATCH ")", "out/1.y4m.bin.partial"},
    };
    for (int i = 0; i < COUNT(runs); i++) {
        assert_int_equal(start_afresh(state), 0);
        run_ok("%s", runs[i][0]);
        assert_kept("cp -p second.y4m v/1.y4m", runs[i][1]);
        assert_kept("tail -c +100 first.y4m >>v/1.y4m", runs[i][1]);
        run_ok("cp second.y4m v/1.y4m && " BATCH "--force && " SINGLE "v/1.y4m -o - | cmp - out/1.y4m.bin");
    }
}

/* While it records, a muxer leaves the size of a Matroska segment, at byte 44, as unknown. */
static void a_video_that_has_grown_is_done_again(void **state) {
    (void)state;
    run_ok("rm v/*");
    make_clip("whole.mkv", 60, X264 " -g 5 -qp 10 -cluster_size_limit 1");
    run_ok("head -c $(($(stat -c %%s whole.mkv) / 2)) whole.mkv >v/1.mkv && "
           "printf '\\1\\377\\377\\377\\377\\377\\377\\377' | dd of=v/1.mkv bs=1 seek=44 conv=notrunc");
    run(BATCH);
    run_ok("test -s out/1.mkv.bin && cp whole.mkv v/1.mkv");
    assert_contains(run_ok(BATCH).err, "1 done");
    run_ok(SINGLE "v/1.mkv -o - | cmp - out/1.mkv.bin");
    assert_kept("truncate -s -2000 v/1.mkv", "out/1.mkv.bin");
}

static void a_still_is_known_as_a_video_is(void **state) {
    (void)state;
    run_ok(FFMPEG " -i first.y4m -frames:v 1 v/1.bmp && latchpipe batch v/1.bmp -o out");
    assert_one_line(run_ok("latchpipe batch v/1.bmp -o out").err, "1 up to date");
    run_ok(FFMPEG " -i second.y4m -frames:v 1 v/1.bmp");
    assert_contains(run_expecting(EXIT_DAMAGED, "latchpipe batch v/1.bmp -o out").err, "another video");
}

static void a_skipped_video_repeats_its_notice(void **state) {
    (void)state;
    latchpipe_file *file = NULL;
    lp_done_marker marker;
    run_ok(BATCH);
    assert_false(latchpipe_file_open("out/1.y4m.bin", &file, NULL) ||
                 lp_done_marker_read(file, &marker, NULL));
    marker.notice = (latchpipe_error){.message = "stream 1 is left out"};
    assert_int_equal(lp_done_marker_write(file, &marker, NULL), LATCHPIPE_OK);
    latchpipe_file_close(file);
    assert_one_line(run_ok(BATCH "-q").err, "stream 1 is left out");
    run_ok("grep -q 'skipped.*\"damaged\": false.*\"notice\": \"stream 1' out/report.jsonl");
}

static void put_first_release_in_place(void) {
    run_ok("rm -rf v/* out && mkdir -p out/.latchpipe && cp " STORED
           "/1.mp4 v && touch -d @1000000000 v/* && "
           "cp " STORED "/1.mp4.bin out && cp " STORED "/*.done out/.latchpipe");
}

static void the_first_releases_folders_stay_protected(void **state) {
    (void)state;
    put_first_release_in_place();
    assert_contains(run_ok(BATCH).err, LP_ALGORITHM_VERSION == 1 ? "1 up to date" : "1 done");
    put_first_release_in_place();
    assert_kept("printf x | dd of=v/1.mp4 bs=1 seek=500 conv=notrunc", "out/1.mp4.bin");
    assert_kept("rm -r out/.latchpipe && echo >>v/1.mp4", "out/1.mp4.bin");
    put_first_release_in_place();
    assert_contains(run_ok("touch v/1.mp4 && " BATCH).err, "1 done");
    assert_false(exists("out/1.mp4.bin.old"));
}

static void what_may_be_another_videos_is_set_aside(void **state) {
    (void)state;
    put_first_release_in_place();
    assert_one_line(run_ok("rm -r out/.latchpipe && " BATCH "-q").err, "kept as 1.mp4.bin.old");
    run_ok("cmp " STORED "/1.mp4.bin out/1.mp4.bin.old && " SINGLE "v/1.mp4 -o - | cmp - out/1.mp4.bin");
    run_ok("grep -q '\"damaged\": false.*\"notice\": \"out/1.mp4.bin: ' out/report.jsonl");
}

static void the_first_releases_files_are_drawn(void **state) {
    (void)state;
    run_ok("cp " STORED "/* out && cd out && for name in 1.mp4 1.jpg; do latchpipe draw $name.bin -o a.png "
           "|| exit; done");
    assert_contains(run_expecting(1, "cd out && " FFMPEG " -i 1.mp4 -frames:v 1 -s 64x64 1.jpg && "
                                     "latchpipe draw 1.jpg.bin -o a.png")
                        .err,
                    "1.jpg: is not what");
}

/* Rewrites a file as another version of the algorithm would have made it, with a marker that fits. */
static void give_another_algorithm(const char *path) {
    latchpipe_file *file = NULL;
    latchpipe_writer *writer = NULL;
    latchpipe_property properties[16];
    latchpipe_frame frame;
    lp_done_marker marker;
    assert_int_equal(latchpipe_file_open(path, &file, NULL), LATCHPIPE_OK);
    assert_true(lp_done_marker_read(file, &marker, NULL) == LATCHPIPE_OK && marker.found);
    latchpipe_header header = latchpipe_file_get_info(file)->header;
    for (int i = 0; i < header.property_count; i++) {
        properties[i] = header.properties[i];
        if (strcmp(properties[i].name, "algorithm") == 0)
            properties[i].value = "0";
    }
    header.properties = properties;
    assert_false(latchpipe_writer_open(&(latchpipe_destination){.path = path}, &header, &writer, NULL) ||
                 latchpipe_file_read(file, 0, &frame, NULL) || latchpipe_writer_add(writer, &frame, NULL) ||
                 latchpipe_writer_finish(writer, NULL));
    latchpipe_writer_close(writer);
    latchpipe_file_close(file);
    assert_false(latchpipe_file_open(path, &file, NULL) || lp_done_marker_write(file, &marker, NULL));
    latchpipe_file_close(file);
}

static void another_algorithm_is_matched_but_neither_kept_nor_resumed(void **state) {
    (void)state;
    run_ok(BATCH);
    give_another_algorithm("out/1.y4m.bin");
    run_ok("latchpipe match whole.bin out/1.y4m.bin -o a.matches && cp out/1.y4m.bin a.bin.partial && "
           "printf '\\1' | dd of=a.bin.partial bs=1 seek=16 conv=notrunc");
    assert_one_line(run_expecting(1, SINGLE "v/1.y4m -o a.bin --resume").err, "algorithm was 0");
    assert_contains(run_ok(BATCH).err, "1 done");
}

static void keep_outcome(void *kept, const latchpipe_outcome *result) {
    *(latchpipe_outcome *)kept = *result;
}

static void a_fault_of_the_machine_loses_no_work(void **state) {
    (void)state;
    latchpipe_outcome last = {0};
    latchpipe_batch_settings settings;
    latchpipe_batch *batch = NULL;
    latchpipe_default_batch_settings(&settings);
    settings.job.features.device = LATCHPIPE_DEVICE_CPU;
    settings.job.features.max_keypoints = 4;
    settings.user = &last;
    settings.on_outcome = keep_outcome;
    assert_status(latchpipe_batch_open(&settings, &batch, &error), LATCHPIPE_OK, &error);
    const latchpipe_task task = {.input = "v/1.y4m", .output = "out/1.y4m.bin"};
    run_ok(BATCH "--upright && (ulimit -f 4; ! " BATCH ") && cksum out/1* >sums");
    for (int point = 0, unchanged = 2;; point++) {
        calls_until_failure = point;
        assert_status(latchpipe_batch_run(batch, &task, 1, &error), LATCHPIPE_OK, &error);
        if (!exists("out/1.y4m.bin.partial"))
            break;
        assert_true(last.state == LATCHPIPE_TASK_FAILED && last.machine_fault);
        /* Once the job has resumed, it may change the partial file. */
        if (last.resumed_at > 0)
            unchanged = 1;
        run_ok("cksum out/1* | head -%d | cmp - <(head -%d sums)", unchanged, unchanged);
    }
    calls_until_failure = -1;
    latchpipe_batch_close(batch);
    assert_true(last.resumed_at > 0);
    run_ok(SINGLE "v/1.y4m -o - | cmp - out/1.y4m.bin");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(another_card_needs_force),
        cmocka_unit_test_setup(a_video_that_has_grown_is_done_again, start_afresh),
        cmocka_unit_test_setup(a_still_is_known_as_a_video_is, start_afresh),
        cmocka_unit_test_setup(a_skipped_video_repeats_its_notice, start_afresh),
        cmocka_unit_test_setup(the_first_releases_folders_stay_protected, start_afresh),
        cmocka_unit_test_setup(what_may_be_another_videos_is_set_aside, start_afresh),
        cmocka_unit_test_setup(the_first_releases_files_are_drawn, start_afresh),
        cmocka_unit_test_setup(another_algorithm_is_matched_but_neither_kept_nor_resumed, start_afresh),
        cmocka_unit_test_setup(a_fault_of_the_machine_loses_no_work, start_afresh),
    };
    return cmocka_run_group_tests(tests, make_cards, leave_scratch);
}
