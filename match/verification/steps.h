/* The steps that take a pair's candidates to its verified matches and its geometry. docs/geometry.md explains
 * them. Most pairs of a large job share nothing, and end after the first. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_STEPS_H
#define LATCHPIPE_MATCH_VERIFICATION_STEPS_H

#include "match/verification/evidence.h"
#include "match/verification/growth.h"
#include "match/verification/support.h"

LP_TEAM void lp_prepare_keypoints(lp_verifier *verifier) {
    const lp_verify_frame *frames = verifier->task->frames;
    for (int side = 0; side < 2; side++) {
        const lp_camera camera = frames[side].camera;
        LP_FOR_EACH(i, frames[side].count) {
            verifier->rays[side][i] =
                lp_ray_of(&camera, frames[side].keypoints[i].x, frames[side].keypoints[i].y);
        }
    }
    lp_grid_build(&verifier->second_grid, &frames[1].keypoints->x, sizeof(latchpipe_keypoint) / sizeof(float),
                  frames[1].count);
}

LP_TEAM void lp_fit_matches(lp_verifier *verifier) {
    lp_ray_pairs *pairs = &verifier->fit.ransac.pairs;
    pairs->count = verifier->count;
    LP_FOR_EACH(i, verifier->count) {
        latchpipe_match match = verifier->matches[i];
        lp_set_rays(pairs, i, verifier->rays[0][match.first], verifier->rays[1][match.second]);
    }
    lp_fit_models(&verifier->fit);
}

LP_TEAM void lp_keep_inliers(lp_verifier *verifier) {
    lp_map model = lp_map_of(&verifier->fit.fundamental.matrix);
    LP_FOR_EACH(i, verifier->count) {
        verifier->keep[i] = lp_error_at(&verifier->fit.ransac.pairs, i, &model, true) < 1;
    }
    lp_drop_matches(verifier);
}

/* Returns false as soon as it is clear that the frames share nothing. */
LP_TEAM bool lp_find_seeds(lp_verifier *verifier) {
    const int supporters = 3;
    const lp_verify_task *task = verifier->task;
    if (task->frames[0].count < LP_LEAST_INLIERS || task->frames[1].count < LP_LEAST_INLIERS)
        return false;
    LP_FOR_EACH(row, task->frames[0].count) {
        verifier->next_matches[row] = task->nearest[row];
    }
    lp_take_proposals(verifier, lp_distance_limit(task));
    lp_keep_supported(verifier, supporters);
    if (verifier->count < LP_LEAST_SEEDS)
        return false;
    int supported = verifier->count;
    lp_drop_fixed(verifier);
    if (verifier->count < supported) /* some may have had their support from fixed points alone */
        lp_keep_supported(verifier, supporters);
    return lp_keep_seeds(verifier);
}

/* Grows the matches, and keeps those that fit the models then. Returns whether they are enough. */
LP_TEAM bool lp_grow_and_fit(lp_verifier *verifier, const lp_map *model) {
    const int supporters = 2;
    lp_grow_matches(verifier, model);
    lp_keep_supported(verifier, supporters);
    if (verifier->count < LP_LEAST_SEEDS)
        return false;
    lp_fit_matches(verifier);
    lp_keep_inliers(verifier);
    return verifier->count >= LP_LEAST_SEEDS;
}

LP_TEAM bool lp_find_matches(lp_verifier *verifier) {
    const int many_matches = 100;
    if (!lp_find_seeds(verifier))
        return false;
    lp_keep_unique(verifier);
    lp_prepare_keypoints(verifier);
    /* A model from the seeds alone may rest on one plane, so the first growth goes without. */
    if (!lp_grow_and_fit(verifier, NULL))
        return false;
    for (int rounds = verifier->count < many_matches ? 2 : 1; rounds > 0; rounds--) {
        lp_map model = lp_map_of(&verifier->fit.fundamental.matrix);
        if (!lp_grow_and_fit(verifier, &model))
            return false;
    }
    return lp_seeds_confirm(verifier);
}

LP_TEAM void lp_verify(lp_verifier *verifier, const lp_verify_task *task) {
    const lp_camera cameras[2] = {task->frames[0].camera, task->frames[1].camera};
    verifier->task = task;
    verifier->pixels = lp_allowed_pixels(&cameras[1], 0);
    lp_set_cameras(&verifier->fit, cameras, task->max_error);
    if (!lp_find_matches(verifier))
        verifier->fit.fundamental.inliers = 0;
    int count = lp_describe_pair(&verifier->fit, task->geometry);
    LP_FOR_EACH(i, count) {
        task->matches[i] = verifier->matches[i];
    }
    lp_barrier();
}

#endif
