/* Joining and merging tracks, and the test of third views, on made-up keypoints. */
#include "refine/tracks.h"

#include "refine/three_views.h"
#include "tests/support/support.h"

enum { VIEWS = 4, ROWS = 200, WIDTH = 1000, HEIGHT = 800 };

static latchpipe_keypoint keypoints[VIEWS][ROWS];
static lp_observation observations[VIEWS][ROWS];
static lp_view views[VIEWS];

static void make_views(int rows) {
    for (int view = 0; view < VIEWS; view++) {
        views[view] = (lp_view){keypoints[view],
                                rows,
                                WIDTH,
                                HEIGHT,
                                .first_keypoint = view * rows,
                                .at_keypoints = observations[view]};
        for (int row = 0; row < rows; row++)
            observations[view][row] =
                (lp_observation){view * rows + row, lp_warp_of_keypoint(&views[view], row)};
    }
}

static void a_track_has_one_keypoint_of_a_view(void **state) {
    (void)state;
    /* As view, row, view, row. The fourth would join both rows of view 0, and the fifth closes a triangle. */
    const uint32_t links[][4] = {{0, 0, 1, 0}, {2, 0, 3, 0}, {1, 0, 2, 0},
                                 {0, 1, 3, 0}, {0, 0, 2, 0}, {0, 1, 3, 1}};
    make_views(2);
    lp_track_node nodes[2 * VIEWS];
    int32_t lengths[2 * VIEWS];
    for (int view = 0; view < VIEWS; view++)
        lp_start_tracks(views, view, nodes);
    for (int i = 0; i < COUNT(links); i++) {
        const latchpipe_match match = {.first = links[i][1], .second = links[i][3]};
        lp_join_tracks(&(lp_view_pair){{&views[links[i][0]], &views[links[i][2]]}, &match, .count = 1},
                       nodes);
    }
    for (int view = 0; view < VIEWS; view++)
        lp_anchor_tracks(views, view, nodes, lengths);
    const int32_t anchors[VIEWS][2] = {{4, 1}, {4, 3}, {4, 5}, {4, 1}}; /* keypoint 4 has three matches */
    for (int i = 0; i < 2 * VIEWS; i++)
        assert_int_equal(observations[i / 2][i % 2].track, anchors[i / 2][i % 2]);
    assert_int_equal(lengths[4], 4);
    assert_int_equal(lengths[1], 2);
}

static void tracks_that_coincide_are_merged(void **state) {
    (void)state;
    /* Tracks 0 and 1 are a pixel apart in view 0. View 1 has only track 1, at twice the scale and turned. */
    make_views(2);
    observations[0][0] = (lp_observation){1, {101, 100, {1, 0, 0, 1}}};
    observations[0][1] = (lp_observation){0, {100, 100, {1, 0, 0, 1}}};
    observations[1][0] = (lp_observation){1, {300, 200, {0, -2, 2, 0}}};
    observations[1][1] = (lp_observation){3, {310, 200, {2, 0, 0, 2}}};
    const int32_t lengths[] = {3, 2, 0, 1};
    lp_merger mergers[COUNT(lengths)] = {0};
    for (int view = 0; view < 2; view++) {
        int32_t rows[2];
        assert_true(lp_find_coincidences(&views[view], lengths, rows));
        lp_choose_mergers(&views[view], lengths, rows, mergers);
    }
    assert_true(lp_merge_tracks(&views[0], mergers) && lp_merge_tracks(&views[1], mergers));
    assert_true(observations[0][0].track == 0 && observations[0][0].warp.x == 100);
    assert_int_equal(observations[0][1].track, LP_NO_TRACK);
    assert_true(observations[1][0].track == 0 && observations[1][0].warp.x == 300 &&
                observations[1][0].warp.y == 198);
    assert_int_equal(observations[1][1].track, 3);
}

/* Cameras on one horizontal line see points at a number of depths. In view 2, every fifth is moved along its
 * epipolar line. Returns how many of those view 0 finds; it must accuse no other. */
static int count_caught(float first_baseline, uint32_t depths) {
    const float baselines[] = {0, first_baseline, 2};
    latchpipe_match matches[ROWS];
    uint64_t seed = 3;
    for (uint32_t row = 0; row < ROWS; row++) {
        float x = 400 + (float)random_below(&seed, 500), y = (float)random_below(&seed, HEIGHT);
        float parallax = 40 + (float)random_below(&seed, depths);
        for (int view = 0; view < 3; view++) {
            float error = (float)random_below(&seed, 100) / 200 + (view == 2 && row % 5 == 0 ? 90.0f : 0);
            keypoints[view][row] =
                (latchpipe_keypoint){x - baselines[view] * parallax + error, y, .size = 64};
        }
        matches[row] = (latchpipe_match){.first = row, .second = row};
    }
    make_views(ROWS);
    uint8_t verdicts[2][ROWS] = {0};
    const latchpipe_geometry sideways = {LATCHPIPE_PAIR_GENERAL, .fundamental = {0, 0, 0, 0, 0, -1, 0, 1, 0}};
    /* View 0 is on another side in each pair. */
    lp_view_pair pairs[] = {
        {{&views[1], &views[0]}, matches, ROWS, NULL, sideways, .verdicts = {NULL, verdicts[0]}},
        {{&views[0], &views[2]}, matches, ROWS, NULL, sideways, .verdicts = {verdicts[1], NULL}}};
    lp_view_pair *ranked[] = {&pairs[0], &pairs[1]};
    views[0].pairs = ranked;
    views[0].pair_count = 2;
    assert_true(lp_test_third_views(&views[0], 0));
    int caught = 0;
    for (int row = 0; row < ROWS; row++) {
        assert_int_equal(verdicts[0][row], LP_UNTESTED);
        assert_true(row % 5 == 0 || verdicts[1][row] == LP_CONFIRMED);
        caught += verdicts[1][row] == LP_CONTRADICTED;
    }
    return caught;
}

static void a_third_view_catches_matches_on_the_epipolar_line(void **state) {
    (void)state;
    assert_int_equal(count_caught(1, 100), ROWS / 5);
    assert_int_equal(count_caught(1, 1), ROWS / 5);
    assert_int_equal(count_caught(-0.5f, 100), ROWS / 5);
    assert_int_equal(count_caught(0, 100), 0); /* a camera that has not moved knows no depths */
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_track_has_one_keypoint_of_a_view),
        cmocka_unit_test(tracks_that_coincide_are_merged),
        cmocka_unit_test(a_third_view_catches_matches_on_the_epipolar_line),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
