/* Fits all the models of two views, and says what kind of pair they are. */
#ifndef LATCHPIPE_GEOMETRY_TWO_VIEW_H
#define LATCHPIPE_GEOMETRY_TWO_VIEW_H

#include "geometry/pose.h"
#include "geometry/ransac.h"

/* Any 7 pairs fit a fundamental matrix, and a few more do by chance. */
enum { LP_LEAST_INLIERS = 15 };

typedef struct lp_two_view {
    lp_camera cameras[2];
    lp_ransac ransac; /* its pairs are the input */
    lp_ray_pairs off_plane;
    int *places;
    lp_pair_model fundamental, homography;
} lp_two_view;

/* Each thread of the team has its own copy of the result. */
LP_SHARED lp_two_view lp_two_view_take(lp_arena *arena, int capacity) {
    lp_two_view fit;
    memset(&fit, 0, sizeof fit);
    fit.ransac = lp_ransac_take(arena, capacity);
    fit.off_plane = lp_ray_pairs_take(arena, capacity);
    fit.places = LP_TAKE(arena, int, capacity);
    fit.homography = lp_model_of(LP_HOMOGRAPHY, lp_diagonal(0, 0, 0));
    fit.fundamental = lp_model_of(LP_FUNDAMENTAL, lp_diagonal(0, 0, 0));
    return fit;
}

LP_SHARED void lp_set_cameras(lp_two_view *fit, const lp_camera cameras[2], double max_error) {
    for (int side = 0; side < 2; side++) {
        fit->cameras[side] = cameras[side];
        fit->ransac.equations.free_zooms[side] = !cameras[side].known;
    }
    fit->ransac.pairs.tolerance = fit->off_plane.tolerance = lp_tolerance_of(cameras, max_error);
}

LP_TEAM void lp_collect_off_plane(lp_two_view *fit) {
    const lp_ray_pairs pairs = fit->ransac.pairs;
    const lp_map plane = lp_map_of(&fit->homography.matrix);
    int *places = fit->places;
    LP_VECTOR_FOR(i, pairs.count) {
        places[i] = !(lp_error_at(&pairs, i, &plane, false) < 1);
    }
    fit->off_plane.count = lp_team_scan(places, pairs.count);
    LP_FOR_EACH(i, pairs.count) {
        if (places[i] != (i + 1 < pairs.count ? places[i + 1] : fit->off_plane.count))
            lp_set_rays(&fit->off_plane, places[i], lp_ray_at(&pairs, 0, i), lp_ray_at(&pairs, 1, i));
    }
    lp_barrier();
}

/* Fits the fundamental matrix and the homography. Those from an earlier call compete. */
LP_TEAM void lp_fit_models(lp_two_view *fit) {
    const int fundamental_rounds = 32, homography_rounds = 6, parallax_rounds = 4;
    const lp_ransac *ransac = &fit->ransac;
    const lp_ray_pairs *pairs = &ransac->pairs;
    lp_pair_model *fundamental = &fit->fundamental, *homography = &fit->homography;
    lp_barrier();
    lp_score_model(pairs, fundamental);
    lp_score_model(pairs, homography);
    lp_search_models(ransac, pairs, LP_FOUR_POINTS, &homography->matrix, homography_rounds, homography);
    lp_refine_model(pairs, &ransac->equations, 3, 2, homography);
    /* Seven points of one plane give a matrix that all of the plane fits, and little else. So where a plane
     * is large, the points off it get a search of their own. */
    if (homography->inliers >= LP_LEAST_INLIERS / 2) {
        lp_pair_model any = lp_model_of(
            LP_FUNDAMENTAL, lp_normalized(lp_product(lp_skew(lp_vector_of(1, 0, 0)), homography->matrix)));
        lp_score_model(pairs, &any);
        if (any.score > fundamental->score)
            *fundamental = any;
        lp_collect_off_plane(fit);
        lp_search_models(ransac, &fit->off_plane, LP_PLANE_AND_PARALLAX, &homography->matrix, parallax_rounds,
                         fundamental);
    }
    lp_search_models(ransac, pairs, LP_SEVEN_POINTS, &homography->matrix, fundamental_rounds, fundamental);
    lp_refine_model(pairs, &ransac->equations, 3, 3, fundamental);
}

LP_TEAM int lp_count_common_inliers(lp_ray_pairs pairs, lp_map fundamental, lp_map homography) {
    int count = 0;
    LP_VECTOR_FOR(i, pairs.count) {
        count += (int)(lp_error_at(&pairs, i, &fundamental, true) < 1) &
                 (lp_error_at(&pairs, i, &homography, false) < 1);
    }
    return lp_team_sum(count);
}

/* Whether the inliers of one view lie further from every line than errors do. Otherwise they decide no model.
 */
LP_TEAM bool lp_inliers_spread(const lp_two_view *fit, int side) {
    const lp_ray_pairs pairs = fit->ransac.pairs;
    const lp_equations equations = fit->ransac.equations;
    const lp_map model = lp_map_of(&fit->fundamental.matrix);
    int last = 0;
    LP_FOR_EACH(i, pairs.count) {
        fit->places[i] = lp_error_at(&pairs, i, &model, true) < 1;
        last = fit->places[i] ? i : last;
    }
    /* Rays of one line lie in a plane. They are summed as steps from one of them, which keeps floats exact
     * enough. */
    lp_ray origin = lp_ray_at(&pairs, side, lp_team_max(last));
    LP_FOR_EACH(i, pairs.count) {
        lp_ray step = lp_ray_plus(fit->places[i] ? lp_ray_at(&pairs, side, i) : origin, -1, origin);
        equations.columns[i] = step.x;
        equations.columns[equations.stride + i] = step.y;
        equations.columns[2 * equations.stride + i] = step.z;
    }
    lp_team_gram(equations.columns, equations.stride, 3, pairs.count, equations.products);
    lp_vector axis = lp_vector_of(origin.x, origin.y, origin.z);
    lp_matrix scatter = lp_outer(axis, axis);
    for (int i = 0; i < 9; i++)
        scatter.at[i] += equations.products[i] / (double)fit->fundamental.inliers;
    bool spread = lp_is_leader() &&
                  lp_decompose(scatter).values[2] > (side ? pairs.tolerance.second : pairs.tolerance.first);
    lp_team_share(&spread);
    return spread;
}

/* Whether the fundamental matrix has more inliers than chance or a degenerate layout would give it. */
LP_TEAM bool lp_is_significant(const lp_two_view *fit) {
    /* A random pair is an inlier if it falls in a band across the picture. The best of many models gets about
     * three times its share. */
    const float luck = 3, band_length = 1.5f; /* in sides of the picture */
    const lp_ray_pairs *pairs = &fit->ransac.pairs;
    const lp_camera *camera = &fit->cameras[1];
    float band_width = 2 * sqrtf(pairs->tolerance.first + pairs->tolerance.second) * camera->fx;
    float chance = band_length * band_width / sqrtf((float)camera->width * (float)camera->height);
    int outliers = pairs->count - fit->fundamental.inliers;
    return fit->fundamental.inliers >=
               LP_LEAST_INLIERS + (int)(lp_clampf(luck * chance, 0, 1) * (float)outliers) &&
           lp_inliers_spread(fit, 0) && lp_inliers_spread(fit, 1);
}

LP_SOLO void lp_store_matrices(const lp_two_view *fit, const lp_pose *pose, latchpipe_geometry *geometry) {
    lp_matrix second = lp_calibration(&fit->cameras[1]),
              from_first = lp_inverse(lp_calibration(&fit->cameras[0]));
    lp_svd svd = lp_decompose(fit->fundamental.matrix);
    lp_matrix on_rays = lp_compose(&svd, svd.values[0], svd.values[1], 0);
    lp_matrix fundamental =
        lp_normalized(lp_product(lp_product(lp_transpose(lp_inverse(second)), on_rays), from_first));
    lp_matrix homography = lp_normalized(lp_product(lp_product(second, fit->homography.matrix), from_first));
    memcpy(geometry->fundamental, fundamental.at, sizeof fundamental.at);
    memcpy(geometry->homography, homography.at, sizeof homography.at);
    if (!geometry->has_pose)
        return;
    lp_matrix essential = lp_product(lp_skew(pose->translation), pose->rotation);
    memcpy(geometry->essential, essential.at, sizeof essential.at);
    memcpy(geometry->rotation, pose->rotation.at, sizeof pose->rotation.at);
    memcpy(geometry->translation, pose->translation.at, sizeof pose->translation.at);
}

/* Describes the pair by the models that lp_fit_models has fitted. Returns the number of its inliers. */
LP_TEAM int lp_describe_pair(const lp_two_view *fit, latchpipe_geometry *result) {
    const int planar_percent = 85, turn_percent = 95, pose_percent = 80;
    const lp_ray_pairs *pairs = &fit->ransac.pairs;
    const lp_equations *equations = &fit->ransac.equations;
    const lp_pair_model *fundamental = &fit->fundamental, *homography = &fit->homography;
    latchpipe_geometry geometry;
    memset(&geometry, 0, sizeof geometry);
    if (lp_is_significant(fit)) {
        bool known = fit->cameras[0].known && fit->cameras[1].known;
        lp_pose pose = {lp_diagonal(1, 1, 1), lp_vector_of(0, 0, 0), 0, 0};
        geometry.kind = LATCHPIPE_PAIR_GENERAL;
        geometry.inliers = fundamental->inliers;
        geometry.homography_inliers =
            lp_count_common_inliers(*pairs, lp_map_of(&fundamental->matrix), lp_map_of(&homography->matrix));
        if (100 * geometry.homography_inliers >= planar_percent * geometry.inliers) {
            lp_pair_model turn = lp_fit_turn(pairs, equations, &homography->matrix);
            bool turned = turn.score >= (int64_t)turn_percent * homography->score / 100;
            geometry.kind = turned ? LATCHPIPE_PAIR_PURE_TURN : LATCHPIPE_PAIR_PLANAR;
            if (turned) {
                pose.rotation = lp_scaled(turn.matrix, sqrt(3.0));
                pose.inliers = geometry.inliers;
            }
        }
        if (known && geometry.kind != LATCHPIPE_PAIR_PURE_TURN) {
            lp_try_poses(pairs, equations, fundamental->matrix, &pose);
            for (int sign = -1; sign <= 1 && 2 * geometry.homography_inliers > geometry.inliers; sign += 2)
                lp_try_poses(pairs, equations, lp_essential_of_plane(homography->matrix, sign), &pose);
        }
        geometry.has_pose = known && 100 * pose.inliers >= pose_percent * geometry.inliers;
        if (lp_is_leader())
            lp_store_matrices(fit, &pose, &geometry);
    }
    if (lp_is_leader())
        *result = geometry;
    lp_barrier();
    return geometry.inliers;
}

#endif
