/* Whole refinements, of views whose warp is known: in memory, and through files. The argument names the
 * device. */
#include "tests/support/scene.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WIDTH = 320, HEIGHT = 240, BUDGET = 300, VIEWS = 4, MAX_ROWS = 8 * BUDGET };

static const scene_view views[VIEWS] = {{WIDTH, HEIGHT, 1, 0, {0, 0}, 1, 1, .seed = 1},
                                        {WIDTH, HEIGHT, 1.15, 25, {6.3, -4.6}, 0.7, 1, .seed = 2},
                                        {WIDTH, HEIGHT, 0.9, -40, {-9.2, 3.1}, 1, 1, .seed = 3},
                                        {WIDTH, HEIGHT, 1.3, 170, {2.5, 8.8}, 0.8, 1, .seed = 4}};
static latchpipe_refine_settings settings = {.device = LATCHPIPE_DEVICE_CPU};
static latchpipe_error error;
static uint8_t *pixels[VIEWS];
static latchpipe_refiner *refiner;

#define assert_ok(call) assert_status(call, LATCHPIPE_OK, &error)

static latchpipe_image image_of(int view) {
    return (latchpipe_image){pixels[view], WIDTH, HEIGHT, .stride = WIDTH};
}

static double error_of(int first, int second, latchpipe_point_pair pair) {
    point truth = scene_to_view(views[second], view_to_scene(views[first], (point){pair.x1, pair.y1}));
    return hypot(truth.x - pair.x2, truth.y - pair.y2);
}

static latchpipe_status refine(const latchpipe_image images[2], latchpipe_refined_pair *pair) {
    found_features *found[2];
    latchpipe_frame frames[2];
    for (int i = 0; i < 2; i++) {
        found[i] = extract_image(&images[i], with_budget(BUDGET));
        frames[i] = (latchpipe_frame){i,
                                      .width = WIDTH,
                                      .height = HEIGHT,
                                      .count = found[i]->count,
                                      .keypoints = found[i]->keypoints,
                                      .descriptors = *found[i]->descriptors};
    }
    latchpipe_status status = latchpipe_refiner_refine(refiner, images, frames, NULL, pair, &error);
    free(found[0]);
    free(found[1]);
    return status;
}

/* The images are views 0 and 1. Descriptors alone match about half of the keypoints, to a third of a pixel.
 */
static latchpipe_refined_pair assert_refined(latchpipe_image first, latchpipe_image second, int least) {
    latchpipe_refined_pair pair;
    assert_ok(refine((latchpipe_image[]){first, second}, &pair));
    assert_in_range(pair.count, least, 2 * BUDGET);
    assert_int_equal(pair.geometry.inliers, pair.count);
    int close = 0;
    for (int i = 0; i < pair.count; i++) {
        assert_true(error_of(0, 1, pair.points[i]) < 1);
        assert_true(i == 0 || pair.matches[i].first > pair.matches[i - 1].first);
        close += error_of(0, 1, pair.points[i]) < 0.1;
    }
    assert_in_range(close, pair.count * 8 / 10, pair.count);
    return pair;
}

static void a_pair_gets_more_and_better_matches(void **state) {
    (void)state;
    latchpipe_refined_pair pair = assert_refined(image_of(0), image_of(1), BUDGET);
    assert_int_equal(pair.geometry.kind, LATCHPIPE_PAIR_PURE_TURN);
    assert_in_range(pair.matches[pair.count - 1].first, BUDGET, 2 * BUDGET);
}

static void deep_dark_and_turned_pictures_are_refined(void **state) {
    (void)state;
    static uint16_t deep[WIDTH][HEIGHT];
    static uint8_t dark[WIDTH * HEIGHT];
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        deep[WIDTH - 1 - i % WIDTH][i / WIDTH] = (uint16_t)(20000 + 3 * pixels[0][i]);
        dark[i] = pixels[1][i] / 4;
    }
    assert_refined((latchpipe_image){deep, HEIGHT, WIDTH, sizeof *deep, .depth = LATCHPIPE_DEPTH_IN_USE,
                                     .orientation = 6},
                   (latchpipe_image){dark, WIDTH, HEIGHT, .stride = WIDTH}, BUDGET);
}

static void no_point_is_added_under_a_mask(void **state) {
    (void)state;
    static uint8_t right_half[WIDTH * HEIGHT];
    for (int i = 0; i < WIDTH * HEIGHT; i++)
        right_half[i] = i % WIDTH < WIDTH / 2 ? 0 : UINT8_MAX;
    latchpipe_image masked = image_of(1);
    masked.mask = &(latchpipe_image){right_half, WIDTH, HEIGHT, .stride = WIDTH};
    latchpipe_refined_pair pair = assert_refined(image_of(0), masked, BUDGET / 2);
    for (int i = 0; i < pair.count; i++)
        assert_true(pair.points[i].x2 >= WIDTH / 2.0);
}

/* In a step straight ahead, a point that keeps its place lies on its epipolar line. */
static void no_point_is_added_on_a_bonnet(void **state) {
    (void)state;
    enum { BONNET_TOP = HEIGHT * 3 / 4 };
    uint8_t *drive[2];
    latchpipe_image images[2];
    for (int i = 0; i < 2; i++) {
        drive[i] = render_view((scene_view){WIDTH, HEIGHT, 1 + 0.04 * i, 0, {0, 0}, .gain = 1});
        memcpy(drive[i] + BONNET_TOP * WIDTH, pixels[3], (HEIGHT - BONNET_TOP) * WIDTH);
        images[i] = (latchpipe_image){drive[i], WIDTH, HEIGHT, .stride = WIDTH};
    }
    latchpipe_refined_pair pair;
    assert_ok(refine(images, &pair));
    assert_in_range(pair.count, BUDGET / 2, 2 * BUDGET);
    for (int i = 0; i < pair.count; i++)
        assert_true(pair.points[i].y1 < BONNET_TOP + 5);
    images[1] = images[0]; /* the car has stopped */
    assert_ok(refine(images, &pair));
    assert_in_range(pair.count, BUDGET * 9 / 10, BUDGET);
    free(drive[0]);
    free(drive[1]);
}

static void unrelated_and_wrong_pictures_give_nothing(void **state) {
    (void)state;
    latchpipe_refined_pair pair;
    latchpipe_image images[] = {image_of(0), image_of(0)};
    uint8_t *elsewhere = render_view((scene_view){WIDTH, HEIGHT, 1, 0, {2000, 0}, .gain = 1});
    images[1].pixels = elsewhere;
    assert_ok(refine(images, &pair));
    assert_true(pair.count == 0 && pair.geometry.kind == LATCHPIPE_PAIR_NONE);
    images[1].height--;
    assert_status(refine(images, &pair), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_contains(error.message, "is 320x239, but its features are of 320x240");
    free(elsewhere);
}

static void make_files(void) {
    run_ok("mkdir views");
    for (int view = 0; view < VIEWS; view++) {
        write_file("pixels", pixels[view], WIDTH * HEIGHT);
        run_ok("(echo P5 %d %d 255; cat pixels) > views/%d.pgm", WIDTH, HEIGHT, view);
    }
    run_ok("latchpipe views -o f --max-keypoints %d --device cpu && latchpipe match f -o m --verify --device "
           "cpu",
           BUDGET);
}

static latchpipe_status export_table(const char *matches_path, latchpipe_match_export request) {
    latchpipe_file *file;
    latchpipe_matches *matches;
    assert_ok(latchpipe_file_open("f", &file, &error));
    assert_ok(latchpipe_matches_open(matches_path, &matches, &error));
    request.files = (const latchpipe_file *[]){file};
    request.file_count = 1;
    request.matches = matches;
    latchpipe_status status = latchpipe_export_matches(&request, &error);
    latchpipe_matches_close(matches);
    latchpipe_file_close(file);
    return status;
}

static void assert_table_is_right(const char *path) {
    static float places[VIEWS][MAX_ROWS][2];
    int counts[VIEWS][VIEWS] = {0}, close = 0, total = 0;
    char *text = read_file(path, NULL);
    for (char *at = strchr(text, '\n'); at[1]; total++) {
        float row[8];
        for (int i = 0; i < COUNT(row); i++)
            row[i] = strtof(at + 1, &at);
        for (int side = 0; side < 2; side++) { /* a row has one place in all its pairs */
            float *place = places[(int)row[side]][(int)row[2 + side]], *found = &row[4 + 2 * side];
            assert_true(place[0] == 0 || (place[0] == found[0] && place[1] == found[1]));
            memcpy(place, found, 2 * sizeof *place);
        }
        double miss =
            error_of((int)row[0], (int)row[1], (latchpipe_point_pair){row[4], row[5], row[6], row[7]});
        assert_true(miss < 1.5);
        close += miss < 0.15;
        counts[(int)row[0]][(int)row[1]]++;
    }
    free(text);
    assert_in_range(close, total * 8 / 10, total);
    for (int first = 0; first < VIEWS; first++)
        for (int second = first + 1; second < VIEWS; second++)
            assert_in_range(counts[first][second], BUDGET, MAX_ROWS);
}

static void files_give_one_table_however_they_are_refined(void **state) {
    (void)state;
    make_files();
    run_ok("latchpipe export f --format matches --matches m --refine --device cpu --threads 1 -o one.csv");
    assert_table_is_right("one.csv");
    latchpipe_refine_settings cramped = settings;
    cramped.memory = 2; /* so the pictures are read in each pass, and all else is in a file */
    setenv("TMPDIR", ".", 1);
    for (int i = 0; i < 2; i++) {
        assert_ok(export_table("m", (latchpipe_match_export){.destination.path = "many.csv",
                                                             .refine = i ? &cramped : &settings,
                                                             .threads = 3}));
        assert_same_files("one.csv", "many.csv");
    }
    assert_string_equal(run_ok("ls").out, "f\nm\nmany.csv\none.csv\npixels\nviews\n");
    setenv("TMPDIR", "missing", 1);
    assert_status(
        export_table("m", (latchpipe_match_export){.destination.path = "x.csv", .refine = &cramped}),
        LATCHPIPE_ERROR_OUTPUT, &error);
    assert_contains(error.message, "missing: cannot write");
    unsetenv("TMPDIR");
}

static void note_progress(void *done, int64_t steps_done, int64_t steps) {
    assert_int_equal(steps, 3 * VIEWS);
    *(_Atomic int64_t *)done = steps_done;
}

static bool is_half_done(void *done) {
    return *(_Atomic int64_t *)done >= 3 * VIEWS / 2;
}

static void what_cannot_be_refined_leaves_no_table(void **state) {
    (void)state;
    const char *command = "latchpipe export f --format matches --refine -o x.csv --matches";
    make_files();
    _Atomic int64_t done = 0;
    const latchpipe_match_export stopped = {.destination.path = "x.csv",
                                            .refine = &settings,
                                            .user = (void *)&done,
                                            .on_progress = note_progress,
                                            .should_stop = is_half_done};
    assert_status(export_table("m", stopped), LATCHPIPE_ERROR_STOPPED, &error);
    assert_one_line(run_expecting(1, "latchpipe match f -o plain -q --device cpu; %s plain", command).err,
                    "with --verify");
    assert_one_line(run_expecting(1, "cp views/0.pgm views/2.pgm; %s m", command).err,
                    "2.pgm: is not what f was made from");
    assert_one_line(run_expecting(1, "rm -r views; %s m", command).err, "--source");
    assert_false(exists("x.csv") || exists("x.csv.partial"));
    run_ok("latchpipe export f --format matches --matches m -o x.csv");
}

int main(int argc, char **argv) {
    settings.device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pair_gets_more_and_better_matches),
        cmocka_unit_test(deep_dark_and_turned_pictures_are_refined),
        cmocka_unit_test(no_point_is_added_under_a_mask),
        cmocka_unit_test(no_point_is_added_on_a_bonnet),
        cmocka_unit_test(unrelated_and_wrong_pictures_give_nothing),
        scratch_test(files_give_one_table_however_they_are_refined),
        scratch_test(what_cannot_be_refined_leaves_no_table),
    };
    for (int view = 0; view < VIEWS; view++)
        pixels[view] = render_view(views[view]);
    assert_ok(latchpipe_refiner_open(&settings, 512, &refiner, &error));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    latchpipe_refiner_close(refiner);
    for (int view = 0; view < VIEWS; view++)
        free(pixels[view]);
    return failed;
}
