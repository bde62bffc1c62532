/* Points that keep their place in the picture: a caption, a bonnet, the room behind a turntable.
 *
 * They would fit the geometry of a camera that stands still, so they are left out, unless it does. Two
 * pictures alone cannot tell a turntable from a passer-by. But people aim a camera at its subject, so it is
 * taken to stand still if the middle of the picture does. A caption may cross the middle, but it fills little
 * of the rest. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_FIXED_POINTS_H
#define LATCHPIPE_MATCH_VERIFICATION_FIXED_POINTS_H

#include "match/verification/verifier.h"

/* Which cell of the picture's central part a keypoint is in, or -1. The part is the picture's width and
 * height divided by `divisor`. */
LP_SHARED int lp_central_cell(const lp_camera *camera, float divisor, const latchpipe_keypoint *keypoint) {
    float x = divisor * keypoint->x / (float)camera->width - (divisor - 1) / 2,
          y = divisor * keypoint->y / (float)camera->height - (divisor - 1) / 2;
    if (!(x >= 0 && x < 1 && y >= 0 && y < 1))
        return -1;
    return (int)(y * LP_FIXED_CELLS_ACROSS) * LP_FIXED_CELLS_ACROSS + (int)(x * LP_FIXED_CELLS_ACROSS);
}

LP_SHARED float lp_shift_of(const lp_verifier *verifier, latchpipe_match match) {
    const lp_verify_frame *frames = verifier->task->frames;
    const latchpipe_keypoint *from = &frames[0].keypoints[match.first],
                             *to = &frames[1].keypoints[match.second];
    return sqrtf(lp_square_length(to->x - from->x, to->y - from->y));
}

/* The share of a central part's cells, in percent, where some keypoint's nearest is within `radius` of it. A
 * cell with few keypoints counts less. If the part has next to none, the answer is -1. */
LP_TEAM int lp_fixed_share(const lp_verifier *verifier, float divisor, float radius) {
    const int full_cell = 3, least_total = 4 * full_cell;
    const lp_verify_task *task = verifier->task;
    int *keypoints = verifier->cell_counts, *fixed = keypoints + LP_FIXED_CELLS;
    LP_FOR_EACH(i, 2 * LP_FIXED_CELLS) {
        keypoints[i] = 0;
    }
    lp_barrier();
    LP_FOR_EACH(row, task->frames[0].count) {
        int cell = lp_central_cell(&task->frames[0].camera, divisor, &task->frames[0].keypoints[row]);
        if (cell >= 0) {
            lp_atomic_add(&keypoints[cell], 1);
            lp_atomic_add(&fixed[cell], lp_shift_of(verifier, task->nearest[row]) < radius);
        }
    }
    lp_barrier();
    int total = 0, still = 0;
    for (int cell = 0; cell < LP_FIXED_CELLS; cell++) {
        total += lp_min(keypoints[cell], full_cell);
        still += fixed[cell] ? lp_min(keypoints[cell], full_cell) : 0;
    }
    lp_barrier();
    return total < least_total ? -1 : 100 * still / total;
}

/* `fixed` and `moving` count the matches that move by under `jitter`, and clearly more. */
LP_TEAM bool lp_stands_still(const lp_verifier *verifier, float jitter, int fixed, int moving) {
    const int some = 25, half = 50, most = 75; /* percent */
    int middle = lp_fixed_share(verifier, 2, jitter);
    int whole = middle >= some && middle < most ? lp_fixed_share(verifier, 1, jitter) : 0;
    if (middle >= most || (middle > half && whole >= most))
        return true;
    if (4 * moving >= fixed)
        return false;
    if (middle < 0) /* with nothing there, the fixed points must be most of what the picture has */
        return 2 * fixed > verifier->task->frames[0].count;
    return whole >= half;
}

/* The shift below which a match is left out as fixed: 0 if the camera stands still. */
LP_TEAM float lp_find_fixed_shift(const lp_verifier *verifier) {
    const float jitter = 0.7f * verifier->pixels, clear_motion = 2 * jitter, ample_motion = 6 * jitter;
    const int steps = 64;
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
    /* Where nothing moves clearly, the whole picture may have crept by a little more than the jitter. */
    bool moves = moving >= LP_LEAST_INLIERS;
    if (lp_stands_still(verifier, moves ? jitter : clear_motion, moves ? fixed : verifier->count - moving,
                        moving))
        return 0;
    /* In slow motion some of the scene's own points hardly move, so the limit is a quarter of the usual
     * shift. */
    float usual = moves ? (float)motion / (float)(steps * (verifier->count - fixed)) : 1;
    return usual * ample_motion / 4;
}

LP_SHARED bool lp_is_fixed(const lp_verifier *verifier, latchpipe_match match) {
    return lp_shift_of(verifier, match) < verifier->fixed_shift;
}

/* A caption's keypoints shift by a few pixels as the scene behind it changes. Their neighbours give them
 * away. */
LP_SOLO bool lp_is_among_fixed(const lp_verifier *verifier, latchpipe_match match) {
    const float most_shift = 5 * verifier->pixels, limit = verifier->fixed_shift;
    if (!(lp_shift_of(verifier, match) < most_shift))
        return false;
    const latchpipe_keypoint *own = &verifier->task->frames[0].keypoints[match.first];
    lp_motion near[LP_FIT_NEIGHBOURS];
    int keys[LP_FIT_NEIGHBOURS];
    lp_find_nearest_keys(&verifier->field, own->x, own->y, 0, 0, 1, keys);
    int count = lp_copy_motions(&verifier->field, keys, own->x, own->y, near), fixed = 0;
    for (int i = 0; i < count; i++)
        fixed += lp_square_length(near[i].to_x - near[i].x - own->x, near[i].to_y - near[i].y - own->y) <
                 limit * limit;
    return 3 * fixed >= count;
}

/* Drops the fixed matches, and marks the keypoints that stay in place, which growth then avoids. */
LP_TEAM void lp_drop_fixed(lp_verifier *verifier) {
    const lp_verify_task *task = verifier->task;
    verifier->fixed_shift = lp_find_fixed_shift(verifier);
    int fixed = 0;
    LP_FOR_EACH(i, verifier->count) {
        fixed += lp_is_fixed(verifier, verifier->matches[i]);
    }
    bool many = lp_team_sum(fixed) >= LP_LEAST_INLIERS;
    if (many)
        lp_update_field(verifier);
    LP_FOR_EACH(row, task->frames[0].count) {
        latchpipe_match nearest = task->nearest[row];
        verifier->fixed_rows[row] =
            lp_is_fixed(verifier, nearest) || (many && lp_is_among_fixed(verifier, nearest));
    }
    lp_barrier();
    LP_FOR_EACH(i, verifier->count) {
        verifier->keep[i] = !verifier->fixed_rows[verifier->matches[i].first];
    }
    lp_drop_matches(verifier);
}

#endif
