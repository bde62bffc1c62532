/* Improves a model by Gauss-Newton steps on Sampson's error, with Tukey's weights.
 *
 * The team linearizes the errors in the matrix's 9 entries, which serves every family. The leader then steps
 * to L M R, where L and R are near the identity and of a kind that keeps M in its family. */
#ifndef LATCHPIPE_GEOMETRY_LEAST_SQUARES_H
#define LATCHPIPE_GEOMETRY_LEAST_SQUARES_H

#include "geometry/model.h"

enum {
    LP_EQUATION_WIDTH = 10, /* the derivatives by the 9 entries, then the residual */
    LP_MOST_PARAMETERS = 11,
};

typedef struct lp_equations {
    float *columns; /* LP_EQUATION_WIDTH of them, with room for two rows for each pair of rays */
    int stride;
    float *products;
    bool free_zooms[2]; /* whether a turn may change each camera's focal length */
} lp_equations;

LP_SHARED lp_equations lp_equations_take(lp_arena *arena, int capacity) {
    int stride = lp_round_up(2 * capacity, 2 * LP_TEAM_LANES) + LP_TEAM_LANES / 2; /* not a power of two */
    lp_equations equations = {
        LP_TAKE(arena, float, (size_t)LP_EQUATION_WIDTH *stride), stride, NULL, {false, false}};
    equations.products = LP_TAKE(arena, float, LP_EQUATION_WIDTH *LP_EQUATION_WIDTH);
    return equations;
}

/* Writes the row of a residual whose derivative by the matrix is q p'. Past `reach` errors it is all zero. */
LP_SHARED void lp_set_equation(const lp_equations *equations, int row, lp_ray q, lp_ray p, float residual,
                               float scale, float error, float reach) {
    const float values[LP_EQUATION_WIDTH] = {q.x * p.x, q.x * p.y, q.x * p.z, q.y * p.x, q.y * p.y,
                                             q.y * p.z, q.z * p.x, q.z * p.y, q.z * p.z, residual};
    float weight = scale * (1 - error / (reach * reach));
    LP_UNROLL
    for (int k = 0; k < LP_EQUATION_WIDTH; k++)
        (equations->columns + (ptrdiff_t)k * equations->stride)[row] = weight > 0 ? weight * values[k] : 0;
}

LP_TEAM void lp_linearize_epipolar(lp_ray_pairs pairs, lp_map map, float reach, lp_equations equations) {
    LP_VECTOR_FOR(i, pairs.count) {
        lp_ray p = lp_ray_at(&pairs, 0, i), q = lp_ray_at(&pairs, 1, i);
        lp_ray in_first = lp_map_back(&map, q), in_second = lp_map_forward(&map, p);
        float residual = lp_ray_dot(q, in_second);
        float inverse = 1 / lp_epipolar_allowance(pairs.tolerance, in_first, in_second),
              pull = -residual * inverse;
        /* The derivative of Sampson's error is that of q' F p at the rays that have been turned to fit. */
        lp_set_equation(&equations, i, lp_ray_plus(q, pull * pairs.tolerance.second, in_second),
                        lp_ray_plus(p, pull * pairs.tolerance.first, in_first), residual, sqrtf(inverse),
                        residual * residual * inverse, reach);
    }
}

LP_TEAM void lp_linearize_transfer(lp_ray_pairs pairs, lp_map map, float reach, lp_equations equations) {
    const float inverse_angle = 1 / sqrtf(lp_transfer_allowance(pairs.tolerance));
    LP_VECTOR_FOR(i, pairs.count) {
        lp_ray p = lp_ray_at(&pairs, 0, i), q = lp_ray_at(&pairs, 1, i), image = lp_map_forward(&map, p);
        lp_ray level = {q.z, 0, -q.x}; /* with `upward`, the two directions across q */
        level = lp_ray_scaled(level, 1 / sqrtf(lp_ray_dot(level, level)));
        lp_ray upward = lp_ray_cross(q, level);
        float error = lp_transfer_error(&map, pairs.tolerance, p, q),
              scale = inverse_angle / fabsf(lp_ray_dot(image, q));
        lp_set_equation(&equations, i, level, p, lp_ray_dot(level, image), scale, error, reach);
        lp_set_equation(&equations, pairs.count + i, upward, p, lp_ray_dot(upward, image), scale, error,
                        reach);
    }
}

/* Solves the damped normal equations in place, by Gauss-Jordan. The last column is the right-hand side. The
 * damping, a share of the trace, holds the directions that the points leave open. */
LP_SOLO void lp_solve_normal_equations(double system[][LP_MOST_PARAMETERS + 1], int count, double damping) {
    double trace = 0;
    for (int i = 0; i < count; i++)
        trace += system[i][i];
    for (int i = 0; i < count; i++)
        system[i][i] += damping * trace;
    for (int i = 0; i < count; i++) {
        double inverse = system[i][i] > 0 ? 1 / system[i][i] : 0;
        for (int k = i + 1; k <= count; k++)
            system[i][k] *= inverse;
        for (int j = 0; j < count; j++)
            for (int k = i + 1; j != i && k <= count; k++)
                system[j][k] -= system[j][i] * system[i][k];
    }
}

/* The directions in which L may leave the identity, then those of R. Returns how many there are in all. */
LP_SOLO int lp_list_generators(const lp_pair_model *model, const bool free_zooms[2], lp_matrix *generators,
                               int *left_count) {
    int count = 0;
    double zoom = model->zooms[1];
    if (model->family == LP_FUNDAMENTAL || model->family == LP_HOMOGRAPHY)
        for (; count < 8; count++) {
            generators[count] = lp_diagonal(0, 0, 0);
            generators[count].at[count] = 1;
        }
    else
        for (; count < 3; count++)
            generators[count] =
                lp_product(lp_product(lp_diagonal(zoom, zoom, 1),
                                      lp_skew(lp_vector_of(count == 0, count == 1, count == 2))),
                           lp_diagonal(1 / zoom, 1 / zoom, 1));
    *left_count = count;
    for (int axis = 0; axis < 3 && lp_is_epipolar(model->family); axis++)
        generators[count++] = lp_skew(lp_vector_of(axis == 0, axis == 1, axis == 2));
    if (model->family == LP_TURN) {
        generators[count++] = lp_diagonal(free_zooms[1], free_zooms[1], 0);
        *left_count = count;
        generators[count++] = lp_diagonal(free_zooms[0], free_zooms[0], 0);
    }
    return count;
}

/* Changes a turn's focal length by a share, within those of real lenses. Returns the factor. */
LP_SHARED double lp_change_zoom(double *zoom, double share) {
    const float widest = 0.25f, longest = 4, most_share = 0.3f;
    double before = *zoom;
    *zoom =
        lp_clampf((float)before * (1 + lp_clampf((float)share, -most_share, most_share)), widest, longest);
    return *zoom / before;
}

LP_SOLO void lp_step_model(lp_pair_model *model, const float *products, const bool free_zooms[2]) {
    lp_matrix generators[LP_MOST_PARAMETERS], tangents[LP_MOST_PARAMETERS], m = model->matrix;
    double system[LP_MOST_PARAMETERS][LP_MOST_PARAMETERS + 1];
    int left_count, count = lp_list_generators(model, free_zooms, generators, &left_count);
    for (int i = 0; i < count; i++) {
        tangents[i] = i < left_count ? lp_product(generators[i], m) : lp_product(m, generators[i]);
        /* The errors do not depend on the matrix's scale. */
        tangents[i] = lp_plus(tangents[i], -lp_inner(&tangents[i], &m) / lp_inner(&m, &m), m);
        double image[LP_EQUATION_WIDTH] = {0};
        for (int entry = 0; entry < 9; entry++)
            for (int k = 0; k < LP_EQUATION_WIDTH; k++)
                image[k] += tangents[i].at[entry] * products[entry * LP_EQUATION_WIDTH + k];
        lp_matrix weighted;
        memcpy(weighted.at, image, sizeof weighted.at);
        for (int j = 0; j <= i; j++)
            system[i][j] = system[j][i] = lp_inner(&weighted, &tangents[j]);
        system[i][count] = -image[9];
    }
    /* A plane leaves two directions of a fundamental matrix open. A pose has none, but through a long lens
     * some are very weak. */
    lp_solve_normal_equations(system, count, model->family == LP_ESSENTIAL ? 1e-13 : 1e-7);
    lp_matrix sides[2] = {lp_diagonal(0, 0, 0), lp_diagonal(0, 0, 0)};
    for (int i = 0; i < (model->family == LP_TURN ? 3 : count); i++)
        sides[i >= left_count] = lp_plus(sides[i >= left_count], system[i][count], generators[i]);
    m = lp_product(lp_product(lp_cayley(sides[0]), m), lp_cayley(sides[1]));
    if (model->family == LP_TURN) {
        double second = lp_change_zoom(&model->zooms[1], system[3][count]);
        double first = 1 / lp_change_zoom(&model->zooms[0], -system[4][count]);
        m = lp_product(lp_product(lp_diagonal(second, second, 1), m), lp_diagonal(first, first, 1));
    }
    model->matrix = lp_normalized(m);
}

/* Takes steps whose weights end at `reach` times the allowed error, then at half that, and so on down to
 * little more than the error. The model has its score, and changes unless that would fall. */
LP_TEAM void lp_refine_model(const lp_ray_pairs *pairs, const lp_equations *equations, float reach, int steps,
                             lp_pair_model *model) {
    const float last_reach = 1.5f;
    lp_pair_model moved = *model;
    bool epipolar = lp_is_epipolar(model->family);
    for (int step = 0; step < steps; step++) {
        if (epipolar)
            lp_linearize_epipolar(*pairs, lp_map_of(&moved.matrix), reach, *equations);
        else
            lp_linearize_transfer(*pairs, lp_map_of(&moved.matrix), reach, *equations);
        lp_team_gram(equations->columns, equations->stride, LP_EQUATION_WIDTH,
                     pairs->count * (epipolar ? 1 : 2), equations->products);
        if (lp_is_leader())
            lp_step_model(&moved, equations->products, equations->free_zooms);
        lp_team_share(&moved);
        reach = lp_clampf(reach / 2, last_reach, reach);
    }
    lp_score_model(pairs, &moved);
    if (moved.score >= model->score && moved.score > 0) /* scores do not tell very small errors apart */
        *model = moved;
}

#endif
