/* Makes the next table: the tracks that go on, in their order, and then as many new ones as the budget has
 * room for. Wherever room is short, the older track stays. */
#ifndef LATCHPIPE_TRACK_TABLE_H
#define LATCHPIPE_TRACK_TABLE_H

#include "detect/user_keypoints.h"
#include "track/corners.h"

/* Marks a row as live, lost or neither. Of two tracks that have come close, the younger ends. */
LP_SHARED void lp_classify_row(const lp_track_state *state, int row) {
    const int proven = 3; /* frames in which a track must have been seen to be looked for again */
    const lp_track *track = &state->moved[row];
    state->live_before[row] = track->missed == 0 && !lp_is_near_track(state, track->warp.x, track->warp.y,
                                                                      state->distance / 2, row);
    state->lost_before[row] =
        track->missed > 0 && track->seen >= proven && track->missed <= lp_min(2 * track->seen, LP_MAX_MISSED);
}

/* Lists the best `room` corners, cell by cell, from `origins` on. Returns how many there are. */
LP_TEAM int lp_choose_corners(const lp_track_state *state, int room, lp_row_origin *origins,
                              int first_output) {
    int cells = state->columns * state->rows, each = state->group_size, last = 0;
    int offered = lp_team_scan(state->tallies, LP_CORNER_GRADES);
    LP_FOR_EACH(grade, LP_CORNER_GRADES) {
        last = state->tallies[grade] < room ? grade : last;
    }
    last = lp_team_max(last); /* the grade at which the room runs out */
    int ties = room - state->tallies[last];
    LP_FOR_EACH(group, LP_CELL_GROUPS) {
        int better = 0, tied = 0, members = lp_min(each, cells - group * each);
        LP_UNROLL
        for (int member = 0; member < members; member++) {
            int grade = *lp_grade_in_group(state, group, member);
            better += grade < last, tied += grade == last;
        }
        state->better_before[group] = better, state->tied_before[group] = tied;
    }
    if (lp_is_leader())
        state->better_before[LP_CELL_GROUPS] = state->tied_before[LP_CELL_GROUPS] = 0;
    lp_team_scan(state->better_before, LP_CELL_GROUPS + 1);
    lp_team_scan(state->tied_before, LP_CELL_GROUPS + 1);
    LP_FOR_EACH(group, LP_CELL_GROUPS) {
        int tied = state->tied_before[group], place = state->better_before[group] + lp_min(tied, ties);
        int end = state->better_before[group + 1] + lp_min(state->tied_before[group + 1], ties);
        for (int member = 0; place < end; member++) {
            int grade = *lp_grade_in_group(state, group, member);
            lp_row_origin origin = {~(group * each + member), first_output + place};
            if (grade < last || (grade == last && tied++ < ties))
                origins[place++] = origin;
        }
    }
    return lp_min(offered, room);
}

/* Decides where each row of the next table comes from, in `origins`, and updates the totals. */
LP_TEAM void lp_plan_table(const lp_track_state *state) {
    int rows = state->totals->rows, most_lost = state->capacity - state->budget;
    int live = lp_team_scan(state->live_before, rows), lost = lp_team_scan(state->lost_before, rows);
    LP_FOR_EACH(row, rows) {
        int live_before = state->live_before[row], lost_before = state->lost_before[row];
        bool is_live = (row + 1 < rows ? state->live_before[row + 1] : live) > live_before;
        bool is_lost = (row + 1 < rows ? state->lost_before[row + 1] : lost) > lost_before;
        lp_row_origin origin = {row, live_before};
        if ((is_live && live_before < state->budget) || (is_lost && lost_before < most_lost))
            state->origins[lp_min(live_before, state->budget) + lp_min(lost_before, most_lost)] = origin;
    }
    live = lp_min(live, state->budget);
    rows = live + lp_min(lost, most_lost);
    int added = lp_choose_corners(state, state->budget - live, state->origins + rows, live);
    if (lp_is_leader()) {
        state->totals->started += added;
        state->totals->rows = rows + added;
        state->totals->live = live + added;
    }
}

/* A row of the planned table. A new track's patch is still to be cut. */
LP_SHARED lp_track lp_planned_track(const lp_track_state *state, int row) {
    int index = state->origins[row].index;
    if (index >= 0)
        return state->moved[index];
    lp_complex place = lp_corner_place(state, state->corners[~index]);
    float spacing = (float)(1 << state->finest);
    lp_track track = {state->totals->started - (state->totals->rows - row),
                      {place.re, place.im, {spacing, 0, 0, spacing}},
                      {0, 0},
                      1,
                      0};
    return track;
}

/* A live track as a keypoint to describe. Its response is the contrast around it in this frame. */
LP_SHARED latchpipe_keypoint lp_keypoint_of_track(const lp_track_state *state, const lp_track_frame *frame,
                                                  const lp_track *track) {
    const lp_layout *layout = &state->layout;
    int shift = state->finest + 1, x = lp_round(track->warp.x) >> shift, y = lp_round(track->warp.y) >> shift;
    int strength = frame->strengths[y * frame->corner_level.pitch + x];
    int gain = 1 << lp_gain_of(frame->statistics->totals).bits;
    latchpipe_keypoint keypoint = {(track->warp.x + 0.5f) * lp_zoom_x(layout) - 0.5f,
                                   (track->warp.y + 0.5f) * lp_zoom_y(layout) - 0.5f,
                                   (float)(LP_DIAMETER << state->finest) * lp_zoom_x(layout),
                                   LP_NO_ANGLE,
                                   sqrtf(lp_antilog2(strength) / LP_CORNER_WEIGHT) / (float)gain,
                                   state->finest};
    return keypoint;
}

#endif
