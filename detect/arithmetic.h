/* The few functions on which the shared arithmetic rests.
 *
 * Whatever decides an output byte is written once, as an LP_SHARED function that both the C compiler and
 * nvcc compile. It uses integers, or float operations that IEEE 754 rounds in one way only: + - * / and
 * sqrt, never contracted. So logarithms, powers and sines are defined here and not taken from libm. */
#ifndef LATCHPIPE_DETECT_ARITHMETIC_H
#define LATCHPIPE_DETECT_ARITHMETIC_H

#include "common/host_device.h"

#include <math.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define LP_PI 3.14159265f

/* Logarithms are to base 2, with this many fraction bits. */
enum { LP_LOG_BITS = 11, LP_LOG_ONE = 1 << LP_LOG_BITS };
enum { LP_FLOAT_FRACTION_BITS = 23, LP_FLOAT_BIAS = 127 };

typedef struct lp_complex {
    float re, im;
} lp_complex;

LP_SHARED int lp_min(int a, int b) {
    return a < b ? a : b;
}

LP_SHARED int lp_max(int a, int b) {
    return a > b ? a : b;
}

LP_SHARED int lp_abs(int value) {
    return value < 0 ? -value : value;
}

LP_SHARED int lp_clamp(int value, int low, int high) {
    return lp_min(lp_max(value, low), high);
}

LP_SHARED float lp_clampf(float value, float low, float high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

LP_SHARED int lp_divide_up(int value, int divisor) {
    return (value + divisor - 1) / divisor;
}

LP_SHARED int lp_round_up(int value, int multiple) {
    return lp_divide_up(value, multiple) * multiple;
}

/* Halves go away from zero, so that mirrored inputs round alike. */
LP_SHARED int lp_round(float value) {
    return (int)(value + copysignf(0.5f, value));
}

/* Exact at powers of two and linear between them. Zero and negative values give less than -126. */
LP_SHARED int lp_log2(float value) {
    int32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return (bits >> (LP_FLOAT_FRACTION_BITS - LP_LOG_BITS)) - LP_FLOAT_BIAS * LP_LOG_ONE;
}

/* The inverse of lp_log2. */
LP_SHARED float lp_antilog2(int logarithm) {
    int32_t bits = (logarithm + LP_FLOAT_BIAS * LP_LOG_ONE) << (LP_FLOAT_FRACTION_BITS - LP_LOG_BITS);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* e to the x by its series to the fourth power: within 0.3% for |x| < 0.7. */
LP_SHARED float lp_exp(float x) {
    return 1 + x * (1 + x * (1.0f / 2 + x * (1.0f / 6 + x * (1.0f / 24))));
}

LP_SHARED lp_complex lp_times(lp_complex a, lp_complex b) {
    lp_complex product = {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re};
    return product;
}

/* The cosine and sine of a fraction of a full turn, from -1 to 1, within 0.00001. */
LP_SHARED lp_complex lp_direction(float turns) {
    int quarters = lp_round(4 * turns);
    float x = (turns - (float)quarters * 0.25f) * (2 * LP_PI), square = x * x;
    float sine = x * (1 - square * (1.0f / 6 - square * (1.0f / 120 - square * (1.0f / 5040))));
    float cosine = 1 - square * (1.0f / 2 - square * (1.0f / 24 - square * (1.0f / 720)));
    float sign = quarters & 2 ? -1.0f : 1.0f;
    lp_complex unit = {sign * (quarters & 1 ? -sine : cosine), sign * (quarters & 1 ? cosine : sine)};
    return unit;
}

#endif
