/* The CPU's loops for detect/shape.h. Each lane of a vector is another keypoint. */
#include "detect/shape.h"

#include "detect/cpu/loops.h"

typedef lp_words channel_planes[LP_CHANNEL_PAIRS][LP_SITES];

static void invert_dark_blobs(lp_words *probe) {
    lp_words core = {0};
    for (int y = 0; y < LP_CORE_SIDE; y++)
        for (int x = 0; x < LP_CORE_SIDE; x++)
            core += lp_core_weight(x, y) * probe[LP_CORE_START + y * LP_PROBE_SIDE + x];
    lp_words flip = (core < 0) & UINT8_MAX;
    for (int i = 0; i < LP_PROBE_SAMPLES; i++)
        probe[i] ^= flip;
}

/* The sites at either end of a row that no ring reaches, so that all their weights are zero. */
static int margin_of(int row) {
    int from_end = lp_min(row, LP_SITES / LP_PROBE_SIDE - 1 - row);
    if (from_end == 0)
        return 4;
    return from_end < 3 ? 2 : 1;
}

/* Leaves the margins as they are. */
static void find_channels(const lp_layout *layout, const uint16_t *stacked, const lp_shape_model *model,
                          const lp_peak *peaks, const lp_shape *shapes, int32_t *restrict channels) {
    lp_grid grids[LP_LANES];
    lp_words probe[LP_PROBE_SAMPLES];
    for (int lane = 0; lane < LP_LANES; lane++)
        grids[lane] = lp_grid_of(peaks[lane], lp_plain_shape(shapes[lane].scale));
    LP_ISA(lp_sample)(layout, stacked, grids, model->probe, LP_PROBE_SAMPLES, (int32_t *)probe);
    invert_dark_blobs(probe);

    enum { ACROSS = LP_LANES, DOWN = LP_PROBE_SIDE * LP_LANES, PLANE = LP_SITES * LP_LANES };
    const int32_t *site = (const int32_t *)&probe[LP_FIRST_SITE];
    for (int row = 0; row < PLANE / DOWN; row++) {
        int first = row * DOWN + margin_of(row) * ACROSS,
            count = (LP_PROBE_SIDE - 2 * margin_of(row)) * ACROSS;
        for (int i = first; i < first + count; i++) {
            lp_channels of_site =
                lp_channels_of(site[i + ACROSS] - site[i - ACROSS], site[i + DOWN] - site[i - DOWN]);
            for (int pair = 0; pair < LP_CHANNEL_PAIRS; pair++)
                channels[pair * PLANE + i] = of_site.pairs[pair].word;
        }
    }
}

void LP_ISA(lp_probe)(const lp_layout *layout, const uint16_t *stacked, const lp_shape_model *model,
                      const lp_peak *peaks, const lp_shape *shapes, int32_t *channels) {
    memset(channels, 0, sizeof(channel_planes));
    find_channels(layout, stacked, model, peaks, shapes, channels);
}

/* Takes the readings from `first` to before `end`. */
LP_SHARED void take_readings(const lp_shape_model *model, channel_planes channels, int first, int end,
                             int32_t sums[LP_LANES][LP_READINGS]) {
    lp_words totals[LP_READINGS] = {{0}};
#pragma GCC unroll 4
    for (int pair = 0; pair < LP_CHANNEL_PAIRS; pair++) {
        for (int row = 0; row < LP_SITES / LP_PROBE_SIDE; row++) {
            for (int site = row * LP_PROBE_SIDE + margin_of(row);
                 site < (row + 1) * LP_PROBE_SIDE - margin_of(row); site++)
#pragma GCC unroll 16
                for (int reading = first; reading < end; reading++)
                    if (lp_reading_uses(reading, pair))
                        totals[reading] += lp_dot_halves(channels[pair][site],
                                                         lp_splat(model->weights[reading][pair][site].word));
        }
    }
    for (int lane = 0; lane < LP_LANES; lane++)
        for (int reading = first; reading < end; reading++)
            sums[lane][reading] = totals[reading][lane];
}

static void score_directions(const lp_shape_model *model, int32_t sums[LP_LANES][LP_READINGS],
                             float scores[restrict LP_DIRECTIONS][LP_LANES]) {
    float re[LP_HARMONICS][LP_LANES], im[LP_HARMONICS][LP_LANES];
    lp_complex harmonics[LP_HARMONICS];
    for (int lane = 0; lane < LP_LANES; lane++) {
        lp_harmonics_from(model, sums[lane], harmonics);
        for (int k = 0; k < LP_HARMONICS; k++) {
            re[k][lane] = harmonics[k].re;
            im[k][lane] = harmonics[k].im;
        }
    }
    for (int direction = 0; direction < LP_DIRECTIONS; direction++) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LP_LANES; lane++) {
            for (int k = 0; k < LP_HARMONICS; k++)
                harmonics[k] = (lp_complex){re[k][lane], im[k][lane]};
            scores[direction][lane] = lp_direction_score(model, harmonics, direction);
        }
    }
}

/* The loops over the lanes are innermost, and are not unrolled, so that each becomes one vector operation. */
static void choose_angles(const lp_shape_model *model, int32_t sums[LP_LANES][LP_READINGS],
                          const lp_peak *peaks, lp_shape *shapes) {
    float scores[LP_DIRECTIONS][LP_LANES], top[LP_LANES], rival[LP_LANES];
    int best[LP_LANES] = {0};
    score_directions(model, sums, scores);
    for (int lane = 0; lane < LP_LANES; lane++)
        top[lane] = rival[lane] = -INFINITY;
    for (int direction = 0; direction < LP_DIRECTIONS; direction++) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LP_LANES; lane++) {
            float score = scores[direction][lane];
            best[lane] = lp_max(best[lane], score > top[lane] ? direction : 0);
            top[lane] = score > top[lane] ? score : top[lane];
        }
    }
    for (int direction = 0; direction < LP_DIRECTIONS; direction++) {
#pragma GCC unroll 1
        for (int lane = 0; lane < LP_LANES; lane++) {
            float score = scores[direction][lane];
            score = lp_is_rival_direction(best[lane], direction) ? score : -INFINITY;
            rival[lane] = score > rival[lane] ? score : rival[lane];
        }
    }
    for (int lane = 0; lane < LP_LANES; lane++) {
        lp_shape *shape = &shapes[lane];
        float before = scores[(best[lane] + LP_DIRECTIONS - 1) % LP_DIRECTIONS][lane];
        float after = scores[(best[lane] + 1) % LP_DIRECTIONS][lane];
        lp_rate_shape(model, sums[lane], peaks[lane], top[lane], rival[lane], shape);
        shape->turns = lp_turns_near(best[lane], before, top[lane], after);
    }
}

void LP_ISA(lp_find_scales)(const lp_layout *layout, const uint16_t *stacked, const lp_shape_model *model,
                            const lp_peak *peaks, lp_shape *shapes) {
    channel_planes channels;
    int32_t sums[LP_LANES][LP_READINGS];
    for (int lane = 0; lane < LP_LANES; lane++)
        shapes[lane] = lp_plain_shape(1);
    find_channels(layout, stacked, model, peaks, shapes, (int32_t *)channels);
    take_readings(model, channels, LP_READ_SCALE, LP_READ_CONTRAST + 1, sums);
    for (int lane = 0; lane < LP_LANES; lane++)
        shapes[lane].scale = lp_scale_from(model, sums[lane]);
}

void LP_ISA(lp_find_angles)(const lp_layout *layout, const uint16_t *stacked, const lp_shape_model *model,
                            const lp_peak *peaks, lp_shape *shapes) {
    channel_planes channels;
    int32_t sums[LP_LANES][LP_READINGS];
    find_channels(layout, stacked, model, peaks, shapes, (int32_t *)channels);
    take_readings(model, channels, LP_READ_CONTRAST, LP_READINGS, sums);
    for (int lane = 0; lane < LP_LANES; lane++)
        shapes[lane].stretch = lp_stretch_from(model, sums[lane]);
    choose_angles(model, sums, peaks, shapes);
}
