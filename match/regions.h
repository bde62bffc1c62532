/* Guided search: each query's two nearest among the keypoints of its own region. */
#ifndef LATCHPIPE_MATCH_REGIONS_H
#define LATCHPIPE_MATCH_REGIONS_H

#include "match/claims.h"
#include "match/grid.h"
#include "match/rules.h"

#include <latchpipe/guided.h>

/* Arrays are in the memory of the device that searches. */
typedef struct lp_region_task {
    lp_descriptor_set queries, targets;
    const latchpipe_region *regions;     /* of the queries */
    const latchpipe_keypoint *keypoints; /* of the targets */
    int bits;
    lp_match_rules rules;
    latchpipe_match *matches; /* room for one for each query */
} lp_region_task;

typedef struct lp_region_workspace {
    lp_point_grid grid;
    latchpipe_match *proposals;
    int *keep, *claims;
} lp_region_workspace;

/* Returns the number of matches. */
typedef int lp_regions_function(const lp_region_task *task, lp_region_workspace *workspace);

LP_SHARED lp_region_workspace lp_region_workspace_take(lp_arena *arena, int queries, int targets) {
    lp_region_workspace workspace;
    workspace.grid = lp_grid_take(arena, targets);
    workspace.proposals = LP_TAKE(arena, latchpipe_match, queries);
    workspace.keep = LP_TAKE(arena, int, queries);
    workspace.claims = LP_TAKE(arena, int, targets);
    return workspace;
}

LP_SHARED bool lp_region_holds(const latchpipe_region *region, const latchpipe_keypoint *keypoint) {
    float dx = region->x2 - region->x1, dy = region->y2 - region->y1;
    float x = keypoint->x - region->x1, y = keypoint->y - region->y1;
    float along = lp_clampf((x * dx + y * dy) / (dx * dx + dy * dy), 0, 1); /* 0 for a disc's NaN */
    x -= along * dx, y -= along * dy;
    return x * x + y * y <= region->radius * region->radius &&
           (region->size == 0 || (keypoint->size <= 2 * region->size && region->size <= 2 * keypoint->size));
}

/* The cells of one row of the grid that a region may reach. The outer rows have no outer edge. */
LP_SHARED lp_cell_window lp_region_in_row(const lp_point_grid *grid, const latchpipe_region *region,
                                          int row) {
    float reach = region->radius + 1, dy = region->y2 - region->y1, ends[2] = {0, 1};
    if (fabsf(dy) > reach && row > 0 && row < grid->rows - 1) {
        float top = grid->top + (float)row / grid->cells_per_pixel, bottom = top + 1 / grid->cells_per_pixel;
        ends[0] = lp_clampf((top - reach - region->y1) / dy, 0, 1);
        ends[1] = lp_clampf((bottom + reach - region->y1) / dy, 0, 1);
    }
    float a = region->x1 + ends[0] * (region->x2 - region->x1),
          b = region->x1 + ends[1] * (region->x2 - region->x1);
    lp_cell_window window = {lp_grid_column(grid, (a < b ? a : b) - reach), row,
                             lp_grid_column(grid, (a < b ? b : a) + reach), row};
    return window;
}

LP_SOLO latchpipe_match lp_search_region(const lp_region_task *task, const lp_point_grid *grid, int query) {
    const latchpipe_region region = task->regions[query];
    const int bytes = task->bits / 8;
    latchpipe_match best = {(uint32_t)query, 0, LATCHPIPE_NO_DISTANCE, LATCHPIPE_NO_DISTANCE};
    if (!(region.radius >= 0 &&
          fabsf(region.x1 + region.y1 + region.x2 + region.y2) + region.radius < INFINITY))
        return best;
    float low = region.y1 < region.y2 ? region.y1 : region.y2,
          high = region.y1 < region.y2 ? region.y2 : region.y1;
    for (int row = lp_grid_row(grid, low - region.radius - 1),
             last = lp_grid_row(grid, high + region.radius + 1);
         row <= last; row++) {
        lp_cell_window window = lp_region_in_row(grid, &region, row);
        for (int k = lp_row_start(grid, window, row), end = lp_row_end(grid, window, row); k < end; k++) {
            uint32_t target = (uint32_t)grid->order[k];
            if (!lp_region_holds(&region, &task->keypoints[target]))
                continue;
            int distance = lp_descriptor_distance(task->queries.rows + (size_t)query * bytes,
                                                  task->targets.rows + (size_t)target * bytes, bytes);
            best.next_distance = (uint16_t)lp_min(best.next_distance, lp_max(best.distance, distance));
            if (distance < best.distance || (distance == best.distance && target < best.second))
                best.second = target, best.distance = (uint16_t)distance;
        }
    }
    return best;
}

/* There is at least one target. Each thread has its own copy of `workspace`. */
LP_TEAM int lp_search_regions(const lp_region_task *task, lp_region_workspace *workspace) {
    const int count = task->queries.count, limit = task->bits / 3;
    lp_grid_build(&workspace->grid, &task->keypoints->x, sizeof(latchpipe_keypoint) / sizeof(float),
                  task->targets.count);
    LP_FOR_EACH(query, count) {
        latchpipe_match match = lp_search_region(task, &workspace->grid, query);
        workspace->keep[query] = match.distance <= limit && lp_is_candidate(task->rules, match);
        if (!workspace->keep[query])
            match.distance = LATCHPIPE_NO_DISTANCE;
        workspace->proposals[query] = match;
    }
    if (task->rules.mutual)
        lp_settle_claims(workspace->proposals, count, limit, workspace->claims, task->targets.count,
                         workspace->keep);
    return lp_copy_kept(workspace->proposals, count, workspace->keep, task->matches);
}

#endif
