/* The steps that take a pair's candidates to its verified matches and its geometry. docs/geometry.md explains
 * them. Most pairs of a large job share nothing, and end after the first. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_STEPS_H
#define LATCHPIPE_MATCH_VERIFICATION_STEPS_H

#include "match/verification/growth.h"

LP_TEAM void lp_prepare_keypoints(lp_verifier *verifier) {
    const lp_verify_frame *frames = verifier->task->frames;
    for (int side = 0; side < 2; side++) {
        const lp_camera camera = frames[side].camera;
        LP_FOR_EACH(i, frames[side].count) {
            verifier->rays[side][i] =
                lp_ray_of(&camera, frames[side].keypoints[i].x, frames[side].keypoints[i].y);
            verifier->fixed[side][i] = 0;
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
LP_TEAM bool lp_find_matches(lp_verifier *verifier) {
    const int least_seeds = 6;
    lp_keep_supported(verifier, 3);
    if (verifier->count < least_seeds)
        return false;
    lp_prepare_keypoints(verifier);
    for (int round = 0; round < 1; round++) {
        lp_grow_matches(verifier, NULL);
        lp_keep_supported(verifier, 2);
    }
    for (int round = 0;; round++) {
        if (verifier->count < LP_LEAST_INLIERS)
            return false;
        lp_fit_matches(verifier);
        lp_keep_inliers(verifier);
        if (round == 2)
            return verifier->count >= LP_LEAST_INLIERS;
        lp_map model = lp_map_of(&verifier->fit.fundamental.matrix);
        lp_grow_matches(verifier, &model);
        lp_keep_supported(verifier, 2);
    }
}

LP_TEAM void lp_verify(lp_verifier *verifier, const lp_verify_task *task) {
    const lp_camera cameras[2] = {task->frames[0].camera, task->frames[1].camera};
    verifier->task = task;
    verifier->pixels = lp_allowed_pixels(&cameras[1], 0);
    verifier->count = task->count;
    lp_set_cameras(&verifier->fit, cameras, task->max_error);
    LP_FOR_EACH(i, task->count) {
        verifier->matches[i] = task->candidates[i];
    }
    if (task->count < LP_LEAST_INLIERS / 2 || !lp_find_matches(verifier))
        verifier->count = verifier->fit.fundamental.inliers = 0;
    lp_describe_pair(&verifier->fit, task->geometry);
    LP_FOR_EACH(i, verifier->count) {
        task->matches[i] = verifier->matches[i];
    }
    lp_barrier();
}

#endif
