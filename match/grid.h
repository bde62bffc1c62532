/* Points sorted into square cells, for finding those near a place. The cells of a row follow each other, so
 * the points of a window are one stretch of `order` for each of its rows. */
#ifndef LATCHPIPE_MATCH_GRID_H
#define LATCHPIPE_MATCH_GRID_H

#include "common/team.h"
#include "detect/arithmetic.h"

enum { LP_POINTS_PER_CELL = 2 };

typedef struct lp_point_grid {
    float left, top, cells_per_pixel;
    int columns, rows;
    int *starts; /* for each cell and one more, the place in `order` of its first point */
    int *order;  /* the points' numbers, cell by cell, and rising within a cell */
} lp_point_grid;

/* Cells, with both ends included. */
typedef struct lp_cell_window {
    int left, top, right, bottom;
} lp_cell_window;

LP_SHARED lp_point_grid lp_grid_take(lp_arena *arena, int capacity) {
    lp_point_grid grid = {0, 0, 0, 0, 0, LP_TAKE(arena, int, capacity / LP_POINTS_PER_CELL + 3), NULL};
    grid.order = LP_TAKE(arena, int, capacity);
    return grid;
}

LP_SHARED int lp_grid_column(const lp_point_grid *grid, float x) {
    return (int)lp_clampf((x - grid->left) * grid->cells_per_pixel, 0, (float)(grid->columns - 1));
}

LP_SHARED int lp_grid_row(const lp_point_grid *grid, float y) {
    return (int)lp_clampf((y - grid->top) * grid->cells_per_pixel, 0, (float)(grid->rows - 1));
}

/* The cells that reach within `radius` of a place. */
LP_SHARED lp_cell_window lp_window_within(const lp_point_grid *grid, float x, float y, float radius) {
    lp_cell_window window = {lp_grid_column(grid, x - radius), lp_grid_row(grid, y - radius),
                             lp_grid_column(grid, x + radius), lp_grid_row(grid, y + radius)};
    return window;
}

LP_SHARED int lp_row_start(const lp_point_grid *grid, lp_cell_window window, int row) {
    return grid->starts[row * grid->columns + window.left];
}

LP_SHARED int lp_row_end(const lp_point_grid *grid, lp_cell_window window, int row) {
    return grid->starts[row * grid->columns + window.right + 1];
}

/* A small window around a place that holds at least `wanted` points, or else the whole grid. */
LP_SHARED lp_cell_window lp_window_holding(const lp_point_grid *grid, float x, float y, int wanted) {
    for (int half_cells = 1;; half_cells += 1 + half_cells / 5) {
        lp_cell_window window =
            lp_window_within(grid, x, y, 0.5f * (float)half_cells / grid->cells_per_pixel);
        int count = 0;
        for (int row = window.top; row <= window.bottom; row++)
            count += lp_row_end(grid, window, row) - lp_row_start(grid, window, row);
        if (count >= wanted || half_cells > 2 * (grid->columns + grid->rows))
            return window;
    }
}

/* The least and the largest of some coordinates, in whole pixels. */
LP_TEAM void lp_find_extent(const float *values, int stride, int count, int *least, int *largest) {
    const float limit = 1 << 20;
    int low = (int)limit, high = (int)-limit;
    LP_FOR_EACH(i, count) {
        int value = (int)lp_clampf(values[i * stride], -limit, limit);
        low = lp_min(low, value);
        high = lp_max(high, value);
    }
    *least = -lp_team_max(-low);
    *largest = lp_max(*least, lp_team_max(high));
}

/* Point i is at xy[i * stride] and the float after it. Each thread has its own copy of `grid`. */
LP_TEAM void lp_grid_build(lp_point_grid *grid, const float *xy, int stride, int count) {
    int left, right, top, bottom, most_cells = count / LP_POINTS_PER_CELL + 1;
    lp_barrier();
    lp_find_extent(xy, stride, count, &left, &right);
    lp_find_extent(xy + (count > 0), stride, count, &top, &bottom);
    float width = (float)(right - left + 1), height = (float)(bottom - top + 1);
    grid->left = (float)left, grid->top = (float)top;
    grid->cells_per_pixel = sqrtf((float)most_cells / (width * height));
    grid->columns = lp_clamp((int)(width * grid->cells_per_pixel), 1, most_cells);
    grid->rows = lp_clamp((int)(height * grid->cells_per_pixel), 1, most_cells / grid->columns);
    int cells = grid->columns * grid->rows, *order = grid->order, *ends = grid->starts + 1;
    LP_FOR_EACH(cell, cells + 1) {
        grid->starts[cell] = 0;
    }
    /* The first pass counts each cell's points. The second moves its start up to its end as it places them.
     */
    for (int pass = 0; pass < 2; pass++) {
        if (pass)
            lp_team_scan(ends, cells);
        lp_barrier();
        LP_FOR_EACH(i, count) {
            int cell =
                lp_grid_row(grid, xy[i * stride + 1]) * grid->columns + lp_grid_column(grid, xy[i * stride]);
            int place = lp_atomic_add(&ends[cell], 1);
            if (pass)
                order[place] = i;
        }
    }
    lp_barrier();
    LP_FOR_EACH(cell, cells) { /* threads have placed the points in any order */
        for (int first = grid->starts[cell], i = first + 1; i < ends[cell]; i++) {
            int point = order[i], place = i;
            for (; place > first && order[place - 1] > point; place--)
                order[place] = order[place - 1];
            order[place] = point;
        }
    }
    lp_barrier();
}

#endif
