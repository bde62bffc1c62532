/* Verification of made-up frames, in which a keypoint's right match has its row. The argument names the
 * device. Every result is also compared with the CPU's. */
#include "io/format/checksum.h"
#include "tests/geometry/two_views.h"

#include <stdlib.h>

enum { MOST_KEYPOINTS = 1500, MOST_BYTES = 64 };

static latchpipe_device device;
static latchpipe_error error;

static struct {
    latchpipe_keypoint keypoints[2][MOST_KEYPOINTS];
    uint8_t descriptors[2][MOST_KEYPOINTS * MOST_BYTES];
    int count, bytes;
    uint64_t seed;
} frames;

static latchpipe_match matches[MOST_KEYPOINTS];

static void start_frames(int bits) {
    frames.count = 0;
    frames.bytes = bits / 8;
    frames.seed = 7;
}

/* Adds a keypoint to each frame. Those of one `look` have descriptors that differ by noise alone, in which
 * each bit flips with that percentage. A look of 0 gives the two nothing in common. */
static void add_keypoints(latchpipe_point_pair at, uint64_t look, uint32_t noise_percent) {
    for (int side = 0; side < 2; side++) {
        uint8_t *descriptor = frames.descriptors[side] + frames.count * frames.bytes;
        uint64_t seed = look * 0x9e3779b97f4a7c15U;
        random_bytes(look ? &seed : &frames.seed, descriptor, (size_t)frames.bytes);
        for (int bit = 0; bit < 8 * frames.bytes; bit++)
            descriptor[bit / 8] ^= (random_below(&frames.seed, 100) < noise_percent) << bit % 8;
        frames.keypoints[side][frames.count] =
            (latchpipe_keypoint){side ? at.x2 : at.x1, side ? at.y2 : at.y1, .size = 30};
    }
    frames.count++;
}

static void add_unique(latchpipe_point_pair at) {
    add_keypoints(at, 1000 + frames.count, 8);
}

/* A gently rolling wall, so that neighbours move alike, seen after a step sideways. */
static latchpipe_point_pair on_wall(float x, float y) {
    float u = x / WIDTH - 0.5f, v = y / HEIGHT - 0.5f;
    return (latchpipe_point_pair){x, y, x + 40 + 120 * (u * u + v * v), y};
}

static latchpipe_point_pair random_place(void) {
    float x = (float)uniform(&frames.seed, 0, WIDTH), y = (float)uniform(&frames.seed, 0, HEIGHT);
    return (latchpipe_point_pair){x, y, x, y};
}

static latchpipe_point_pair anywhere_on_wall(void) {
    latchpipe_point_pair place = random_place();
    return on_wall(place.x1, place.y1);
}

static latchpipe_point_pair unrelated_places(void) {
    latchpipe_point_pair first = random_place(), second = random_place();
    return (latchpipe_point_pair){first.x1, first.y1, second.x2, second.y2};
}

static latchpipe_geometry verify_on(latchpipe_device where, const latchpipe_camera *cameras,
                                    latchpipe_match *found) {
    latchpipe_match_settings settings;
    latchpipe_default_match_settings(&settings);
    settings.device = where;
    latchpipe_matcher *matcher;
    assert_status(latchpipe_matcher_open(&settings, 8 * frames.bytes, &matcher, &error), LATCHPIPE_OK,
                  &error);
    latchpipe_frame sides[2];
    for (int side = 0; side < 2; side++)
        sides[side] = (latchpipe_frame){.width = WIDTH,
                                        .height = HEIGHT,
                                        .count = frames.count,
                                        .keypoints = frames.keypoints[side],
                                        .descriptors = frames.descriptors[side]};
    latchpipe_pair pair;
    assert_status(latchpipe_matcher_verify(matcher, sides, sides + 1, cameras, &pair, &error), LATCHPIPE_OK,
                  &error);
    latchpipe_geometry geometry = *pair.geometry;
    assert_int_equal(pair.count, geometry.inliers);
    assert_int_equal(pair.count == 0, geometry.kind == LATCHPIPE_PAIR_NONE);
    for (int i = 0; i < pair.count; i++) {
        found[i] = pair.matches[i];
        assert_true(i == 0 || found[i].first > found[i - 1].first);
    }
    latchpipe_matcher_close(matcher);
    return geometry;
}

static latchpipe_geometry verify(const latchpipe_camera *cameras) {
    static latchpipe_match expected[MOST_KEYPOINTS];
    latchpipe_geometry geometry = verify_on(device, cameras, matches);
    if (device != LATCHPIPE_DEVICE_CPU) {
        latchpipe_geometry on_cpu = verify_on(LATCHPIPE_DEVICE_CPU, cameras, expected);
        assert_memory_equal(&geometry, &on_cpu, sizeof geometry);
        assert_memory_equal(matches, expected, geometry.inliers * sizeof *matches);
    }
    return geometry;
}

/* Checks that the matches are nearly all of the rows from `first` to just before `end`, and next to no
 * others. */
static void assert_matches(latchpipe_geometry geometry, int first, int end) {
    int right = 0;
    for (const latchpipe_match *match = matches; match < matches + geometry.inliers; match++)
        right += match->first == match->second && (int)match->first >= first && (int)match->first < end;
    assert_in_range(right, (end - first) * 95 / 100, end - first);
    assert_in_range(geometry.inliers - right, 0, right / 100);
}

static void right_matches_stay_and_wrong_ones_go(void **state) {
    (void)state;
    for (int bits = 256; bits <= 512; bits *= 2) {
        start_frames(bits);
        while (frames.count < 500)
            add_unique(anywhere_on_wall());
        while (frames.count < 900) /* these pass any ratio test */
            add_unique(unrelated_places());
        while (frames.count < 1300)
            add_keypoints(unrelated_places(), 0, 0);
        latchpipe_geometry geometry = verify(NULL);
        assert_int_equal(geometry.kind, LATCHPIPE_PAIR_GENERAL);
        assert_matches(geometry, 0, 500);
    }
}

/* Equal windows, each of 12 keypoints, in a block of 8 by 6. */
static void add_windows(latchpipe_point_pair (*move)(float x, float y)) {
    for (int window = 0; window < 48; window++)
        for (int corner = 0; corner < 12; corner++) {
            int x = 100 + window % 8 * 130 + corner % 3 * 25, y = 80 + window / 8 * 140 + corner / 3 * 22;
            add_keypoints(move((float)x, (float)y), 1 + corner, 8);
        }
}

static void equal_windows_alone_are_no_pair(void **state) {
    (void)state;
    start_frames(512);
    add_windows(on_wall);
    while (frames.count < 1200)
        add_keypoints(unrelated_places(), 0, 0);
    assert_int_equal(verify(NULL).kind, LATCHPIPE_PAIR_NONE);
}

static void growth_gives_each_window_its_partner(void **state) {
    (void)state;
    start_frames(512);
    add_windows(on_wall);
    while (frames.count < 800)
        add_unique(anywhere_on_wall());
    assert_matches(verify(NULL), 0, 800);
}

static void unrelated_frames_are_no_pair(void **state) {
    (void)state;
    const int counts[] = {0, 1, 14, 15, 40, 1000};
    for (int i = 0; i < 2 * COUNT(counts); i++) {
        start_frames(512);
        while (frames.count < counts[i / 2])
            add_keypoints(unrelated_places(), i % 2 ? 0 : 1000 + frames.count, 8);
        assert_int_equal(verify(NULL).kind, LATCHPIPE_PAIR_NONE);
    }
}

/* A sixth of the picture, above `bottom`. The scene behind it shifts its first `shaken` keypoints a little.
 */
static void add_caption(int count, float bottom, int shaken) {
    for (int i = 0; i < count; i++) {
        latchpipe_point_pair place = random_place();
        place.y1 = place.y2 = bottom - place.y1 / 6;
        place.y2 += i < shaken ? 2.5f : 0;
        add_unique(place);
    }
}

static void a_caption_is_left_out(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        start_frames(512);
        add_caption(400, i % 2 ? 0.7f * HEIGHT : HEIGHT, i / 2 * 70);
        while (frames.count < 700)
            add_keypoints(unrelated_places(), 0, 0);
        assert_int_equal(verify(NULL).kind, LATCHPIPE_PAIR_NONE);
        while (frames.count < 1000)
            add_unique(anywhere_on_wall());
        assert_matches(verify(NULL), 700, 1000);
    }
}

/* A camera that stands still, and something that moves in a part of its picture, given in tenths. */
static int add_still_scene(int left, int top, int right, int bottom) {
    int still = 0;
    for (int moving = 0; moving < 2; moving++, still = still ? still : frames.count)
        for (int i = 0; i < 1200; i++) {
            latchpipe_point_pair at = random_place();
            int x = (int)(10 * at.x1 / WIDTH), y = (int)(10 * at.y1 / HEIGHT);
            if (moving == (x >= left && x < right && y >= top && y < bottom))
                add_unique(moving ? on_wall(at.x1, at.y1) : at);
        }
    return still;
}

static void a_turntables_background_is_left_out(void **state) {
    (void)state;
    start_frames(512);
    int still = add_still_scene(3, 2, 7, 8);
    assert_matches(verify(NULL), still, frames.count);
}

static void a_still_camera_keeps_its_matches(void **state) {
    (void)state;
    for (int passer_by = 0; passer_by < 3;
         passer_by++) { /* in tenths of the width, and so fifths of the middle */
        start_frames(512);
        int still = add_still_scene(4, 2, 4 + passer_by, 9), kept = 0;
        latchpipe_geometry geometry = verify(NULL);
        for (int i = 0; i < geometry.inliers; i++)
            kept += (int)matches[i].first < still;
        assert_int_equal(geometry.kind, LATCHPIPE_PAIR_PURE_TURN);
        assert_in_range(kept, still * 99 / 100, still);
    }
}

static void a_camera_that_creeps_keeps_its_matches(void **state) {
    (void)state;
    for (int quarters = 3; quarters < 11; quarters++) { /* of a pixel */
        start_frames(256);
        while (frames.count < 400) {
            latchpipe_point_pair at = random_place();
            at.x2 += (float)quarters / 4;
            add_unique(at);
        }
        assert_matches(verify(NULL), 0, 400);
    }
}

static void keypoints_that_are_no_numbers_do_no_harm(void **state) {
    (void)state;
    start_frames(512);
    while (frames.count < 600)
        add_unique(anywhere_on_wall());
    const float odd[] = {NAN, INFINITY, -1e30f, 1e6f};
    for (int i = 0; i < 8 * COUNT(odd); i++) {
        latchpipe_keypoint *keypoint = &frames.keypoints[i % 2][i];
        *(float *[]){&keypoint->x, &keypoint->y, &keypoint->size, &keypoint->angle}[i / 2 % 4] = odd[i / 8];
    }
    latchpipe_geometry geometry = verify(NULL);
    assert_in_range(geometry.inliers, 540, 600);
}

/* The checksum pins the bytes for every instruction set and device. Renew it only if verification is meant to
 * change. */
static void known_cameras_give_the_same_pose_everywhere(void **state) {
    (void)state;
    const latchpipe_camera camera = {.fx = 1000, .fy = 1000, .cx = 639.5, .cy = 479.5, .distortion = {1e-4}};
    start_frames(512);
    add_windows(on_wall);
    while (frames.count < 1000)
        add_unique(frames.count % 4 ? anywhere_on_wall() : unrelated_places());
    latchpipe_geometry geometry = verify((latchpipe_camera[]){camera, camera});
    assert_true(geometry.has_pose && geometry.translation[0] > 0.9999 && geometry.rotation[8] > 0.99999);
    const struct iovec parts[] = {{&geometry, sizeof geometry},
                                  {matches, geometry.inliers * sizeof *matches}};
    assert_int_equal(lp_checksum(parts, 2), 0xe146b561);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(right_matches_stay_and_wrong_ones_go),
        cmocka_unit_test(equal_windows_alone_are_no_pair),
        cmocka_unit_test(growth_gives_each_window_its_partner),
        cmocka_unit_test(unrelated_frames_are_no_pair),
        cmocka_unit_test(a_caption_is_left_out),
        cmocka_unit_test(a_turntables_background_is_left_out),
        cmocka_unit_test(a_still_camera_keeps_its_matches),
        cmocka_unit_test(a_camera_that_creeps_keeps_its_matches),
        cmocka_unit_test(keypoints_that_are_no_numbers_do_no_harm),
        cmocka_unit_test(known_cameras_give_the_same_pose_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
