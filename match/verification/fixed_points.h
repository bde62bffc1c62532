/* Points that keep their place in the picture: a caption, a bonnet, the room behind a turntable.
 *
 * They would fit the geometry of a camera that stands still, so they are left out, unless it does. Two
 * pictures alone cannot tell a turntable from a passer-by. What tells is that people aim a camera: it stands
 * still if the middle of the picture does. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_FIXED_POINTS_H
#define LATCHPIPE_MATCH_VERIFICATION_FIXED_POINTS_H

#include "match/verification/verifier.h"

/* Which cell of the picture's middle a keypoint is in, or -1. The middle is half as wide and half as high. */
LP_SHARED int lp_middle_cell(const lp_camera *camera, const latchpipe_keypoint *keypoint) {
    float x = 2 * keypoint->x / (float)camera->width - 0.5f,
          y = 2 * keypoint->y / (float)camera->height - 0.5f;
    if (!(x >= 0 && x < 1 && y >= 0 && y < 1))
        return -1;
    return (int)(y * LP_MIDDLE_SIDE) * LP_MIDDLE_SIDE + (int)(x * LP_MIDDLE_SIDE);
}

LP_SHARED float lp_shift_of(const lp_verifier *verifier, latchpipe_match match) {
    const lp_verify_frame *frames = verifier->task->frames;
    const latchpipe_keypoint *from = &frames[0].keypoints[match.first],
                             *to = &frames[1].keypoints[match.second];
    return sqrtf(lp_square_length(to->x - from->x, to->y - from->y));
}

/* The share of the middle, in percent, where some keypoint's nearest is within `radius` of it. A cell with
 * few keypoints counts less. If the middle has next to none, the answer is -1. */
LP_TEAM int lp_fixed_share_of_middle(const lp_verifier *verifier, float radius) {
    const int full_cell = 3, least_total = 4 * full_cell;
    const lp_verify_task *task = verifier->task;
    int *keypoints = verifier->middle_counts, *fixed = keypoints + LP_MIDDLE_CELLS;
    LP_FOR_EACH(i, 2 * LP_MIDDLE_CELLS) {
        keypoints[i] = 0;
    }
    lp_barrier();
    LP_FOR_EACH(row, task->frames[0].count) {
        int cell = lp_middle_cell(&task->frames[0].camera, &task->frames[0].keypoints[row]);
        if (cell >= 0) {
            lp_atomic_add(&keypoints[cell], 1);
            lp_atomic_add(&fixed[cell], lp_shift_of(verifier, task->nearest[row]) < radius);
        }
    }
    lp_barrier();
    int total = 0, still = 0;
    for (int cell = 0; cell < LP_MIDDLE_CELLS; cell++) {
        total += lp_min(keypoints[cell], full_cell);
        still += fixed[cell] ? lp_min(keypoints[cell], full_cell) : 0;
    }
    return total < least_total ? -1 : 100 * still / total;
}

/* The shift below which a match is left out as fixed: 0 if the camera stands still. */
LP_TEAM float lp_find_fixed_shift(const lp_verifier *verifier) {
    const float jitter = 0.7f * verifier->pixels, clear_motion = 2 * jitter, ample_motion = 6 * jitter;
    const int some_of_middle = 25, most_of_middle = 75, steps = 64;
    const lp_camera *first = &verifier->task->frames[0].camera, *second = &verifier->task->frames[1].camera;
    if (first->width != second->width || first->height != second->height)
        return 0;
    int fixed = 0, moving = 0, motion = 0;
    LP_FOR_EACH(i, verifier->count) {
        float shift = lp_shift_of(verifier, verifier->matches[i]);
        fixed += shift < jitter;
        moving += shift > clear_motion;
        motion += shift < jitter ? 0 : (int)lp_clampf(shift * steps / ample_motion, 0, steps);
    }
    fixed = lp_team_sum(fixed), moving = lp_team_sum(moving), motion = lp_team_sum(motion);
    int middle = lp_fixed_share_of_middle(verifier, jitter);
    bool little_moves = 4 * moving < fixed;
    /* With nothing in the middle, the fixed points must be most of what the picture has. */
    if (middle < 0 ? little_moves && 2 * fixed > verifier->task->frames[0].count
                   : middle >= (little_moves ? some_of_middle : most_of_middle))
        return 0;
    /* In slow motion some of the scene's own points hardly move, so the limit is a quarter of the usual
     * shift. */
    float usual = moving >= LP_LEAST_INLIERS ? (float)motion / (float)(steps * (verifier->count - fixed)) : 1;
    return usual * ample_motion / 4;
}

LP_SHARED bool lp_is_fixed(const lp_verifier *verifier, latchpipe_match match) {
    return lp_shift_of(verifier, match) < verifier->fixed_shift;
}

/* Drops the fixed matches. Growth then avoids their keypoints, and all others that stay in place. */
LP_TEAM void lp_drop_fixed(lp_verifier *verifier) {
    verifier->fixed_shift = lp_find_fixed_shift(verifier);
    LP_FOR_EACH(i, verifier->count) {
        verifier->keep[i] = !lp_is_fixed(verifier, verifier->matches[i]);
    }
    lp_drop_matches(verifier);
}

#endif
