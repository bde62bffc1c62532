/* The sizes of everything that is computed for a frame: the pyramid's levels and the grid of cells.
 *
 * Each per-pixel map (pixels, responses, the mask) holds its levels in one array, at the same offsets. */
#ifndef LATCHPIPE_DETECT_LAYOUT_H
#define LATCHPIPE_DETECT_LAYOUT_H

#include "detect/arithmetic.h"

enum {
    LP_MAX_OCTAVES = 6,                 /* levels that are searched for keypoints */
    LP_MAX_LEVELS = LP_MAX_OCTAVES + 2, /* windows come from up to two levels above their keypoint */
    LP_MIN_OCTAVE_SIDE = 18,
    LP_GRID_LONG = 16, /* cells along the longer side */
    LP_GRID_SHORT = 12,
    LP_CELLS = LP_GRID_LONG * LP_GRID_SHORT,
    LP_CELL_SCALE_BITS = 26,
    LP_PITCH_ALIGNMENT = 64,  /* what a pitched texture needs of its rows, with room to spare */
    LP_LEVEL_ALIGNMENT = 512, /* and of its start */
};

typedef struct lp_level {
    int width, height;
    int pitch;  /* elements from one row to the next */
    int offset; /* of its first element in a map */
} lp_level;

typedef struct lp_layout {
    lp_level frame; /* the upright frame. It is larger than level 0 where `max_size` scales it down */
    lp_level level[LP_MAX_LEVELS];
    int octaves, levels; /* no octaves means that the frame is too small to hold a keypoint */
    int elements;        /* in a map */
    int columns, rows;   /* of cells */
    int column_scale, row_scale;
    int log_area;      /* lp_log2 of level 0's pixels */
    int cell_capacity; /* the most peaks that one cell can hold */
} lp_layout;

/* One level's pixels. */
typedef struct lp_plane {
    uint8_t *pixels;
    ptrdiff_t pitch;
    int width, height;
} lp_plane;

void lp_layout_init(lp_layout *layout, int width, int height, int max_size);

LP_SHARED bool lp_layout_shrinks(const lp_layout *layout) {
    return layout->frame.width != layout->level[0].width || layout->frame.height != layout->level[0].height;
}

LP_SHARED lp_plane lp_plane_of(uint8_t *map, const lp_level *level) {
    lp_plane plane = {NULL, level->pitch, level->width, level->height};
    plane.pixels = map + level->offset;
    return plane;
}

LP_SHARED int lp_index_of(const lp_level *level, int x, int y) {
    return level->offset + y * level->pitch + x;
}

LP_SHARED int lp_border_distance(const lp_level *level, int x, int y) {
    return lp_min(lp_min(x, level->width - 1 - x), lp_min(y, level->height - 1 - y));
}

/* The cell that holds a pixel of an octave. Cells are numbered row by row. */
LP_SHARED int lp_cell_of(const lp_layout *layout, int octave, int x, int y) {
    int half = (1 << octave) / 2;
    int column = (((x << octave) + half) * layout->column_scale) >> LP_CELL_SCALE_BITS;
    int row = (((y << octave) + half) * layout->row_scale) >> LP_CELL_SCALE_BITS;
    return row * layout->columns + column;
}

#endif
