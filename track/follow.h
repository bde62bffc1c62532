/* Guesses where each track is in a new frame, and judges the alignment of its first patch from that guess.
 *
 * The first try follows a live track's own flow. The second is for the tracks that this fails, and for lost
 * ones: it starts from where the neighbours have gone. */
#ifndef LATCHPIPE_TRACK_FOLLOW_H
#define LATCHPIPE_TRACK_FOLLOW_H

#include "track/flow.h"

enum {
    LP_TRACK_MARGIN = 7, /* samples between a track and the border, past which the picture only repeats */
    LP_MAX_MISSED = 30,  /* frames for which a lost track is looked for */
};

/* Whether a point may be there: inside the picture, and clear of the mask. */
LP_SHARED bool lp_is_allowed_place(const lp_track_state *state, const lp_track_frame *frame, float x,
                                   float y) {
    const lp_level *level = &state->layout.level[0];
    float margin = (float)(LP_TRACK_MARGIN << state->finest);
    if (!(x >= margin && x <= (float)level->width - 1 - margin && y >= margin &&
          y <= (float)level->height - 1 - margin))
        return false;
    return !frame->blocked || !lp_is_blocked(frame->blocked, lp_index_of(level, lp_round(x), lp_round(y)));
}

/* Keeps a guess finite, however wild the prediction. */
LP_SHARED float lp_bounded_position(float position) {
    return lp_clampf(position, -2 * LATCHPIPE_MAX_SIDE, 2 * LATCHPIPE_MAX_SIDE);
}

/* A warp under the caller's prediction. */
LP_SHARED lp_warp lp_predicted_warp(const lp_track_frame *frame, lp_warp from) {
    const float *h = frame->prediction;
    float over = 1 / lp_clampf(h[6] * from.x + h[7] * from.y + h[8], 1e-12f, INFINITY);
    float x = lp_bounded_position((h[0] * from.x + h[1] * from.y + h[2]) * over);
    float y = lp_bounded_position((h[3] * from.x + h[4] * from.y + h[5]) * over);
    lp_matrix2 slope = {(h[0] - x * h[6]) * over, (h[1] - x * h[7]) * over, (h[3] - y * h[6]) * over,
                        (h[4] - y * h[7]) * over};
    lp_warp warp = {x, y, lp_product2(slope, from.axes)};
    return warp;
}

/* A track's state if it is not found in this frame: lost, and moved on at constant velocity. */
LP_SHARED lp_track lp_coasted(const lp_track_frame *frame, lp_track track) {
    track.warp = lp_predicted_warp(frame, track.warp);
    track.warp.x = lp_bounded_position(track.warp.x + track.velocity.re);
    track.warp.y = lp_bounded_position(track.warp.y + track.velocity.im);
    track.missed++;
    return track;
}

/* Whether a patch can still be told from others: it has not shrunk, grown or been squeezed too far. */
LP_SHARED bool lp_has_usable_shape(const lp_track_state *state, lp_matrix2 m) {
    const float max_squeeze = 2.0f, least_spacing = 0.4f, most_spacing = 8;
    float area = lp_determinant2(m), pixel = (float)(1 << 2 * state->finest);
    float squares = m.xu * m.xu + m.xv * m.xv + m.yu * m.yu + m.yv * m.yv;
    return area > least_spacing * least_spacing * pixel && area < most_spacing * most_spacing * pixel &&
           squares < (max_squeeze + 1 / max_squeeze) * area;
}

LP_SHARED bool lp_is_plausible(const lp_track_state *state, const lp_track_frame *frame,
                               const lp_warp *warp) {
    return lp_is_allowed_place(state, frame, warp->x, warp->y) && lp_has_usable_shape(state, warp->axes);
}

/* The first try's guess for a live track, which constant velocity has taken to `expected`. */
LP_PER_TRACK lp_warp lp_guess_by_flow(const lp_pyramid_reader *reader, const lp_track_state *state, int row,
                                      lp_warp expected) {
    const lp_warp *last = &state->tracks[row].warp;
    lp_complex shift = {expected.x - last->x, expected.y - last->y};
    shift = lp_flow(reader, state, row, shift);
    expected.x = last->x + shift.re, expected.y = last->y + shift.im;
    return expected;
}

/* As lp_predict, with the search shared among a track's threads. Beside a part of the picture that has no
 * tracks, it goes through hundreds. */
LP_PER_TRACK bool lp_predict_together(const lp_motion_field *field, float x, float y, lp_prediction *fit) {
    int own[LP_FIT_NEIGHBOURS], keys[LP_FIT_NEIGHBOURS];
    lp_find_nearest_keys(field, x, y, 0, lp_share_start() / LP_SHARE, LP_FLOW_PIXELS / LP_SHARE, own);
    for (int k = 0; k < LP_FIT_NEIGHBOURS; k++) {
        keys[k] = lp_least_of_shares(own[0]);
        bool taken = keys[k] == own[0];
        LP_UNROLL
        for (int i = 0; i < LP_FIT_NEIGHBOURS; i++)
            if (taken)
                own[i] = i + 1 < LP_FIT_NEIGHBOURS ? own[i + 1] : LP_NO_MOTION;
    }
    return lp_predict_from(field, keys, x, y, fit);
}

/* Moves a track that is not yet found as its neighbours have moved. */
LP_PER_TRACK void lp_move_with_neighbours(const lp_track_state *state, const lp_track_frame *frame, int row,
                                          lp_track *track) {
    const float one_surface = 0.5f; /* neighbours on one surface miss an affine map by fewer pixels */
    lp_warp expected = lp_predicted_warp(frame, state->tracks[row].warp);
    lp_prediction fit;
    if (!lp_predict_together(&state->totals->field, expected.x, expected.y, &fit))
        return;
    track->warp.x = lp_bounded_position(fit.x), track->warp.y = lp_bounded_position(fit.y);
    track->velocity.re = track->warp.x - expected.x, track->velocity.im = track->warp.y - expected.y;
    if (fit.spread < one_surface) { /* so their zoom and rotation are the track's too */
        lp_matrix2 change = {fit.affine[0], fit.affine[1], fit.affine[2], fit.affine[3]};
        track->warp.axes = lp_product2(change, expected.axes);
    }
}

LP_SHARED lp_warp lp_scaled_warp(lp_warp warp, float factor) {
    warp.axes.xu *= factor, warp.axes.xv *= factor, warp.axes.yu *= factor, warp.axes.yv *= factor;
    return warp;
}

/* Where the patch of that width lies. */
LP_SHARED lp_warp lp_warp_for(lp_warp narrow, int width) {
    return lp_scaled_warp(narrow, width == LP_WIDE ? 2 : 1);
}

/* Makes the track live at the alignment's result, if that is good. */
LP_SHARED void lp_judge_alignment(const lp_track_state *state, const lp_track_frame *frame, int row,
                                  const lp_warp *guess, int width, const lp_alignment *result,
                                  lp_track *track) {
    const float least_correlation = 0.8f, least_when_unsure = 0.93f;
    const float max_uncertainty = 0.28f, usual_reach = 1.5f, reach_when_lost = 4; /* in samples */
    const lp_track *last = &state->tracks[row];
    const lp_warp found = lp_scaled_warp(result->warp, width == LP_WIDE ? 0.5f : 1);
    /* A wide patch often spans two surfaces, and a lost track may have met a look-alike. */
    bool is_unsure = width == LP_WIDE || last->missed > 0;
    if (!(result->correlation >= (is_unsure ? least_when_unsure : least_correlation) &&
          result->uncertainty < max_uncertainty))
        return;
    float reach = (last->missed ? reach_when_lost : usual_reach) * lp_spacing_of(guess);
    if (lp_square_length(found.x - guess->x, found.y - guess->y) > reach * reach ||
        !lp_is_plausible(state, frame, &found))
        return;
    if (!last->missed) {
        lp_warp expected = lp_predicted_warp(frame, last->warp);
        track->velocity.re = found.x - expected.x, track->velocity.im = found.y - expected.y;
    }
    track->warp = found;
    track->seen++;
    track->missed = 0;
}

/* Between the tries: lists how the tracks that were found have moved, beyond the prediction. It also zeroes
 * the corners' `tallies`, which saves a GPU a launch. */
LP_TEAM void lp_gather_motions(const lp_track_state *state, const lp_track_frame *frame) {
    int rows = state->totals->rows;
    LP_FOR_EACH(row, rows) {
        state->live_before[row] = state->moved[row].missed == 0;
    }
    int count = lp_team_scan(state->live_before, rows);
    LP_FOR_EACH(row, rows) {
        const lp_track *track = &state->moved[row];
        if (track->missed)
            continue;
        lp_warp expected = lp_predicted_warp(frame, state->tracks[row].warp);
        lp_motion motion = {expected.x, expected.y, track->warp.x, track->warp.y, {1, 0}};
        state->motions[state->live_before[row]] = motion;
    }
    lp_motion_field field = state->field;
    lp_motion_field_build(&field, state->motions, count);
    if (lp_is_leader())
        state->totals->field = field;
    LP_FOR_EACH(grade, LP_CORNER_GRADES) {
        state->tallies[grade] = 0;
    }
}

#endif
