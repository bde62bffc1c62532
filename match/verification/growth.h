/* Growth: every keypoint looks for its match where its matched neighbours say that it went. Among the few
 * keypoints there, a descriptor that was not distinctive in the whole picture is. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_GROWTH_H
#define LATCHPIPE_MATCH_VERIFICATION_GROWTH_H

#include "match/verification/fixed_points.h"

/* Beyond this many bits, two descriptors are as good as unrelated. */
LP_SHARED int lp_distance_limit(const lp_verify_task *task) {
    return lp_min(task->max_distance, 200 * task->bits / 512);
}

/* `model` is a fundamental matrix, or NULL before there is one. */
LP_SHARED bool lp_is_allowed(const lp_verifier *verifier, const lp_map *model, latchpipe_match match) {
    return !lp_is_fixed(verifier, match) &&
           (!model || lp_epipolar_error(model, verifier->fit.ransac.pairs.tolerance,
                                        verifier->rays[0][match.first], verifier->rays[1][match.second]) < 1);
}

/* How far from its predicted place a keypoint is sought: further where the neighbours disagree or are far,
 * and half as far again along an epipolar line. */
LP_SHARED float lp_search_radius(const lp_prediction *at, float pixels, bool along_line) {
    const float least = 1.7f * pixels, most = 16 * pixels, per_spread = 2, per_gap = 0.04f;
    float radius = lp_clampf(least + per_spread * at->spread + per_gap * at->gap, least, most);
    return along_line ? 1.5f * radius : radius;
}

/* The keypoint near the place predicted for `row` that has the nearest descriptor. */
LP_SOLO latchpipe_match lp_search_near(const lp_verifier *verifier, int row, const lp_map *model) {
    const lp_verify_frame *frames = verifier->task->frames;
    const latchpipe_keypoint *own = &frames[0].keypoints[row], *others = frames[1].keypoints;
    const lp_point_grid *grid = &verifier->second_grid;
    const int bytes = verifier->task->bits / 8;
    latchpipe_match best = verifier->task->nearest[row], match = best;
    best.distance = LATCHPIPE_NO_DISTANCE;
    lp_prediction at;
    /* The keypoint's own match is left out of the prediction, so that a wrong one cannot confirm itself. */
    if (!lp_predict(&verifier->field, own->x, own->y, verifier->pixels, &at))
        return best;
    float radius = lp_search_radius(&at, verifier->pixels, model != NULL);
    lp_cell_window window = lp_window_within(grid, at.x, at.y, radius);
    for (int y = window.top; y <= window.bottom; y++)
        for (int k = lp_row_start(grid, window, y), end = lp_row_end(grid, window, y); k < end; k++) {
            match.second = (uint32_t)grid->order[k];
            if (!(lp_square_length(others[match.second].x - at.x, others[match.second].y - at.y) <
                  radius * radius) ||
                !lp_is_allowed(verifier, model, match))
                continue;
            match.distance =
                (uint16_t)lp_descriptor_distance(frames[0].descriptors + (size_t)row * bytes,
                                                 frames[1].descriptors + (size_t)match.second * bytes, bytes);
            if (match.distance < best.distance)
                best = match;
        }
    return best;
}

LP_SOLO latchpipe_match lp_propose(const lp_verifier *verifier, int row, const lp_map *model) {
    const int distinctive_percent = 75, most_excess = 30 * verifier->task->bits / 512;
    latchpipe_match nearest = verifier->task->nearest[row], match = nearest;
    if (verifier->fixed_rows[row]) {
        match.distance = LATCHPIPE_NO_DISTANCE;
        return match;
    }
    /* A distinctive match needs no prediction, which is wrong at the edges of things. */
    if (100 * nearest.distance < distinctive_percent * nearest.next_distance &&
        lp_is_allowed(verifier, model, nearest))
        return nearest;
    match = lp_search_near(verifier, row, model);
    if (match.second != nearest.second)
        match.next_distance = nearest.distance;
    /* A plain keypoint, as on an edge, is fairly near to many. Its match must be almost the nearest of all.
     */
    if (match.distance > nearest.distance + most_excess)
        match.distance = LATCHPIPE_NO_DISTANCE;
    return match;
}

/* Replaces the matches by those that their motion field predicts. */
LP_TEAM void lp_grow_matches(lp_verifier *verifier, const lp_map *model) {
    lp_update_field(verifier);
    LP_FOR_EACH(row, verifier->task->frames[0].count) {
        verifier->next_matches[row] = lp_propose(verifier, row, model);
    }
    lp_take_proposals(verifier, lp_distance_limit(verifier->task));
}

#endif
