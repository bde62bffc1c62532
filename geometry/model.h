/* A model of two views, the rays that it is fitted to, and its score. */
#ifndef LATCHPIPE_GEOMETRY_MODEL_H
#define LATCHPIPE_GEOMETRY_MODEL_H

#include "geometry/residuals.h"

typedef enum lp_model_family { LP_FUNDAMENTAL, LP_ESSENTIAL, LP_HOMOGRAPHY, LP_TURN } lp_model_family;

/* What a pair of rays without any error adds to a score. */
enum { LP_FULL_GAIN = 256 };

typedef struct lp_pair_model {
    lp_matrix matrix; /* on rays */
    /* A turn is Z2 R / Z1, where Z = diag(zoom, zoom, 1) puts right a focal length that was guessed. */
    double zooms[2];
    lp_model_family family;
    int inliers, score;
} lp_pair_model;

/* Pairs of rays, as six arrays for the CPU's vectors: x, y and z of the first ray, then of the second. */
typedef struct lp_ray_pairs {
    float *values;
    int stride, count;
    lp_tolerance tolerance;
} lp_ray_pairs;

LP_SHARED lp_ray_pairs lp_ray_pairs_take(lp_arena *arena, int capacity) {
    lp_ray_pairs pairs = {LP_TAKE(arena, float, 6 * capacity), capacity, 0, {0, 0}};
    return pairs;
}

LP_SHARED lp_ray lp_ray_at(const lp_ray_pairs *pairs, int side, int i) {
    const float *x = pairs->values + (ptrdiff_t)3 * side * pairs->stride, *y = x + pairs->stride;
    lp_ray ray = {x[i], y[i], (y + pairs->stride)[i]};
    return ray;
}

LP_SHARED void lp_set_rays(const lp_ray_pairs *pairs, int i, lp_ray p, lp_ray q) {
    const float values[6] = {p.x, p.y, p.z, q.x, q.y, q.z};
    for (int k = 0; k < 6; k++)
        pairs->values[k * pairs->stride + i] = values[k];
}

LP_SHARED lp_pair_model lp_model_of(lp_model_family family, lp_matrix matrix) {
    lp_pair_model model = {matrix, {1, 1}, family, 0, 0};
    return model;
}

LP_SHARED bool lp_is_epipolar(lp_model_family family) {
    return family == LP_FUNDAMENTAL || family == LP_ESSENTIAL;
}

LP_SHARED float lp_error_at(const lp_ray_pairs *pairs, int i, const lp_map *map, bool epipolar) {
    lp_ray p = lp_ray_at(pairs, 0, i), q = lp_ray_at(pairs, 1, i);
    return epipolar ? lp_epipolar_error(map, pairs->tolerance, p, q)
                    : lp_transfer_error(map, pairs->tolerance, p, q);
}

/* MSAC's truncated square, as an integer, so that a sum has no order. Exactly the inliers gain. */
LP_SHARED int lp_msac_gain(float error) {
    return (int)(error < 1 ? LP_FULL_GAIN + 1 - LP_FULL_GAIN * error : 0);
}

/* Fills in the model's inliers and score. */
LP_TEAM void lp_score_model(const lp_ray_pairs *rays, lp_pair_model *model) {
    const lp_ray_pairs pairs = *rays;
    const lp_map map = lp_map_of(&model->matrix);
    int score = 0, inliers = 0;
    if (lp_is_epipolar(model->family)) {
        LP_VECTOR_FOR(i, pairs.count) {
            int gain = lp_msac_gain(lp_error_at(&pairs, i, &map, true));
            score += gain, inliers += gain > 0;
        }
    } else {
        LP_VECTOR_FOR(i, pairs.count) {
            int gain = lp_msac_gain(lp_error_at(&pairs, i, &map, false));
            score += gain, inliers += gain > 0;
        }
    }
    model->score = lp_team_sum(score);
    model->inliers = lp_team_sum(inliers);
}

#endif
