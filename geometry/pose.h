/* The relative pose of two cameras, from models that were fitted without regard to it. */
#ifndef LATCHPIPE_GEOMETRY_POSE_H
#define LATCHPIPE_GEOMETRY_POSE_H

#include "geometry/least_squares.h"

typedef struct lp_pose {
    lp_matrix rotation;
    lp_vector translation;
    int inliers, score; /* of the pairs that lie before both cameras */
} lp_pose;

/* The essential matrix of one of the two motions that make a plane's homography (Ma, Soatto, Kosecka and
 * Sastry, "An Invitation to 3-D Vision", 5.3). `sign` is 1 or -1. */
LP_SOLO lp_matrix lp_essential_of_plane(lp_matrix homography, double sign) {
    lp_svd svd = lp_decompose(homography);
    lp_matrix h = lp_scaled(homography, 1 / svd.values[1]);
    double first = svd.values[0] / svd.values[1], last = svd.values[2] / svd.values[1];
    /* H keeps the lengths of v[1] and of this direction, so they span the plane. */
    lp_vector kept = lp_unit(
        lp_blend(sqrt(fabs(1 - last * last)), svd.v[0], sign * sqrt(fabs(first * first - 1)), svd.v[2]));
    lp_vector turned_normal = lp_cross(lp_apply(&h, svd.v[1]), lp_apply(&h, kept));
    lp_vector translation = lp_blend(1, lp_apply(&h, lp_cross(svd.v[1], kept)), -1, turned_normal);
    return lp_product(lp_skew(translation), h);
}

LP_TEAM void lp_score_pose(lp_ray_pairs pairs, lp_map essential, lp_pose *pose) {
    const lp_map rotation = lp_map_of(&pose->rotation);
    const double *at = pose->translation.at;
    const lp_ray t = {(float)at[0], (float)at[1], (float)at[2]};
    const float least_parallax = lp_transfer_allowance(pairs.tolerance);
    int score = 0, inliers = 0;
    LP_VECTOR_FOR(i, pairs.count) {
        lp_ray p = lp_map_forward(&rotation, lp_ray_at(&pairs, 0, i)), q = lp_ray_at(&pairs, 1, i);
        lp_ray normal = lp_ray_cross(q, p);
        /* Both depths are positive, or the point is too far for them to have a sign. */
        int before =
            (int)(lp_ray_dot(lp_ray_cross(t, q), normal) > 0) & (lp_ray_dot(lp_ray_cross(t, p), normal) > 0);
        int far = (int)(lp_ray_dot(normal, normal) < least_parallax) & (lp_ray_dot(p, q) > 0);
        int gain = lp_msac_gain(lp_error_at(&pairs, i, &essential, true));
        score += before ? gain : far ? gain / 2 : 0;
        inliers += (before | far) & (gain > 0);
    }
    pose->score = lp_team_sum(score);
    pose->inliers = lp_team_sum(inliers);
}

/* Refines the essential matrix nearest to `start`, and keeps the best of its four poses if it beats `best`.
 */
LP_TEAM void lp_try_poses(const lp_ray_pairs *pairs, const lp_equations *equations, lp_matrix start,
                          lp_pose *best) {
    lp_svd svd = lp_decompose(start);
    lp_pair_model essential = lp_model_of(LP_ESSENTIAL, lp_compose(&svd, 1, 1, 0));
    lp_score_model(pairs, &essential);
    lp_refine_model(pairs, equations, 48, 7, &essential);
    svd = lp_decompose(essential.matrix);
    lp_matrix quarter_turn = lp_plus(lp_outer(svd.u[1], svd.v[0]), -1, lp_outer(svd.u[0], svd.v[1]));
    for (int i = 0; i < 4; i++) {
        lp_pose pose = {lp_plus(lp_outer(svd.u[2], svd.v[2]), i & 1 ? -1 : 1, quarter_turn),
                        lp_blend(i & 2 ? -1 : 1, svd.u[2], 0, svd.u[2]), 0, 0};
        lp_score_pose(*pairs, lp_map_of(&essential.matrix), &pose);
        if (pose.score > best->score)
            *best = pose;
    }
}

/* The rotation, with zooms for the cameras that are unknown, that comes nearest to a homography. */
LP_TEAM lp_pair_model lp_fit_turn(const lp_ray_pairs *pairs, const lp_equations *equations,
                                  const lp_matrix *homography) {
    lp_pair_model turn = lp_model_of(LP_TURN, *homography);
    /* Whatever the rotation, the first two rows of Z R are longer than the third by the zoom. */
    lp_vector last = lp_row(homography, 2);
    double zoom = sqrt((lp_inner(homography, homography) / lp_vector_dot(last, last) - 1) / 2);
    for (int side = 1; side >= 0; side--)
        if (equations->free_zooms[side] && zoom > 0 && isfinite(zoom)) {
            turn.zooms[side] = side ? zoom : 1 / zoom;
            break;
        }
    double first = turn.zooms[0], second = turn.zooms[1];
    lp_svd svd = lp_decompose(lp_product(lp_product(lp_diagonal(1 / second, 1 / second, 1), *homography),
                                         lp_diagonal(first, first, 1)));
    turn.matrix =
        lp_normalized(lp_product(lp_product(lp_diagonal(second, second, 1), lp_compose(&svd, 1, 1, 1)),
                                 lp_diagonal(1 / first, 1 / first, 1)));
    lp_score_model(pairs, &turn);
    lp_refine_model(pairs, equations, 384, 10, &turn);
    return turn;
}

#endif
