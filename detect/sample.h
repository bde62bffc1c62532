/* Bilinear samples of a level, on a lattice of points that is scaled, stretched and turned about a keypoint.
 *
 * A point is rounded to sixteenths of a pixel, where a GPU's texture unit is exact, and clamped to the level.
 * With a and b the sixteenths past pixel p00, the sample is
 *     ((16 - a)(16 - b) p00 + a (16 - b) p10 + (16 - a) b p01 + a b p11 + 128) >> 8. */
#ifndef LATCHPIPE_DETECT_SAMPLE_H
#define LATCHPIPE_DETECT_SAMPLE_H

#include "detect/arithmetic.h"

enum {
    LP_POINT_BITS = 6, /* fraction bits of a lattice point */
    LP_AXIS_BITS = 10, /* of a grid's axes */
    LP_ORIGIN_BITS = LP_POINT_BITS + LP_AXIS_BITS,
    LP_SUBPIXEL_BITS = 4,
    LP_SUBPIXELS = 1 << LP_SUBPIXEL_BITS,
};

/* Two 16-bit numbers that vector instructions take as one word. */
typedef union lp_pair {
    struct {
        int16_t u, v;
    };
    int32_t word;
} lp_pair;

/* Where a lattice lies on a level: point p is at `origin + axis.u * p.u + axis.v * p.v`, for x and for y.
 * The origins count from the centre of pixel 0, and have half a sixteenth added, so that shifting rounds. */
typedef struct lp_grid {
    int level;
    int32_t origin_x, origin_y;
    lp_pair axis_x, axis_y;
} lp_grid;

LP_SHARED lp_pair lp_pair_of(int u, int v) {
    lp_pair pair;
    pair.word = (int32_t)((uint32_t)v << 16 | (uint16_t)u);
    return pair;
}

LP_SHARED int lp_sixteenths(int32_t origin, lp_pair axis, lp_pair point) {
    return (origin + axis.u * point.u + axis.v * point.v) >> (LP_ORIGIN_BITS - LP_SUBPIXEL_BITS);
}

#endif
