#include "train/examples.h"

#include "train/work.h"

#include <stdlib.h>

/* Rivals are sought among this many neighbouring pairs, which come from a few photographs, as in real
 * matching. */
enum { NEIGHBOURS = 2048 };

static void record_windows(const view_pair *views, void *records) {
    uint8_t(*windows)[2][LP_WINDOW_SAMPLES] = records;
    _Alignas(LP_VECTOR_ALIGNMENT) int32_t samples[LP_WINDOW_SAMPLES * LP_MAX_LANES];
    for (int side = 0; side < 2; side++) {
        const lp_cpu_frame *frame = &views->frames[side];
        int lanes = frame->functions->lanes;
        for (int i = 0; i < frame->count; i++) {
            if (i % lanes == 0)
                lp_cpu_frame_sample(frame, i, samples);
            for (int sample = 0; sample < LP_WINDOW_SAMPLES; sample++)
                windows[i][side][sample] = (uint8_t)samples[sample * lanes + i % lanes];
        }
    }
}

window_set collect_windows(training *self) {
    window_set set = {lp_best_cpu_functions(), self->threads, .pairs = self->pairs};
    set.windows =
        collect_pairs(self, &(pair_kind){2 * sizeof *set.windows, true, record_windows}, &set.pairs);
    set.pairs = self->pairs / BLOCK * BLOCK;
    set.descriptors = allocate(2 * set.pairs, sizeof *set.descriptors);
    return set;
}

void free_windows(window_set *set) {
    free(set->windows);
    free(set->descriptors);
}

void pack_block(const window_set *set, const int *windows, window_block *block) {
    int lanes = set->functions->lanes;
    for (int i = 0; i < BLOCK; i++) {
        uint8_t *lane = block->samples + i / lanes * lanes * LP_WINDOW_SAMPLES + i % lanes;
        const uint8_t *window = set->windows[windows[i]];
        for (int sample = 0; sample < LP_WINDOW_SAMPLES; sample++)
            lane[sample * lanes] = window[sample];
    }
}

void compare_block(const window_set *set, const window_block *block, const lp_triplet *triplets, int count,
                   uint8_t *rows) {
    _Alignas(LP_VECTOR_ALIGNMENT) int32_t samples[LP_WINDOW_SAMPLES * LP_MAX_LANES];
    int lanes = set->functions->lanes;
    for (int first = 0; first < BLOCK; first += lanes) {
        const uint8_t *packed = block->samples + first * LP_WINDOW_SAMPLES;
        for (int i = 0; i < lanes * LP_WINDOW_SAMPLES; i++)
            samples[i] = packed[i];
        set->functions->compare(samples, triplets, count, rows + first * count / 8);
    }
}

typedef struct update {
    window_set *set;
    int word;
    const lp_triplet *triplets;
} update;

static void update_block(void *context, int index) {
    const update *self = context;
    uint8_t rows[BLOCK][LP_WORD_BITS / 8] = {{0}};
    if (self->triplets) {
        int windows[BLOCK];
        for (int i = 0; i < BLOCK; i++)
            windows[i] = index * BLOCK + i;
        window_block block;
        pack_block(self->set, windows, &block);
        compare_block(self->set, &block, self->triplets, LP_WORD_BITS, rows[0]);
    }
    for (int i = 0; i < BLOCK; i++)
        memcpy(self->set->descriptors[index * BLOCK + i] + self->word * sizeof *rows, rows[i], sizeof *rows);
}

void update_descriptors(window_set *set, int word, const lp_triplet *triplets) {
    for_each(set->threads, 2 * set->pairs / BLOCK, update_block, &(update){set, word, triplets});
}

typedef struct rival_search {
    const window_set *set;
    int bits;
    uint64_t seed;
    example *examples;
} rival_search;

/* A task takes the even or the odd pairs of a group of NEIGHBOURS, and searches the others, so that it cannot
 * find a partner. */
static void search_group(void *context, int index) {
    const rival_search *self = context;
    const window_set *set = self->set;
    uint64_t random = random_branch(self->seed, index);
    int start = index / 2 * NEIGHBOURS, count = lp_min(NEIGHBOURS, set->pairs - start) / 2,
        bytes = self->bits / 8;
    int own = start + index % 2, other = start + 1 - index % 2, side = random_index(&random, 2);

    uint8_t *queries = allocate(2 * count, bytes), *targets = queries + count * bytes;
    latchpipe_match *matches = allocate(count, sizeof *matches);
    void *workspace = allocate(lp_search_workspace_size(count), 1);
    for (int i = 0; i < count; i++) {
        memcpy(queries + i * bytes, set->descriptors[2 * (own + 2 * i) + side], bytes);
        memcpy(targets + i * bytes, set->descriptors[2 * (other + 2 * i) + 1 - side], bytes);
        matches[i].first = i;
    }
    set->functions->search(&(lp_search){self->bits, queries, {targets, count}, matches, count, workspace});
    for (int i = 0; i < count; i++) {
        int anchor = 2 * (own + 2 * i) + side, rival = 2 * (other + 2 * (int)matches[i].second) + 1 - side;
        int margin = matches[i].distance -
                     descriptor_distance(set->descriptors[anchor], set->descriptors[anchor ^ 1], bytes);
        self->examples[own + 2 * i] = (example){{anchor, anchor ^ 1, rival}, margin};
    }
    free(workspace);
    free(matches);
    free(queries);
}

void find_rivals(const window_set *set, int bits, uint64_t seed, example *examples) {
    for_each(set->threads, 2 * lp_divide_up(set->pairs, NEIGHBOURS), search_group,
             &(rival_search){set, bits, seed, examples});
}
