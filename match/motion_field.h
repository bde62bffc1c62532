/* How one picture moves into another, as its matches tell: at any place, a robust affine fit to the nearest.
 */
#ifndef LATCHPIPE_MATCH_MOTION_FIELD_H
#define LATCHPIPE_MATCH_MOTION_FIELD_H

#include "match/grid.h"

enum { LP_FIT_NEIGHBOURS = 10 };

/* One match. */
typedef struct lp_motion {
    float x, y;       /* in the first picture */
    float to_x, to_y; /* in the second */
    lp_complex turn;  /* the zoom and the rotation of its surroundings, as a complex factor */
} lp_motion;

typedef struct lp_motion_field {
    lp_point_grid grid;
    lp_motion *motions; /* in the grid's order */
    int count;
} lp_motion_field;

typedef struct lp_prediction {
    float x, y;
    float affine[4]; /* takes a step in the first picture to one in the second; row by row */
    float spread;    /* the neighbours' median distance from the fit, in pixels of the second picture */
    float gap;       /* the distance to the third nearest of them, in pixels of the first */
} lp_prediction;

LP_SHARED lp_motion_field lp_motion_field_take(lp_arena *arena, int capacity) {
    lp_motion_field field = {lp_grid_take(arena, capacity), NULL, 0};
    field.motions = LP_TAKE(arena, lp_motion, capacity);
    return field;
}

/* Each thread has its own copy of `field`. */
LP_TEAM void lp_motion_field_build(lp_motion_field *field, const lp_motion *motions, int count) {
    lp_grid_build(&field->grid, &motions->x, sizeof *motions / sizeof(float), count);
    field->count = count;
    LP_FOR_EACH(i, count) {
        field->motions[i] = motions[field->grid.order[i]];
    }
    lp_barrier();
}

LP_SHARED float lp_square_length(float x, float y) {
    return x * x + y * y;
}

/* Puts a key among the least, which are sorted. It has no branch, and keeps them in registers. */
LP_SHARED void lp_keep_least(int *least, int count, int key) {
    LP_UNROLL
    for (int i = 0; i < count; i++) {
        int lower = lp_min(least[i], key);
        key = lp_max(least[i], key);
        least[i] = lower;
    }
}

/* The bits of a float that is not negative sort as it does. */
LP_SHARED int lp_sortable(float value) {
    int bits;
    memcpy(&bits, &value, sizeof bits);
    return bits & INT32_MAX;
}

/* A key's low bits are a match's number, and the rest its rough squared distance from a place. */
enum { LP_MOTION_NUMBER_BITS = 20, LP_NO_MOTION = INT32_MAX };

/* Fills `keys` with those of the matches nearest to a place, in order. Matches within `skip` pixels are left
 * out. Several threads may share the search, and then each has only the nearest in its own rows of cells. */
LP_SHARED void lp_find_nearest_keys(const lp_motion_field *field, float x, float y, float skip, int thread,
                                    int threads, int *keys) {
    const int margin = 4;
    const lp_point_grid *grid = &field->grid;
    lp_cell_window window = lp_window_holding(grid, x, y, LP_FIT_NEIGHBOURS + margin);
    for (int i = 0; i < LP_FIT_NEIGHBOURS; i++)
        keys[i] = LP_NO_MOTION;
    for (int row = window.top + thread; row <= window.bottom; row += threads)
        for (int i = lp_row_start(grid, window, row), end = lp_row_end(grid, window, row); i < end; i++) {
            float dx = field->motions[i].x - x, dy = field->motions[i].y - y, square = dx * dx + dy * dy;
            int key = lp_sortable(square) >> LP_MOTION_NUMBER_BITS << LP_MOTION_NUMBER_BITS | i;
            lp_keep_least(keys, LP_FIT_NEIGHBOURS, square >= skip * skip ? key : LP_NO_MOTION);
        }
}

/* Copies the matches of those keys, relative to the place, and returns how many there are. */
LP_SHARED int lp_copy_motions(const lp_motion_field *field, const int *keys, float x, float y,
                              lp_motion *nearest) {
    int count = 0;
    for (; count < LP_FIT_NEIGHBOURS && keys[count] != LP_NO_MOTION; count++) {
        nearest[count] = field->motions[keys[count] % (1 << LP_MOTION_NUMBER_BITS)];
        nearest[count].x -= x;
        nearest[count].y -= y;
    }
    return count;
}

/* One weighted least-squares fit. `turn` is a prior for the affine part, where matches leave that open. */
LP_SHARED void lp_fit_affine(const lp_motion *near, const float *weights, int count, lp_complex turn,
                             lp_prediction *fit) {
    const float stiffness = 20; /* the prior counts as a match this many square pixels away */
    float total = 0, x = 0, y = 0, u = 0, v = 0;
    for (int i = 0; i < count; i++) {
        total += weights[i];
        x += weights[i] * near[i].x, y += weights[i] * near[i].y;
        u += weights[i] * near[i].to_x, v += weights[i] * near[i].to_y;
    }
    x /= total, y /= total, u /= total, v /= total;
    float xx = stiffness, xy = 0, yy = stiffness;
    float ux = stiffness * turn.re, uy = -stiffness * turn.im, vx = stiffness * turn.im,
          vy = stiffness * turn.re;
    for (int i = 0; i < count; i++) {
        float dx = near[i].x - x, dy = near[i].y - y, du = near[i].to_x - u, dv = near[i].to_y - v;
        float wx = weights[i] * dx, wy = weights[i] * dy;
        xx += wx * dx, xy += wx * dy, yy += wy * dy;
        ux += wx * du, uy += wy * du, vx += wx * dv, vy += wy * dv;
    }
    float inverse = 1 / (xx * yy - xy * xy), *a = fit->affine;
    a[0] = (ux * yy - uy * xy) * inverse, a[1] = (uy * xx - ux * xy) * inverse;
    a[2] = (vx * yy - vy * xy) * inverse, a[3] = (vy * xx - vx * xy) * inverse;
    fit->x = u - a[0] * x - a[1] * y;
    fit->y = v - a[2] * x - a[3] * y;
}

/* Of up to LP_FIT_NEIGHBOURS values; of the two in the middle, the lower. */
LP_SHARED float lp_median(const float *values, int count) {
    float least[LP_FIT_NEIGHBOURS / 2], median = 0;
    for (int k = 0; k < LP_FIT_NEIGHBOURS / 2; k++)
        least[k] = INFINITY;
    for (int i = 0; i < count; i++) {
        float value = values[i];
        LP_UNROLL
        for (int k = 0; k < LP_FIT_NEIGHBOURS / 2; k++) {
            float lower = value < least[k] ? value : least[k];
            value = value < least[k] ? least[k] : value;
            least[k] = lower;
        }
    }
    for (int k = 0; k < LP_FIT_NEIGHBOURS / 2; k++)
        median = k == (count - 1) / 2 ? least[k] : median;
    return median;
}

/* The first weights, which no fit has yet checked. Each match's own zoom and rotation say where the place
 * goes, and a match counts less the further that is from their median. Returns their mean zoom and rotation.
 */
LP_SHARED lp_complex lp_weigh_by_agreement(const lp_motion *near, int count, float *weights) {
    const float least_doubt = 4, doubt_per_pixel = 0.15f;
    float x[LP_FIT_NEIGHBOURS], y[LP_FIT_NEIGHBOURS], total = 0;
    for (int i = 0; i < count; i++) {
        lp_complex step = {near[i].x, near[i].y}, turned = lp_times(near[i].turn, step);
        x[i] = near[i].to_x - turned.re, y[i] = near[i].to_y - turned.im;
    }
    float median_x = lp_median(x, count), median_y = lp_median(y, count);
    lp_complex turn = {0, 0};
    for (int i = 0; i < count; i++) {
        float doubt = least_doubt * least_doubt +
                      doubt_per_pixel * doubt_per_pixel * lp_square_length(near[i].x, near[i].y);
        weights[i] *= doubt / (doubt + lp_square_length(x[i] - median_x, y[i] - median_y));
        turn.re += weights[i] * near[i].turn.re, turn.im += weights[i] * near[i].turn.im;
        total += weights[i];
    }
    turn.re /= total, turn.im /= total;
    return turn;
}

/* Predicts where a place of the first picture goes, from the keys of its nearest matches. Returns false if
 * there are fewer than 3. */
LP_SHARED bool lp_predict_from(const lp_motion_field *field, const int *keys, float x, float y,
                               lp_prediction *fit) {
    const int rounds = 3;
    const float usual_miss = 2; /* pixels, at which a match counts half */
    lp_motion near[LP_FIT_NEIGHBOURS];
    int count = lp_copy_motions(field, keys, x, y, near);
    if (count < 3)
        return false;
    float third = 1 + lp_square_length(near[2].x, near[2].y);
    float closeness[LP_FIT_NEIGHBOURS], weights[LP_FIT_NEIGHBOURS], misses[LP_FIT_NEIGHBOURS];
    for (int i = 0; i < count; i++)
        weights[i] = closeness[i] = third / (third + lp_square_length(near[i].x, near[i].y));
    lp_complex turn = lp_weigh_by_agreement(near, count, weights);
    for (int round = 0; round < rounds; round++) {
        lp_fit_affine(near, weights, count, turn, fit);
        for (int i = 0; i < count; i++) {
            misses[i] = lp_square_length(
                fit->x + fit->affine[0] * near[i].x + fit->affine[1] * near[i].y - near[i].to_x,
                fit->y + fit->affine[2] * near[i].x + fit->affine[3] * near[i].y - near[i].to_y);
            weights[i] = closeness[i] / (1 + misses[i] * (1 / (usual_miss * usual_miss)));
        }
    }
    fit->spread = sqrtf(lp_median(misses, count));
    fit->gap = sqrtf(third);
    return fit->spread < INFINITY;
}

/* The same, from the nearest matches that are at least `skip` pixels from the place. */
LP_SOLO bool lp_predict(const lp_motion_field *field, float x, float y, float skip, lp_prediction *fit) {
    int keys[LP_FIT_NEIGHBOURS];
    lp_find_nearest_keys(field, x, y, skip, 0, 1, keys);
    return lp_predict_from(field, keys, x, y, fit);
}

#endif
