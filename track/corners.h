/* Where new tracks could start: Shi-Tomasi corners, which make longer tracks than the extractor's blobs.
 *
 * A corner's strength is the logarithm of the lesser eigenvalue of the gradients' second moments, over 3x3
 * pixels of the level above the patches'. Each cell of a grid has one candidate, its "offer": its strongest
 * corner, unless a track or a stronger corner is too near. Its grade is a bin of a histogram, from which
 * track/table.h takes the best. The fewer tracks and stronger corners are around it, the better the grade. */
#ifndef LATCHPIPE_TRACK_CORNERS_H
#define LATCHPIPE_TRACK_CORNERS_H

#include "track/follow.h"

enum {
    LP_CORNER_RIM = 2,          /* pixels at the level's border that have no strength */
    LP_CORNER_WEIGHT = 16,      /* of the 3x3 pixels together */
    LP_HOLDS_TRACK = INT32_MAX, /* the offer of a cell that has a track; it is above every strength */
    LP_NO_GRADE = LP_CORNER_GRADES,
};

/* The lesser eigenvalue of a symmetric matrix. */
LP_SHARED float lp_lesser_eigenvalue(float xx, float xy, float yy) {
    float gap = (xx - yy) / 2;
    return (xx + yy) / 2 - sqrtf(gap * gap + xy * xy);
}

/* Every sum is an integer that a float holds exactly. */
LP_SHARED uint16_t lp_corner_strength(const uint8_t *centre, ptrdiff_t pitch) {
    const float edge_penalty = 0.05f; /* a faint corner on a strong edge slides along it */
    float xx = 0, xy = 0, yy = 0;
    LP_UNROLL
    for (int i = 0; i < 9; i++) {
        const uint8_t *at = centre + (i / 3 - 1) * pitch + (i % 3 - 1);
        float across = (float)at[1] - (float)at[-1], down = (float)at[pitch] - (float)at[-pitch];
        float weight = (float)((1 + (i / 3 == 1)) * (1 + (i % 3 == 1)));
        xx += weight * across * across, xy += weight * across * down, yy += weight * down * down;
    }
    float response = lp_lesser_eigenvalue(xx, xy, yy) - edge_penalty * (xx + yy);
    return (uint16_t)lp_log2(response > 1 ? response : 1);
}

/* A corner's place on level 0, half a sample off its pixel's centre. The first patch is then blurred by
 * interpolation, as the samples of later frames will be. */
LP_SHARED lp_complex lp_corner_place(const lp_track_state *state, lp_corner corner) {
    float pixel = (float)(2 << state->finest);
    lp_complex place = {((float)corner.x + 0.75f) * pixel - 0.5f, ((float)corner.y + 0.75f) * pixel - 0.5f};
    return place;
}

/* The cell of a place inside the picture. */
LP_SHARED int lp_track_cell(const lp_track_state *state, float x, float y) {
    int side = state->cell_side << (state->finest + 1);
    return lp_round(y) / side * state->columns + lp_round(x) / side;
}

LP_SHARED lp_cell_window lp_cells_around(const lp_track_state *state, int cell, int reach) {
    int x = cell % state->columns, y = cell / state->columns;
    lp_cell_window window = {lp_max(x - reach, 0), lp_max(y - reach, 0),
                             lp_min(x + reach, state->columns - 1), lp_min(y + reach, state->rows - 1)};
    return window;
}

/* Lists a live track in its cell. The order of a list differs from run to run, and decides nothing. */
LP_PER_TRACK void lp_enter_cell(const lp_track_state *state, int row, const lp_track *track) {
    int *first = &state->first_in_cell[lp_track_cell(state, track->warp.x, track->warp.y)];
    state->next_in_cell[row] = lp_atomic_exchange(first, row + 1);
}

/* Whether a live track of a row before `end` is nearer than `distance`, which is at most a cell's side. */
LP_SHARED bool lp_is_near_track(const lp_track_state *state, float x, float y, float distance, int end) {
    lp_cell_window window = lp_cells_around(state, lp_track_cell(state, x, y), 1);
    for (int line = window.top; line <= window.bottom; line++)
        for (int column = window.left; column <= window.right; column++)
            for (int entry = state->first_in_cell[line * state->columns + column]; entry;
                 entry = state->next_in_cell[entry - 1]) {
                const lp_warp *other = &state->moved[entry - 1].warp;
                if (entry <= end && lp_square_length(other->x - x, other->y - y) < distance * distance)
                    return true;
            }
    return false;
}

/* The strength that the noise around a place, or else the rounding of pixels, does not reach. */
LP_SHARED int lp_least_strength(const lp_track_state *state, const lp_track_frame *frame, lp_complex place) {
    const float rounding = 3.0f, per_noise = 0.05f; /* in squared grey levels */
    int gain_bits = 2 * lp_gain_of(frame->statistics->totals).bits, gain = 1 << gain_bits;
    float noise =
        (float)frame->statistics->noise[lp_cell_of(&state->layout, 0, (int)place.re, (int)place.im)] *
        (1.0f / LP_CELL_SAMPLES);
    int above_noise = lp_log2(LP_CORNER_WEIGHT * (rounding + per_noise * noise * noise * (float)gain /
                                                                 (float)(1 << 2 * state->finest)));
    /* The gain makes corners of what compression leaves in a blank frame. So the least strength falls with a
     * frame's contrast no further than the extractor's floor does. */
    int drop = LP_ORDINARY_FLOOR - lp_response_floor(frame->statistics->totals);
    return lp_max(above_noise, lp_log2(LP_CORNER_WEIGHT * rounding) + gain_bits * LP_LOG_ONE - drop);
}

/* Sets a cell's corner, and returns its strength; or 0 if it has none to offer. */
LP_SHARED int lp_find_corner(const lp_track_state *state, const lp_track_frame *frame, int cell) {
    const int margin = LP_CORNER_RIM + 2, side = state->cell_side, pitch = (int)frame->corner_level.pitch;
    int left = cell % state->columns * side, top = cell / state->columns * side, place_in_map = 0, best = 0;
    int right = lp_min(left + side, frame->corner_level.width - margin);
    int bottom = lp_min(top + side, frame->corner_level.height - margin);
    for (int y = lp_max(top, margin); y < bottom; y++)
        for (int x = lp_max(left, margin); x < right; x++) {
            int strength = frame->strengths[y * pitch + x];
            place_in_map = strength > best ? y * pitch + x : place_in_map;
            best = lp_max(best, strength);
        }
    if (best == 0)
        return 0;
    int around = 0;
    for (int i = 0; i < 9; i++)
        around = lp_max(around, frame->strengths[place_in_map + (i / 3 - 1) * pitch + i % 3 - 1]);
    if (around > best)
        return 0;
    lp_corner corner = {(int16_t)(place_in_map % pitch), (int16_t)(place_in_map / pitch)};
    lp_complex place = lp_corner_place(state, corner);
    state->corners[cell] = corner;
    bool is_good = lp_is_allowed_place(state, frame, place.re, place.im) &&
                   best > lp_least_strength(state, frame, place) &&
                   !lp_is_near_track(state, place.re, place.im, state->distance, state->capacity);
    return is_good ? best : 0;
}

LP_SHARED void lp_make_offer(const lp_track_state *state, const lp_track_frame *frame, int cell) {
    state->offers[cell] = state->first_in_cell[cell] ? LP_HOLDS_TRACK : lp_find_corner(state, frame, cell);
}

/* Whether a stronger corner, or an equal one of an earlier cell, is too near. */
LP_SHARED bool lp_has_stronger_neighbour(const lp_track_state *state, int cell) {
    lp_cell_window window = lp_cells_around(state, cell, 1);
    lp_complex place = lp_corner_place(state, state->corners[cell]);
    for (int line = window.top; line <= window.bottom; line++)
        for (int other = line * state->columns + window.left; other <= line * state->columns + window.right;
             other++) {
            int offer = state->offers[other];
            if (offer == LP_HOLDS_TRACK || offer + (other < cell) <= state->offers[cell])
                continue;
            lp_complex rival = lp_corner_place(state, state->corners[other]);
            if (lp_square_length(rival.re - place.re, rival.im - place.im) <
                state->distance * state->distance)
                return true;
        }
    return false;
}

/* Groups lie side by side, so that the threads that go through them read neighbouring words. */
LP_SHARED int *lp_grade_in_group(const lp_track_state *state, int group, int member) {
    return &state->grades[member * LP_CELL_GROUPS + group];
}

/* Grades a cell's offer, from 0 for the best, and counts it in `tallies`. It also empties the cell's list of
 * tracks, for the next frame. */
LP_PER_TRACK void lp_grade_offer(const lp_track_state *state, int cell) {
    const int reach = 4; /* in cells */
    const int best_merit = 22 * LP_LOG_ONE, grade_shift = 7;
    int offer = state->offers[cell], crowd = 1;
    state->first_in_cell[cell] = 0;
    int *grade = lp_grade_in_group(state, cell / state->group_size, cell % state->group_size);
    *grade = LP_NO_GRADE;
    if (offer == 0 || offer == LP_HOLDS_TRACK || lp_has_stronger_neighbour(state, cell))
        return;
    lp_cell_window window = lp_cells_around(state, cell, reach);
    for (int line = window.top; line <= window.bottom; line++)
        for (int column = window.left; column <= window.right; column++)
            crowd += state->offers[line * state->columns + column] > offer;
    int merit = offer - lp_log2((float)crowd);
    *grade = lp_clamp((best_merit - merit) >> grade_shift, 0, LP_CORNER_GRADES - 1);
    lp_atomic_add(&state->tallies[*grade], 1);
}

#endif
