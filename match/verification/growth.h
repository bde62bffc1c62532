/* Growth: every keypoint looks for its match where its matched neighbours say that it went. Among the few
 * keypoints there, a descriptor that was not distinctive in the whole picture is. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_GROWTH_H
#define LATCHPIPE_MATCH_VERIFICATION_GROWTH_H

#include "match/verification/support.h"

enum { LP_CLAIM_ROW_BITS = 20 };

LP_SHARED int lp_descriptor_distance(const uint8_t *a, const uint8_t *b, int bytes) {
    int distance = 0;
    for (int i = 0; i < bytes; i += 8) {
#ifdef __CUDA_ARCH__
        distance += __popcll(*(const uint64_t *)(a + i) ^ *(const uint64_t *)(b + i));
#else
        uint64_t x, y;
        memcpy(&x, a + i, sizeof x);
        memcpy(&y, b + i, sizeof y);
        distance += __builtin_popcountll(x ^ y);
#endif
    }
    return distance;
}

LP_SHARED bool lp_fits_model(const lp_verifier *verifier, const lp_map *model, uint32_t first,
                             uint32_t second) {
    return lp_epipolar_error(model, verifier->fit.ransac.pairs.tolerance, verifier->rays[0][first],
                             verifier->rays[1][second]) < 1;
}

/* The best keypoint near the place that is predicted for `row`. `model` is NULL, or must hold too. */
LP_SOLO latchpipe_match lp_search_near(const lp_verifier *verifier, int row, const lp_map *model) {
    const lp_verify_task *task = verifier->task;
    const latchpipe_keypoint *own = &task->frames[0].keypoints[row], *others = task->frames[1].keypoints;
    const lp_point_grid *grid = &verifier->second_grid;
    const int bytes = task->bits / 8;
    latchpipe_match best = {(uint32_t)row, 0, LATCHPIPE_NO_DISTANCE, LATCHPIPE_NO_DISTANCE};
    lp_prediction at;
    if (verifier->fixed[0][row] ||
        !lp_predict(&verifier->field, own->x, own->y, 1.3f * verifier->pixels, &at))
        return best;
    float radius = 1.7f * verifier->pixels + 2 * at.spread + 0.04f * at.gap;
    radius = fminf(radius * (model ? 2 : 1), (model ? 30 : 16) * verifier->pixels);
    lp_complex turn = {(at.affine[0] + at.affine[3]) / 2, (at.affine[2] - at.affine[1]) / 2};
    lp_cell_window window = lp_window_within(grid, at.x, at.y, radius);
    for (int y = window.top; y <= window.bottom; y++)
        for (int k = lp_row_start(grid, window, y), end = lp_row_end(grid, window, y); k < end; k++) {
            int other = grid->order[k];
            if (!(lp_square_length(others[other].x - at.x, others[other].y - at.y) < radius * radius) ||
                verifier->fixed[1][other] || (model && !lp_fits_model(verifier, model, row, other)))
                continue;
            lp_motion motion = lp_motion_between(own, &others[other]);
            if (!(lp_square_length(motion.turn.re - turn.re, motion.turn.im - turn.im) <
                  100 * lp_square_length(turn.re, turn.im)))
                continue;
            int distance = lp_descriptor_distance(task->frames[0].descriptors + (size_t)row * bytes,
                                                  task->frames[1].descriptors + (size_t)other * bytes, bytes);
            best.next_distance = (uint16_t)lp_min(best.next_distance, lp_max(best.distance, distance));
            if (distance < best.distance)
                best.second = (uint32_t)other, best.distance = (uint16_t)distance;
        }
    return best;
}

/* Replaces the matches by those that their field leads to. A distinctive one that it misses stays, since the
 * field is wrong at the edges of things. */
LP_TEAM void lp_grow_matches(lp_verifier *verifier, const lp_map *model) {
    const int distinctive_percent = model ? 75 : 75;
    const lp_verify_task *task = verifier->task;
    const int limit = lp_min(task->max_distance, (int)(task->bits * (model ? 170 : 170) / 512));
    latchpipe_match *found = verifier->next_matches;
    lp_update_field(verifier);
    LP_FOR_EACH(i, task->frames[1].count) {
        verifier->claims[i] = INT32_MAX;
    }
    LP_FOR_EACH(row, task->frames[0].count) {
        found[row] = lp_search_near(verifier, row, model);
    }
    lp_barrier();
    LP_FOR_EACH(i, task->count) {
        latchpipe_match match = task->candidates[i];
        if (100 * match.distance < distinctive_percent * match.next_distance &&
            !verifier->fixed[0][match.first] &&
            (!model || lp_fits_model(verifier, model, match.first, match.second)))
            found[match.first] = match;
    }
    lp_barrier();
    LP_FOR_EACH(row, task->frames[0].count) {
        if (found[row].distance <= limit)
            lp_atomic_min(&verifier->claims[found[row].second],
                          found[row].distance << LP_CLAIM_ROW_BITS | row);
    }
    lp_barrier();
    LP_FOR_EACH(row, task->frames[0].count) {
        verifier->keep[row] = found[row].distance <= limit &&
                              verifier->claims[found[row].second] % (1 << LP_CLAIM_ROW_BITS) == row;
    }
    verifier->next_matches = verifier->matches;
    verifier->matches = found;
    verifier->count = task->frames[0].count;
    lp_drop_matches(verifier);
}

#endif
