#include "detect/layout.h"

static lp_level level_of_size(int width, int height, int offset) {
    return (lp_level){width, height, lp_round_up(width, LP_PITCH_ALIGNMENT), offset};
}

static int scaled_side(int side, int longer, int max_size) {
    return max_size > 0 && longer > max_size ? lp_max(1, (side * max_size + longer / 2) / longer) : side;
}

/* No two peaks of an octave touch, so a block of 2x2 pixels holds at most one. */
static int cell_capacity(const lp_layout *layout) {
    int width = layout->level[0].width / layout->columns + 2;
    int height = layout->level[0].height / layout->rows + 2;
    int capacity = 1;
    for (int octave = 0; octave < layout->octaves; octave++)
        capacity += ((width >> (octave + 1)) + 1) * ((height >> (octave + 1)) + 1);
    return capacity;
}

void lp_layout_init(lp_layout *layout, int width, int height, int max_size) {
    *layout = (lp_layout){.frame = level_of_size(width, height, 0)};
    int longer = lp_max(width, height);
    width = scaled_side(width, longer, max_size);
    height = scaled_side(height, longer, max_size);

    layout->log_area = lp_log2((float)(width * height));
    layout->columns = width >= height ? LP_GRID_LONG : LP_GRID_SHORT;
    layout->rows = LP_CELLS / layout->columns;
    layout->column_scale = (layout->columns << LP_CELL_SCALE_BITS) / width;
    layout->row_scale = (layout->rows << LP_CELL_SCALE_BITS) / height;

    do {
        if (layout->levels < LP_MAX_OCTAVES && lp_min(width, height) >= LP_MIN_OCTAVE_SIDE)
            layout->octaves++;
        lp_level level = level_of_size(width, height, layout->elements);
        layout->level[layout->levels++] = level;
        layout->elements += lp_round_up(level.pitch * height + LP_PITCH_ALIGNMENT, LP_LEVEL_ALIGNMENT);
        width = lp_divide_up(width, 2);
        height = lp_divide_up(height, 2);
    } while (layout->levels < layout->octaves + LP_MAX_LEVELS - LP_MAX_OCTAVES);
    layout->cell_capacity = cell_capacity(layout);
}
