/* The detector's response on one level, and its peaks.
 *
 * 1. The level is blurred in both directions. Nothing is rounded: each sum is an integer below 2^24, which a
 *    float holds exactly, so the order of the additions is free.
 * 2. The determinant of the Hessian finds blobs. A share of the squared gradient is taken off, which holds
 *    back the blobs that sit on an edge and slide along it.
 * 3. The positive part is smoothed by [1 2 1] down the columns, then along the rows.
 * 4. Its logarithm is kept, in 16 bits.
 * The level's border pixels repeat outward, and every step is computed on that extended image. */
#ifndef LATCHPIPE_DETECT_RESPONSE_H
#define LATCHPIPE_DETECT_RESPONSE_H

#include "detect/arithmetic.h"

enum {
    LP_BLUR_RADIUS = 5,
    LP_BLUR_TAPS = 2 * LP_BLUR_RADIUS + 1,
    /* A stored response r stands for 2^(r / LP_LOG_ONE + LP_RESPONSE_EXPONENT) squared grey levels per px^4.
     */
    LP_RESPONSE_EXPONENT = -18,
    LP_RESPONSE_GAIN_BITS = 2 * 16 + 4, /* what the two blurs, squared, and the smoothing multiply it by */
    LP_PEAK_MARGIN = 4,                 /* pixels at a level's border that hold no peak */
};

#define LP_EDGE_PENALTY 0.03f

/* The response of an even column in the low half, and that of the next in the high. */
typedef uint32_t lp_two_responses __attribute__((may_alias));

/* A Gaussian of sigma 1.8, `distance` pixels from its centre. */
LP_SHARED int lp_blur_tap(int distance) {
    const int taps[LP_BLUR_RADIUS + 1] = {56, 49, 31, 14, 5, 1};
    return taps[lp_abs(distance)];
}

/* `a * b + c`, where the product is exact, so that fusing the two changes nothing. */
LP_SHARED float lp_add_exact_product(float a, float b, float c) {
#if defined(__CUDA_ARCH__) || defined(__FP_FAST_FMAF)
    return fmaf(a, b, c);
#else
    return a * b + c;
#endif
}

/* `above`, `row` and `below` point at one column in three rows of the blurred level. */
LP_SHARED float lp_blobness(const float *above, const float *row, const float *below) {
    float left = row[-1] - row[0], right = row[1] - row[0], up = above[0] - row[0], down = below[0] - row[0];
    float four_xy = (below[1] - below[-1]) - (above[1] - above[-1]);
    float gx = right - left, gy = down - up;
    float determinant = lp_add_exact_product(-1.0f / 16, four_xy * four_xy, (left + right) * (up + down));
    float blobness = determinant - LP_EDGE_PENALTY * (gx * gx + gy * gy);
    return blobness > 0 ? blobness : 0;
}

LP_SHARED float lp_smooth(float before, float middle, float after) {
    return lp_add_exact_product(2, middle, before + after);
}

/* Blobness stays below 2^14 squared grey levels, so only the low end needs a limit. The level's gain is taken
 * out, so that every response is in the grey levels of level 0. */
LP_SHARED int lp_response_of(float smoothed, int gain_bits) {
    return lp_max(
        lp_log2(smoothed) - (LP_RESPONSE_GAIN_BITS + 2 * gain_bits + LP_RESPONSE_EXPONENT) * LP_LOG_ONE, 0);
}

LP_SHARED float lp_response_value(int response) {
    return lp_antilog2(response + LP_RESPONSE_EXPONENT * LP_LOG_ONE);
}

LP_SHARED uint16_t lp_larger(uint16_t a, uint16_t b) {
    return a > b ? a : b;
}

/* Of two equal neighbours, the one that comes first in reading order is the peak. It is above `floor`. */
LP_SHARED bool lp_is_peak(const uint16_t *above, const uint16_t *row, const uint16_t *below, uint16_t floor) {
    uint16_t earlier = lp_larger(lp_larger(above[-1], above[0]), lp_larger(above[1], row[-1]));
    uint16_t later = lp_larger(lp_larger(below[-1], below[0]), lp_larger(below[1], row[1]));
    return (row[0] > lp_larger(earlier, floor)) & (row[0] >= later);
}

#endif
