/* --keyframes keeps the sharpest frame of each stretch of the camera's path. */
#include "tests/support/support.h"

enum { MAX_KEYFRAMES = 72 };

typedef struct choice {
    int count;
    int64_t indices[MAX_KEYFRAMES];
} choice;

static choice choose(const char *filters, int frames, int wanted) {
    latchpipe_file *file = NULL;
    make_sample_clip("clip.mp4", frames, filters);
    run_ok("latchpipe clip.mp4 --keyframes %d --max-keypoints 300 -o chosen.bin", wanted);
    assert_int_equal(latchpipe_file_open("chosen.bin", &file, NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_file_verify(file, NULL), LATCHPIPE_OK);
    choice result = {.count = (int)latchpipe_file_get_info(file)->totals.frames};
    assert_int_equal(result.count, wanted < frames ? wanted : frames);
    for (int i = 0; i < result.count; i++) {
        latchpipe_frame frame;
        assert_int_equal(latchpipe_file_read(file, i, &frame, NULL), LATCHPIPE_OK);
        result.indices[i] = frame.index;
    }
    latchpipe_file_close(file);
    return result;
}

static int count_between(const choice *chosen, int first, int last) {
    int count = 0;
    for (int i = 0; i < chosen->count; i++)
        count += chosen->indices[i] >= first && chosen->indices[i] <= last;
    return count;
}

static void the_sharp_frames_are_chosen_all_along(void **state) {
    (void)state;
    choice chosen = choose("scale=320:180,gblur=sigma=1:enable='mod(n,4)'", 72, 8);
    for (int i = 0; i < chosen.count; i++)
        assert_int_equal(chosen.indices[i] % 4, 0);
    for (int first = 0; first < 72; first += 24)
        assert_in_range(count_between(&chosen, first, first + 23), 2, 4);
}

static void a_blurred_stretch_gives_its_best_frame(void **state) {
    (void)state;
    choice chosen = choose("scale=320:180,gblur=sigma=2:enable='between(n,20,52)',"
                           "gblur=sigma=3:enable='between(n,20,52)*mod(n,4)'",
                           72, 8);
    assert_in_range(count_between(&chosen, 20, 52), 2, 5);
    for (int i = 0; i < chosen.count; i++)
        if (chosen.indices[i] >= 20 && chosen.indices[i] <= 52)
            assert_int_equal(chosen.indices[i] % 4, 0);
}

/* The camera stands for 200 frames from frame 30 on. It trembles, and the sensor is noisy. */
static void a_camera_that_stands_still_costs_little(void **state) {
    (void)state;
    choice chosen = choose("scale=328:188,loop=200:1:30,setpts=N/24/TB,"
                           "crop=320:180:4+2*sin(n):4+2*cos(1.7*n):exact=1,noise=alls=6:allf=t",
                           272, 12);
    assert_in_range(count_between(&chosen, 31, 229), 0, 2);
    assert_true(count_between(&chosen, 0, 30) >= 3 && count_between(&chosen, 230, 271) >= 4);
}

/* After the walk the picture slides by more than a third of its width, but nothing is seen from a new side.
 */
static void a_pan_does_not_crowd_out_the_walk(void **state) {
    (void)state;
    choice chosen =
        choose("scale=480:270,loop=24:1:71,setpts=N/24/TB,crop=320:180:'20+5*max(0,n-71)':45", 96, 30);
    assert_in_range(count_between(&chosen, 72, 95), 1, 7);
}

static void a_camera_that_never_moves_is_sampled_in_time(void **state) {
    (void)state;
    choice chosen = choose("scale=160:90,loop=100:1:0,setpts=N/24/TB", 60, 6);
    for (int first = 0; first < 60; first += 20)
        assert_in_range(count_between(&chosen, first, first + 19), 1, 3);
}

static void the_count_is_exact_up_to_every_frame(void **state) {
    (void)state;
    const int wanted[] = {1, 11, 12, 50};
    for (int i = 0; i < COUNT(wanted); i++)
        choose("scale=160:90", 12, wanted[i]);
    choose("scale=64:64,geq=0", 12, 5);
}

static int64_t automatic_count(const char *filters, int frames) {
    latchpipe_file *file = NULL;
    make_sample_clip("clip.mp4", frames, filters);
    run_ok("latchpipe clip.mp4 --keyframes auto --max-keypoints 300 -o chosen.bin");
    assert_int_equal(latchpipe_file_open("chosen.bin", &file, NULL), LATCHPIPE_OK);
    int64_t count = latchpipe_file_get_info(file)->totals.frames;
    latchpipe_file_close(file);
    return count;
}

static void the_automatic_count_follows_the_path(void **state) {
    (void)state;
    assert_in_range(automatic_count("scale=320:180", 72), 12, 36);
    assert_int_equal(automatic_count("scale=320:180,select='not(mod(n,12))',setpts=N/24/TB", 6), 6);
}

static void records_equal_those_of_a_full_run(void **state) {
    (void)state;
    choose("scale=160:90", 20, 4);
    run_ok(
        "export TMPDIR=$PWD/spool; mkdir spool; latchpipe clip.mp4 --keyframes 4 --max-keypoints 300 -o - |"
        "cmp - chosen.bin && rmdir spool");
    run_ok("latchpipe clip.mp4 --max-keypoints 300 -o - | latchpipe export - -o all.csv");
    assert_string_equal(run_expecting(1, "latchpipe export chosen.bin -o - | grep -vxFf all.csv").out, "");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        scratch_test(the_sharp_frames_are_chosen_all_along),
        scratch_test(a_blurred_stretch_gives_its_best_frame),
        scratch_test(a_camera_that_stands_still_costs_little),
        scratch_test(a_pan_does_not_crowd_out_the_walk),
        scratch_test(a_camera_that_never_moves_is_sampled_in_time),
        scratch_test(the_count_is_exact_up_to_every_frame),
        scratch_test(the_automatic_count_follows_the_path),
        scratch_test(records_equal_those_of_a_full_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
