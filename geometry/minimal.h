/* Models through the fewest points that decide them.
 *
 * The solvers have no branches, so that the CPU solves a vector of samples at once. A degenerate sample gives
 * a useless matrix, perhaps of NaNs, which then scores nothing. */
#ifndef LATCHPIPE_GEOMETRY_MINIMAL_H
#define LATCHPIPE_GEOMETRY_MINIMAL_H

#include "geometry/residuals.h"

enum { LP_MOST_SAMPLE_POINTS = 7, LP_MOST_SOLUTIONS = 3 };

LP_SHARED float lp_map_inner(const lp_map *a, const lp_map *b) {
    return lp_ray_dot(a->rows[0], b->rows[0]) + lp_ray_dot(a->rows[1], b->rows[1]) +
           lp_ray_dot(a->rows[2], b->rows[2]);
}

/* a + weight b */
LP_SHARED lp_map lp_map_plus(lp_map a, float weight, lp_map b) {
    lp_map sum = {{lp_ray_plus(a.rows[0], weight, b.rows[0]), lp_ray_plus(a.rows[1], weight, b.rows[1]),
                   lp_ray_plus(a.rows[2], weight, b.rows[2])}};
    return sum;
}

/* q p' */
LP_SHARED lp_map lp_map_outer(lp_ray q, lp_ray p) {
    lp_map outer = {{lp_ray_scaled(p, q.x), lp_ray_scaled(p, q.y), lp_ray_scaled(p, q.z)}};
    return outer;
}

LP_SHARED lp_map lp_map_normalized(lp_map m) {
    float factor = 1 / sqrtf(lp_map_inner(&m, &m));
    lp_map unit = {{lp_ray_scaled(m.rows[0], factor), lp_ray_scaled(m.rows[1], factor),
                    lp_ray_scaled(m.rows[2], factor)}};
    return unit;
}

LP_SHARED lp_map lp_map_cofactors(const lp_map *m) {
    lp_map cofactors = {{lp_ray_cross(m->rows[1], m->rows[2]), lp_ray_cross(m->rows[2], m->rows[0]),
                         lp_ray_cross(m->rows[0], m->rows[1])}};
    return cofactors;
}

/* The real roots of x^3 + b x^2 + c x + d. Where there is only one, the others are NaN. */
LP_SHARED void lp_solve_cubic(float b, float c, float d, float roots[3]) {
    /* With x = t - b / 3 it is t^3 + p t + q. Newton's method runs straight to an outer root from beyond it,
     * on the side opposite to q's sign. */
    float shift = b * (1.0f / 3), p = c - b * shift, q = d + shift * (2 * shift * shift - c);
    float cube_root = lp_antilog2(lp_log2(fabsf(q)) / 3); /* within 6% */
    float t = -copysignf(1.1f * cube_root + sqrtf(p < 0 ? -p : 0), q);
    LP_UNROLL
    for (int step = 0; step < 7; step++)
        t = (2 * t * t * t - q) / (3 * t * t + p);
    float half_gap = sqrtf(-0.75f * t * t - p);
    roots[0] = t - shift;
    roots[1] = -0.5f * t + half_gap - shift;
    roots[2] = -0.5f * t - half_gap - shift;
}

/* The fundamental matrices through 7 pairs. Each pair asks that F be orthogonal to q p'. Gram-Schmidt finds
 * the two matrices A and B that are so for all, and det(A + x B) = 0 picks those of rank 2. */
LP_SHARED void lp_solve_seven_points(const lp_ray p[7], const lp_ray q[7], lp_map solutions[3]) {
    /* Any two serve that the constraints do not span. */
    lp_map basis[9], a = {{{3, -7, 2}, {5, 1, -4}, {-6, 8, 9}}}, b = {{{8, 2, -5}, {-1, 7, 6}, {4, -9, 3}}};
    LP_UNROLL
    for (int i = 0; i < 9; i++) {
        lp_map row = i < 7 ? lp_map_outer(q[i % 7], p[i % 7]) : i == 7 ? a : b;
        LP_UNROLL
        for (int j = 0; j < i; j++)
            row = lp_map_plus(row, -lp_map_inner(&row, &basis[j]), basis[j]);
        basis[i] = lp_map_normalized(row);
    }
    /* A second pass removes what rounding has left of the constraints. */
    LP_UNROLL
    for (int j = 0; j < 7; j++) {
        basis[7] = lp_map_plus(basis[7], -lp_map_inner(&basis[7], &basis[j]), basis[j]);
        basis[8] = lp_map_plus(basis[8], -lp_map_inner(&basis[8], &basis[j]), basis[j]);
    }
    a = basis[7], b = basis[8];
    lp_map of_a = lp_map_cofactors(&a), of_b = lp_map_cofactors(&b);
    float inverse = 1 / lp_ray_dot(of_b.rows[0], b.rows[0]), roots[3];
    lp_solve_cubic(lp_map_inner(&of_b, &a) * inverse, lp_map_inner(&of_a, &b) * inverse,
                   lp_ray_dot(of_a.rows[0], a.rows[0]) * inverse, roots);
    LP_UNROLL
    for (int i = 0; i < 3; i++)
        solutions[i] = lp_map_plus(a, roots[i], b);
}

/* The homography through 4 pairs: it takes the first three p to multiples of their q, and the multiples are
 * those that take the fourth along. */
LP_SHARED lp_map lp_solve_four_points(const lp_ray p[4], const lp_ray q[4]) {
    lp_map first = {{p[0], p[1], p[2]}}, second = {{q[0], q[1], q[2]}},
           h = {{{0, 0, 0}, {0, 0, 0}, {0, 0, 0}}};
    lp_map from = lp_map_cofactors(&first), to = lp_map_cofactors(&second);
    float sign = copysignf(1, lp_ray_dot(to.rows[0], q[0]));
    LP_UNROLL
    for (int i = 0; i < 3; i++)
        h = lp_map_plus(h, sign * lp_ray_dot(to.rows[i], q[3]) / lp_ray_dot(from.rows[i], p[3]),
                        lp_map_outer(q[i], from.rows[i]));
    return lp_map_normalized(h);
}

/* The fundamental matrix [e]x H through a plane and 2 pairs off it, whose parallaxes meet in the epipole e.
 */
LP_SHARED lp_map lp_solve_plane_and_parallax(const lp_map *h, const lp_ray p[2], const lp_ray q[2]) {
    lp_ray e = lp_ray_cross(lp_ray_cross(lp_map_forward(h, p[0]), q[0]),
                            lp_ray_cross(lp_map_forward(h, p[1]), q[1]));
    lp_map f = {{lp_ray_plus(lp_ray_scaled(h->rows[2], e.y), -e.z, h->rows[1]),
                 lp_ray_plus(lp_ray_scaled(h->rows[0], e.z), -e.x, h->rows[2]),
                 lp_ray_plus(lp_ray_scaled(h->rows[1], e.x), -e.y, h->rows[0])}};
    return lp_map_normalized(f);
}

#endif
