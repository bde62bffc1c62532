#include "track/state.h"

static void choose_sizes(lp_track_state *state, const lp_config *config, const lp_layout *layout) {
    const int least_flow_side = 12, least_cell_side = 2;
    const float usual_share = 0.22f;
    /* As for keypoints, the finest detail of a frame beyond 1080p is mostly noise. */
    state->finest =
        lp_max(layout->log_area - LP_PREFERRED_LOG_AREA + 3 * LP_LOG_ONE / 2, 0) / (2 * LP_LOG_ONE);
    const lp_level *level = &layout->level[state->finest + 1];
    int most = lp_min(LP_FLOW_LEVELS, layout->levels - state->finest - 1), count = 1;
    while (count < most && lp_min(level[count].width, level[count].height) >= least_flow_side)
        count++;
    state->flow_levels = count;

    /* The default distance is well below that of points that fill the frame evenly, so that they can gather
     * where it has texture. */
    float area = (float)(layout->level[0].width * layout->level[0].height);
    float usual = sqrtf(area / (float)config->max_keypoints) * usual_share,
          pixel = (float)(2 << state->finest);
    float zoom = fminf(lp_zoom_x(layout), lp_zoom_y(layout));
    state->distance = config->min_distance > 0 ? config->min_distance / zoom : fmaxf(usual, 2 * pixel);
    state->cell_side = lp_max((int)ceilf(fmaxf(state->distance, usual / 2) / pixel), least_cell_side);
    state->columns = lp_divide_up(level->width, state->cell_side);
    state->rows = lp_divide_up(level->height, state->cell_side);
    state->group_size = lp_divide_up(state->columns * state->rows, LP_CELL_GROUPS);
    state->budget = lp_min(lp_keypoint_capacity(config, layout), level->width * level->height);
    state->capacity = state->budget + lp_divide_up(state->budget, 2);
}

void lp_track_state_lay_out(lp_track_state *state, const lp_config *config, const lp_layout *layout,
                            lp_arena *arena) {
    state->layout = *layout;
    choose_sizes(state, config, layout);
    int rows = state->capacity, cells = state->columns * state->rows;
    state->tracks = LP_TAKE(arena, lp_track, rows);
    state->patches = LP_TAKE(arena, lp_first_patches, rows);
    state->flow_patches = LP_TAKE(arena, lp_flow_patch, rows * state->flow_levels);
    state->moved = LP_TAKE(arena, lp_track, rows);
    state->moved_patches = LP_TAKE(arena, lp_first_patches, rows);
    state->motions = LP_TAKE(arena, lp_motion, state->budget);
    state->field = lp_motion_field_take(arena, state->budget);
    state->live_before = LP_TAKE(arena, int, rows);
    state->lost_before = LP_TAKE(arena, int, rows);
    state->next_in_cell = LP_TAKE(arena, int, rows);
    state->origins = LP_TAKE(arena, lp_row_origin, rows);
    state->first_in_cell = LP_TAKE(arena, int, cells);
    state->corners = LP_TAKE(arena, lp_corner, cells);
    state->offers = LP_TAKE(arena, int, cells);
    state->grades = LP_TAKE(arena, int, state->group_size *LP_CELL_GROUPS);
    state->tallies = LP_TAKE(arena, int, LP_CORNER_GRADES);
    state->better_before = LP_TAKE(arena, int, LP_CELL_GROUPS + 1);
    state->tied_before = LP_TAKE(arena, int, LP_CELL_GROUPS + 1);
}

void lp_track_frame_predict(lp_track_frame *frame, const lp_config *config, const lp_layout *layout) {
    const double *given = config->prediction;
    double x = lp_zoom_x(layout), y = lp_zoom_y(layout);
    const double to_frame[9] = {x, 0, (x - 1) / 2, 0, y, (y - 1) / 2, 0, 0, 1};
    const double to_level[9] = {1 / x, 0, (1 / x - 1) / 2, 0, 1 / y, (1 / y - 1) / 2, 0, 0, 1};
    double product[9] = {0}, largest = 0;
    for (int i = 0; i < 9; i++) {
        for (int j = 0; j < 9; j++)
            product[i] += given ? to_level[i / 3 * 3 + j / 3] * given[j] * to_frame[j % 3 * 3 + i % 3] : 0;
        largest = fmax(largest, fabs(product[i]));
    }
    /* A homography's scale is free. This one fits a float, and keeps the frame's centre in front. */
    double centre =
        product[6] * layout->level[0].width / 2 + product[7] * layout->level[0].height / 2 + product[8];
    for (int i = 0; i < 9; i++)
        frame->prediction[i] = given ? (float)(product[i] / copysign(largest, centre)) : (float)(i % 4 == 0);
}
