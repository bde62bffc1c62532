/* The patch aligner against views whose warp is known, and its devices against each other. The argument names
 * the device. */
#include "pipeline/refine/aligner.h"

#include "pipeline/extractor/cpu_dispatch.h"
#include "tests/support/scene.h"

#include <stdlib.h>

enum { PATCHES = 150 };

static latchpipe_device device;
static latchpipe_error error;
static lp_aligner *aligner;
static lp_patch_picture picture;
static lp_patch patches[PATCHES];
static const lp_patch *pointers[PATCHES];

#define assert_ok(call) assert_status(call, LATCHPIPE_OK, &error)

/* Frees the pixels. */
static void load(uint8_t *pixels, int width, int height) {
    free(picture.levels);
    lp_layout_init(&picture.layout, width, height, 0);
    picture.levels = calloc((size_t)picture.layout.elements, 1);
    lp_patch_picture_fill(&picture, &(latchpipe_image){pixels, width, height, .stride = width});
    assert_ok(lp_aligner_load(aligner, &picture, &error));
    free(pixels);
}

static float between(uint64_t *seed, float low, float high) {
    return low + (high - low) * (float)random_below(seed, 10000) / 10000;
}

static lp_warp warp_in(scene_view view, point at, double spacing) {
    point centre = scene_to_view(view, at),
          step = scene_to_view(view, (point){at.x + spacing, at.y + 0.4 * spacing});
    float dx = (float)(step.x - centre.x), dy = (float)(step.y - centre.y);
    return (lp_warp){(float)centre.x, (float)centre.y, {dx, -dy, dy, dx}};
}

/* Returns how many patches of a plain view are found in `second` within `pixels`, from guesses that are a
 * pixel and a half off and a tenth too wide. */
static int count_found(scene_view second, double spacing, float pixels) {
    const scene_view first = {240, 200, .zoom = 1, .gain = 1};
    lp_warp warps[PATCHES], truths[PATCHES];
    lp_alignment alignments[PATCHES];
    uint64_t seed = 1;
    for (int i = 0; i < PATCHES; i++) {
        point at = {between(&seed, -40, 40), between(&seed, -40, 40)};
        warps[i] = warp_in(first, at, spacing);
        alignments[i].warp = truths[i] = warp_in(second, at, spacing);
        alignments[i].warp.x += between(&seed, -1.5f, 1.5f);
        alignments[i].warp.y += between(&seed, -1.5f, 1.5f);
        alignments[i].warp.axes.xu *= 1.1f;
    }
    load(render_view(first), first.width, first.height);
    assert_ok(lp_aligner_cut(aligner, warps, PATCHES, patches, &error));
    load(render_view(second), second.width, second.height);
    assert_ok(lp_aligner_align(aligner, pointers, PATCHES, alignments, &error));
    int found = 0;
    for (int i = 0; i < PATCHES; i++)
        found += alignments[i].correlation > 0.9f &&
                 hypotf(alignments[i].warp.x - truths[i].x, alignments[i].warp.y - truths[i].y) < pixels;
    return found;
}

static void patches_find_their_places(void **state) {
    (void)state;
    const int nearly_all = PATCHES * 95 / 100;
    assert_in_range(count_found((scene_view){240, 200, 1, 0, {0.3, -0.45}, .gain = 1}, 1.2, 0.04f),
                    nearly_all, PATCHES);
    assert_in_range(count_found((scene_view){321, 241, 1.4, 130, {5, 2}, 0.5, .noise = 1}, 1.2, 0.15f),
                    nearly_all, PATCHES);
    assert_in_range(count_found((scene_view){161, 151, 0.7, -20, {0, 0}, .gain = 1}, 2.4, 0.15f), nearly_all,
                    PATCHES);
    assert_in_range(count_found((scene_view){240, 200, 1, 10, {0, 0}, .gain = 0.08}, 1.2, 0.15f), nearly_all,
                    PATCHES);
}

static void flat_and_inverted_pictures_match_nothing(void **state) {
    (void)state;
    assert_int_equal(count_found((scene_view){240, 200, .zoom = 1, .gain = 0}, 1.2, 100), 0);
    assert_int_equal(count_found((scene_view){240, 200, .zoom = 1, .gain = -1}, 1.2, 100), 0);
}

static void assert_cut_by_the_formula(const lp_warp *warps) {
    for (int i = 0; i < PATCHES; i++) {
        lp_grid grid = lp_grid_of_warp(&warps[i], lp_level_for(&picture.layout, &warps[i]));
        lp_plane level = lp_plane_of(picture.levels, &picture.layout.level[grid.level]);
        for (int k = 0; k < LP_TEMPLATE_SAMPLES; k++)
            assert_int_equal(patches[i].samples[k],
                             lp_bilinear(level, lp_sixteenths(grid.origin_x, grid.axis_x, lp_patch_point(k)),
                                         lp_sixteenths(grid.origin_y, grid.axis_y, lp_patch_point(k))));
    }
}

static void assert_every_cpu_agrees(const lp_alignment *guesses, const lp_alignment *results) {
    const lp_cpu_functions *tables[LP_MAX_INSTRUCTION_SETS];
    const lp_layout *layout = &picture.layout;
    uint16_t *stacked = calloc((size_t)layout->elements, sizeof *stacked);
    for (int set = lp_list_cpu_functions(tables) - 1; set >= 0; set--) {
        lp_alignment alignments[PATCHES];
        memcpy(alignments, guesses, sizeof alignments);
        for (const lp_level *level = layout->level; level < layout->level + layout->levels; level++)
            tables[set]->stack_rows(lp_plane_of(picture.levels, level), stacked + level->offset);
        tables[set]->align_patches(layout, stacked, pointers, PATCHES, alignments);
        assert_memory_equal(alignments, results, sizeof alignments);
    }
    free(stacked);
}

/* On every level, across the borders, and with the steepest slopes that there are. */
static void every_device_gives_the_same_bytes(void **state) {
    (void)state;
    const int sizes[][2] = {{1, 1}, {11, 16}, {321, 241}, {128, 64}};
    uint64_t seed = 2;
    for (int size = 0; size < COUNT(sizes); size++) {
        int width = sizes[size][0], height = sizes[size][1];
        uint8_t *pixels = render_view((scene_view){width, height, 1, .gain = 1, .noise = 3});
        for (int i = 0; size == COUNT(sizes) - 1 && i < width * height; i++)
            pixels[i] = (i % width + i / width) / 2 % 2 * UINT8_MAX;
        load(pixels, width, height);
        lp_warp warps[PATCHES];
        lp_alignment guesses[PATCHES], results[PATCHES];
        for (int i = 0; i < PATCHES; i++) {
            float scale = i % 3 ? 1 : between(&seed, 0.3f, 40), skew = i % 2 ? between(&seed, -1, 1) : 0;
            warps[i] = (lp_warp){between(&seed, -10, (float)width + 10),
                                 between(&seed, -10, (float)height + 10),
                                 {scale, skew * scale, -skew * scale, scale}};
            guesses[i] =
                (lp_alignment){.warp = lp_shifted(warps[i], between(&seed, -2, 2), between(&seed, -2, 2))};
        }
        assert_ok(lp_aligner_cut(aligner, warps, PATCHES, patches, &error));
        assert_cut_by_the_formula(warps);
        memcpy(results, guesses, sizeof results);
        assert_ok(lp_aligner_align(aligner, pointers, PATCHES, results, &error));
        assert_every_cpu_agrees(guesses, results);
    }
}

static void no_sum_can_overflow(void **state) {
    (void)state;
    int64_t with_slope = 0, with_sample = 0;
    for (int i = 0; i < LP_TEMPLATE_SAMPLES; i++) {
        int64_t term = lp_patch_slope(0, UINT8_MAX) * lp_abs(lp_patch_offset(i % LP_TEMPLATE_SIDE));
        assert_in_range(lp_patch_weight(i) * term, 0, INT16_MAX);
        with_slope += lp_patch_weight(i) * term * term;
        with_sample += lp_patch_weight(i) * term * UINT8_MAX;
    }
    assert_in_range(with_slope, 1, INT32_MAX);
    assert_in_range(with_sample, 1, INT32_MAX);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    for (int i = 0; i < PATCHES; i++)
        pointers[i] = &patches[i];
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(patches_find_their_places),
        cmocka_unit_test(flat_and_inverted_pictures_match_nothing),
        cmocka_unit_test(every_device_gives_the_same_bytes),
        cmocka_unit_test(no_sum_can_overflow),
    };
    assert_ok(lp_aligner_open(device, 0, &aligner, &error));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    lp_aligner_close(aligner);
    free(picture.levels);
    return failed;
}
