/* The CPU's loop for detect/sample.h. Each lane of a vector is another keypoint. */
#include "detect/sample.h"

#include "detect/cpu/loops.h"

typedef struct lanes {
    lp_words origin_x, origin_y, axis_x, axis_y;
    lp_words last_x, last_y; /* in sixteenths */
    lp_words offset, pitch;
} lanes;

LP_SHARED lp_words clamp(lp_words value, lp_words last) {
    for (int lane = 0; lane < LP_LANES; lane++)
        value[lane] = lp_clamp(value[lane], 0, last[lane]);
    return value;
}

/* All the addresses of a chunk come first, so that its loads wait for nothing. */
LP_SHARED void sample_points(const uint16_t *stacked, const lanes *restrict grid, const lp_pair *points,
                             int count, bool clamped, lp_words *restrict samples) {
    enum { SHIFT = LP_ORIGIN_BITS - LP_SUBPIXEL_BITS, FRACTION = LP_SUBPIXELS - 1 };
    lp_words indices[LP_SAMPLE_CHUNK], across[LP_SAMPLE_CHUNK], down[LP_SAMPLE_CHUNK];
    for (int first = 0; first < count; first += LP_SAMPLE_CHUNK) {
#pragma GCC unroll 4
        for (int i = 0; i < LP_SAMPLE_CHUNK; i++) {
            lp_words point = lp_splat(points[first + i].word);
            lp_words x = (grid->origin_x + lp_dot_halves(grid->axis_x, point)) >> SHIFT;
            lp_words y = (grid->origin_y + lp_dot_halves(grid->axis_y, point)) >> SHIFT;
            if (clamped) {
                x = clamp(x, grid->last_x);
                y = clamp(y, grid->last_y);
            }
            indices[i] =
                grid->offset + (x >> LP_SUBPIXEL_BITS) + lp_dot_halves(y >> LP_SUBPIXEL_BITS, grid->pitch);
            across[i] = x & FRACTION;
            down[i] = y & FRACTION;
        }
#pragma GCC unroll 4
        for (int i = 0; i < LP_SAMPLE_CHUNK; i++)
            samples[first + i] = lp_blend_pixels(lp_gather_halves(stacked, &indices[i]), across[i], down[i]);
    }
}

/* Whether a lattice may leave its level along one axis. Its first point is a corner, as far out as any. */
static bool may_leave(int32_t origin, lp_pair axis, lp_pair corner, int last) {
    lp_pair outward = lp_pair_of(axis.u < 0 ? axis.u : -axis.u, axis.v < 0 ? axis.v : -axis.v);
    lp_pair opposite = lp_pair_of(-corner.u, -corner.v);
    return lp_sixteenths(origin, outward, opposite) < 0 || lp_sixteenths(origin, outward, corner) > last;
}

void LP_ISA(lp_sample)(const lp_layout *layout, const uint16_t *stacked, const lp_grid *grids,
                       const lp_pair *points, int count, int32_t *samples) {
    lanes all;
    bool clamped = false;
    for (int lane = 0; lane < LP_LANES; lane++) {
        const lp_grid *grid = &grids[lane];
        const lp_level *level = &layout->level[grid->level];
        all.origin_x[lane] = grid->origin_x;
        all.origin_y[lane] = grid->origin_y;
        all.axis_x[lane] = grid->axis_x.word;
        all.axis_y[lane] = grid->axis_y.word;
        all.last_x[lane] = (level->width - 1) * LP_SUBPIXELS;
        all.last_y[lane] = (level->height - 1) * LP_SUBPIXELS;
        all.offset[lane] = level->offset - layout->level[1].offset;
        all.pitch[lane] = level->pitch;
        clamped |= may_leave(grid->origin_x, grid->axis_x, points[0], all.last_x[lane]) ||
                   may_leave(grid->origin_y, grid->axis_y, points[0], all.last_y[lane]);
    }
    if (clamped)
        sample_points(stacked, &all, points, count, true, (lp_words *)samples);
    else
        sample_points(stacked, &all, points, count, false, (lp_words *)samples);
}
