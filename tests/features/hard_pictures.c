/* Dark, deep, large, leafy and raw pictures get the keypoints that an ordinary one does, and the budget is
 * spent on points that are spread out and keep their angles. */
#include "tests/support/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 416, HEIGHT = 320, PIXELS = WIDTH * HEIGHT, BUDGET = 400 };

static const scene_view plain = {WIDTH, HEIGHT, .zoom = 1, .gain = 1};

static double distance_between(const latchpipe_keypoint *a, const latchpipe_keypoint *b) {
    return hypotf(a->x - b->x, a->y - b->y);
}

/* The keypoint of `set` that is nearest to `keypoint`, other than itself. */
static const latchpipe_keypoint *nearest_to(const found_features *set, const latchpipe_keypoint *keypoint) {
    const latchpipe_keypoint *nearest = NULL;
    for (const latchpipe_keypoint *other = set->keypoints; other < set->keypoints + set->count; other++)
        if (other != keypoint &&
            (!nearest || distance_between(other, keypoint) < distance_between(nearest, keypoint)))
            nearest = other;
    assert_non_null(nearest);
    return nearest;
}

/* The share of the plain view's features that `found` has too: within a pixel, and an eighth of the bits. */
static double share_of_plain(const found_features *found) {
    found_features *expected = extract_view(plain, with_budget(BUDGET));
    int same = 0;
    for (int i = 0; i < expected->count; i++) {
        const latchpipe_keypoint *partner = nearest_to(found, &expected->keypoints[i]);
        same += distance_between(partner, &expected->keypoints[i]) < 1 &&
                hamming(found->descriptors[partner - found->keypoints], expected->descriptors[i]) < 64;
    }
    double share = (double)same / expected->count;
    print_message("%d keypoints, %.2f of the plain view's\n", found->count, share);
    free(expected);
    return share;
}

static void dark_and_hazy_frames_keep_their_features(void **state) {
    (void)state;
    const int offsets[] = {-114, 0, 100};
    for (int i = 0; i < COUNT(offsets); i++) {
        uint8_t *pixels = render_view((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 0.08});
        for (int at = 0; at < PIXELS; at++)
            pixels[at] = (uint8_t)(pixels[at] + offsets[i]);
        found_features *found = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(BUDGET));
        assert_true(found->count == BUDGET && share_of_plain(found) > 0.8);
        free(found);
        free(pixels);
    }
}

/* The lamp leaves no room for a gain, so this is the lower floor's work alone. */
static void a_lamp_does_not_blind_a_dark_frame(void **state) {
    (void)state;
    uint8_t *pixels = render_view((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 0.08});
    for (int at = 0; at < PIXELS; at++)
        pixels[at] = at % WIDTH < 30 && at / WIDTH < 30 ? UINT8_MAX : (uint8_t)(pixels[at] - 110);
    found_features *found = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(BUDGET));
    assert_true(found->count == BUDGET && share_of_plain(found) > 0.5);
    free(found);
    free(pixels);
}

static double mean_response(const found_features *found) {
    double sum = 0;
    for (int i = 0; i < found->count; i++)
        sum += found->keypoints[i].response;
    return sum / found->count;
}

/* The fade crosses every step of the pyramid's gain. */
static void responses_follow_a_fade_without_jumps(void **state) {
    (void)state;
    double first = 0;
    scene_view view = plain;
    for (int step = 0; step < 8; step++) {
        view.gain = pow(0.7, step);
        found_features *found = extract_view(view, with_budget(BUDGET));
        double response = mean_response(found) / view.gain;
        first = first > 0 ? first : response;
        assert_true(found->count == BUDGET && fabs(response / first - 1) < 0.05);
        free(found);
    }
}

/* The view as 16-bit samples, `black + step * pixel`, with a few that are hot or dead. */
static found_features *extract_deep(scene_view view, int black, int step) {
    uint8_t *pixels = render_view(view);
    uint16_t *samples = malloc(PIXELS * sizeof *samples);
    for (int at = 0; at < PIXELS; at++)
        samples[at] = (uint16_t)(black + step * pixels[at]);
    for (int i = 0; i < 6; i++)
        samples[random_below(&view.seed, PIXELS)] = i % 2 ? UINT16_MAX : 0;
    latchpipe_image image = {samples, WIDTH, HEIGHT, WIDTH * sizeof *samples, .depth = 16};
    found_features *found = extract_image(&image, with_budget(BUDGET));
    free(samples);
    free(pixels);
    return found;
}

static void any_part_of_a_16_bit_range_serves_and_is_steady(void **state) {
    (void)state;
    const int ranges[][2] = {{6743, 1}, {0, 4}, {0, 16}, {65000, 2}};
    for (int i = 0; i < COUNT(ranges); i++) {
        scene_view next = plain;
        next.shift = (point){1.5, 0.7};
        next.seed = 1;
        found_features *found = extract_deep(plain, ranges[i][0], ranges[i][1]);
        found_features *later = extract_deep(next, ranges[i][0], ranges[i][1]);
        assert_true(found->count == BUDGET && share_of_plain(found) > 0.85);
        assert_true(fabs(mean_response(later) / mean_response(found) - 1) < 0.08);
        free(found);
        free(later);
    }
}

static void stretched_noise_gives_next_to_nothing(void **state) {
    (void)state;
    const double deviations[] = {0.5, 3, 25};
    for (int i = 0; i < COUNT(deviations); i++) {
        found_features *found =
            extract_deep((scene_view){WIDTH, HEIGHT, .zoom = 1, .noise = deviations[i]}, 7000, 1);
        assert_in_range(found->count, 0, BUDGET / 40 + 6);
        free(found);
    }
}

static void a_bayer_mosaic_is_not_noise(void **state) {
    (void)state;
    const double sensitivities[2][2] = {{0.5, 1}, {1, 0.6}};
    uint8_t *pixels = render_view((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 0.2});
    for (int at = 0; at < PIXELS; at++)
        pixels[at] = (uint8_t)lround(pixels[at] * sensitivities[at / WIDTH % 2][at % 2]);
    found_features *found = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(BUDGET));
    assert_true(found->count == BUDGET && share_of_plain(found) > 0.8);
    free(found);
    free(pixels);
}

/* The left half is fine, bright and busy, and the right half has a quarter of its contrast. */
static void foliage_leaves_a_quarter_of_the_budget(void **state) {
    (void)state;
    enum { LEAFY_BUDGET = PIXELS / 200 };
    uint8_t *leaves = render_view((scene_view){WIDTH, HEIGHT, .zoom = 0.6, .gain = 1.6, .noise = 8});
    uint8_t *pixels = render_view((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 0.4});
    for (int y = 0; y < HEIGHT; y++)
        memcpy(pixels + y * WIDTH, leaves + y * WIDTH, WIDTH / 2);
    found_features *found = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(LEAFY_BUDGET));
    int right = 0;
    for (int i = 0; i < found->count; i++)
        right += found->keypoints[i].x > WIDTH / 2.0;
    assert_in_range(right, LEAFY_BUDGET / 4, LEAFY_BUDGET / 2);
    free(found);
    free(pixels);
    free(leaves);
}

/* The same texture, repeated, fills a frame of two megapixels and one of nine. */
static void a_large_frame_spends_its_budget_on_coarser_octaves(void **state) {
    (void)state;
    uint8_t *tile = render_view(plain);
    for (int zoom = 1; zoom <= 2; zoom++) {
        int width = 2000 * zoom, height = 1125 * zoom, finest = 0;
        uint8_t *pixels = malloc((size_t)width * height);
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                pixels[y * width + x] = tile[y % HEIGHT * WIDTH + x % WIDTH];
        found_features *found = extract_pixels(pixels, width, height, with_budget(SCENE_MAX_KEYPOINTS));
        for (int i = 0; i < found->count; i++)
            finest += found->keypoints[i].octave == 0;
        assert_int_equal(found->count, SCENE_MAX_KEYPOINTS);
        assert_true(zoom == 1 ? finest > found->count / 2 : finest < found->count / 10);
        free(found);
        free(pixels);
    }
    free(tile);
}

static void a_small_budget_covers_the_frame_beside_a_chessboard(void **state) {
    (void)state;
    enum { SMALL_BUDGET = 150, BOARD = 120 };
    uint8_t *pixels = render_view((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 0.7});
    for (int y = 0; y < BOARD; y++)
        for (int x = 0; x < BOARD; x++)
            pixels[(y + 60) * WIDTH + x + 60] = (x / 8 + y / 8) % 2 ? 200 : 60;
    found_features *found = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(SMALL_BUDGET));
    bool regions[6][8] = {{false}};
    int covered = 0;
    for (int i = 0; i < found->count; i++) {
        bool *region =
            &regions[(int)found->keypoints[i].y * 6 / HEIGHT][(int)found->keypoints[i].x * 8 / WIDTH];
        covered += !*region;
        *region = true;
    }
    assert_in_range(covered, 44, 48);
    free(found);
    free(pixels);
}

/* The budget is more than the view can fill, so nothing but the rule against repeats keeps them out. */
static void keypoints_do_not_repeat_each_other(void **state) {
    (void)state;
    found_features *found =
        extract_view((scene_view){WIDTH, HEIGHT, .zoom = 2, .gain = 1}, with_budget(SCENE_MAX_KEYPOINTS));
    int repeats = 0;
    for (int i = 0; i < found->count; i++)
        repeats += distance_between(nearest_to(found, &found->keypoints[i]), &found->keypoints[i]) < 3;
    assert_in_range(found->count, 300, SCENE_MAX_KEYPOINTS - 1);
    assert_in_range(repeats, 0, found->count / 12);
    free(found);
}

static void assert_few_turn(double zoom, int budget) {
    enum { FRAMES = 7 };
    int all = 0, kept = 0, turned = 0;
    found_features *frames[FRAMES];
    for (int i = 0; i < FRAMES; i++)
        frames[i] = extract_view((scene_view){WIDTH, HEIGHT, .zoom = zoom, .gain = 1, .noise = 3, .seed = i},
                                 with_budget(budget));
    for (int i = 1; i < FRAMES; i++) {
        all += frames[i]->count;
        for (int row = 0; row < frames[i]->count; row++) {
            const latchpipe_keypoint *now = &frames[i]->keypoints[row],
                                     *before = nearest_to(frames[i - 1], now);
            if (distance_between(now, before) >= 1)
                continue;
            kept++;
            turned += fabs(remainder(now->angle - before->angle, 360)) > 30;
        }
    }
    print_message("%d of %d turned\n", turned, kept);
    assert_true(all >= (FRAMES - 1) * BUDGET && kept > all * 8 / 10 && turned * 1000 <= kept * 8);
    for (int i = 0; i < FRAMES; i++)
        free(frames[i]);
}

/* The second view has too few peaks to fill its budget. */
static void few_keypoints_turn_before_a_still_camera(void **state) {
    (void)state;
    assert_few_turn(1, BUDGET);
    assert_few_turn(1.5, SCENE_MAX_KEYPOINTS);
}

/* Round dots have no sure angle. The dimmer ones get a gain. */
static void every_dot_of_a_calibration_target_is_kept(void **state) {
    (void)state;
    enum { PITCH = 32, RADIUS = 4 };
    uint8_t *pixels = malloc(PIXELS);
    for (int contrast = 200; contrast > 20; contrast /= 2) {
        for (int at = 0; at < PIXELS; at++) {
            double distance = hypot(at % WIDTH % PITCH - PITCH / 2.0, at / WIDTH % PITCH - PITCH / 2.0);
            pixels[at] = (uint8_t)(220 - (distance <= RADIUS) * contrast);
        }
        found_features *found = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(SCENE_MAX_KEYPOINTS));
        for (int y = PITCH / 2; y < HEIGHT; y += PITCH) {
            for (int x = PITCH / 2; x < WIDTH; x += PITCH) {
                latchpipe_keypoint dot = {.x = (float)x, .y = (float)y};
                assert_true(distance_between(nearest_to(found, &dot), &dot) < 0.5);
            }
        }
        free(found);
    }
    free(pixels);
}

/* Grain that comes in patches is texture, and hides fewer keypoints than the same grain does everywhere. */
static void patchy_texture_is_not_taken_for_noise(void **state) {
    (void)state;
    scene_view view = {WIDTH, HEIGHT, .zoom = 1, .gain = 0.4};
    uint8_t *patchy = render_view(view);
    view.noise = 12;
    uint8_t *even = render_view(view);
    for (int y = 0; y < HEIGHT; y++)
        memcpy(patchy + y * WIDTH, even + y * WIDTH, WIDTH / 2);
    int near_edge[2] = {0}; /* keypoints in the two columns of cells beside the smooth half */
    for (int i = 0; i < 2; i++) {
        found_features *found =
            extract_pixels(i ? patchy : even, WIDTH, HEIGHT, with_budget(SCENE_MAX_KEYPOINTS));
        for (int row = 0; row < found->count; row++)
            near_edge[i] += found->keypoints[row].x > WIDTH * 0.375 && found->keypoints[row].x < WIDTH * 0.47;
        free(found);
    }
    print_message("%d keypoints in even grain, %d in a patch\n", near_edge[0], near_edge[1]);
    assert_true(near_edge[1] > near_edge[0] * 5 / 4);
    free(patchy);
    free(even);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(dark_and_hazy_frames_keep_their_features),
        cmocka_unit_test(a_lamp_does_not_blind_a_dark_frame),
        cmocka_unit_test(responses_follow_a_fade_without_jumps),
        cmocka_unit_test(any_part_of_a_16_bit_range_serves_and_is_steady),
        cmocka_unit_test(stretched_noise_gives_next_to_nothing),
        cmocka_unit_test(a_bayer_mosaic_is_not_noise),
        cmocka_unit_test(foliage_leaves_a_quarter_of_the_budget),
        cmocka_unit_test(a_large_frame_spends_its_budget_on_coarser_octaves),
        cmocka_unit_test(a_small_budget_covers_the_frame_beside_a_chessboard),
        cmocka_unit_test(keypoints_do_not_repeat_each_other),
        cmocka_unit_test(few_keypoints_turn_before_a_still_camera),
        cmocka_unit_test(every_dot_of_a_calibration_target_is_kept),
        cmocka_unit_test(patchy_texture_is_not_taken_for_noise),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
