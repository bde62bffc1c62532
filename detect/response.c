/* The CPU's loops for detect/response.h. A level is taken in strips of columns, narrow enough that the few
 * rows in work stay in the first-level cache. */
#include "detect/response.h"

#include "detect/loops.h"

enum {
    STRIP = 384,
    HALO = 2,  /* the Hessian and the smoothing each need one more pixel on every side */
    SLACK = 64 /* loops run over whole vectors */
};

typedef struct strip {
    _Alignas(64) uint16_t columns[STRIP + 2 * SLACK];
    _Alignas(64) float wide[STRIP + 2 * SLACK];
    _Alignas(64) float blurred[3][STRIP + SLACK];
    _Alignas(64) float blobness[3][STRIP + SLACK];
    _Alignas(64) float smoothed[STRIP + SLACK];
} strip;

static void blur_columns(lp_plane level, int x, int y, int count, uint16_t *restrict out) {
    const uint8_t *rows[LP_BLUR_TAPS];
    for (int tap = 0; tap < LP_BLUR_TAPS; tap++)
        rows[tap] = level.pixels + lp_clamp(y + tap - LP_BLUR_RADIUS, 0, level.height - 1) * level.pitch + x;
    for (int i = 0; i < count; i++) {
        uint16_t sum = lp_blur_tap(0) * rows[LP_BLUR_RADIUS][i];
        for (int d = 1; d <= LP_BLUR_RADIUS; d++)
            sum += lp_blur_tap(d) * (rows[LP_BLUR_RADIUS - d][i] + rows[LP_BLUR_RADIUS + d][i]);
        out[i] = sum;
    }
}

/* Blurs `count` pixels of row y from column x, which may lie outside the level. */
static void blur_row(lp_plane level, int x, int y, int count, strip *work, float *restrict out) {
    int start = x - LP_BLUR_RADIUS, end = x + count + LP_BLUR_RADIUS;
    int first = lp_max(start, 0), stop = lp_min(end, level.width);
    uint16_t *columns = work->columns;
    blur_columns(level, first, y, lp_min(lp_round_up(stop - first, 4 * LP_LANES), level.width - first),
                 columns + first - start);
    for (int i = start; i < first; i++)
        columns[i - start] = columns[first - start];
    for (int i = stop; i < end; i++)
        columns[i - start] = columns[stop - 1 - start];

    float *restrict wide = work->wide;
    for (int i = 0; i < lp_round_up(end - start, 2 * LP_LANES); i++)
        wide[i] = columns[i];
    for (int i = 0; i < lp_round_up(count, LP_LANES); i++) {
        const float *centre = wide + i + LP_BLUR_RADIUS;
        float sum = (float)lp_blur_tap(0) * centre[0];
        for (int d = 1; d <= LP_BLUR_RADIUS; d++)
            sum += (float)lp_blur_tap(d) * (centre[-d] + centre[d]);
        out[i] = sum;
    }
}

static void blobness_row(const float *above, const float *row, const float *below, int count,
                         float *restrict out) {
    for (int i = 0; i < lp_round_up(count, LP_LANES); i++)
        out[i] = lp_blobness(above + i + 1, row + i + 1, below + i + 1);
}

static void response_row(const float *above, const float *row, const float *below, int count,
                         float *restrict smoothed, uint16_t *restrict out) {
    for (int i = 0; i < lp_round_up(count + 2, LP_LANES); i++)
        smoothed[i] = lp_smooth(above[i], row[i], below[i]);
    for (int i = 0; i < lp_round_up(count, 2 * LP_LANES); i++)
        out[i] = lp_response_of(lp_smooth(smoothed[i], smoothed[i + 1], smoothed[i + 2]));
}

void LP_ISA(lp_respond)(lp_plane level, uint16_t *response, int pitch) {
    strip work = {0};
    for (int x = 0; x < level.width; x += STRIP) {
        int count = lp_min(STRIP, level.width - x);
        /* Step i blurs row i - 2, finds the blobness of the row before it, and the response of the one before
         * that. */
        for (int i = 0; i < level.height + 2 * HALO; i++) {
            int oldest = (i + 1) % 3, middle = (i + 2) % 3, newest = i % 3;
            blur_row(level, x - HALO, i - HALO, count + 2 * HALO, &work, work.blurred[newest]);
            blobness_row(work.blurred[oldest], work.blurred[middle], work.blurred[newest], count + 2,
                         work.blobness[newest]);
            if (i >= 2 * HALO)
                response_row(work.blobness[oldest], work.blobness[middle], work.blobness[newest], count,
                             work.smoothed, response + (i - 2 * HALO) * pitch + x);
        }
    }
}

/* One bit for each of 64 pixels. */
static uint64_t peak_bits(const uint16_t *row, int pitch) {
    uint8_t flags[64];
    for (int i = 0; i < 64; i++)
        flags[i] = lp_is_peak(row + i - pitch, row + i, row + i + pitch);
    const uint64_t gather_low_bits = 0x0102040810204080;
    uint64_t bits = 0, eight;
    for (int i = 0; i < 64; i += 8) {
        memcpy(&eight, flags + i, sizeof eight);
        bits |= (eight * gather_low_bits >> 56) << i;
    }
    return bits;
}

void LP_ISA(lp_find_peaks)(const lp_maps *maps, int octave, lp_cells cells) {
    const lp_level *level = &maps->layout.level[octave];
    int end = level->width - LP_PEAK_MARGIN;
    for (int y = LP_PEAK_MARGIN; y < level->height - LP_PEAK_MARGIN; y++) {
        for (int start = LP_PEAK_MARGIN; start < end; start += 64) {
            uint64_t bits = peak_bits(maps->response + lp_index_of(level, start, y), level->pitch);
            if (end - start < 64)
                bits &= (UINT64_C(1) << (end - start)) - 1;
            for (; bits; bits &= bits - 1) {
                int x = start + __builtin_ctzll(bits), cell = lp_cell_of(&maps->layout, octave, x, y);
                lp_cell_keys(cells.keys, &maps->layout, cell)[cells.counts[cell]++] =
                    lp_place_of(octave, x, y);
            }
        }
    }
}
