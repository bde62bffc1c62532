/* The examples that triplets are judged on: a window, its partner in the other view, and the wrong window
 * whose descriptor is nearest to it so far. An example's margin is how much farther the wrong one is than the
 * partner. */
#ifndef LATCHPIPE_TRAIN_EXAMPLES_H
#define LATCHPIPE_TRAIN_EXAMPLES_H

#include "train/pairs.h"

enum { ANCHOR, PARTNER, RIVAL, ROLES };
enum { BLOCK = LP_MAX_LANES }; /* examples that are compared together */

typedef struct example {
    int windows[ROLES];
    int margin;
} example;

/* Windows 2i and 2i + 1 are a pair. */
typedef struct window_set {
    const lp_cpu_functions *functions;
    int threads, pairs;
    uint8_t (*windows)[LP_WINDOW_SAMPLES];
    uint8_t (*descriptors)[LP_MAX_BITS / 8]; /* bits that are not chosen are 0 */
} window_set;

/* A block of windows, with the samples of a vector's lanes side by side. */
typedef struct window_block {
    uint8_t samples[BLOCK * LP_WINDOW_SAMPLES];
} window_block;

window_set collect_windows(training *self);
void free_windows(window_set *set);

void pack_block(const window_set *set, const int *windows, window_block *block);

/* Gives each window of the block a row of `count` bits. */
void compare_block(const window_set *set, const window_block *block, const lp_triplet *triplets, int count,
                   uint8_t *rows);

/* Sets one word of every descriptor from its triplets, or to 0 if they are NULL. */
void update_descriptors(window_set *set, int word, const lp_triplet *triplets);

/* Makes an example of each pair, judged by the first `bits` bits. */
void find_rivals(const window_set *set, int bits, uint64_t seed, example *examples);

#endif
