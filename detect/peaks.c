/* The CPU's search for peaks. A frame has tens of times more peaks than keypoints, so the search leaves out
 * those that are too weak to reach a given grade, and a count on a few rows suggests which grade that should
 * be. */
#include "detect/cpu/loops.h"

enum {
    RUN = 64,          /* pixels that are tested together */
    SAMPLED_ROWS = 13, /* one in this many; a prime, to be out of step with patterns */
    FLOOR_ROWS = 4,    /* rows between updates of the runs' floors */
};

/* A search visits, in each cell, the peaks whose merit might reach that cell's `least_merit`. */
typedef struct search {
    const lp_maps *maps;
    const lp_cell_terms *terms;
    int least_merit[LP_CELLS];
    int floors[LP_CELLS]; /* the responses that this takes, on the octave that is being searched */
    int later_merit;      /* what a peak needs unless it is its cell's first */
    lp_cells cells;
    int *tallies;
} search;

typedef void peak_visitor(search *self, int cell, int octave, int x, int y);

/* One bit for each pixel of a run. */
LP_SHARED uint64_t peak_bits(const uint16_t *row, int pitch, uint16_t floor) {
    uint8_t flags[RUN];
    for (int i = 0; i < RUN; i++)
        flags[i] = -lp_is_peak(row + i - pitch, row + i, row + i + pitch, floor);
    uint64_t bits = 0;
    for (int i = 0; i < RUN; i += 16)
        bits |= (uint64_t)lp_sixteen_flags(flags + i) << i;
    return bits;
}

LP_SHARED bool any_above(const uint16_t *row, uint16_t floor) {
    lp_unsigned_halves values;
    lp_halves above = {0};
    for (int i = 0; i < RUN; i += 2 * LP_LANES) {
        memcpy(&values, row + i, sizeof values);
        above |= values > floor;
    }
    return lp_any((lp_words)above);
}

/* The response that a peak of the cell must exceed to be visited. */
LP_SHARED int floor_in(const search *self, int cell, int octave) {
    lp_cell_terms terms = self->terms[cell];
    int floor = self->least_merit[cell] - lp_merit_bias(&self->maps->layout, terms, octave) - 1;
    return lp_clamp(floor, lp_floor_on(terms, octave), UINT16_MAX);
}

/* Gives each run of row y the lowest floor of the cells that it crosses. */
static void find_run_floors(const search *self, int octave, int y, uint16_t *floors) {
    const lp_layout *layout = &self->maps->layout;
    int end = layout->level[octave].width - LP_PEAK_MARGIN;
    for (int start = 0; start < end; start += RUN) {
        int last = lp_cell_of(layout, octave, lp_min(start + RUN, end) - 1, y), floor = UINT16_MAX;
        for (int cell = lp_cell_of(layout, octave, start, y); cell <= last; cell++)
            floor = lp_min(floor, self->floors[cell]);
        floors[start / RUN] = (uint16_t)floor;
    }
}

LP_SHARED void visit_row(search *self, int octave, int y, int row_step, const uint16_t *floors,
                         peak_visitor *visit) {
    const lp_layout *layout = &self->maps->layout;
    const lp_level *level = &layout->level[octave];
    const uint16_t *row = self->maps->response + lp_index_of(level, 0, y);
    const uint16_t *ahead = row + lp_min(2 * row_step, level->height - 1 - y) * level->pitch;
    for (int start = 0, end = level->width - LP_PEAK_MARGIN; start < end; start += RUN) {
        for (int i = 0; i < RUN; i += LP_CACHE_LINE / sizeof *row)
            __builtin_prefetch(ahead + start + i);
        uint16_t floor = floors[start / RUN];
        uint64_t bits = any_above(row + start, floor) ? peak_bits(row + start, level->pitch, floor) : 0;
        for (; bits; bits &= bits - 1) {
            int x = start + __builtin_ctzll(bits);
            if (x < LP_PEAK_MARGIN || x >= end)
                continue;
            int cell = lp_cell_of(layout, octave, x, y);
            if (row[x] > self->floors[cell])
                visit(self, cell, octave, x, y);
        }
    }
}

/* A cell's floor only rises during a search, so the runs' floors may lag behind it. */
LP_SHARED void visit_peaks(search *self, int row_step, peak_visitor *visit) {
    const lp_layout *layout = &self->maps->layout;
    uint16_t floors[LATCHPIPE_MAX_SIDE / RUN];
    for (int octave = 0; octave < layout->octaves; octave++) {
        for (int cell = 0; cell < LP_CELLS; cell++)
            self->floors[cell] = floor_in(self, cell, octave);
        int first_cell = -1, visited = 0;
        for (int y = LP_PEAK_MARGIN; y < layout->level[octave].height - LP_PEAK_MARGIN; y += row_step) {
            int cell = lp_cell_of(layout, octave, 0, y);
            if (visited++ % FLOOR_ROWS == 0 || cell != first_cell)
                find_run_floors(self, octave, y, floors);
            first_cell = cell;
            visit_row(self, octave, y, row_step, floors, visit);
        }
    }
}

static inline void tally_peak(search *self, int cell, int octave, int x, int y) {
    const lp_maps *maps = self->maps;
    int index = lp_index_of(&maps->layout.level[octave], x, y);
    int merit = maps->response[index] + lp_merit_bias(&maps->layout, self->terms[cell], octave);
    if (!lp_is_masked(maps, index))
        self->tallies[(merit - LP_FIRST_RANK_BONUS) >> LP_GRADE_SHIFT] += SAMPLED_ROWS;
}

void LP_ISA(lp_estimate_grades)(const lp_maps *maps, const lp_cell_terms *terms, int *tallies) {
    memset(tallies, 0, LP_GRADES * sizeof *tallies);
    visit_peaks(&(search){maps, terms, .tallies = tallies}, SAMPLED_ROWS, tally_peak);
}

static inline void add_peak(search *self, int cell, int octave, int x, int y) {
    uint64_t key = lp_key_of(self->maps, self->terms[cell], lp_place_of(octave, x, y));
    if (key == 0)
        return;
    lp_cell_keys(self->cells.keys, &self->maps->layout, cell)[self->cells.counts[cell]++] = key;
    self->least_merit[cell] = lp_clamp(lp_merit_of(key), self->least_merit[cell], self->later_merit);
    self->floors[cell] = floor_in(self, cell, octave);
}

void LP_ISA(lp_find_peaks)(const lp_maps *maps, const lp_cell_terms *terms, int grade, lp_cells cells) {
    search self = {maps, terms, .later_merit = (grade << LP_GRADE_SHIFT) + LP_FIRST_RANK_BONUS,
                   .cells = cells};
    for (int cell = 0; cell < LP_CELLS; cell++) {
        cells.counts[cell] = 0;
        self.least_merit[cell] = grade << LP_GRADE_SHIFT;
    }
    visit_peaks(&self, 1, add_peak);
}
