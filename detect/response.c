/* The CPU's loops for the response of detect/response.h.
 *
 * A level is taken in strips of columns, narrow enough that the few rows in work stay in the first-level
 * cache. Those rows keep their even and odd pixels apart, which is how the blur yields them and how two
 * responses fill a word. */
#include "detect/response.h"

#include "detect/cpu/loops.h"

enum {
    STRIP = 384,
    HALO = 2, /* the Hessian and the smoothing each need one more pixel on every side */
    PAIRS = STRIP / 2 + 3 * LP_MAX_LANES, /* loops run over whole vectors, and read one to either side */
    ROWS_AHEAD = 3,
};

/* Pair i is at index LP_MAX_LANES + i. */
typedef struct split_row {
    _Alignas(LP_VECTOR_ALIGNMENT) float even[PAIRS], odd[PAIRS];
} split_row;

/* Each pixel together with the one below it, from LP_BLUR_RADIUS columns left of the first that is blurred.
 */
typedef struct stacked_row {
    _Alignas(LP_VECTOR_ALIGNMENT) uint16_t pixels[2 * PAIRS];
} stacked_row;

typedef struct strip {
    stacked_row stacked[LP_BLUR_TAPS], columns;
    split_row blurred[3], blobness[2], smoothed;
} strip;

/* Takes `count` pixels of row y from column x. Both may lie outside the level. */
static void stack_row(lp_plane level, int x, int y, int count, uint16_t *restrict out) {
    int first = lp_max(x, 0), stop = lp_min(x + count, level.width), last_row = level.height - 1;
    const uint8_t *row = level.pixels + lp_clamp(y, 0, last_row) * level.pitch + first;
    const uint8_t *next = level.pixels + lp_clamp(y + 1, 0, last_row) * level.pitch + first;
    uint8_t *bytes = (uint8_t *)(out + first - x);
    for (int i = 0; i < lp_min(lp_round_up(stop - first, 4 * LP_LANES), level.width - first); i++) {
        bytes[2 * i] = row[i];
        bytes[2 * i + 1] = next[i];
    }
    for (int i = x; i < first; i++)
        out[i - x] = out[first - x];
    for (int i = stop; i < x + count; i++)
        out[i - x] = out[stop - 1 - x];
    for (int i = 0; i < stop - first; i += LP_CACHE_LINE)
        __builtin_prefetch(level.pixels + lp_clamp(y + ROWS_AHEAD, 0, last_row) * level.pitch + first + i);
}

LP_SHARED int tap_at(int distance) {
    return distance < -LP_BLUR_RADIUS || distance > LP_BLUR_RADIUS ? 0 : lp_blur_tap(distance);
}

/* `top` is the ring's oldest row. The sums are offset to fit signed halves. That adds a constant to the
 * blurred level, and no difference sees it. */
static void blur_columns(const stacked_row *ring, int top, int count, stacked_row *restrict out) {
    const lp_unsigned_halves *rows[LP_BLUR_RADIUS + 1];
    for (int i = 0; i <= LP_BLUR_RADIUS; i++)
        rows[i] = (const lp_unsigned_halves *)ring[top + 2 * i - (top + 2 * i >= LP_BLUR_TAPS) * LP_BLUR_TAPS]
                      .pixels;
    for (int x = 0; x < lp_divide_up(count, 2 * LP_LANES); x++) {
        lp_unsigned_halves sum = {0};
#pragma GCC unroll 8
        for (int i = 0; i <= LP_BLUR_RADIUS; i++) {
            uint16_t taps = tap_at(2 * i - LP_BLUR_RADIUS) | tap_at(2 * i + 1 - LP_BLUR_RADIUS) << 8;
            sum += lp_dot_bytes(rows[i][x], (lp_unsigned_halves){0} + taps);
        }
        ((lp_unsigned_halves *)out->pixels)[x] = sum ^ 0x8000;
    }
}

static void blur_row(const uint16_t *columns, int pairs, split_row *out) {
    for (int i = 0; i < pairs; i += LP_LANES) {
        lp_words even = {0}, odd = {0}, two;
#pragma GCC unroll 8
        for (int d = -LP_BLUR_RADIUS; d <= LP_BLUR_RADIUS; d += 2) {
            memcpy(&two, columns + 2 * i + d + LP_BLUR_RADIUS, sizeof two);
            even += lp_dot_halves(two, lp_splat(lp_pair_of(tap_at(d), tap_at(d + 1)).word));
            odd += lp_dot_halves(two, lp_splat(lp_pair_of(tap_at(d - 1), tap_at(d)).word));
        }
        *(lp_floats *)&out->even[LP_MAX_LANES + i] = __builtin_convertvector(even, lp_floats);
        *(lp_floats *)&out->odd[LP_MAX_LANES + i] = __builtin_convertvector(odd, lp_floats);
    }
}

/* Finds the blobness of the middle row of `blurred`, and smooths the row before it down the columns. `older`
 * and `old` are the last two rows of blobness, and the new one replaces the first. */
static void blobness_row(const split_row *above, const split_row *row, const split_row *below, int pairs,
                         split_row *restrict older, const split_row *restrict old,
                         split_row *restrict smoothed) {
    for (int i = LP_MAX_LANES; i < LP_MAX_LANES + lp_round_up(pairs, LP_LANES); i++) {
        float up[] = {above->odd[i - 1], above->even[i], above->odd[i], above->even[i + 1]};
        float here[] = {row->odd[i - 1], row->even[i], row->odd[i], row->even[i + 1]};
        float down[] = {below->odd[i - 1], below->even[i], below->odd[i], below->even[i + 1]};
        float even = lp_blobness(up + 1, here + 1, down + 1), odd = lp_blobness(up + 2, here + 2, down + 2);
        smoothed->even[i] = lp_smooth(older->even[i], old->even[i], even);
        smoothed->odd[i] = lp_smooth(older->odd[i], old->odd[i], odd);
        older->even[i] = even;
        older->odd[i] = odd;
    }
}

/* Leaves out the first pair, which is halo. */
static void response_row(const split_row *row, int pairs, int gain_bits, lp_two_responses *restrict out) {
    const float *even = row->even + LP_MAX_LANES + 1, *odd = row->odd + LP_MAX_LANES + 1;
    for (int i = 0; i < lp_round_up(pairs, LP_LANES); i++)
        out[i] = lp_response_of(lp_smooth(odd[i - 1], even[i], odd[i]), gain_bits) |
                 (uint32_t)lp_response_of(lp_smooth(even[i], odd[i], even[i + 1]), gain_bits) << 16;
}

/* Step i blurs row i - HALO, finds the blobness of the row before it, and the response of the one before
 * that. Until it reaches the first row, it writes there what a later step replaces. */
static void respond_strip(lp_plane level, int gain_bits, int x, strip *work, uint16_t *response, int pitch) {
    int pairs = lp_divide_up(lp_min(STRIP, level.width - x), 2), wide = pairs + HALO;
    int left = x - HALO - LP_BLUR_RADIUS, top = -HALO - LP_BLUR_RADIUS, count = 2 * (wide + LP_BLUR_RADIUS);
    for (int i = 0; i < LP_BLUR_TAPS - 1; i++)
        stack_row(level, left, top + i, count, work->stacked[i].pixels);
    for (int i = 0; i < level.height + 2 * HALO; i++) {
        int oldest = (i + 1) % 3, middle = (i + 2) % 3, newest = i % 3, bottom = i + LP_BLUR_TAPS - 1;
        uint16_t *out = response + lp_max(i - 2 * HALO, 0) * pitch + x;
        for (int ahead = 0; ahead < 2 * pairs; ahead += LP_CACHE_LINE / sizeof *out)
            __builtin_prefetch(out + ahead, 1);
        stack_row(level, left, top + bottom, count, work->stacked[bottom % LP_BLUR_TAPS].pixels);
        blur_columns(work->stacked, i % LP_BLUR_TAPS, count, &work->columns);
        blur_row(work->columns.pixels, wide, &work->blurred[newest]);
        blobness_row(&work->blurred[oldest], &work->blurred[middle], &work->blurred[newest], wide,
                     &work->blobness[i % 2], &work->blobness[1 - i % 2], &work->smoothed);
        response_row(&work->smoothed, pairs, gain_bits, (lp_two_responses *)out);
    }
}

void LP_ISA(lp_respond)(lp_plane level, int gain_bits, uint16_t *response, int pitch) {
    strip work = {0};
    for (int x = 0; x < level.width; x += STRIP)
        respond_strip(level, gain_bits, x, &work, response, pitch);
}
