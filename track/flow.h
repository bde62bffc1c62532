/* How far a track has moved since the last frame: Lucas-Kanade from coarse levels to fine ones, on 8x8
 * pixels, under a gain and a bias.
 *
 * A thread's "share" is the pixels that it works on: two on a GPU, where the 32 threads of a CUDA warp take
 * one track, and all 64 on the CPU. Sums are integers, so both get the same. track/steps.c and
 * kernels/track/tracker.cu each define the four functions that are only declared here. */
#ifndef LATCHPIPE_TRACK_FLOW_H
#define LATCHPIPE_TRACK_FLOW_H

#include "track/state.h"

#ifdef __CUDACC__
#define LP_PER_TRACK static __device__ __forceinline__
enum { LP_SHARE_WIDTH = 2, LP_SHARE_HEIGHT = 1 };
#else
#define LP_PER_TRACK static inline
enum { LP_SHARE_WIDTH = LP_FLOW_SIDE, LP_SHARE_HEIGHT = LP_FLOW_SIDE };
#endif

enum { LP_FLOW_PIXELS = LP_FLOW_SIDE * LP_FLOW_SIDE, LP_SHARE = LP_SHARE_WIDTH * LP_SHARE_HEIGHT };

typedef struct lp_pyramid_reader lp_pyramid_reader;

/* The index of this thread's first pixel among the 64. */
LP_PER_TRACK int lp_share_start(void);

/* The sum, and the least, of `value` over the threads that work on this track. */
LP_PER_TRACK int lp_sum_shares(int value);
LP_PER_TRACK int lp_least_of_shares(int value);

/* This thread's share of the 8x8 bilinear samples whose top-left one is at (x, y), in sixteenths. */
LP_PER_TRACK void lp_sample_share(const lp_pyramid_reader *reader, int level, int x, int y, int16_t *samples);

/* The first column, or row, of the 8x8 pixels around a place. */
LP_SHARED int lp_flow_start(float position, int level) {
    return (int)floorf((position + 0.5f) * lp_antilog2(-level * LP_LOG_ONE) + 0.5f) - LP_FLOW_SIDE / 2;
}

/* The terms of Lucas-Kanade that depend on the last frame's patch alone. `across` and `down` are its
 * gradients, and `with_` their covariances with its pixels. Covariances are multiplied by the square of the
 * number of pixels. */
typedef struct lp_flow_terms {
    int16_t pixels[LP_SHARE], across[LP_SHARE], down[LP_SHARE];
    int sum, sum_across, sum_down;
    float variance, with_across, with_down, xx, xy, yy;
} lp_flow_terms;

LP_PER_TRACK int lp_flow_sum(const int16_t *values) {
    int16_t sum = 0;
    for (int i = 0; i < LP_SHARE; i++)
        sum = (int16_t)(sum + values[i]);
    return lp_sum_shares(sum);
}

LP_PER_TRACK float lp_flow_covariance(const int16_t *a, int sum_a, const int16_t *b, int sum_b) {
    int products = 0;
    for (int i = 0; i < LP_SHARE; i++)
        products += a[i] * b[i];
    return (float)(LP_FLOW_PIXELS * lp_sum_shares(products) - sum_a * sum_b);
}

LP_PER_TRACK void lp_flow_begin(lp_flow_terms *__restrict__ terms, const lp_flow_patch *__restrict__ patch) {
    int start = lp_share_start();
    const uint8_t *first =
        patch->pixels + (start / LP_FLOW_SIDE + 1) * LP_FLOW_SPAN + start % LP_FLOW_SIDE + 1;
    for (int y = 0; y < LP_SHARE_HEIGHT; y++)
        for (int x = 0; x < LP_SHARE_WIDTH; x++) {
            const uint8_t *at = first + y * LP_FLOW_SPAN + x;
            terms->pixels[y * LP_SHARE_WIDTH + x] = *at;
            terms->across[y * LP_SHARE_WIDTH + x] = (int16_t)(at[1] - at[-1]);
            terms->down[y * LP_SHARE_WIDTH + x] = (int16_t)(at[LP_FLOW_SPAN] - at[-LP_FLOW_SPAN]);
        }
    int sum = terms->sum = lp_flow_sum(terms->pixels);
    int across = terms->sum_across = lp_flow_sum(terms->across);
    int down = terms->sum_down = lp_flow_sum(terms->down);
    terms->variance = lp_flow_covariance(terms->pixels, sum, terms->pixels, sum);
    terms->with_across = lp_flow_covariance(terms->pixels, sum, terms->across, across);
    terms->with_down = lp_flow_covariance(terms->pixels, sum, terms->down, down);
    terms->xx = lp_flow_covariance(terms->across, across, terms->across, across);
    terms->xy = lp_flow_covariance(terms->across, across, terms->down, down);
    terms->yy = lp_flow_covariance(terms->down, down, terms->down, down);
}

/* A shift that has been tried, and the step that should improve it; both in pixels of the level. */
typedef struct lp_flow_trial {
    lp_complex shift, step;
    float correlation;
} lp_flow_trial;

LP_PER_TRACK lp_flow_trial lp_flow_try(const lp_pyramid_reader *reader, int level, int left, int top,
                                       const lp_flow_terms *terms, lp_complex shift) {
    const float max_step = 1.5f;
    const float damping = 0.01f; /* keeps a patch from sliding along an edge */
    int16_t samples[LP_SHARE];
    lp_sample_share(reader, level, left * LP_SUBPIXELS + lp_round(shift.re * LP_SUBPIXELS),
                    top * LP_SUBPIXELS + lp_round(shift.im * LP_SUBPIXELS), samples);
    int sum = lp_flow_sum(samples);
    float gain = sqrtf(terms->variance / (lp_flow_covariance(samples, sum, samples, sum) + 1));
    float correlation = gain * lp_flow_covariance(samples, sum, terms->pixels, terms->sum) / terms->variance;
    float across = gain * lp_flow_covariance(samples, sum, terms->across, terms->sum_across) -
                   correlation * terms->with_across;
    float down = gain * lp_flow_covariance(samples, sum, terms->down, terms->sum_down) -
                 correlation * terms->with_down;
    float added = damping * (terms->xx + terms->yy) + 1, xx = terms->xx + added, yy = terms->yy + added;
    float scale = -2 / (xx * yy - terms->xy * terms->xy); /* a gradient spans two pixels */
    lp_flow_trial trial = {shift,
                           {lp_clampf((yy * across - terms->xy * down) * scale, -max_step, max_step),
                            lp_clampf((xx * down - terms->xy * across) * scale, -max_step, max_step)},
                           correlation};
    return trial;
}

/* Improves `expected`, the shift of a live track in pixels of level 0.
 * A coarse patch may follow another surface than the track's. So each level starts from the expected shift if
 * that fits better than what the level above has found. */
LP_PER_TRACK lp_complex lp_flow(const lp_pyramid_reader *reader, const lp_track_state *state, int row,
                                lp_complex expected) {
    const int max_steps = 5;
    const float settled = 0.2f, least_correlation = 0.5f;
    const lp_warp *from = &state->tracks[row].warp;
    lp_complex found = expected;
    for (int index = state->flow_levels - 1; index >= 0; index--) {
        int level = state->finest + 1 + index;
        int left = lp_flow_start(from->x, level), top = lp_flow_start(from->y, level);
        float scale = lp_antilog2(-level * LP_LOG_ONE), pixel = (float)(1 << level);
        lp_flow_terms terms;
        lp_flow_begin(&terms, &state->flow_patches[row * state->flow_levels + index]);
        if (terms.variance <= 0)
            continue;
        lp_complex shift = {found.re * scale, found.im * scale};
        lp_complex other = {expected.re * scale, expected.im * scale};
        lp_flow_trial trial = lp_flow_try(reader, level, left, top, &terms, shift);
        if (lp_square_length(other.re - shift.re, other.im - shift.im) > 1) {
            lp_flow_trial rival = lp_flow_try(reader, level, left, top, &terms, other);
            trial = rival.correlation > trial.correlation ? rival : trial;
        }
        for (int step = 1;; step++) {
            shift.re = trial.shift.re + trial.step.re, shift.im = trial.shift.im + trial.step.im;
            if (step == max_steps || lp_square_length(trial.step.re, trial.step.im) < settled * settled)
                break;
            trial = lp_flow_try(reader, level, left, top, &terms, shift);
        }
        if (trial.correlation >= least_correlation)
            found.re = shift.re * pixel, found.im = shift.im * pixel;
    }
    return found;
}

#endif
