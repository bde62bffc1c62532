/* The CPU's loops for detect/pyramid.h. */
#include "detect/pyramid.h"

#include "detect/cpu/loops.h"

#include <latchpipe/extractor.h>

static void filter_columns(lp_plane from, int y, int16_t *restrict sums) {
    const uint8_t *rows[LP_HALVE_TAPS];
    for (int tap = 0; tap < LP_HALVE_TAPS; tap++)
        rows[tap] = from.pixels + lp_clamp(2 * y + tap - LP_HALVE_BEFORE, 0, from.height - 1) * from.pitch;
    for (int x = 0; x < from.width; x++) {
        int16_t sum = 0;
        for (int tap = 0; tap < LP_HALVE_TAPS / 2; tap++)
            sum += lp_halve_tap(tap) * (rows[tap][x] + rows[LP_HALVE_TAPS - 1 - tap][x]);
        sums[x] = sum;
    }
}

/* `sums` starts LP_HALVE_BEFORE pixels left of the image. */
static void filter_row(const int16_t *sums, int count, lp_gain gain, uint8_t *restrict out) {
    lp_words block[LP_PITCH_ALIGNMENT / LP_LANES];
    for (int x = 0; x < count; x += LP_PITCH_ALIGNMENT) {
        for (int i = 0; i < LP_PITCH_ALIGNMENT / LP_LANES; i++) {
            lp_words sum = {0}, pairs;
            for (int tap = 0; tap < LP_HALVE_TAPS; tap += 2) {
                memcpy(&pairs, sums + 2 * (x + i * LP_LANES) + tap, sizeof pairs);
                sum += lp_dot_halves(pairs, lp_splat(lp_halve_tap(tap) | lp_halve_tap(tap + 1) << 16));
            }
            block[i] = sum;
        }
        for (int i = 0; i < LP_PITCH_ALIGNMENT; i++)
            out[x + i] = lp_halve_round(((const int32_t *)block)[i], gain);
    }
}

void LP_ISA(lp_halve)(lp_plane from, lp_plane to, lp_gain gain) {
    int16_t padded[LATCHPIPE_MAX_SIDE + LP_HALVE_TAPS], *sums = padded + LP_HALVE_BEFORE;
    memset(padded, 0, (2 * to.pitch + LP_HALVE_TAPS) * sizeof *padded);
    for (int y = 0; y < to.height; y++) {
        filter_columns(from, y, sums);
        for (int i = 1; i <= LP_HALVE_BEFORE; i++)
            sums[-i] = sums[0];
        for (int i = 0; i <= LP_HALVE_BEFORE; i++)
            sums[from.width + i] = sums[from.width - 1];
        filter_row(padded, to.width, gain, to.pixels + y * to.pitch);
    }
}

void LP_ISA(lp_stack_rows)(lp_plane level, uint16_t *restrict stacked) {
    for (int y = 0; y < level.height; y++) {
        const uint8_t *row = level.pixels + y * level.pitch;
        const uint8_t *next = y + 1 < level.height ? row + level.pitch : row;
        for (int x = 0; x < level.pitch; x++)
            stacked[y * level.pitch + x] = (uint16_t)(row[x] | next[x] << 8);
    }
}
