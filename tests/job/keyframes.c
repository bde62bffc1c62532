/* --keyframes keeps sharp frames at even steps along the camera's path. */
#include "tests/support/support.h"

#include <string.h>

enum { MAX_KEYFRAMES = 128 };

typedef struct choice {
    int count;
    int64_t indices[MAX_KEYFRAMES];
} choice;

static choice choose_from(const char *input, const char *options) {
    latchpipe_file *file = NULL;
    run_ok("latchpipe \"%s\" %s -o chosen.bin", input, options);
    assert_int_equal(latchpipe_file_open("chosen.bin", &file, NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_file_verify(file, NULL), LATCHPIPE_OK);
    choice result = {.count = (int)latchpipe_file_get_info(file)->totals.frames};
    assert_in_range(result.count, 1, MAX_KEYFRAMES);
    for (int i = 0; i < result.count; i++) {
        latchpipe_frame frame;
        assert_int_equal(latchpipe_file_read(file, i, &frame, NULL), LATCHPIPE_OK);
        result.indices[i] = frame.index;
    }
    latchpipe_file_close(file);
    return result;
}

/* With 0, the number is left to latchpipe. */
static choice choose(const char *filters, int frames, int wanted) {
    char options[64] = "--max-keypoints 300 --keyframes auto";
    if (wanted)
        (void)snprintf(options, sizeof options, "--max-keypoints 300 --keyframes %d", wanted);
    make_sample_clip("clip.mp4", frames, filters);
    choice result = choose_from("clip.mp4", options);
    if (wanted)
        assert_int_equal(result.count, wanted < frames ? wanted : frames);
    return result;
}

static void assert_steps_within(const choice *chosen, int shortest, int longest) {
    for (int i = 1; i < chosen->count; i++)
        assert_in_range(chosen->indices[i] - chosen->indices[i - 1], shortest, longest);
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

/* The scene moves from frame 30 to frame 70. */
#define STAND_WALK_STAND "trim=end_frame=41,loop=30:1:40,loop=30:1:0,setpts=N/24/TB"

static void what_is_burnt_in_has_no_say(void **state) {
    (void)state;
    choice chosen = choose("scale=400:224,split[a][b];[a]eq=contrast=0.4," STAND_WALK_STAND "[scene];"
                           "[b]trim=end_frame=1,crop=400:48:0:120,eq=contrast=3[caption];"
                           "[scene][caption]overlay=0:176",
                           100, 8);
    assert_int_equal(count_between(&chosen, 30, 70), 8);
    assert_steps_within(&chosen, 3, 8);
}

static void the_room_behind_a_turntable_has_no_say(void **state) {
    (void)state;
    choice chosen = choose("split[a][b];[a]scale=200:130," STAND_WALK_STAND "[subject];"
                           "[b]trim=end_frame=1,scale=400:224,vflip[room];[room][subject]overlay=100:47",
                           100, 8);
    assert_int_equal(count_between(&chosen, 30, 70), 8);
    assert_steps_within(&chosen, 3, 8);
}

static void the_automatic_count_follows_the_path(void **state) {
    (void)state;
    const char *back_and_forth = "scale=320:180,split[a][b];[b]reverse[back];[a][back]concat,loop=1:144:0";
    int once = choose(back_and_forth, 144, 0).count;
    assert_in_range(once, 25, 60);
    assert_in_range(choose(back_and_forth, 288, 0).count, 2 * once - 6, 2 * once + 6);
    assert_int_equal(choose("scale=320:180,select='not(mod(n,12))',setpts=N/24/TB", 6, 0).count, 6);
    assert_int_equal(choose("scale=96:64,geq='255*random(0)'", 30, 0).count, 30);
}

/* The camera goes back and forth all along, but for a stop from frame 1200 to frame 1500. */
static void a_long_video_is_sampled_as_evenly(void **state) {
    (void)state;
    choice chosen = choose("scale=160:90,split[a][b];[b]reverse[back];[a][back]concat,loop=11:144:0,"
                           "setpts=N/24/TB,loop=300:1:1200,setpts=N/24/TB",
                           2000, 34);
    assert_in_range(count_between(&chosen, 0, 999), 19, 21);
    assert_in_range(count_between(&chosen, 1201, 1499), 0, 1);
    assert_in_range(count_between(&chosen, 1500, 1999), 9, 11);
}

static void real_captures_are_sampled_evenly(void **state) {
    (void)state;
    choice chosen = choose_from("$LATCHPIPE_TEST_DATA/cases/caption_pan.mp4", "--keyframes 12");
    assert_steps_within(&chosen, 3, 7);
    assert_int_equal(count_between(&chosen, 60, 120), 12);
    chosen = choose_from("$LATCHPIPE_TEST_DATA/cases/turntable.mp4", "--keyframes 12");
    assert_steps_within(&chosen, 3, 6);
    assert_int_equal(count_between(&chosen, 50, 100), 12);
    chosen = choose_from("$LATCHPIPE_TEST_DATA/video/gopro_max_walk.mp4", "--keyframes 40");
    assert_steps_within(&chosen, 4, 16);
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

int main(int argc, char **argv) {
    const struct CMUnitTest real[] = {scratch_test(real_captures_are_sampled_evenly)};
    if (argc > 1 && strcmp(argv[1], "real") == 0) {
        need_test_data();
        return cmocka_run_group_tests(real, NULL, NULL);
    }
    const struct CMUnitTest tests[] = {
        scratch_test(the_sharp_frames_are_chosen_all_along),
        scratch_test(a_blurred_stretch_gives_its_best_frame),
        scratch_test(a_camera_that_stands_still_costs_little),
        scratch_test(a_pan_does_not_crowd_out_the_walk),
        scratch_test(a_camera_that_never_moves_is_sampled_in_time),
        scratch_test(the_count_is_exact_up_to_every_frame),
        scratch_test(the_automatic_count_follows_the_path),
        scratch_test(what_is_burnt_in_has_no_say),
        scratch_test(the_room_behind_a_turntable_has_no_say),
        scratch_test(a_long_video_is_sampled_as_evenly),
        scratch_test(records_equal_those_of_a_full_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
