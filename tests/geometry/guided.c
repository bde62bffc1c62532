/* Guided search against a plain one, and stereo pairs with known disparities. The argument names the device.
 */
#include "match/regions.h"
#include "tests/geometry/two_views.h"

#include <stdlib.h>

enum { MOST_ROWS = 700, MOST_BYTES = 64 };

static latchpipe_device device;
static latchpipe_error error;
static latchpipe_keypoint keypoints[2][MOST_ROWS];
static uint8_t descriptors[2][MOST_ROWS * MOST_BYTES];

static latchpipe_matcher *open_matcher(latchpipe_match_settings *settings, latchpipe_device where, int bits) {
    latchpipe_matcher *matcher;
    settings->device = where;
    assert_status(latchpipe_matcher_open(settings, bits, &matcher, &error), LATCHPIPE_OK, &error);
    return matcher;
}

static latchpipe_frame frame_of(int side, int count) {
    return (latchpipe_frame){.width = WIDTH,
                             .height = HEIGHT,
                             .count = count,
                             .keypoints = keypoints[side],
                             .descriptors = descriptors[side]};
}

/* Copies of four originals with a few bits changed, so that there are near rows, far ones and ties. */
static void make_descriptors(uint64_t *seed, int bytes) {
    for (int i = 0; i < 2 * MOST_ROWS; i++) {
        uint8_t *row = descriptors[i % 2] + i / 2 * bytes;
        uint64_t original = 1 + random_below(seed, 4);
        random_bytes(&original, row, (size_t)bytes);
        for (uint32_t flips = random_below(seed, 12); flips; flips--)
            row[random_below(seed, bytes)] ^= 1;
    }
}

static latchpipe_region random_region(uint64_t *seed) {
    float values[5];
    for (int i = 0; i < 5; i++)
        values[i] = (float)uniform(seed, -200, WIDTH + 200);
    latchpipe_region region = {values[0], values[1],      values[2],
                               values[3], values[4] / 20, random_below(seed, 3) * 30.0f};
    uint32_t kind = random_below(seed, 8);
    if (kind < 3)
        region.x2 = region.x1;
    if (kind > 0 && kind < 4)
        region.y2 = region.y1;
    if (kind == 4)
        region.x1 = random_below(seed, 2) ? NAN : INFINITY;
    return region;
}

static latchpipe_match plain_search(const latchpipe_region *region, int query, int targets, int bytes) {
    latchpipe_match match = {query, 0, LATCHPIPE_NO_DISTANCE, LATCHPIPE_NO_DISTANCE};
    for (int i = 0; i < targets && region->radius >= 0 && isfinite(region->x1); i++) {
        int distance =
            lp_descriptor_distance(descriptors[0] + query * bytes, descriptors[1] + i * bytes, bytes);
        if (!lp_region_holds(region, &keypoints[1][i]))
            continue;
        if (distance < match.distance)
            match = (latchpipe_match){query, i, distance, match.distance};
        else if (distance < match.next_distance)
            match.next_distance = distance;
    }
    return match;
}

static int plain_matches(const latchpipe_match_settings *settings, const latchpipe_region *regions,
                         int queries, int targets, int bytes, latchpipe_match *kept) {
    static latchpipe_match passed[MOST_ROWS];
    int count = 0, kept_count = 0;
    for (int i = 0; i < queries; i++) {
        latchpipe_match match = passed[count] = plain_search(&regions[i], i, targets, bytes);
        count += match.distance <= 8 * bytes / 3 &&
                 (settings->ratio == 1 || 5 * match.distance < 4 * match.next_distance);
    }
    for (int i = 0; i < count; i++) {
        bool beaten = false;
        for (int k = 0; settings->mutual && k < count; k++)
            beaten |=
                passed[k].second == passed[i].second && passed[k].distance < passed[i].distance + (k < i);
        if (!beaten)
            kept[kept_count++] = passed[i];
    }
    return kept_count;
}

static void regions_give_a_plain_searchs_matches(void **state) {
    (void)state;
    static latchpipe_region regions[MOST_ROWS];
    static latchpipe_match expected[MOST_ROWS];
    uint64_t seed = 1;
    int total = 0;
    for (int round = 0; round < 24; round++) {
        int bytes = round % 3 ? 64 : 32, queries = round == 1 ? 0 : (int)random_below(&seed, MOST_ROWS);
        int targets = round < 4 ? 3 - round : (int)random_below(&seed, MOST_ROWS), count;
        latchpipe_match_settings settings;
        latchpipe_default_match_settings(&settings);
        settings.ratio = round % 4 < 2 ? 1 : 0.8, settings.mutual = round % 2;
        make_descriptors(&seed, bytes);
        for (int i = 0; i < MOST_ROWS; i++) { /* in some rounds, on one row or in a narrow strip */
            float x = (float)uniform(&seed, 0, round % 7 == 6 ? 20 : WIDTH),
                  y = (float)uniform(&seed, 0, HEIGHT);
            keypoints[1][i] =
                (latchpipe_keypoint){x, round % 7 == 5 ? 400 : y, .size = (float)uniform(&seed, 10, 100)};
            regions[i] = random_region(&seed);
        }
        latchpipe_matcher *matcher = open_matcher(&settings, device, 8 * bytes);
        latchpipe_frame frame = frame_of(1, targets);
        const latchpipe_match *matches;
        assert_status(latchpipe_matcher_match_regions(matcher, descriptors[0], regions, queries, &frame,
                                                      &matches, &count, &error),
                      LATCHPIPE_OK, &error);
        assert_int_equal(count, plain_matches(&settings, regions, queries, targets, bytes, expected));
        if (count)
            assert_memory_equal(matches, expected, count * sizeof *matches);
        total += count;
        latchpipe_matcher_close(matcher);
    }
    assert_true(total > 1000);
}

/* Every descriptor has three twins, so that only the geometry tells them apart. */
static void epipolar_lines_tell_twins_apart(void **state) {
    (void)state;
    latchpipe_match_settings settings;
    latchpipe_default_match_settings(&settings);
    latchpipe_matcher *matcher = open_matcher(&settings, device, 512);
    for (int scene = 0; scene < 8; scene++) {
        static latchpipe_point_pair points[MOST_ROWS];
        two_views views = random_views(scene, 1.5);
        for (int i = 0; i < MOST_ROWS; i++) {
            points[i] = random_match(&views, false);
            for (int side = 0; side < 2; side++) {
                keypoints[side][i] = (latchpipe_keypoint){side ? points[i].x2 : points[i].x1,
                                                          .y = side ? points[i].y2 : points[i].y1};
                random_bytes(&(uint64_t){1 + i / 4}, descriptors[side] + i * MOST_BYTES, MOST_BYTES);
            }
        }
        latchpipe_geometry geometry;
        assert_status(latchpipe_fit_geometry(&(latchpipe_correspondences){points, .count = MOST_ROWS},
                                             &geometry, NULL, &error),
                      LATCHPIPE_OK, &error);
        const latchpipe_frame frames[2] = {frame_of(0, MOST_ROWS), frame_of(1, MOST_ROWS)};
        const latchpipe_match *matches;
        int count;
        assert_status(latchpipe_matcher_match_epipolar(matcher, frames, frames + 1, geometry.fundamental, 2.5,
                                                       &matches, &count, &error),
                      LATCHPIPE_OK, &error);
        assert_in_range(count, MOST_ROWS * 93 / 100, MOST_ROWS);
        for (int i = 0; i < count; i++)
            assert_int_equal(matches[i].first, matches[i].second);
    }
    latchpipe_matcher_close(matcher);
}

enum { MOST_WIDTH = 400, MOST_HEIGHT = 260, WAVES = 24 };

/* Of a slanted wall, at a point of the left picture. */
static double true_disparity(double x, double y) {
    return 9.3 + 0.03 * x + 0.02 * y;
}

/* The wall's paint is a sum of waves, so that it is known between pixels. The right camera sees it darker. */
static void paint(uint8_t *pixels, int width, int height, int side) {
    double waves[WAVES][3];
    uint64_t seed = 5;
    for (int i = 0; i < 3 * WAVES; i++)
        waves[i / 3][i % 3] = uniform(&seed, -1, 1) * (i % 3 == 2 ? M_PI : 0.6);
    for (int y = 0; y < height; y++)
        for (int x = 0; x < width; x++) {
            double left_x = side ? (x + true_disparity(0, y)) / (1 - 0.03) : x, sum = 0;
            for (int i = 0; i < WAVES; i++)
                sum += cosf((float)(waves[i][0] * left_x + waves[i][1] * y + waves[i][2]));
            pixels[y * width + x] = (uint8_t)lp_clampf((float)(side ? 100 + 7 * sum : 128 + 9 * sum), 0, 255);
        }
}

static void stereo_disparities_are_finer_than_a_pixel(void **state) {
    (void)state;
    static uint8_t pixels[2][MOST_WIDTH * MOST_HEIGHT];
    latchpipe_match_settings settings;
    latchpipe_default_match_settings(&settings);
    latchpipe_matcher *matcher = open_matcher(&settings, device, 512);
    latchpipe_settings features;
    latchpipe_default_settings(&features);
    features.device = LATCHPIPE_DEVICE_CPU, features.max_keypoints = MOST_ROWS;
    latchpipe_extractor *extractor;
    assert_status(latchpipe_extractor_open(&features, &extractor, &error), LATCHPIPE_OK, &error);
    for (int round = 0; round < 2;
         round++) { /* the second finds the first's pixels in the matcher's memory */
        int width = MOST_WIDTH - 77 * round, height = MOST_HEIGHT - 31 * round;
        latchpipe_image images[2];
        latchpipe_frame frames[2];
        for (int side = 0; side < 2; side++) {
            paint(pixels[side], width, height, side);
            images[side] = (latchpipe_image){pixels[side], width, height, .stride = (size_t)width};
            latchpipe_features found;
            assert_status(latchpipe_extractor_extract(extractor, &images[side], &found, &error), LATCHPIPE_OK,
                          &error);
            memcpy(keypoints[side], found.keypoints, found.count * sizeof **keypoints);
            memcpy(descriptors[side], found.descriptors, (size_t)found.count * MOST_BYTES);
            frames[side] = frame_of(side, found.count);
            frames[side].width = width, frames[side].height = height;
        }
        const latchpipe_stereo_limits limits = {12, .max_disparity = 20};
        latchpipe_matcher *fresh = open_matcher(&settings, LATCHPIPE_DEVICE_CPU, 512);
        latchpipe_stereo_matches result, expected;
        assert_status(
            latchpipe_matcher_match_stereo(matcher, images, frames, round ? &limits : NULL, &result, &error),
            LATCHPIPE_OK, &error);
        assert_status(
            latchpipe_matcher_match_stereo(fresh, images, frames, round ? &limits : NULL, &expected, &error),
            LATCHPIPE_OK, &error);
        assert_in_range(result.count, frames[0].count / 3, MOST_ROWS);
        assert_int_equal(result.count, expected.count);
        assert_memory_equal(result.disparities, expected.disparities,
                            result.count * sizeof *result.disparities);
        double total = 0;
        for (int i = 0; i < result.count; i++) {
            const latchpipe_keypoint *left = &keypoints[0][result.matches[i].first];
            double miss = fabs(result.disparities[i] - true_disparity(left->x, left->y));
            assert_true(miss < 0.5 &&
                        (!round || (result.disparities[i] >= 12 && result.disparities[i] <= 20)));
            total += miss;
        }
        assert_true(total < 0.05 * result.count);
        latchpipe_matcher_close(fresh);
    }
    latchpipe_extractor_close(extractor);
    latchpipe_matcher_close(matcher);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(regions_give_a_plain_searchs_matches),
        cmocka_unit_test(epipolar_lines_tell_twins_apart),
        cmocka_unit_test(stereo_disparities_are_finer_than_a_pixel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
