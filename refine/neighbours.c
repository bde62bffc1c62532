/* A keypoint's neighbours surround it. Its nearest few might all lie in one cluster, which completion could
 * then never leave. */
#include "match/grid.h"
#include "refine/view.h"

#include <stdlib.h>

enum { SEARCHED = 24 }; /* at least this many of the nearest keypoints */

static lp_neighbours neighbours_of(const lp_view *view, const lp_point_grid *grid, int row) {
    const lp_warp *centre = &view->at_keypoints[row].warp;
    lp_cell_window window = lp_window_holding(grid, centre->x, centre->y, SEARCHED);
    int64_t keys[LP_DIRECTIONS]; /* a squared distance above a row */
    for (int direction = 0; direction < LP_DIRECTIONS; direction++)
        keys[direction] = INT64_MAX;
    for (int line = window.top; line <= window.bottom; line++) {
        int start = lp_row_start(grid, window, line);
        int end = lp_min(lp_row_end(grid, window, line), start + 4 * SEARCHED); /* however they crowd */
        for (int i = start; i < end; i++) {
            const lp_warp *other = &view->at_keypoints[grid->order[i]].warp;
            float dx = other->x - centre->x, dy = other->y - centre->y;
            int direction = (dx < 0) + 2 * (dy < 0) + 4 * (fabsf(dx) < fabsf(dy));
            int64_t key = (int64_t)(int32_t)(dx * dx + dy * dy) << 32 | grid->order[i];
            key = grid->order[i] == row ? INT64_MAX : key;
            keys[direction] = key < keys[direction] ? key : keys[direction];
        }
    }
    lp_neighbours found;
    for (int direction = 0; direction < LP_DIRECTIONS; direction++)
        found.rows[direction] =
            keys[direction] == INT64_MAX ? LP_NO_ROW : (int32_t)(keys[direction] & INT32_MAX);
    return found;
}

bool lp_find_neighbours(const lp_view *view) {
    lp_arena arena = {0};
    (void)lp_grid_take(&arena, view->keypoint_count);
    arena = (lp_arena){.base = calloc(1, arena.used)};
    if (!arena.base)
        return false;
    lp_point_grid grid = lp_grid_take(&arena, view->keypoint_count);
    lp_grid_build(&grid, &view->at_keypoints->warp.x, sizeof(lp_observation) / sizeof(float),
                  view->keypoint_count);
    for (int i = 0; i < view->keypoint_count; i++)
        view->neighbours[grid.order[i]] = neighbours_of(view, &grid, grid.order[i]);
    free(arena.base);
    return true;
}
