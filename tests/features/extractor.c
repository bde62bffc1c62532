/* The public extractor's contract, on the CPU or, with the argument "cuda", on a GPU. */
#include "detect/ingest.h"
#include "tests/support/scene.h"

#include <pthread.h>
#include <stdlib.h>

static latchpipe_settings settings;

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

enum { VIEWS = 7, STREAM_FRAMES = 100 };

/* Views of three sizes in runs of several frames, some masked and some turned, with their features. */
typedef struct mixed_stream {
    latchpipe_image views[VIEWS], mask, frames[STREAM_FRAMES];
    found_features *of_views[VIEWS];
    const found_features *expected[STREAM_FRAMES];
} mixed_stream;

static void make_stream(mixed_stream *self, int max_size) {
    const int sizes[VIEWS][2] = {{243, 150}, {243, 150}, {243, 150}, {243, 150},
                                 {9, 7},     {700, 460}, {700, 460}};
    uint8_t *kept = calloc(243, 150);
    self->mask = (latchpipe_image){memset(kept, 1, 243 * 70), 243, 150, .stride = 243};
    latchpipe_settings on_cpu = with_budget(settings.max_keypoints);
    on_cpu.max_size = max_size;
    for (int i = 0; i < VIEWS; i++) {
        scene_view view = {sizes[i][0], sizes[i][1], .zoom = 1, .degrees = 10 * i, .gain = i == 1 ? 0.2 : 1};
        self->views[i] = (latchpipe_image){render_view(view),
                                           view.width,
                                           view.height,
                                           view.width,
                                           .orientation = i == 2 ? 3 : 0,
                                           .mask = i == 3 ? &self->mask : NULL};
        self->of_views[i] = extract_image(&self->views[i], on_cpu);
    }
    for (int i = 0; i < STREAM_FRAMES; i++) {
        int view = i < 60 || i >= 85 ? i * i / 3 % 4 : 5 + i % 2;
        view = i % 47 > 43 ? 4 : view;
        self->frames[i] = self->views[view];
        self->expected[i] = self->of_views[view];
    }
}

static void free_stream(mixed_stream *self) {
    for (int i = 0; i < VIEWS; i++) {
        free((void *)self->views[i].pixels);
        free(self->of_views[i]);
    }
    free((void *)self->mask.pixels);
}

/* A GPU launches these in batches. The last frames are still in flight when the extractor closes. */
static void many_frames_in_flight_keep_their_own_features(void **state) {
    (void)state;
    latchpipe_settings deep = settings;
    deep.in_flight = LATCHPIPE_MAX_IN_FLIGHT;
    deep.max_size = 300;
    deep.timing = true;
    mixed_stream stream;
    make_stream(&stream, deep.max_size);
    latchpipe_extractor *extractor = open_extractor(deep);
    for (int sent = 0, received = 0; received < STREAM_FRAMES - 12; received++) {
        for (; sent < lp_min(received + deep.in_flight, STREAM_FRAMES); sent++)
            assert_int_equal(latchpipe_extractor_send(extractor, &stream.frames[sent], NULL), LATCHPIPE_OK);
        const latchpipe_image *frame = &stream.frames[received];
        assert_receives(extractor, stream.expected[received], frame->width, frame->height);
    }
    latchpipe_extractor_close(extractor);
    free_stream(&stream);
}

/* Slots that come together again get a graph, which must not outlive the size of any of them. Each lap has
 * the same batches, with other frames in them. Before the last laps, one slot in every batch changes its
 * size. */
static void batches_that_repeat_keep_their_own_features(void **state) {
    (void)state;
    enum { LAPS = 8, ODD_LAP = 4, LARGE_VIEW = 5 };
    latchpipe_settings deep = settings;
    deep.in_flight = LATCHPIPE_MAX_IN_FLIGHT;
    mixed_stream stream;
    make_stream(&stream, 0);
    latchpipe_extractor *extractor = open_extractor(deep);
    for (int lap = 0; lap < LAPS; lap++) {
        int views[LATCHPIPE_MAX_IN_FLIGHT];
        for (int i = 0; i < deep.in_flight; i++) {
            views[i] = lap == ODD_LAP && i % 3 == 2 ? LARGE_VIEW : (i + lap) % 3;
            assert_int_equal(latchpipe_extractor_send(extractor, &stream.views[views[i]], NULL),
                             LATCHPIPE_OK);
        }
        for (const int *view = views; view < views + deep.in_flight; view++)
            assert_receives(extractor, stream.of_views[*view], stream.views[*view].width,
                            stream.views[*view].height);
    }
    latchpipe_extractor_close(extractor);
    free_stream(&stream);
}

static void a_stack_has_each_images_features_and_zeros_after_them(void **state) {
    (void)state;
    enum { ROWS = 300 };
    static int32_t counts[STREAM_FRAMES];
    static latchpipe_keypoint keypoints[STREAM_FRAMES][ROWS];
    static uint8_t descriptors[STREAM_FRAMES][ROWS][64];
    const latchpipe_stack stack = {counts, memset(keypoints, 1, sizeof keypoints),
                                   .descriptors = memset(descriptors, 1, sizeof descriptors)};
    mixed_stream stream;
    make_stream(&stream, 0);
    latchpipe_extractor *extractor = open_extractor(settings);
    latchpipe_error error;
    stream.frames[20].width = 0;
    assert_status(latchpipe_extractor_extract_stack(extractor, stream.frames, STREAM_FRAMES, &stack, &error),
                  LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_contains(error.message, "image 20: an image's width");
    stream.frames[20].width = stream.frames[0].width;
    assert_status(latchpipe_extractor_extract_stack(extractor, stream.frames, STREAM_FRAMES, &stack, &error),
                  LATCHPIPE_OK, &error);
    static const found_features zeros;
    for (int i = 0; i < STREAM_FRAMES; i++) {
        int count = stream.expected[i]->count;
        assert_int_equal(counts[i], count);
        assert_memory_equal(keypoints[i], stream.expected[i]->keypoints, count * sizeof **keypoints);
        assert_memory_equal(descriptors[i], stream.expected[i]->descriptors, count * sizeof **descriptors);
        assert_memory_equal(keypoints[i] + count, zeros.keypoints, (ROWS - count) * sizeof **keypoints);
        assert_memory_equal(descriptors[i] + count, zeros.descriptors, (ROWS - count) * sizeof **descriptors);
    }
    latchpipe_extractor_close(extractor);
    free_stream(&stream);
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

static void every_colour_has_the_nearest_luma(void **state) {
    (void)state;
    for (int colour = 0; colour < 1 << 24; colour++) {
        uint8_t red = colour >> 16, green = colour >> 8, blue = colour;
        int luma = lp_weigh(red, green, blue);
        if (lp_weigh_bytes(red, green, blue) != luma ||
            abs(1000 * luma - (299 * red + 587 * green + 114 * blue)) > 502)
            fail_msg("colour %06x", colour);
    }
    assert_int_equal(lp_weigh(UINT16_MAX, UINT16_MAX, UINT16_MAX), UINT16_MAX);
}

/* Each sample of a pixel comes from another view, and alpha from a fourth. */
static void fill_colour(const latchpipe_image *image, int bits) {
    int samples = lp_samples_in(image->format);
    for (int i = 0; i < samples; i++) {
        uint8_t *view = render_view((scene_view){image->width, image->height, 1, 30 * i, .gain = 1});
        for (int y = 0; y < image->height; y++) {
            uint8_t *row = (uint8_t *)image->pixels + y * image->stride;
            for (int x = 0; x < image->width; x++) {
                uint16_t sample = view[y * image->width + x] * 257 >> (16 - bits);
                memcpy(row + (x * samples + i) * (bits > 8 ? 2 : 1), &sample, bits > 8 ? 2 : 1);
            }
        }
        free(view);
    }
}

static found_features *features_of_png(const latchpipe_image *image, const char *format, int pixel_bytes) {
    FILE *raw = fopen("raw", "wb");
    for (int y = 0; y < image->height; y++)
        fwrite((const uint8_t *)image->pixels + y * image->stride, pixel_bytes, image->width, raw);
    assert_int_equal(fclose(raw), 0);
    run_ok("ffmpeg -v error -y -f rawvideo -pix_fmt %s -s %dx%d -i raw picture.png && "
           "latchpipe picture.png -o picture.bin --device cpu --max-keypoints %d",
           format, image->width, image->height, settings.max_keypoints);
    latchpipe_file *file;
    latchpipe_frame frame;
    assert_int_equal(latchpipe_file_open("picture.bin", &file, NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_file_read(file, 0, &frame, NULL), LATCHPIPE_OK);
    found_features *found = calloc(1, sizeof *found);
    found->count = frame.count;
    memcpy(found->keypoints, frame.keypoints, frame.count * sizeof *found->keypoints);
    memcpy(found->descriptors, frame.descriptors, frame.count * sizeof *found->descriptors);
    latchpipe_file_close(file);
    return found;
}

static void an_array_has_the_features_of_its_png(void **state) {
    (void)state;
    enum { WIDTH = 131, PADDED = 137, HEIGHT = 99 };
    const struct {
        const char *name;
        latchpipe_format format;
        int bits, pixel_bytes;
    } cases[] = {{"bgr24", LATCHPIPE_FORMAT_BGR, 8, 3},    {"rgb24", LATCHPIPE_FORMAT_RGB, 8, 3},
                 {"bgra", LATCHPIPE_FORMAT_BGRA, 8, 4},    {"rgba", LATCHPIPE_FORMAT_RGBA, 8, 4},
                 {"rgb48le", LATCHPIPE_FORMAT_RGB, 16, 6}, {"gray16le", LATCHPIPE_FORMAT_GREY, 12, 2}};
    latchpipe_extractor *extractor = open_extractor(settings);
    for (int i = 0; i < COUNT(cases); i++) {
        size_t stride = PADDED * cases[i].pixel_bytes;
        void *pixels =
            memset(latchpipe_extractor_allocate(extractor, stride * HEIGHT), 0xff, stride * HEIGHT);
        latchpipe_image image = {pixels,          WIDTH,
                                 HEIGHT,          stride,
                                 cases[i].format, .depth = cases[i].bits > 8 ? LATCHPIPE_DEPTH_IN_USE : 0};
        fill_colour(&image, cases[i].bits);
        found_features *expected = features_of_png(&image, cases[i].name, cases[i].pixel_bytes);
        assert_true(expected->count > 20);
        for (image.memory = LATCHPIPE_MEMORY_HOST; image.memory <= LATCHPIPE_MEMORY_PINNED; image.memory++) {
            assert_int_equal(latchpipe_extractor_send(extractor, &image, NULL), LATCHPIPE_OK);
            assert_receives(extractor, expected, WIDTH, HEIGHT);
        }
        free(expected);
        latchpipe_extractor_free(extractor, pixels);
    }
    latchpipe_extractor_close(extractor);
}

static void each_frame_in_flight_keeps_the_mask_that_it_was_sent_with(void **state) {
    (void)state;
    enum { WIDTH = 200, HEIGHT = 150, AHEAD = 2 };
    const int black_rows[] = {0, 40, 90, 20, 0, 0, 70, 70, 0, HEIGHT, 30};
    uint8_t *pixels = render_view((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 1}), map[WIDTH * HEIGHT];
    const latchpipe_image image = {pixels, WIDTH, HEIGHT, .stride = WIDTH},
                          mask = {map, WIDTH, HEIGHT, .stride = WIDTH};
    found_features *expected[COUNT(black_rows)];
    latchpipe_extractor *extractor = open_extractor(settings);
    for (int i = 0; i < COUNT(black_rows) + AHEAD; i++) {
        if (i < COUNT(black_rows)) {
            memset(map, 1, sizeof map);
            memset(map, 0, black_rows[i] * WIDTH);
            latchpipe_settings masked = with_budget(settings.max_keypoints);
            masked.mask = black_rows[i] ? &mask : NULL;
            expected[i] = extract_pixels(pixels, WIDTH, HEIGHT, masked);
            if (i > 0 && black_rows[i] != black_rows[i - 1])
                assert_int_equal(latchpipe_extractor_set_mask(extractor, masked.mask, NULL), LATCHPIPE_OK);
            assert_int_equal(latchpipe_extractor_send(extractor, &image, NULL), LATCHPIPE_OK);
        }
        if (i >= AHEAD) {
            assert_receives(extractor, expected[i - AHEAD], WIDTH, HEIGHT);
            free(expected[i - AHEAD]);
        }
    }
    latchpipe_extractor_close(extractor);
    free(pixels);
}

typedef struct worker {
    pthread_t thread;
    latchpipe_settings settings;
    latchpipe_image image;
    found_features *expected;
    bool right; /* cmocka's assertions are for the main thread */
} worker;

static bool work_once(const worker *self, latchpipe_extractor *extractor, latchpipe_matcher *matcher) {
    latchpipe_features found;
    const latchpipe_match *matches;
    int count = self->expected->count;
    return latchpipe_extractor_extract(extractor, &self->image, &found, NULL) == LATCHPIPE_OK &&
           found.count == count &&
           latchpipe_extractor_describe(extractor, &self->image, found.keypoints, count, &found, NULL) ==
               LATCHPIPE_OK &&
           memcmp(found.descriptors, self->expected->descriptors,
                  count * sizeof *self->expected->descriptors) == 0 &&
           latchpipe_matcher_match(matcher, found.descriptors, count, found.descriptors, count, &matches,
                                   &count, NULL) == LATCHPIPE_OK &&
           count == found.count;
}

static void *work(void *argument) {
    worker *self = argument;
    latchpipe_match_settings matching;
    latchpipe_default_match_settings(&matching);
    matching.device = self->settings.device;
    latchpipe_extractor *extractor = NULL;
    latchpipe_matcher *matcher = NULL;
    self->right = latchpipe_extractor_open(&self->settings, &extractor, NULL) == LATCHPIPE_OK &&
                  latchpipe_matcher_open(&matching, self->settings.bits, &matcher, NULL) == LATCHPIPE_OK;
    for (int round = 0; round < 10 && self->right; round++)
        self->right = work_once(self, extractor, matcher);
    latchpipe_matcher_close(matcher);
    latchpipe_extractor_close(extractor);
    return NULL;
}

static void contexts_with_different_settings_work_side_by_side(void **state) {
    (void)state;
    worker workers[4];
    for (int i = 0; i < COUNT(workers); i++) {
        scene_view view = {150 + 20 * i, 120, .zoom = 1, .degrees = 20 * i, .gain = 1};
        worker *each = &workers[i];
        each->settings = with_budget(30 + 20 * i);
        each->settings.upright = i % 2;
        each->image = (latchpipe_image){render_view(view), view.width, view.height, .stride = view.width};
        each->expected = extract_view(view, each->settings);
        each->settings.device = settings.device;
        assert_true(each->expected->count >= 30);
    }
    for (int i = 0; i < COUNT(workers); i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    for (int i = 0; i < COUNT(workers); i++)
        assert_int_equal(pthread_join(workers[i].thread, NULL), 0);
    for (int i = 0; i < COUNT(workers); i++) {
        assert_true(workers[i].right);
        free((void *)workers[i].image.pixels);
        free(workers[i].expected);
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
        {{pixels, 4, 2, .stride = 8, .format = LATCHPIPE_FORMAT_BGR}, "stride"},
        {{pixels, 4, 2, .stride = 4, .format = LATCHPIPE_FORMAT_RGBA + 1}, "format"},
        {{pixels, 4, 2, 8, .depth = LATCHPIPE_DEPTH_IN_USE, .memory = LATCHPIPE_MEMORY_CUDA},
         "state its depth"},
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
    assert_int_equal(latchpipe_extractor_extract(extractor, &good, &(latchpipe_features){0}, NULL),
                     LATCHPIPE_ERROR_ARGUMENT);
    static const found_features none;
    assert_receives(extractor, &none, 4, 2);
    latchpipe_extractor_close(extractor);
}

int main(int argc, char **argv) {
    settings = with_budget(300);
    settings.device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(frames_of_any_sizes_come_back_in_order),
        cmocka_unit_test(many_frames_in_flight_keep_their_own_features),
        cmocka_unit_test(batches_that_repeat_keep_their_own_features),
        cmocka_unit_test(a_stack_has_each_images_features_and_zeros_after_them),
        cmocka_unit_test(luma_is_the_nearest_full_range_value_at_every_depth),
        cmocka_unit_test(every_colour_has_the_nearest_luma),
        scratch_test(an_array_has_the_features_of_its_png),
        cmocka_unit_test(each_frame_in_flight_keeps_the_mask_that_it_was_sent_with),
        cmocka_unit_test(contexts_with_different_settings_work_side_by_side),
        cmocka_unit_test(wrong_settings_are_named),
        cmocka_unit_test(wrong_images_are_named_and_leave_the_extractor_usable),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
