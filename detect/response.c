/* The CPU's loops for the response of detect/response.h.
 *
 * A level is taken in strips of columns, narrow enough that the few rows in work stay in the first-level
 * cache. Those rows keep their even and odd pixels apart, which is how the blur yields them and how two
 * responses fill a word. */
#include "detect/response.h"

#include "detect/loops.h"

enum {
    STRIP = 640,
    HALO = 2, /* the Hessian and the smoothing each need one more pixel on every side */
    PAIRS = STRIP / 2 + 3 * LP_MAX_LANES, /* loops run over whole vectors, and read one to either side */
    CACHE_LINE = 64,
    ROWS_AHEAD = 2,
};

/* Pair i is at index LP_MAX_LANES + i. */
typedef struct split_row {
    _Alignas(LP_VECTOR_ALIGNMENT) float even[PAIRS], odd[PAIRS];
} split_row;

typedef struct strip {
    split_row blurred[3], blobness[3], smoothed;
    uint16_t columns[2 * PAIRS];
    uint16_t taps[LP_BLUR_RADIUS +
                  1]; /* as variables, or compilers turn each product into a longer run of shifts */
} strip;

/* The sums are offset to fit signed halves. That adds a constant to the blurred level, and no difference sees
 * it. */
static void blur_columns(lp_plane level, int x, int y, int count, const uint16_t *restrict taps,
                         uint16_t *restrict out) {
    const uint8_t *rows[LP_BLUR_TAPS];
    for (int tap = 0; tap < LP_BLUR_TAPS; tap++)
        rows[tap] = level.pixels + lp_clamp(y + tap - LP_BLUR_RADIUS, 0, level.height - 1) * level.pitch + x;
    for (int i = 0; i < count; i++) {
        uint16_t sum = 0x8000 + taps[0] * rows[LP_BLUR_RADIUS][i];
        for (int d = 1; d <= LP_BLUR_RADIUS; d++)
            sum += taps[d] * (uint16_t)(rows[LP_BLUR_RADIUS - d][i] + rows[LP_BLUR_RADIUS + d][i]);
        out[i] = sum;
    }
    const uint8_t *coming =
        level.pixels + lp_min(y + LP_BLUR_RADIUS + ROWS_AHEAD, level.height - 1) * level.pitch + x;
    for (int i = 0; i < count; i += CACHE_LINE)
        __builtin_prefetch(coming + i);
}

/* The taps at `distance` and at the pixel after it. */
LP_SHARED lp_words tap_pair(int distance) {
    return lp_splat(lp_pair_of(distance < -LP_BLUR_RADIUS ? 0 : lp_blur_tap(distance),
                               distance < LP_BLUR_RADIUS ? lp_blur_tap(distance + 1) : 0)
                        .word);
}

/* Blurs `pairs` pairs of pixels of row y from column x, which may lie outside the level. */
static void blur_row(lp_plane level, int x, int y, int pairs, strip *work, split_row *out) {
    int start = x - LP_BLUR_RADIUS, end = x + 2 * pairs + LP_BLUR_RADIUS;
    int first = lp_max(start, 0), stop = lp_min(end, level.width);
    uint16_t *columns = work->columns;
    blur_columns(level, first, y, lp_min(lp_round_up(stop - first, 4 * LP_LANES), level.width - first),
                 work->taps, columns + first - start);
    for (int i = start; i < first; i++)
        columns[i - start] = columns[first - start];
    for (int i = stop; i < end; i++)
        columns[i - start] = columns[stop - 1 - start];

    for (int i = 0; i < pairs; i += LP_LANES) {
        lp_words even = {0}, odd = {0}, two;
#pragma GCC unroll 8
        for (int d = -LP_BLUR_RADIUS; d <= LP_BLUR_RADIUS; d += 2) {
            memcpy(&two, columns + 2 * i + d + LP_BLUR_RADIUS, sizeof two);
            even += lp_dot_halves(two, tap_pair(d));
            odd += lp_dot_halves(two, tap_pair(d - 1));
        }
        *(lp_floats *)&out->even[LP_MAX_LANES + i] = __builtin_convertvector(even, lp_floats);
        *(lp_floats *)&out->odd[LP_MAX_LANES + i] = __builtin_convertvector(odd, lp_floats);
    }
}

static void blobness_row(const split_row *above, const split_row *row, const split_row *below, int pairs,
                         split_row *restrict out) {
    for (int i = LP_MAX_LANES; i < LP_MAX_LANES + lp_round_up(pairs, LP_LANES); i++) {
        float up[] = {above->odd[i - 1], above->even[i], above->odd[i], above->even[i + 1]};
        float here[] = {row->odd[i - 1], row->even[i], row->odd[i], row->even[i + 1]};
        float down[] = {below->odd[i - 1], below->even[i], below->odd[i], below->even[i + 1]};
        out->even[i] = lp_blobness(up + 1, here + 1, down + 1);
        out->odd[i] = lp_blobness(up + 2, here + 2, down + 2);
    }
}

static void smooth_columns(const split_row *above, const split_row *row, const split_row *below, int pairs,
                           split_row *restrict out) {
    for (int i = LP_MAX_LANES; i < LP_MAX_LANES + lp_round_up(pairs, LP_LANES); i++) {
        out->even[i] = lp_smooth(above->even[i], row->even[i], below->even[i]);
        out->odd[i] = lp_smooth(above->odd[i], row->odd[i], below->odd[i]);
    }
}

typedef uint32_t two_responses __attribute__((may_alias));

/* Leaves out the first pair, which is halo. */
static void response_row(const split_row *row, int pairs, two_responses *restrict out) {
    const float *even = row->even + LP_MAX_LANES + 1, *odd = row->odd + LP_MAX_LANES + 1;
    for (int i = 0; i < lp_round_up(pairs, LP_LANES); i++)
        out[i] = lp_response_of(lp_smooth(odd[i - 1], even[i], odd[i])) |
                 (uint32_t)lp_response_of(lp_smooth(even[i], odd[i], even[i + 1])) << 16;
}

void LP_ISA(lp_respond)(lp_plane level, uint16_t *response, int pitch) {
    strip work = {0};
    for (int d = 0; d <= LP_BLUR_RADIUS; d++)
        ((volatile uint16_t *)work.taps)[d] = (uint16_t)lp_blur_tap(d);
    for (int x = 0; x < level.width; x += STRIP) {
        int pairs = lp_divide_up(lp_min(STRIP, level.width - x), 2);
        /* Step i blurs row i - 2, finds the blobness of the row before it, and the response of the one before
         * that. */
        for (int i = 0; i < level.height + 2 * HALO; i++) {
            int oldest = (i + 1) % 3, middle = (i + 2) % 3, newest = i % 3;
            uint16_t *out = response + lp_max(i - 2 * HALO, 0) * pitch + x;
            for (int ahead = 0; ahead < 2 * pairs; ahead += CACHE_LINE / sizeof *out)
                __builtin_prefetch(out + ahead, 1);
            blur_row(level, x - HALO, i - HALO, pairs + HALO, &work, &work.blurred[newest]);
            blobness_row(&work.blurred[oldest], &work.blurred[middle], &work.blurred[newest], pairs + HALO,
                         &work.blobness[newest]);
            smooth_columns(&work.blobness[oldest], &work.blobness[middle], &work.blobness[newest],
                           pairs + HALO, &work.smoothed);
            response_row(&work.smoothed, pairs, (two_responses *)out);
        }
    }
}
