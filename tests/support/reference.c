/* The reference of tests/support/reference.h: one pixel and one keypoint at a time, straight from the
 * definitions. */
#include "tests/support/reference.h"

#include "detect/ingest.h"
#include "detect/pyramid.h"

#include <stdlib.h>

static void require(bool holds, const extraction_case *test, const char *stage, int a, int b) {
    if (!holds)
        fail_msg("case %d (%dx%d): %s differs at %d, %d", test->number, test->image.width, test->image.height,
                 stage, a, b);
}

static int clamped_pixel(lp_plane plane, int x, int y) {
    return plane.pixels[lp_clamp(y, 0, plane.height - 1) * plane.pitch + lp_clamp(x, 0, plane.width - 1)];
}

static int ascending(const void *first, const void *second) {
    return *(const int *)first - *(const int *)second;
}

static lp_tone tone_of(const latchpipe_image *image) {
    if (!lp_tone_is_measured(image))
        return lp_tone_of(image);
    int samples[LP_TONE_SAMPLES];
    for (int i = 0; i < LP_TONE_SAMPLES; i++)
        samples[i] = lp_tone_sample(image, i);
    qsort(samples, LP_TONE_SAMPLES, sizeof *samples, ascending);
    return lp_measured_tone(image, samples[LP_TONE_OUTLIERS],
                            samples[LP_TONE_SAMPLES - 1 - LP_TONE_OUTLIERS]);
}

static int upright_luma(const latchpipe_image *image, lp_tone tone, int x, int y) {
    lp_turn turn = lp_turn_of(image->orientation);
    int column = turn.transpose ? y : x, row = turn.transpose ? x : y;
    column = turn.mirror_x ? image->width - 1 - column : column;
    const uint8_t *line =
        (const uint8_t *)image->pixels + (turn.mirror_y ? image->height - 1 - row : row) * image->stride;
    return lp_luma(tone, lp_grey_at(line, column, image->format, image->depth > 8));
}

static int level_zero_pixel(const extraction_case *test, lp_tone tone, int x, int y) {
    const lp_level *from = &test->layout.frame, *to = &test->layout.level[0];
    int64_t sum = 0;
    for (int row = lp_area_first(y, from->height, to->height); row < lp_area_end(y, from->height, to->height);
         row++)
        for (int i = lp_area_first(x, from->width, to->width); i < lp_area_end(x, from->width, to->width);
             i++)
            sum += (int64_t)upright_luma(&test->image, tone, i, row) *
                   lp_area_overlap(x, i, from->width, to->width) *
                   lp_area_overlap(y, row, from->height, to->height);
    return lp_area_mean(sum, from->width, from->height);
}

static lp_statistics statistics_of(const lp_layout *layout, lp_plane image) {
    lp_statistics statistics = {0};
    for (int y = 0; y < image.height; y++) {
        for (int x = 0; x < image.width; x++) {
            statistics.totals.brightest = lp_max(statistics.totals.brightest, clamped_pixel(image, x, y));
            statistics.totals.darkness =
                lp_max(statistics.totals.darkness, UINT8_MAX - clamped_pixel(image, x, y));
        }
    }
    for (int cell = 0; cell < LP_CELLS && layout->octaves > 0; cell++) {
        int brightness[LP_CELL_RUNS] = {0};
        for (int i = 0; i < LP_CELL_SAMPLES; i++) {
            const uint8_t *block = lp_run_start(layout, image, cell, i / LP_RUN_LENGTH) + i % LP_RUN_LENGTH;
            statistics.noise[cell] += lp_noise_sample(block, image.pitch);
            brightness[i / LP_RUN_LENGTH] += lp_brightness_sample(block, image.pitch);
        }
        statistics.totals.roughness += lp_roughness_of(statistics.noise[cell]);
        statistics.totals.contrast += lp_cell_contrast(brightness);
    }
    return statistics;
}

static int halved_pixel(lp_plane below, lp_gain gain, int x, int y) {
    int sum = 0;
    for (int j = 0; j < LP_HALVE_TAPS; j++)
        for (int i = 0; i < LP_HALVE_TAPS; i++)
            sum += lp_halve_tap(i) * lp_halve_tap(j) *
                   clamped_pixel(below, 2 * x + i - LP_HALVE_BEFORE, 2 * y + j - LP_HALVE_BEFORE);
    return lp_halve_round(sum, gain);
}

static void check_response(const extraction_case *test, lp_plane level, int gain_bits,
                           const uint16_t *response, int pitch) {
    int width = level.width + 4, height = level.height + 4;
    float *blurred = calloc((size_t)width * height, sizeof *blurred),
          *blobs = calloc((size_t)width * height, sizeof *blobs);
    int *columns = calloc(level.width, sizeof *columns);
    for (int y = 0; y < height; y++) {
        for (int x = 0; x < level.width; x++) {
            columns[x] = 0;
            for (int d = -LP_BLUR_RADIUS; d <= LP_BLUR_RADIUS; d++)
                columns[x] += lp_blur_tap(d) * clamped_pixel(level, x, y - 2 + d);
        }
        for (int x = 0; x < width; x++)
            for (int d = -LP_BLUR_RADIUS; d <= LP_BLUR_RADIUS; d++)
                blurred[y * width + x] +=
                    (float)(lp_blur_tap(d) * columns[lp_clamp(x - 2 + d, 0, level.width - 1)]);
    }
    for (int i = width + 1; i < width * (height - 1) - 1; i++)
        blobs[i] = lp_blobness(blurred + i - width, blurred + i, blurred + i + width);
    for (int y = 0; y < level.height; y++) {
        for (int x = 0; x < level.width; x++) {
            float down[3];
            for (int i = 0; i < 3; i++) {
                const float *blob = blobs + (y + 2) * width + x + 1 + i;
                down[i] = lp_smooth(blob[-width], blob[0], blob[width]);
            }
            require(response[y * pitch + x] ==
                        lp_response_of(lp_smooth(down[0], down[1], down[2]), gain_bits),
                    test, "the response", x, y);
        }
    }
    free(blurred);
    free(blobs);
    free(columns);
}

/* Whether the mask has black under the pixels of an octave that are near this one. */
static bool is_near_black(const extraction_case *test, int octave, int x, int y) {
    enum { REACH = 7 };
    const lp_level *from = &test->layout.frame, *to = &test->layout.level[0];
    int left = lp_area_first(lp_max(x - REACH, 0) << octave, from->width, to->width);
    int right = lp_area_end(lp_min((x + REACH + 1) << octave, to->width) - 1, from->width, to->width);
    int top = lp_area_first(lp_max(y - REACH, 0) << octave, from->height, to->height);
    int bottom = lp_area_end(lp_min((y + REACH + 1) << octave, to->height) - 1, from->height, to->height);
    for (int row = top; row < bottom; row++)
        if (memchr(test->mask + row * from->width + left, 0, right - left))
            return true;
    return false;
}

static void check_mask(const extraction_case *test, int octave) {
    const lp_level *level = &test->layout.level[octave];
    for (int y = 0; y < level->height; y++)
        for (int x = 0; x < level->width; x++)
            require(lp_is_blocked(test->config.blocked, lp_index_of(level, x, y)) ==
                        is_near_black(test, octave, x, y),
                    test, "the mask", x, y);
}

typedef struct candidate {
    uint64_t key;
    int cell, rank, grade;
    lp_peak peak;
    lp_shape shape;
} candidate;

static int by_cell_and_rank(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return a->cell != b->cell ? a->cell - b->cell : (a->key < b->key) - (a->key > b->key);
}

static int by_grade(const void *first, const void *second) {
    const candidate *a = first, *b = second;
    return a->grade != b->grade ? b->grade - a->grade : by_cell_and_rank(a, b);
}

/* Leaves the best grades first, cell by cell, and returns how many. */
static int keep_best(candidate *chosen, int count, int most) {
    for (int i = 0; i < count; i++)
        assert_in_range(chosen[i].grade, 0, LP_GRADES - 1);
    qsort(chosen, count, sizeof *chosen, by_grade);
    count = lp_min(count, most);
    qsort(chosen, count, sizeof *chosen, by_cell_and_rank);
    return count;
}

/* `chosen` has room for a candidate of every fourth pixel, since no two peaks touch. */
static int select_peaks(const lp_maps *maps, int capacity, candidate *chosen) {
    int in_cell[LP_CELLS] = {0}, count = 0;
    for (int octave = 0; octave < maps->layout.octaves; octave++) {
        const lp_level *level = &maps->layout.level[octave];
        for (int y = LP_PEAK_MARGIN; y < level->height - LP_PEAK_MARGIN; y++) {
            for (int x = LP_PEAK_MARGIN; x < level->width - LP_PEAK_MARGIN; x++) {
                const uint16_t *here = maps->response + lp_index_of(level, x, y);
                if (!lp_is_peak(here - level->pitch, here, here + level->pitch,
                                lp_response_floor(maps->statistics->totals)))
                    continue;
                int cell = lp_cell_of(&maps->layout, octave, x, y);
                assert_in_range(++in_cell[cell], 1, maps->layout.cell_capacity);
                uint64_t key = lp_key_of(maps, lp_cell_terms_of(maps, cell), lp_place_of(octave, x, y));
                chosen[count] = (candidate){key, .cell = cell};
                count += chosen[count].key != 0;
            }
        }
    }
    qsort(chosen, count, sizeof *chosen, by_cell_and_rank);
    for (int i = 0, rank = 0; i < count; i++) {
        rank = i > 0 && chosen[i].cell == chosen[i - 1].cell ? rank + 1 : 0;
        chosen[i].rank = rank;
        chosen[i].grade = lp_grade_of(chosen[i].key, rank);
    }
    return keep_best(chosen, count, capacity);
}

static void sample(const lp_plane *levels, lp_grid grid, const lp_pair *points, int count, int *samples) {
    for (int i = 0; i < count; i++)
        samples[i] = lp_bilinear(levels[grid.level], lp_sixteenths(grid.origin_x, grid.axis_x, points[i]),
                                 lp_sixteenths(grid.origin_y, grid.axis_y, points[i]));
}

static void take_readings(const lp_plane *levels, const lp_shape_model *model, lp_peak peak, float scale,
                          int32_t *sums) {
    int probe[LP_PROBE_SAMPLES], core = 0;
    sample(levels, lp_grid_of(peak, lp_plain_shape(scale)), model->probe, LP_PROBE_SAMPLES, probe);
    for (int y = 0; y < LP_CORE_SIDE; y++)
        for (int x = 0; x < LP_CORE_SIDE; x++)
            core += lp_core_weight(x, y) * probe[LP_CORE_START + y * LP_PROBE_SIDE + x];
    memset(sums, 0, LP_READINGS * sizeof *sums);
    for (int site = 0, sign = core < 0 ? -1 : 1; site < LP_SITES; site++) {
        const int *here = probe + LP_FIRST_SITE + site;
        lp_channels channels =
            lp_channels_of(sign * (here[1] - here[-1]), sign * (here[LP_PROBE_SIDE] - here[-LP_PROBE_SIDE]));
        for (int reading = 0; reading < LP_READINGS; reading++)
            for (int pair = 0; pair < LP_CHANNEL_PAIRS; pair++)
                sums[reading] += lp_dot(channels.pairs[pair], model->weights[reading][pair][site]);
    }
}

static lp_shape shape_of(const lp_plane *levels, const lp_config *config, lp_peak peak) {
    const lp_shape_model *model = &config->model.shape;
    int32_t sums[LP_READINGS];
    take_readings(levels, model, peak, 1, sums);
    lp_shape shape = lp_plain_shape(lp_scale_from(model, sums));
    if (config->upright)
        return shape;
    take_readings(levels, model, peak, shape.scale, sums);
    shape.stretch = lp_stretch_from(model, sums);
    lp_complex harmonics[LP_HARMONICS];
    lp_harmonics_from(model, sums, harmonics);
    int best = 0;
    for (int direction = 1; direction < LP_DIRECTIONS; direction++)
        if (lp_direction_score(model, harmonics, direction) > lp_direction_score(model, harmonics, best))
            best = direction;
    float rival = -INFINITY;
    for (int direction = 0; direction < LP_DIRECTIONS; direction++)
        if (lp_is_rival_direction(best, direction))
            rival = fmaxf(rival, lp_direction_score(model, harmonics, direction));
    lp_rate_shape(model, sums, peak, lp_direction_score(model, harmonics, best), rival, &shape);
    shape.turns = lp_turns_near(best, lp_direction_score(model, harmonics, best - 1),
                                lp_direction_score(model, harmonics, best),
                                lp_direction_score(model, harmonics, best + 1));
    return shape;
}

static int patch_distance(const int *window, int first, int second) {
    const int *a = window + first + first / LP_WINDOW_SIDE * LP_WINDOW_SIDE;
    const int *b = window + second + second / LP_WINDOW_SIDE * LP_WINDOW_SIDE;
    int sum = 0;
    for (int y = 0; y < LP_PATCH_SIDE * LP_WINDOW_SIDE; y += LP_WINDOW_SIDE)
        for (int i = y; i < y + LP_PATCH_SIDE; i++)
            sum += (a[i] - b[i]) * (a[i] - b[i]);
    return sum;
}

static void check_keypoint(const extraction_case *test, const lp_plane *levels, lp_peak peak, lp_shape shape,
                           const latchpipe_features *features, int row) {
    const lp_config *config = &test->config;
    latchpipe_keypoint expected = lp_keypoint_of(&test->layout, peak, shape),
                       found = features->keypoints[row];
    require(found.x == expected.x && found.y == expected.y && found.response == expected.response &&
                found.octave == expected.octave,
            test, "the peak", row, 0);
    require(found.size == expected.size && found.angle == expected.angle, test, "the shape", row, 0);

    int window[LP_WINDOW_SAMPLES];
    sample(levels, lp_grid_of(peak, shape), config->model.window, LP_WINDOW_SAMPLES, window);
    for (int bit = 0; bit < config->bits; bit++) {
        const uint16_t *patches = config->model.triplets[bit].patches;
        bool nearer =
            patch_distance(window, patches[0], patches[1]) < patch_distance(window, patches[0], patches[2]);
        require((features->descriptors[(row * config->bits + bit) / 8] >> bit % 8 & 1) == nearer, test,
                "the descriptor", row, bit);
    }
}

/* Each stage is checked on the results of the one before, which have been found right by then. */
void assert_equals_reference(const extraction_case *test, const stage_results *results) {
    const lp_layout *layout = &test->layout;
    lp_plane levels[LP_MAX_LEVELS];
    lp_tone tone = tone_of(&test->image);
    lp_statistics statistics = statistics_of(layout, results->image);
    lp_gain gain = lp_gain_of(statistics.totals), no_gain = {0, 0};
    for (int index = 0; index < layout->levels; index++) {
        const lp_level *level = &layout->level[index];
        levels[index] = index == 0 ? results->image : lp_plane_of((uint8_t *)results->pyramid, level);
        for (int y = 0; y < level->height; y++)
            for (int x = 0; x < level->width; x++)
                require(clamped_pixel(levels[index], x, y) ==
                            (index == 0 ? level_zero_pixel(test, tone, x, y)
                                        : halved_pixel(levels[index - 1], index == 1 ? gain : no_gain, x, y)),
                        test, index == 0 ? "level 0" : "the pyramid", x, y);
        if (index < layout->octaves)
            check_response(test, levels[index], index > 0 ? gain.bits : 0, results->response + level->offset,
                           level->pitch);
        if (index < layout->octaves && test->mask)
            check_mask(test, index);
    }

    lp_maps maps = {*layout, results->image, &statistics, (uint16_t *)results->response,
                    test->config.blocked};
    candidate *chosen = calloc(layout->elements / 4 + 1, sizeof *chosen);
    int capacity = lp_shortlist_capacity(&test->config, layout), count = 0;
    int listed = select_peaks(&maps, capacity, chosen);
    for (candidate *next = chosen; next < chosen + listed; next++) {
        next->peak = lp_refine(&maps, next->key, next->rank);
        next->shape = shape_of(levels, &test->config, next->peak);
        next->grade = lp_final_grade(&test->config.model.shape, statistics.totals, listed == capacity,
                                     next->peak, next->shape);
        if (next->grade != LP_REJECTED)
            chosen[count++] = *next;
    }
    count = keep_best(chosen, count, test->config.max_keypoints);
    require(results->features.count == count, test, "the number of keypoints", results->features.count,
            count);
    for (int row = 0; row < count; row++)
        check_keypoint(test, levels, chosen[row].peak, chosen[row].shape, &results->features, row);
    free(chosen);
}
