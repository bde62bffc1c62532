/* Files of every format version still open, whole. latchpipe made those in stored/, which never change. */
#include "tests/support/support.h"

#include <stdlib.h>

static latchpipe_error error;

static int copy_version_1(void **state) {
    return enter_scratch(state) || run("cp \"$LATCHPIPE_SOURCE\"/tests/format/stored/version1/* .").status;
}

static latchpipe_file *open_features(const char *path) {
    latchpipe_file *file = NULL;
    assert_status(latchpipe_file_open(path, &file, &error), LATCHPIPE_OK, &error);
    return file;
}

static void features_keep_every_value(void **state) {
    (void)state;
    run_ok("for name in video images; do latchpipe verify $name.bin && for format in frames csv; do "
           "latchpipe export $name.bin --format $format -o -; done | cmp - $name.csv || exit; done");
    latchpipe_file *file = open_features("video.bin");
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    latchpipe_frame frame;
    assert_true(info->version == 1 && info->totals.lost_frames);
    assert_string_equal(latchpipe_header_property(&info->header, "source"), "clip.mkv");
    assert_status(latchpipe_file_read(file, 0, &frame, &error), LATCHPIPE_OK, &error);
    assert_true(frame.pixel_aspect == 4.0F / 3);
    latchpipe_file_close(file);
}

static void a_partial_file_gives_its_whole_frames(void **state) {
    (void)state;
    latchpipe_file *file = open_features("video.bin.partial");
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    assert_true(!info->complete && info->totals.frames == 1 && info->totals.keypoints == 4);
    latchpipe_file_close(file);
}

static void matches_keep_their_values_and_their_source(void **state) {
    (void)state;
    const latchpipe_match expected[] = {{0, 0, 45, 201}, {2, 1, 55, 222}, {3, 3, 49, 228}};
    latchpipe_file *file = open_features("video.bin");
    latchpipe_matches *matches = NULL;
    latchpipe_pair pair;
    assert_status(latchpipe_matches_open("video.matches", &matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_verify(matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_check_source(matches, file, NULL, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_read(matches, 1, &pair, &error), LATCHPIPE_OK, &error);
    assert_true(pair.first_frame == 2 && pair.second_frame == 4 && pair.count == COUNT(expected));
    assert_memory_equal(pair.matches, expected, sizeof expected);
    latchpipe_matches_close(matches);
    latchpipe_file_close(file);
}

static void verified_matches_keep_their_geometry_and_their_files(void **state) {
    (void)state;
    run_ok("cp \"$LATCHPIPE_SOURCE\"/tests/format/stored/version2/* . && latchpipe verify *.matches");
    latchpipe_file *a = open_features("a.bin"), *b = open_features("b.bin");
    latchpipe_matches *matches = NULL;
    latchpipe_pair pair;
    assert_status(latchpipe_matches_open("collection.matches", &matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_check_sources(matches, (const latchpipe_file *[]){a, b}, 2, &error),
                  LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_read(matches, 2, &pair, &error), LATCHPIPE_OK, &error);
    assert_true(pair.first_file == 0 && pair.first_frame == 2 && pair.second_file == 1 &&
                pair.second_frame == 4);
    assert_true(pair.count == 34 && pair.matches[33].distance == 25 && pair.cameras[1].cy == 179.5);
    assert_true(pair.geometry->kind == LATCHPIPE_PAIR_GENERAL && pair.geometry->homography_inliers == 23);
    assert_float_equal(pair.geometry->rotation[2], -0.02986486, 1e-7);
    latchpipe_matches_close(matches);
    assert_status(latchpipe_matches_open("verified.matches", &matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_read(matches, 0, &pair, &error), LATCHPIPE_OK, &error);
    assert_true(latchpipe_matches_get_info(matches)->version == 1 && pair.geometry->inliers == 31 &&
                !pair.cameras);
    latchpipe_matches_close(matches);
    latchpipe_file_close(a);
    latchpipe_file_close(b);
}

static void an_arrangement_keeps_its_hash(void **state) {
    (void)state;
    char *text = read_file("arrangement.txt", NULL);
    latchpipe_file *file = open_features("video.bin");
    latchpipe_settings settings;
    uint64_t hash = 0;
    latchpipe_default_settings(&settings);
    settings.arrangement = text;
    assert_status(latchpipe_check_settings(&settings, &hash, &error), LATCHPIPE_OK, &error);
    assert_int_equal(hash, latchpipe_file_get_info(file)->header.arrangement);
    latchpipe_file_close(file);
    free(text);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(features_keep_every_value),
        cmocka_unit_test(a_partial_file_gives_its_whole_frames),
        cmocka_unit_test(matches_keep_their_values_and_their_source),
        cmocka_unit_test(verified_matches_keep_their_geometry_and_their_files),
        cmocka_unit_test(an_arrangement_keeps_its_hash),
    };
    return cmocka_run_group_tests(tests, copy_version_1, leave_scratch);
}
