/* Local support: a right match has neighbours that move as its own zoom and rotation predict. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_SUPPORT_H
#define LATCHPIPE_MATCH_VERIFICATION_SUPPORT_H

#include "match/verification/verifier.h"

LP_SHARED bool lp_supports(const lp_motion *own, const lp_motion *other, float pixels, float most_miss) {
    /* A neighbour that is very near may be the same point, found on another octave. */
    const float least_gap = 2.7f * pixels, slack = 1.3f * pixels;
    const float miss_per_pixel = 0.33f, turn_change = 0.7f;
    lp_complex step = {other->x - own->x, other->y - own->y}, expected = lp_times(own->turn, step);
    float dx = other->to_x - own->to_x, dy = other->to_y - own->to_y;
    float allowed = lp_clampf(slack + miss_per_pixel * sqrtf(lp_square_length(dx, dy)), 0, most_miss);
    float change = lp_square_length(other->turn.re - own->turn.re, other->turn.im - own->turn.im);
    return (int)(lp_square_length(expected.re - dx, expected.im - dy) < allowed * allowed) &
           (change < turn_change * turn_change * lp_square_length(own->turn.re, own->turn.im)) &
           (lp_square_length(step.re, step.im) > least_gap * least_gap) &
           (lp_square_length(dx, dy) > least_gap * least_gap);
}

/* Keeps the matches that have `needed` supporters among their nearest neighbours. */
LP_TEAM void lp_keep_supported(lp_verifier *verifier, int needed) {
    const int neighbours = 60;
    /* A far neighbour must not be allowed so much of the picture that it lands there by chance. */
    const lp_camera *second = &verifier->task->frames[1].camera;
    const float share_of_side = 0.06f,
                most_miss = share_of_side * sqrtf((float)second->width * (float)second->height);
    lp_update_field(verifier);
    const lp_point_grid grid = verifier->field.grid;
    const lp_motion *motions = verifier->field.motions;
    LP_FOR_EACH(i, verifier->count) {
        const lp_motion own = motions[i];
        lp_cell_window window = lp_window_holding(&grid, own.x, own.y, neighbours);
        int supporters = 0;
        for (int row = window.top; row <= window.bottom && supporters < needed; row++)
            for (int k = lp_row_start(&grid, window, row), end = lp_row_end(&grid, window, row); k < end; k++)
                supporters += lp_supports(&own, &motions[k], verifier->pixels, most_miss);
        verifier->keep[grid.order[i]] = supporters >= needed;
    }
    lp_drop_matches(verifier);
}

#endif
