/* How far a pair of rays is from a model.
 *
 * An error is Sampson's: to first order, the least angle by which the two rays must turn to fit. It is given
 * as a squared share of what is allowed, so that an inlier's is below 1. Where there is no answer it may be
 * NaN, so test for inliers and not for outliers. */
#ifndef LATCHPIPE_GEOMETRY_RESIDUALS_H
#define LATCHPIPE_GEOMETRY_RESIDUALS_H

#include "geometry/camera.h"

/* The square of the angle that the largest error makes in each camera. */
typedef struct lp_tolerance {
    float first, second;
} lp_tolerance;

/* A model's matrix, for the work on points. */
typedef struct lp_map {
    lp_ray rows[3];
} lp_map;

/* The largest error of an inlier, in pixels. Where `max_error` is 0 it grows with the picture, as the errors
 * of keypoints and of lenses do. */
LP_SHARED float lp_allowed_pixels(const lp_camera *camera, double max_error) {
    const float least_pixels = 1.5f, share_of_side = least_pixels / 1500;
    float side = (float)lp_max(camera->width, camera->height);
    return max_error > 0 ? (float)max_error : fmaxf(least_pixels, share_of_side * side);
}

LP_SHARED lp_tolerance lp_tolerance_of(const lp_camera cameras[2], double max_error) {
    float first = 2 * lp_allowed_pixels(&cameras[0], max_error) / (cameras[0].fx + cameras[0].fy);
    float second = 2 * lp_allowed_pixels(&cameras[1], max_error) / (cameras[1].fx + cameras[1].fy);
    lp_tolerance tolerance = {first * first, second * second};
    return tolerance;
}

LP_SHARED lp_map lp_map_of(const lp_matrix *m) {
    lp_map map;
    for (int i = 0; i < 3; i++) {
        lp_ray row = {(float)m->at[3 * i], (float)m->at[3 * i + 1], (float)m->at[3 * i + 2]};
        map.rows[i] = row;
    }
    return map;
}

LP_SHARED lp_ray lp_map_forward(const lp_map *map, lp_ray p) {
    lp_ray image = {lp_ray_dot(map->rows[0], p), lp_ray_dot(map->rows[1], p), lp_ray_dot(map->rows[2], p)};
    return image;
}

/* Applies the transposed matrix. */
LP_SHARED lp_ray lp_map_back(const lp_map *map, lp_ray q) {
    return lp_ray_plus(lp_ray_plus(lp_ray_scaled(map->rows[0], q.x), q.y, map->rows[1]), q.z, map->rows[2]);
}

/* The square of what q' F p may be, given the normals of the epipolar planes in the two cameras. */
LP_SHARED float lp_epipolar_allowance(lp_tolerance tolerance, lp_ray in_first, lp_ray in_second) {
    return tolerance.first * lp_ray_dot(in_first, in_first) +
           tolerance.second * lp_ray_dot(in_second, in_second);
}

/* For a fundamental or an essential matrix. */
LP_SHARED float lp_epipolar_error(const lp_map *map, lp_tolerance tolerance, lp_ray p, lp_ray q) {
    lp_ray normal = lp_map_forward(map, p);
    float residual = lp_ray_dot(q, normal);
    return residual * residual / lp_epipolar_allowance(tolerance, lp_map_back(map, q), normal);
}

/* The square of the angle that may lie between H p and q. It has two directions to err in, where an epipolar
 * error has one; the factor is the ratio of the two chi-square bounds at 95%. */
LP_SHARED float lp_transfer_allowance(lp_tolerance tolerance) {
    return 1.56f * (tolerance.first + tolerance.second);
}

/* For a homography or a rotation, which must take p to q and not to its opposite. */
LP_SHARED float lp_transfer_error(const lp_map *map, lp_tolerance tolerance, lp_ray p, lp_ray q) {
    lp_ray image = lp_map_forward(map, p), across = lp_ray_cross(image, q);
    float along = lp_ray_dot(image, q);
    along = along > 0 ? along : 0;
    return lp_ray_dot(across, across) / (along * along * lp_transfer_allowance(tolerance));
}

#endif
