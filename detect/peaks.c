/* The CPU's search for peaks. A frame has tens of times more peaks than keypoints, so the search leaves out
 * those that are too weak to reach a given grade, and a count on a few rows suggests which grade that should
 * be. */
#include "detect/loops.h"

enum { RUN = 64, SAMPLED_ROWS = 13 /* one in this many; a prime, to be out of step with patterns */ };

typedef void peak_visitor(void *context, const lp_maps *maps, int octave, int x, int y);

/* One bit for each pixel of a run. */
LP_SHARED uint64_t peak_bits(const uint16_t *row, int pitch, uint16_t floor) {
    uint8_t flags[RUN];
    for (int i = 0; i < RUN; i++)
        flags[i] = lp_is_peak(row + i - pitch, row + i, row + i + pitch, floor);
    const uint64_t gather_low_bits = 0x0102040810204080;
    uint64_t bits = 0, eight;
    for (int i = 0; i < RUN; i += 8) {
        memcpy(&eight, flags + i, sizeof eight);
        bits |= (eight * gather_low_bits >> 56) << i;
    }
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

LP_SHARED void visit_peaks(const lp_maps *maps, int grade, int row_step, peak_visitor *visit, void *context) {
    for (int octave = 0; octave < maps->layout.octaves; octave++) {
        const lp_level *level = &maps->layout.level[octave];
        int end = level->width - LP_PEAK_MARGIN;
        uint16_t floor = (uint16_t)lp_clamp((grade << LP_GRADE_SHIFT) - lp_best_merit(0, octave) - 1,
                                            LP_RESPONSE_FLOOR, UINT16_MAX);
        for (int y = LP_PEAK_MARGIN; y < level->height - LP_PEAK_MARGIN; y += row_step) {
            const uint16_t *row = maps->response + lp_index_of(level, 0, y);
            for (int start = 0; start < end; start += RUN) {
                for (int i = 0; i < RUN; i += LP_CACHE_LINE / sizeof *row)
                    __builtin_prefetch(row + lp_min(2 * row_step, level->height - 1 - y) * level->pitch +
                                       start + i);
                uint64_t bits =
                    any_above(row + start, floor) ? peak_bits(row + start, level->pitch, floor) : 0;
                for (; bits; bits &= bits - 1) {
                    int x = start + __builtin_ctzll(bits);
                    if (x >= LP_PEAK_MARGIN && x < end)
                        visit(context, maps, octave, x, y);
                }
            }
        }
    }
}

static inline void tally_peak(void *tallies, const lp_maps *maps, int octave, int x, int y) {
    int index = lp_index_of(&maps->layout.level[octave], x, y);
    if (!maps->blocked || !lp_is_blocked(maps->blocked, index))
        ((int *)tallies)[lp_best_merit(maps->response[index], octave) >> LP_GRADE_SHIFT] += SAMPLED_ROWS;
}

void LP_ISA(lp_estimate_grades)(const lp_maps *maps, int *tallies) {
    memset(tallies, 0, LP_GRADES * sizeof *tallies);
    visit_peaks(maps, 0, SAMPLED_ROWS, tally_peak, tallies);
}

static inline void add_peak(void *context, const lp_maps *maps, int octave, int x, int y) {
    const lp_cells *cells = context;
    int cell = lp_cell_of(&maps->layout, octave, x, y);
    lp_cell_keys(cells->keys, &maps->layout, cell)[cells->counts[cell]++] = lp_place_of(octave, x, y);
}

void LP_ISA(lp_find_peaks)(const lp_maps *maps, int grade, lp_cells cells) {
    memset(cells.counts, 0, LP_CELLS * sizeof *cells.counts);
    visit_peaks(maps, grade, 1, add_peak, &cells);
}
