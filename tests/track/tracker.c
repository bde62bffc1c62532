/* The tracker against views whose motion is known, and its devices against each other. The argument names the
 * device. */
#include "tests/support/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 243, HEIGHT = 181, BUDGET = 150, MAX_IDS = 4000, DESCRIPTOR_BYTES = 64 };

static const scene_view PLAIN = {WIDTH, HEIGHT, .zoom = 1, .gain = 1};

static latchpipe_device device;
static latchpipe_error error;
static latchpipe_tracker *tracker;
static latchpipe_tracks tracks;
static point origins[MAX_IDS]; /* in the scene */
static int64_t started;

#define assert_ok(call) assert_status(call, LATCHPIPE_OK, &error)

static latchpipe_tracker_settings usual_settings(void) {
    latchpipe_tracker_settings settings = {with_budget(BUDGET), .min_distance = 0};
    settings.features.device = device;
    return settings;
}

static void restart(latchpipe_tracker_settings settings) {
    latchpipe_tracker_close(tracker);
    assert_ok(latchpipe_tracker_open(&settings, &tracker, &error));
    started = 0;
}

static latchpipe_image image_of(const uint8_t *pixels, int width, int height) {
    return (latchpipe_image){pixels, width, height, .stride = width};
}

static point place_of(int row) {
    return (point){tracks.features.keypoints[row].x, tracks.features.keypoints[row].y};
}

static double distance(point a, point b) {
    return hypot(a.x - b.x, a.y - b.y);
}

/* Tracks a view, and notes where its new points lie in the scene. */
static void show(scene_view view, const double *prediction, const latchpipe_image *mask) {
    uint8_t *pixels = render_view(view);
    latchpipe_image image = image_of(pixels, view.width, view.height);
    image.mask = mask;
    assert_ok(latchpipe_tracker_track(tracker, &image, prediction, &tracks, &error));
    free(pixels);
    for (int row = 0; row < tracks.features.count; row++) {
        assert_true(row == 0 || tracks.ids[row] > tracks.ids[row - 1]);
        assert_in_range(tracks.ids[row], 0, started < MAX_IDS ? started : 0);
        if (tracks.ids[row] == started)
            origins[started++] = view_to_scene(view, place_of(row));
    }
}

/* How many of the first frame's tracks are there. Each must be within `pixels` of the truth. */
static int count_first(scene_view view, double pixels) {
    int row = 0;
    for (; row < tracks.features.count && tracks.ids[row] < BUDGET; row++)
        assert_true(distance(place_of(row), scene_to_view(view, origins[tracks.ids[row]])) < pixels);
    return row;
}

/* A camera that turns, zooms and sways, in noise and fading light. */
static scene_view along_path(int step) {
    return (scene_view){WIDTH,
                        HEIGHT,
                        .zoom = 1 + 0.008 * step,
                        .degrees = 0.9 * step,
                        .shift = {14 * sin(step * 0.7), 9 * sin(step * 0.45)},
                        .gain = 1 - 0.02 * step,
                        .noise = 1,
                        .seed = (uint64_t)step};
}

static void tracks_do_not_drift(void **state) {
    (void)state;
    restart(usual_settings());
    for (int step = 0; step < 25; step++) {
        show(along_path(step), NULL, NULL);
        assert_int_equal(tracks.features.count, BUDGET);
        assert_in_range(count_first(along_path(step), 0.6), BUDGET / 2, BUDGET);
    }
}

static void places_are_those_of_the_frame_when_it_is_scaled_down(void **state) {
    (void)state;
    latchpipe_tracker_settings settings = usual_settings();
    settings.features.max_size = 200;
    restart(settings);
    show(PLAIN, NULL, NULL);
    show(along_path(1), NULL, NULL);
    assert_in_range(count_first(along_path(1), 0.5), BUDGET * 3 / 4, BUDGET);
}

static void lost_tracks_come_back(void **state) {
    (void)state;
    static uint8_t half[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        memset(half[y], UINT8_MAX, WIDTH * 3 / 5);
    latchpipe_image mask = image_of(*half, WIDTH, HEIGHT);
    scene_view view = PLAIN;
    restart(usual_settings());
    for (int step = 0; step < 4; step++)
        show(view, NULL, NULL);
    for (int step = 0; step < 4; step++) { /* while they are masked, the picture moves */
        view.shift.x += 2.5;
        show(view, NULL, &mask);
        for (int row = 0; row < tracks.features.count; row++)
            assert_true(place_of(row).x < WIDTH * 0.6 - 6);
    }
    assert_in_range(count_first(view, 0.3), 1, BUDGET * 2 / 3);
    show(view, NULL, NULL);
    assert_in_range(count_first(view, 0.3), BUDGET * 9 / 10, BUDGET);

    show((scene_view){WIDTH, HEIGHT, .zoom = 1}, NULL, NULL); /* a blank frame */
    assert_int_equal(tracks.features.count, 0);
    show(view, NULL, NULL);
    assert_in_range(count_first(view, 0.3), BUDGET * 2 / 5, BUDGET);
}

static void a_prediction_bridges_a_large_turn(void **state) {
    (void)state;
    scene_view view = PLAIN;
    view.degrees = 70;
    point origin = scene_to_view(view, view_to_scene(PLAIN, (point){0, 0}));
    double c = cos(view.degrees * M_PI / 180), s = sin(view.degrees * M_PI / 180);
    const double turn[9] = {-3 * c, 3 * s, -3 * (origin.x + 1), -3 * s, -3 * c, -3 * origin.y, 0, 0, -3};
    for (int predicted = 0; predicted < 2; predicted++) {
        restart(usual_settings());
        show(PLAIN, NULL, NULL);
        show(view, predicted ? turn : NULL, NULL);
        if (predicted)
            assert_in_range(count_first(view, 0.4), BUDGET / 2, BUDGET);
        else
            assert_in_range(count_first(view, INFINITY), 0, BUDGET / 20);
    }
}

static void new_points_keep_their_distance_and_fill_the_picture(void **state) {
    (void)state;
    latchpipe_tracker_settings settings = usual_settings();
    settings.min_distance = 13;
    settings.features.max_keypoints = 2 * BUDGET; /* no track ends to make room, so there must be some */
    restart(settings);
    for (int step = 0; step < 8; step++) {
        int64_t first_new = started;
        int in_quarters[4] = {0};
        show((scene_view){WIDTH, HEIGHT, .zoom = 1 - 0.04 * step, .shift = {12.0 * step, 0}, .gain = 1}, NULL,
             NULL);
        for (int row = 0; row < tracks.features.count; row++) {
            in_quarters[(int)(place_of(row).x * 4 / WIDTH)]++;
            for (int other = 0; other < row; other++)
                assert_true(distance(place_of(row), place_of(other)) >=
                            (tracks.ids[row] < first_new ? 6.5 : 13));
        }
        for (int quarter = 0; quarter < 4; quarter++)
            assert_in_range(in_quarters[quarter], tracks.features.count / 8, BUDGET);
        assert_in_range(tracks.features.count, BUDGET / 3, 2 * BUDGET);
    }
}

/* Compression turns noise into faint blocks, which the measure of noise does not see. */
static void a_dim_frame_has_points_and_a_black_one_has_none(void **state) {
    (void)state;
    static uint8_t pixels[HEIGHT][WIDTH];
    for (int y = 0; y < HEIGHT; y++)
        for (int x = 0; x < WIDTH; x++)
            pixels[y][x] =
                (uint8_t)(16 +
                          random_below(&(uint64_t){(y / 4 * WIDTH + x / 4 + 1) * 0x9e3779b97f4a7c15U}, 2));
    latchpipe_image image = image_of(*pixels, WIDTH, HEIGHT);
    restart(usual_settings());
    assert_ok(latchpipe_tracker_track(tracker, &image, NULL, &tracks, &error));
    assert_int_equal(tracks.features.count, 0);
    show((scene_view){WIDTH, HEIGHT, .zoom = 1, .gain = 0.08}, NULL, NULL);
    assert_int_equal(tracks.features.count, BUDGET);
}

static void descriptors_are_the_extractors(void **state) {
    (void)state;
    restart(usual_settings());
    show(PLAIN, NULL, NULL);
    show(along_path(1), NULL, NULL);
    uint8_t *pixels = render_view(along_path(1));
    latchpipe_image image = image_of(pixels, WIDTH, HEIGHT);
    latchpipe_extractor *extractor = open_extractor(with_budget(1));
    latchpipe_features described;
    assert_ok(latchpipe_extractor_describe(extractor, &image, tracks.features.keypoints, BUDGET, &described,
                                           &error));
    assert_memory_equal(described.descriptors, tracks.features.descriptors, BUDGET * DESCRIPTOR_BYTES);
    latchpipe_extractor_close(extractor);
    free(pixels);
}

static uint64_t hash_of(uint64_t hash, const void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ ((const uint8_t *)bytes)[i]) * 0x100000001b3;
    return hash;
}

/* Frames of several sizes, cut from one texture that is made of integers, so that every machine has the same.
 */
static uint64_t hash_of_hard_frames(int in_flight) {
    enum { SIDE = 2100, FRAMES_EACH = 6 };
    static const int sizes[][2] = {{321, 241},   {1, 1},    {11, 16},  {40, 19},
                                   {2040, 1500}, {700, 33}, {321, 241}};
    static uint8_t texture[SIDE][SIDE];
    uint64_t seed = 5, hash = 0;
    for (int y = 1; y < SIDE && !texture[0][0]; y++)
        for (int x = 1; x < SIDE; x++)
            texture[y][x] =
                (uint8_t)((7 * (texture[y - 1][x] + texture[y][x - 1]) + 2 * random_below(&seed, 256) + 8) /
                          16);
    texture[0][0] = 1;
    latchpipe_tracker_settings settings = usual_settings();
    settings.features.in_flight = in_flight;
    settings.features.max_keypoints = 1100;
    restart(settings);
    const double tilt[9] = {1, 0.01, -2, 0, 1, 1, 1e-5, 0, 1},
                 wild[9] = {1e30, 0, 0, 0, 1e-30, 5, -1, 0, 1e-20};
    int64_t points = 0;
    for (int i = 0, count = COUNT(sizes) * FRAMES_EACH; i < count + in_flight - 1; i++) {
        if (i < count) {
            const int *size = sizes[i / FRAMES_EACH], step = i % FRAMES_EACH;
            latchpipe_image image = {&texture[step * step][step * 7], size[0], size[1], .stride = SIDE};
            const double *prediction = step == 2 ? tilt : NULL;
            assert_ok(latchpipe_tracker_send(tracker, &image, i == 4 ? wild : prediction, &error));
        }
        if (i < in_flight - 1)
            continue;
        assert_ok(latchpipe_tracker_receive(tracker, &tracks, &error));
        size_t rows = (size_t)tracks.features.count;
        hash = hash_of(hash, tracks.ids, rows * sizeof *tracks.ids);
        hash = hash_of(hash, tracks.features.keypoints, rows * sizeof(latchpipe_keypoint));
        hash = hash_of(hash, tracks.features.descriptors, rows * DESCRIPTOR_BYTES);
        points += tracks.features.count;
    }
    assert_status(latchpipe_tracker_receive(tracker, &tracks, &error), LATCHPIPE_END, &error);
    assert_in_range(points, 15000, INT32_MAX);
    return hash;
}

/* If tracks are meant to change, renew the hash, and raise LP_ALGORITHM_VERSION. */
static void every_device_gives_the_same_bytes(void **state) {
    (void)state;
    const uint64_t expected = 0x2843a049c6ae74d3;
    static const char *const sets[] = {"baseline", "avx2", "avx512"};
    for (int i = 0; i < COUNT(sets); i++) {
        setenv("LATCHPIPE_ISA", sets[i], true);
        assert_int_equal(hash_of_hard_frames(1 + 2 * i), expected);
    }
}

static void another_size_ends_every_track(void **state) {
    (void)state;
    scene_view view = PLAIN;
    restart(usual_settings());
    show(view, NULL, NULL);
    view.width += 2;
    show(view, NULL, NULL);
    assert_int_equal(tracks.ids[0], BUDGET);
}

static void bad_arguments_are_refused_and_lose_nothing(void **state) {
    (void)state;
    latchpipe_tracker_settings settings = usual_settings();
    restart(settings);
    show(PLAIN, NULL, NULL);
    latchpipe_tracker *other;
    settings.min_distance = NAN;
    assert_status(latchpipe_tracker_open(&settings, &other, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_null(other);
    static const uint8_t pixels[4];
    const double flat[9] = {1, 2, 3, 2, 4, 6, 0, 0, 1}, endless[9] = {1, 0, INFINITY, 0, 1, 0, 0, 0, 1};
    latchpipe_image image = image_of(pixels, 2, 2), mask = image_of(pixels, 4, 1);
    assert_status(latchpipe_tracker_send(tracker, &image, flat, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_status(latchpipe_tracker_send(tracker, &image, endless, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_status(latchpipe_tracker_send(tracker, NULL, NULL, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    image.mask = &mask;
    assert_status(latchpipe_tracker_send(tracker, &image, NULL, &error), LATCHPIPE_ERROR_INPUT, &error);
    show(PLAIN, NULL, NULL);
    assert_int_equal(count_first(PLAIN, 0.01), BUDGET);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tracks_do_not_drift),
        cmocka_unit_test(places_are_those_of_the_frame_when_it_is_scaled_down),
        cmocka_unit_test(lost_tracks_come_back),
        cmocka_unit_test(a_prediction_bridges_a_large_turn),
        cmocka_unit_test(new_points_keep_their_distance_and_fill_the_picture),
        cmocka_unit_test(a_dim_frame_has_points_and_a_black_one_has_none),
        cmocka_unit_test(descriptors_are_the_extractors),
        cmocka_unit_test(another_size_ends_every_track),
        cmocka_unit_test(bad_arguments_are_refused_and_lose_nothing),
        cmocka_unit_test(every_device_gives_the_same_bytes),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    latchpipe_tracker_close(tracker);
    return failed;
}
