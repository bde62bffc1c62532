/* The CPU's loops for detect/statistics.h. */
#include "detect/cpu/loops.h"

/* Stops once the range is too wide for any gain, which in most frames takes a few rows. */
static void measure_range(lp_plane image, lp_statistics *statistics) {
    uint8_t darkest = image.pixels[0], brightest = darkest;
    for (int y = 0; y < image.height && lp_gain_bits(brightest - darkest) > 0; y++) {
        const uint8_t *row = image.pixels + y * image.pitch;
        for (int x = 0; x < image.width; x++) {
            darkest = row[x] < darkest ? row[x] : darkest;
            brightest = row[x] > brightest ? row[x] : brightest;
        }
    }
    statistics->totals.brightest = brightest;
    statistics->totals.darkness = UINT8_MAX - darkest;
}

static void measure_cell(const lp_layout *layout, lp_plane image, int cell, lp_statistics *statistics) {
    const uint8_t *starts[LP_CELL_RUNS];
    for (int run = 0; run < LP_CELL_RUNS; run++) {
        starts[run] = lp_run_start(layout, image, cell, run);
        for (int y = 0; y < LP_BLOCK_SIDE; y++)
            __builtin_prefetch(starts[run] + y * image.pitch);
    }
    int brightness[LP_CELL_RUNS] = {0}, noise = 0;
    for (int run = 0; run < LP_CELL_RUNS; run++) {
        for (int step = 0; step < LP_RUN_LENGTH; step++) {
            noise += lp_noise_sample(starts[run] + step, image.pitch);
            brightness[run] += lp_brightness_sample(starts[run] + step, image.pitch);
        }
    }
    statistics->noise[cell] = noise;
    statistics->totals.roughness += lp_roughness_of(noise);
    statistics->totals.contrast += lp_cell_contrast(brightness);
}

void LP_ISA(lp_measure)(const lp_layout *layout, lp_plane image, lp_statistics *statistics) {
    statistics->totals = (lp_totals){0};
    measure_range(image, statistics);
    for (int cell = 0; cell < LP_CELLS && layout->octaves > 0; cell++)
        measure_cell(layout, image, cell, statistics);
}
