/* What is measured on level 0 before the pyramid is built, so that nothing later judges contrast absolutely:
 * the range of the pixels, the frame's contrast, and each cell's noise and roughness. */
#ifndef LATCHPIPE_DETECT_STATISTICS_H
#define LATCHPIPE_DETECT_STATISTICS_H

#include "detect/layout.h"
#include "detect/pyramid.h"
#include "detect/response.h"

enum {
    LP_CELL_RUNS = 8, /* a cell is sampled on this many runs of 4x4 blocks, down its diagonal */
    LP_STAGGERS =
        16, /* neighbouring cells sample other rows, so that their mean does not alias with a pattern */
    LP_STAGGER_STEP = 7,
    LP_RUN_LENGTH = 15,
    LP_BLOCK_SIDE = 4,
    LP_CELL_SAMPLES = LP_CELL_RUNS * LP_RUN_LENGTH,
    LP_NOISE_LIMIT = 128, /* a larger sample is an edge or texture, and counts as this much */
    LP_MAX_GAIN_BITS = 3,

    /* The response of a blob of about four grey levels. In a frame of ordinary contrast, weaker peaks are
     * mostly the steps that compression leaves. */
    LP_ORDINARY_FLOOR = 29 * LP_LOG_ONE / 2,
    LP_MAX_FLOOR_DROP = 6 * LP_LOG_ONE, /* below that, the rounding of the pixels makes peaks */
    LP_BLANK_SLOPE = 8,                 /* of the floor's logarithm against the contrast's, near blank */

    LP_SMOOTH_NOISE_FLOOR = 14 * LP_LOG_ONE, /* of a cell with no roughness: noise of about two grey levels */
};

/* In grey levels. Noise of two or three levels gives a blank frame up to the second. */
#define LP_ORDINARY_CONTRAST 16.0f
#define LP_BLANK_CONTRAST 0.6f

/* From the square of the mean noise sample to the response that white noise of that strength rarely reaches.
 */
#define LP_NOISE_RESPONSE 0.0016f

/* These start at zero and only grow, so that a GPU gathers them with atomics. It reads them in one load. */
typedef struct __attribute__((aligned(16))) lp_totals {
    /* Where the range is too wide for a gain, its ends may be those of only some pixels. */
    int brightest;
    int darkness;  /* 255 less the darkest pixel */
    int contrast;  /* the sum of lp_cell_contrast over the cells */
    int roughness; /* and that of lp_roughness_of */
} lp_totals;

typedef struct lp_statistics {
    lp_totals totals;
    int noise[LP_CELLS]; /* the sum of each cell's noise samples */
} lp_statistics;

/* The top-left pixel of a run's first block. The frame has at least one octave. */
LP_SHARED const uint8_t *lp_run_start(const lp_layout *layout, lp_plane image, int cell, int run) {
    int width = image.width - LP_RUN_LENGTH - LP_BLOCK_SIDE + 1, height = image.height - LP_BLOCK_SIDE + 1;
    int x = (cell % layout->columns * LP_CELL_RUNS + run) * width / (layout->columns * LP_CELL_RUNS);
    int stagger = cell % layout->columns * LP_STAGGER_STEP % LP_STAGGERS, rows = layout->rows * LP_CELL_RUNS;
    int y = ((cell / layout->columns * LP_CELL_RUNS + run) * LP_STAGGERS + stagger) * height /
            (rows * LP_STAGGERS);
    return image.pixels + y * image.pitch + x;
}

/* The magnitude of [1 -1 -1 1] in both directions. Lines and slopes leave it at zero, and so does a pattern
 * that repeats every two pixels, such as a Bayer mosaic. */
LP_SHARED int lp_noise_sample(const uint8_t *block, ptrdiff_t pitch) {
    int across[LP_BLOCK_SIDE];
    for (int y = 0; y < LP_BLOCK_SIDE; y++, block += pitch)
        across[y] = block[0] - block[1] - block[2] + block[3];
    return lp_min(lp_abs(across[0] - across[1] - across[2] + across[3]), LP_NOISE_LIMIT);
}

/* The sum of a block's first column. */
LP_SHARED int lp_brightness_sample(const uint8_t *block, ptrdiff_t pitch) {
    return block[0] + block[pitch] + block[2 * pitch] + block[3 * pitch];
}

/* How much runs differ that are half a cell apart. `brightness` has the sum of each run's samples. */
LP_SHARED int lp_cell_contrast(const int *brightness) {
    int sum = 0;
    for (int run = 0; run < LP_CELL_RUNS / 2; run++)
        sum += lp_abs(brightness[run] - brightness[run + LP_CELL_RUNS / 2]);
    return sum;
}

/* The most gain that clips no pixel. */
LP_SHARED int lp_gain_bits(int range) {
    int bits = 0;
    for (int shift = 1; shift <= LP_MAX_GAIN_BITS; shift++)
        bits += range <= UINT8_MAX >> shift;
    return bits;
}

LP_SHARED lp_gain lp_gain_of(lp_totals totals) {
    int darkest = UINT8_MAX - totals.darkness, bits = lp_gain_bits(totals.brightest - darkest);
    lp_gain gain = {bits > 0 ? darkest : 0, bits};
    return gain;
}

/* The response that a peak must exceed. It falls with the square of the contrast, as responses do, and rises
 * again toward a blank frame. It has no jumps, so it is steady through a video. */
LP_SHARED int lp_response_floor(lp_totals totals) {
    const int pixels = LP_CELLS * LP_CELL_SAMPLES / 2 * LP_BLOCK_SIDE;
    int contrast = lp_log2((float)totals.contrast * (1.0f / (float)pixels));
    int drop = lp_min(2 * (lp_log2(LP_ORDINARY_CONTRAST) - contrast),
                      LP_BLANK_SLOPE * (contrast - lp_log2(LP_BLANK_CONTRAST)));
    return LP_ORDINARY_FLOOR - lp_clamp(drop, 0, LP_MAX_FLOOR_DROP);
}

/* The least response that is not noise, on octave 0, from the sum of a cell's samples. */
LP_SHARED int lp_noise_floor(int sum) {
    float mean = (float)sum * (1.0f / LP_CELL_SAMPLES);
    return lp_log2(mean * mean * LP_NOISE_RESPONSE) - LP_RESPONSE_EXPONENT * LP_LOG_ONE;
}

/* Fine, dense texture measures as noise does. This is the logarithm of its energy over a smooth cell's. */
LP_SHARED int lp_roughness_of(int sum) {
    return lp_max(lp_noise_floor(sum) - LP_SMOOTH_NOISE_FLOOR, 0);
}

#endif
