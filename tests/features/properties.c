/* What features are for: a known change to an image gives the expected keypoints, and descriptors that still
 * match. */
#include "tests/support/scene.h"
#include "train/work.h"

#include <math.h>
#include <stdlib.h>

enum { WIDTH = 416, HEIGHT = 320, BUDGET = 400 };

static const scene_view plain = {WIDTH, HEIGHT, .zoom = 1, .gain = 1};

typedef struct agreement {
    double found;   /* the share of the keypoints that are found again, where they should be */
    double matched; /* the share of those whose nearest descriptor is the right one */
    double error, angle_error, size_error, distance; /* medians: pixels, degrees, a ratio's log2, bits */
} agreement;

static int nearest_descriptor(const found_features *set, const uint8_t *descriptor) {
    int nearest = 0;
    for (int i = 1; i < set->count; i++)
        if (hamming(descriptor, set->descriptors[i]) < hamming(descriptor, set->descriptors[nearest]))
            nearest = i;
    return nearest;
}

static double distance_to(const latchpipe_keypoint *keypoint, point at) {
    return hypot(keypoint->x - at.x, keypoint->y - at.y);
}

/* Compares the keypoints of `first`, seen in `from`, that lie at least `margin` inside the other view. */
static agreement compare(const found_features *first, scene_view from, const found_features *second,
                         scene_view to, double margin) {
    double errors[4][SCENE_MAX_KEYPOINTS];
    int visible = 0, found = 0, matched = 0;
    double zoom = to.zoom / from.zoom;
    for (int i = 0; i < first->count; i++) {
        const latchpipe_keypoint *keypoint = &first->keypoints[i];
        point at = scene_to_view(to, view_to_scene(from, (point){keypoint->x, keypoint->y}));
        if (at.x < margin || at.y < margin || at.x > to.width - margin || at.y > to.height - margin)
            continue;
        visible++;
        int j = nearest_descriptor(second, first->descriptors[i]);
        double tolerance = 1.5 * (1 << keypoint->octave) * fmax(zoom, 1);
        bool right = distance_to(&second->keypoints[j], at) < tolerance;
        for (int other = 0; other < second->count && !right; other++)
            if (distance_to(&second->keypoints[other], at) < distance_to(&second->keypoints[j], at))
                j = other;
        const latchpipe_keypoint *partner = &second->keypoints[j];
        if (distance_to(partner, at) >= tolerance)
            continue;
        matched += right;
        errors[0][found] = distance_to(partner, at);
        errors[1][found] =
            fabs(remainder(partner->angle - keypoint->angle - (to.degrees - from.degrees), 360));
        errors[2][found] = fabs(log2(partner->size / keypoint->size / zoom));
        errors[3][found++] = hamming(first->descriptors[i], second->descriptors[j]);
    }
    assert_true(found > 50);
    agreement result = {(double)found / visible,  (double)matched / found,  median(errors[0], found),
                        median(errors[1], found), median(errors[2], found), median(errors[3], found)};
    print_message("found %.2f, matched %.2f; %.3f px, %.1f degrees, size %.3f, %.0f bits\n", result.found,
                  result.matched, result.error, result.angle_error, result.size_error, result.distance);
    return result;
}

static agreement compare_views(scene_view from, scene_view to, latchpipe_settings settings) {
    found_features *first = extract_view(from, settings), *second = extract_view(to, settings);
    agreement result = compare(first, from, second, to, 16);
    free(first);
    free(second);
    return result;
}

static void keypoints_follow_a_subpixel_shift(void **state) {
    (void)state;
    const point shifts[] = {{0.5, 0.5}, {0.3, -0.2}, {7.75, 3.1}};
    for (int i = 0; i < COUNT(shifts); i++) {
        scene_view shifted = plain;
        shifted.shift = shifts[i];
        agreement result = compare_views(plain, shifted, with_budget(BUDGET));
        assert_true(result.found > 0.9 && result.matched > 0.93);
        assert_true(result.error < 0.1 && result.angle_error < 1.5 && result.distance < 30);
    }
}

static void angles_follow_a_rotation_clockwise(void **state) {
    (void)state;
    const double angles[] = {10, 45, 90, 200};
    for (int i = 0; i < COUNT(angles); i++) {
        scene_view turned = plain;
        turned.degrees = angles[i];
        agreement result = compare_views(plain, turned, with_budget(BUDGET));
        assert_true(result.found > 0.8 && result.matched > 0.9);
        assert_true(result.error < 0.2 && result.angle_error < 2.5 && result.distance < 40);
    }
}

static void sizes_follow_a_zoom(void **state) {
    (void)state;
    const double zooms[] = {1.15, 1.41, 2};
    for (int i = 0; i < COUNT(zooms); i++) {
        scene_view near = plain;
        near.zoom = zooms[i];
        agreement result = compare_views(plain, near, with_budget(BUDGET));
        assert_true(result.found > 0.6 && result.matched > 0.7);
        assert_true(result.size_error < 0.25 && result.angle_error < 6);
    }
}

static void a_dim_view_fills_the_budget_with_the_same_features(void **state) {
    (void)state;
    scene_view dim = plain;
    dim.gain = 0.25;
    found_features *first = extract_view(plain, with_budget(BUDGET)),
                   *second = extract_view(dim, with_budget(BUDGET));
    assert_int_equal(second->count, BUDGET);
    agreement result = compare(first, plain, second, dim, 0);
    assert_true(result.found > 0.95 && result.matched > 0.95 && result.error < 0.06 && result.distance < 25);
    free(first);
    free(second);
}

static void upright_keypoints_have_no_angle_and_still_match(void **state) {
    (void)state;
    latchpipe_settings settings = with_budget(BUDGET);
    settings.upright = true;
    scene_view moved = plain;
    moved.degrees = 4;
    agreement result = compare_views(plain, moved, settings);
    assert_true(result.matched > 0.95 && result.angle_error == 4);
}

static void keypoints_persist_under_noise_and_compression(void **state) {
    (void)state;
    scene_view frames[2] = {plain, plain};
    for (int i = 0; i < 2; i++)
        frames[i].noise = 3, frames[i].seed = i, frames[i].quality = 60 + 5 * i;
    agreement result = compare_views(frames[0], frames[1], with_budget(BUDGET));
    assert_true(result.found > 0.8 && result.matched > 0.9 && result.error < 0.3);
}

static void noise_and_compression_alone_give_next_to_nothing(void **state) {
    (void)state;
    const struct {
        double noise;
        int quality;
    } cases[] = {{0, 0}, {1, 0}, {3, 0}, {6, 0}, {2, 75}, {2, 30}};
    for (int i = 0; i < COUNT(cases); i++) {
        scene_view blank = {WIDTH, HEIGHT, .zoom = 1, .noise = cases[i].noise, .quality = cases[i].quality};
        found_features *features = extract_view(blank, with_budget(BUDGET));
        assert_in_range(features->count, 0, BUDGET / 40);
        free(features);
    }
}

/* The second view is the middle of the first, so its border cuts through what the first describes whole. */
static void rows_near_the_border_describe_their_own_keypoints(void **state) {
    (void)state;
    scene_view strip = plain;
    strip.height = 64;
    found_features *part = extract_view(strip, with_budget(SCENE_MAX_KEYPOINTS));
    found_features *whole = extract_view(plain, with_budget(SCENE_MAX_KEYPOINTS));
    agreement result = compare(part, strip, whole, plain, 0);
    assert_true(result.found > 0.6 && result.matched > 0.88);
    free(part);
    free(whole);
}

static void max_size_reports_full_size_coordinates(void **state) {
    (void)state;
    scene_view large = {WIDTH * 5 / 2, HEIGHT * 5 / 2, .zoom = 2.5, .gain = 1};
    latchpipe_settings settings = with_budget(BUDGET);
    settings.max_size = WIDTH;
    found_features *small = extract_view(plain, settings), *shrunk = extract_view(large, settings);
    agreement result = compare(small, plain, shrunk, large, 0);
    assert_true(result.found > 0.9 && result.matched > 0.95 && result.error < 0.2 &&
                result.size_error < 0.03);
    free(small);
    free(shrunk);
}

/* One round blob at a time, at seeded places. */
static void coordinates_have_no_bias_at_any_octave(void **state) {
    (void)state;
    enum { TRIALS = 8 };
    uint64_t seed = 1;
    for (int octave = 0; octave < 6; octave++) {
        int pixel = 1 << octave, side = 36 * pixel + 1;
        uint8_t *pixels = malloc((size_t)side * side);
        point bias = {0, 0};
        for (int trial = 0; trial < TRIALS; trial++) {
            point at = {pixel * (17 + random_below(&seed, 1000) / 500.0),
                        pixel * (17 + random_below(&seed, 1000) / 500.0)};
            for (int y = 0; y < side; y++)
                for (int x = 0; x < side; x++)
                    pixels[y * side + x] = (uint8_t)(30.5 + 200 * exp(-(pow(x - at.x, 2) + pow(y - at.y, 2)) /
                                                                      (2 * pow(2.5 * pixel, 2))));
            found_features *features = extract_pixels(pixels, side, side, with_budget(1));
            assert_int_equal(features->keypoints[0].octave, octave);
            assert_true(distance_to(&features->keypoints[0], at) < 0.06 * pixel);
            bias.x += (features->keypoints[0].x - at.x) / TRIALS;
            bias.y += (features->keypoints[0].y - at.y) / TRIALS;
            free(features);
        }
        assert_true(hypot(bias.x, bias.y) < 0.02 * pixel);
        free(pixels);
    }
}

static void every_bit_varies_and_256_bits_are_the_first_half(void **state) {
    (void)state;
    latchpipe_settings settings = with_budget(SCENE_MAX_KEYPOINTS);
    found_features *full = extract_view(plain, settings);
    int balanced = 0;
    for (int bit = 0; bit < 512; bit++) {
        int set = 0;
        for (int i = 0; i < full->count; i++)
            set += full->descriptors[i][bit / 8] >> bit % 8 & 1;
        assert_in_range(100 * set / full->count, 1,
                        98); /* this scene is far more uniform than photographs are */
        balanced += abs(100 * set / full->count - 50) <= 25;
    }
    assert_true(balanced > 512 * 3 / 4);
    settings.bits = 256;
    found_features *half = extract_view(plain, settings);
    assert_int_equal(half->count, full->count);
    assert_memory_equal(half->keypoints, full->keypoints, full->count * sizeof *full->keypoints);
    for (int i = 0; i < full->count; i++)
        assert_memory_equal(half->descriptors[i], full->descriptors[i], 256 / 8);
    free(full);
    free(half);
}

/* The image is black under the mask too, as a fisheye's corners are, so the mask's edge is its strongest
 * feature. */
static void a_mask_keeps_keypoints_off_its_black_and_its_edge(void **state) {
    (void)state;
    enum { RADIUS = 140, MASKED_BUDGET = 150 };
    const point centre = {WIDTH / 2.0, HEIGHT / 2.0};
    uint8_t *pixels = render_view(plain), *mask = malloc((size_t)WIDTH * HEIGHT);
    for (int y = 0; y < HEIGHT; y++) {
        for (int x = 0; x < WIDTH; x++) {
            mask[y * WIDTH + x] = hypot(x - centre.x, y - centre.y) < RADIUS;
            pixels[y * WIDTH + x] *= mask[y * WIDTH + x];
        }
    }
    latchpipe_settings settings = with_budget(MASKED_BUDGET);
    settings.mask = &(latchpipe_image){mask, WIDTH, HEIGHT, .stride = WIDTH};
    for (settings.max_size = 0; settings.max_size <= 333; settings.max_size += 333) {
        found_features *features = extract_pixels(pixels, WIDTH, HEIGHT, settings);
        assert_int_equal(features->count, MASKED_BUDGET);
        for (int i = 0; i < features->count; i++)
            assert_true(distance_to(&features->keypoints[i], centre) <
                        RADIUS - (6 << features->keypoints[i].octave));
        free(features);
    }
    free(pixels);
    free(mask);
}

static void a_checkerboard_gives_keypoints_from_the_whole_frame(void **state) {
    (void)state;
    uint8_t *pixels = malloc((size_t)WIDTH * HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        pixels[i] = (i % WIDTH / 5 + i / WIDTH / 5) % 2 * UINT8_MAX;
    found_features *features = extract_pixels(pixels, WIDTH, HEIGHT, with_budget(BUDGET));
    int regions[4][4] = {{0}};
    for (int i = 0; i < features->count; i++)
        regions[(int)features->keypoints[i].y * 4 / HEIGHT][(int)features->keypoints[i].x * 4 / WIDTH]++;
    for (int i = 0; i < 16; i++)
        assert_in_range(regions[i / 4][i % 4], BUDGET / 32, BUDGET / 8);
    free(features);
    free(pixels);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keypoints_follow_a_subpixel_shift),
        cmocka_unit_test(angles_follow_a_rotation_clockwise),
        cmocka_unit_test(sizes_follow_a_zoom),
        cmocka_unit_test(a_dim_view_fills_the_budget_with_the_same_features),
        cmocka_unit_test(upright_keypoints_have_no_angle_and_still_match),
        cmocka_unit_test(keypoints_persist_under_noise_and_compression),
        cmocka_unit_test(noise_and_compression_alone_give_next_to_nothing),
        cmocka_unit_test(rows_near_the_border_describe_their_own_keypoints),
        cmocka_unit_test(max_size_reports_full_size_coordinates),
        cmocka_unit_test(coordinates_have_no_bias_at_any_octave),
        cmocka_unit_test(every_bit_varies_and_256_bits_are_the_first_half),
        cmocka_unit_test(a_mask_keeps_keypoints_off_its_black_and_its_edge),
        cmocka_unit_test(a_checkerboard_gives_keypoints_from_the_whole_frame),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
