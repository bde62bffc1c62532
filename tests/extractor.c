/* The public extractor's contract, on the CPU or, with the argument "cuda", on a GPU. */
#include "detect/ingest.h"
#include "tests/scene.h"

#include <stdlib.h>

static latchpipe_settings settings;

static latchpipe_extractor *open_extractor(latchpipe_settings with) {
    latchpipe_extractor *extractor;
    latchpipe_error error;
    assert_status(latchpipe_extractor_open(&with, &extractor, &error), LATCHPIPE_OK, &error);
    return extractor;
}

static void assert_receives(latchpipe_extractor *extractor, const found_features *expected, int width,
                            int height) {
    latchpipe_features features;
    latchpipe_error error;
    assert_status(latchpipe_extractor_receive(extractor, &features, &error), LATCHPIPE_OK, &error);
    assert_int_equal(features.width, width);
    assert_int_equal(features.height, height);
    assert_int_equal(features.count, expected->count);
    assert_memory_equal(features.keypoints, expected->keypoints, features.count * sizeof *features.keypoints);
    assert_memory_equal(features.descriptors, expected->descriptors,
                        features.count * sizeof *expected->descriptors);
}

static void frames_of_any_sizes_come_back_in_order(void **state) {
    (void)state;
    const int sizes[][2] = {{200, 150}, {97, 230}, {200, 150}, {1, 1}, {330, 260}, {40, 30}, {200, 150}};
    found_features *expected[COUNT(sizes)];
    latchpipe_settings three = settings;
    three.in_flight = 3;
    latchpipe_extractor *extractor = open_extractor(three);
    for (int i = 0, oldest = -2; oldest < COUNT(sizes); i++, oldest++) {
        if (i < COUNT(sizes)) {
            scene_view view = {sizes[i][0], sizes[i][1], .zoom = 1, .degrees = i, .gain = 1};
            uint8_t *pixels = render_view(view);
            expected[i] =
                extract_pixels(pixels, view.width, view.height, with_budget(settings.max_keypoints));
            latchpipe_image image = {pixels, view.width, view.height, .stride = view.width};
            assert_int_equal(latchpipe_extractor_send(extractor, &image, NULL), LATCHPIPE_OK);
            if (oldest >= 0)
                assert_int_equal(latchpipe_extractor_send(extractor, &image, NULL), LATCHPIPE_ERROR_ARGUMENT);
            free(pixels); /* ordinary memory is the caller's again at once */
        }
        if (oldest >= 0) {
            assert_receives(extractor, expected[oldest], sizes[oldest][0], sizes[oldest][1]);
            free(expected[oldest]);
        }
    }
    assert_int_equal(latchpipe_extractor_receive(extractor, &(latchpipe_features){0}, NULL), LATCHPIPE_END);
    latchpipe_extractor_close(extractor);
}

static void luma_is_the_nearest_full_range_value_at_every_depth(void **state) {
    (void)state;
    for (int depth = 8; depth <= 16; depth++) {
        for (int limited = 0; limited < 2; limited++) {
            lp_tone tone = lp_tone_of(&(latchpipe_image){.depth = depth, .limited_range = limited});
            lp_tone padded = lp_tone_of(&(latchpipe_image){.depth = 16, .limited_range = limited});
            double black = limited ? 16 << (depth - 8) : 0,
                   white = limited ? 235 << (depth - 8) : (1 << depth) - 1;
            for (int sample = 0; sample < 1 << depth; sample++) {
                double exact = fmin(fmax(255 * (sample - black) / (white - black), 0), 255);
                assert_true(fabs(lp_luma(tone, sample) - exact) < (depth == 8 ? 0.6 : 1));
                if (depth > 8) /* hardware decoders put the same samples in the high bits */
                    assert_int_equal(lp_luma(tone, sample), lp_luma(padded, sample << (16 - depth)));
            }
        }
    }
}

static void wrong_settings_are_named(void **state) {
    (void)state;
    latchpipe_settings wrong[6] = {settings, settings, settings, settings, settings, settings};
    wrong[0].max_keypoints = 0;
    wrong[1].max_keypoints = LATCHPIPE_MAX_KEYPOINTS + 1;
    wrong[2].bits = 128;
    wrong[3].max_size = -1;
    wrong[4].in_flight = LATCHPIPE_MAX_IN_FLIGHT + 1;
    wrong[5].mask = &(latchpipe_image){"ab", 1, 1, 2, .depth = 16};
    const char *names[] = {"max_keypoints", "max_keypoints", "bits", "max_size", "in_flight", "mask"};
    for (int i = 0; i < COUNT(wrong); i++) {
        latchpipe_extractor *extractor;
        latchpipe_error error;
        assert_status(latchpipe_extractor_open(&wrong[i], &extractor, &error), LATCHPIPE_ERROR_ARGUMENT,
                      &error);
        assert_contains(error.message, names[i]);
        assert_null(extractor);
    }
}

static void wrong_images_are_named_and_leave_the_extractor_usable(void **state) {
    (void)state;
    const uint16_t pixels[8] = {1, 1, 1, 1, 1, 1, 1, 1};
    const struct {
        latchpipe_image image;
        const char *complaint;
    } cases[] = {
        {{pixels, 0, 2, .stride = 4}, "width"},
        {{pixels, LATCHPIPE_MAX_SIDE + 1, 2, .stride = 1 << 20}, "16384 px"},
        {{NULL, 4, 2, .stride = 4}, "pixels"},
        {{pixels, 4, 2, .stride = 4, .depth = 10}, "stride"},
        {{pixels, 2, 2, .stride = 5, .depth = 10}, "even"},
        {{pixels, 4, 2, .stride = 4, .depth = 7}, "depth"},
        {{pixels, 4, 2, .stride = 4, .orientation = 9}, "orientation"},
        {{pixels, 4, 2, .stride = 4, .orientation = 6}, "the mask is 4x2, but the upright frame is 2x4"},
    };
    latchpipe_image good = {pixels, 4, 2, .stride = 4};
    latchpipe_settings masked = settings;
    masked.mask = &good;
    latchpipe_extractor *extractor = open_extractor(masked);
    for (int i = 0; i < COUNT(cases); i++) {
        latchpipe_error error;
        assert_int_not_equal(latchpipe_extractor_send(extractor, &cases[i].image, &error), LATCHPIPE_OK);
        assert_contains(error.message, cases[i].complaint);
    }
    assert_int_equal(latchpipe_extractor_send(extractor, &good, NULL), LATCHPIPE_OK);
    static const found_features none;
    assert_receives(extractor, &none, 4, 2);
    latchpipe_extractor_close(extractor);
}

int main(int argc, char **argv) {
    settings = with_budget(300);
    if (argc > 1 && strcmp(argv[1], "cuda") == 0) {
        need_gpu();
        settings.device = LATCHPIPE_DEVICE_CUDA;
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_any_sizes_come_back_in_order),
        cmocka_unit_test(luma_is_the_nearest_full_range_value_at_every_depth),
        cmocka_unit_test(wrong_settings_are_named),
        cmocka_unit_test(wrong_images_are_named_and_leave_the_extractor_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
