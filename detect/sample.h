/* Bilinear samples of a level, on a lattice of points that is scaled, stretched and turned about a keypoint.
 *
 * A point is rounded to sixteenths of a pixel, where a GPU's texture unit is exact, and clamped to the level.
 */
#ifndef LATCHPIPE_DETECT_SAMPLE_H
#define LATCHPIPE_DETECT_SAMPLE_H

#include "detect/layout.h"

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

LP_SHARED int lp_dot(lp_pair a, lp_pair b) {
    return (int16_t)a.word * (int16_t)b.word + (a.word >> 16) * (b.word >> 16);
}

LP_SHARED int lp_sixteenths(int32_t origin, lp_pair axis, lp_pair point) {
    return (origin + lp_dot(axis, point)) >> (LP_ORIGIN_BITS - LP_SUBPIXEL_BITS);
}

/* The definition that the vector loop and the texture unit are checked against. */
LP_SHARED uint8_t lp_bilinear(lp_plane level, int x, int y) {
    int a = x & (LP_SUBPIXELS - 1), b = y & (LP_SUBPIXELS - 1), sum = 0;
    for (int down = 0; down < 2; down++) {
        for (int right = 0; right < 2; right++) {
            int column = lp_clamp((x >> LP_SUBPIXEL_BITS) + right, 0, level.width - 1);
            int row = lp_clamp((y >> LP_SUBPIXEL_BITS) + down, 0, level.height - 1);
            sum += (right ? a : LP_SUBPIXELS - a) * (down ? b : LP_SUBPIXELS - b) *
                   level.pixels[row * level.pitch + column];
        }
    }
    return (uint8_t)((sum + 128) >> 8);
}

#endif
