/* Describing the caller's own keypoints, on the CPU or, with the argument "cuda", on a GPU. */
#include "tests/support/scene.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 400, HEIGHT = 300, ROW = 64 };

static latchpipe_device device;
static const scene_view plain = {WIDTH, HEIGHT, .zoom = 1, .gain = 1};
static latchpipe_image image = {.width = WIDTH, .height = HEIGHT, .stride = WIDTH};

static latchpipe_extractor *open_on_device(latchpipe_settings settings) {
    settings.device = device;
    return open_extractor(settings);
}

static latchpipe_features describe(latchpipe_extractor *extractor, const latchpipe_image *frame,
                                   const latchpipe_keypoint *keypoints, int count) {
    latchpipe_features features;
    latchpipe_error error;
    assert_status(latchpipe_extractor_describe(extractor, frame, keypoints, count, &features, &error),
                  LATCHPIPE_OK, &error);
    assert_int_equal(features.count, count);
    return features;
}

static void assert_same_rows(latchpipe_features features, const found_features *expected, int bits) {
    assert_memory_equal(features.keypoints, expected->keypoints,
                        expected->count * sizeof *features.keypoints);
    for (int i = 0; i < expected->count; i++)
        assert_memory_equal(features.descriptors + i * bits / 8, expected->descriptors[i], bits / 8);
}

static void the_detectors_keypoints_get_the_detectors_descriptors(void **state) {
    (void)state;
    latchpipe_settings options[] = {with_budget(2000), with_budget(2000), with_budget(2000),
                                    with_budget(2000)};
    options[1].upright = true;
    options[2].bits = 256;
    options[3].max_size = WIDTH / 2;
    for (int i = 0; i < COUNT(options); i++) {
        found_features *own = extract_view(plain, options[i]);
        assert_true(own->count > 100);
        latchpipe_extractor *extractor = open_on_device(options[i]);
        latchpipe_features features;
        assert_int_equal(latchpipe_extractor_extract(extractor, &image, &features, NULL), LATCHPIPE_OK);
        for (int again = 0; again < 2; again++) { /* each time from the extractor's own memory */
            features = describe(extractor, &image, features.keypoints, features.count);
            assert_same_rows(features, own, options[i].bits);
        }
        latchpipe_extractor_close(extractor);
        free(own);
    }
}

static void a_missing_angle_is_the_detectors_and_the_octave_is_not_read(void **state) {
    (void)state;
    found_features *own = extract_view(plain, with_budget(500));
    latchpipe_keypoint given[500];
    for (int i = 0; i < own->count; i++) {
        own->keypoints[i].octave = i % 2 ? INT32_MIN : 0x7fffff;
        given[i] = own->keypoints[i];
        given[i].angle = -1;
    }
    latchpipe_extractor *extractor = open_on_device(with_budget(1));
    assert_same_rows(describe(extractor, &image, given, own->count), own, 512);
    latchpipe_extractor_close(extractor);
    free(own);
}

static void sizes_angles_and_places_out_of_range_mean_what_the_manual_says(void **state) {
    (void)state;
    const latchpipe_keypoint pairs[][2] = {
        {{99, 88, .size = 0}, {99, 88, .size = 64}},
        {{99, 88, .size = -5}, {99, 88, .size = 64}},
        {{99, 88, .size = 7}, {99, 88, .size = 64}},
        {{99, 88, .size = 16}, {99, 88, .size = 32}},
        {{99, 88, .size = FLT_MAX}, {99, 88, .size = 5000}},
        {{99, 88, 64, .angle = -90}, {99, 88, 64, .angle = 270}},
        {{99, 88, 64, .angle = 750}, {99, 88, 64, .angle = 30}},
        {{-FLT_MAX, 88, .size = 64}, {-200, 88, .size = 64}},
        {{99, FLT_MAX, .size = 64}, {99, HEIGHT + 200, .size = 64}},
    };
    latchpipe_extractor *extractor = open_on_device(with_budget(1));
    for (int i = 0; i < COUNT(pairs); i++) {
        latchpipe_features features = describe(extractor, &image, pairs[i], 2);
        assert_int_equal(hamming(features.descriptors, features.descriptors + ROW), 0);
        assert_memory_equal(features.keypoints, &pairs[i][pairs[i][0].size <= 0], sizeof **pairs);
    }
    latchpipe_extractor_close(extractor);
}

/* The points are on a grid, so nothing in the image marks them. */
static void given_shapes_follow_a_turn_and_a_zoom(void **state) {
    (void)state;
    enum { SIDE = 10, POINTS = SIDE * SIDE, STEP = 12, SIZE = 50 };
    scene_view views[] = {plain, {WIDTH, HEIGHT, .zoom = 1.5, .degrees = 40, .gain = 1}};
    uint8_t rows[2][POINTS][ROW];
    latchpipe_extractor *extractor = open_on_device(with_budget(1));
    for (int side = 0; side < 2; side++) {
        latchpipe_keypoint given[POINTS];
        for (int i = 0; i < POINTS; i++) {
            int x = (i % SIDE - SIDE / 2) * STEP, y = (i / SIDE - SIDE / 2) * STEP;
            point at = scene_to_view(views[side], (point){x, y});
            given[i] = (latchpipe_keypoint){(float)at.x, (float)at.y, (float)(SIZE * views[side].zoom),
                                            .angle = (float)views[side].degrees};
        }
        latchpipe_image view = image;
        view.pixels = render_view(views[side]);
        memcpy(rows[side], describe(extractor, &view, given, POINTS).descriptors, sizeof *rows);
        free((void *)view.pixels);
    }
    for (int i = 0; i < POINTS; i++)
        for (int other = 0; other < POINTS; other++)
            assert_true(other == i || hamming(rows[0][i], rows[1][i]) < hamming(rows[0][i], rows[1][other]));
    latchpipe_extractor_close(extractor);
}

static float random_float(uint64_t *seed, float low, float high) {
    const float odd[] = {-1, 0, FLT_MAX, -FLT_MAX, FLT_TRUE_MIN, 1e9f};
    if (random_below(seed, 10) == 0)
        return odd[random_below(seed, COUNT(odd))];
    return low + (high - low) * (float)random_below(seed, 1 << 20) / (1 << 20);
}

/* The CPU describes the same keypoints in reverse, so a row depends on neither its place nor the device. */
static void check_any_keypoints(latchpipe_extractor *extractor, latchpipe_extractor *cpu,
                                const latchpipe_image *frame, int count, uint64_t *seed) {
    latchpipe_keypoint *given = calloc(2 * count + 1, sizeof *given), *reversed = given + count;
    for (int i = 0; i < count; i++) {
        given[i].x = random_float(seed, -40, WIDTH + 40);
        given[i].y = random_float(seed, -40, HEIGHT + 40);
        given[i].size = random_float(seed, 1, i % 8 ? 150 : 3000);
        given[i].angle = random_float(seed, -400, 800);
        given[i].octave = i;
        reversed[count - 1 - i] = given[i];
    }
    latchpipe_features found = describe(extractor, frame, given, count);
    latchpipe_features expected = describe(cpu, frame, reversed, count);
    for (int i = 0; i < count; i++) {
        assert_true(found.keypoints[i].x == given[i].x && found.keypoints[i].octave == i);
        assert_memory_equal(&found.keypoints[i], &expected.keypoints[count - 1 - i], sizeof *given);
        assert_memory_equal(found.descriptors + i * ROW, expected.descriptors + (count - 1 - i) * ROW, ROW);
    }
    free(given);
}

static void any_keypoints_come_back_row_for_row(void **state) {
    (void)state;
    int most = device == LATCHPIPE_DEVICE_CUDA ? LATCHPIPE_MAX_KEYPOINTS : 5000;
    const struct {
        int width, height, count;
    } cases[] = {{WIDTH, HEIGHT, 0}, {WIDTH, HEIGHT, 33}, {WIDTH, HEIGHT, 1025}, {1, 1, 17},
                 {17, HEIGHT, 500},  {321, 241, 1},       {321, 241, most},      {321, 241, 0}};
    uint64_t seed = 1;
    for (int shrunk = 0; shrunk < 2; shrunk++) {
        latchpipe_settings settings = with_budget(10);
        settings.max_size = shrunk ? 233 : 0;
        settings.mask = &(latchpipe_image){"", 1, 1, .stride = 1};
        latchpipe_extractor *extractor = open_on_device(settings), *cpu = open_extractor(settings);
        for (int i = 0; i < COUNT(cases); i++) {
            latchpipe_image frame = {image.pixels, cases[i].width, cases[i].height, WIDTH,
                                     .orientation = 1 + i};
            check_any_keypoints(extractor, cpu, &frame, cases[i].count / (shrunk ? 16 : 1), &seed);
        }
        latchpipe_extractor_close(extractor);
        latchpipe_extractor_close(cpu);
    }
}

static void assert_refused(latchpipe_extractor *extractor, const latchpipe_keypoint *keypoints, int count,
                           const char *complaint) {
    latchpipe_features features;
    latchpipe_error error;
    assert_status(latchpipe_extractor_describe(extractor, &image, keypoints, count, &features, &error),
                  LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_contains(error.message, complaint);
}

static void wrong_keypoints_are_named(void **state) {
    (void)state;
    const latchpipe_keypoint wrong[] = {{.x = NAN}, {.y = INFINITY}, {.size = -INFINITY}, {.angle = NAN}};
    latchpipe_extractor *extractor = open_on_device(with_budget(10));
    for (int i = 0; i < COUNT(wrong); i++)
        assert_refused(extractor, (latchpipe_keypoint[3]){[2] = wrong[i]}, 3, "row 2 is not finite");
    assert_refused(extractor, wrong, -1, "from 0 to 1000000");
    assert_refused(extractor, wrong, LATCHPIPE_MAX_KEYPOINTS + 1, "from 0 to 1000000");
    assert_refused(extractor, NULL, 1, "no keypoints");
    describe(extractor, &image, NULL, 0);
    assert_int_equal(latchpipe_extractor_send(extractor, &image, NULL), LATCHPIPE_OK);
    assert_refused(extractor, NULL, 0, "in flight");
    latchpipe_extractor_close(extractor);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    image.pixels = render_view(plain);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_detectors_keypoints_get_the_detectors_descriptors),
        cmocka_unit_test(a_missing_angle_is_the_detectors_and_the_octave_is_not_read),
        cmocka_unit_test(sizes_angles_and_places_out_of_range_mean_what_the_manual_says),
        cmocka_unit_test(given_shapes_follow_a_turn_and_a_zoom),
        cmocka_unit_test(any_keypoints_come_back_row_for_row),
        cmocka_unit_test(wrong_keypoints_are_named),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    free((void *)image.pixels);
    return failures;
}
