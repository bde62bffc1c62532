/* Examples to learn from: keypoints that the product's own detector finds again in a second view of a
 * photograph. */
#ifndef LATCHPIPE_TRAIN_PAIRS_H
#define LATCHPIPE_TRAIN_PAIRS_H

#include "pipeline/extractor/cpu_frame.h"
#include "train/pictures.h"
#include "train/view.h"

typedef struct training {
    lp_pictures photographs;
    lp_arrangement arrangement; /* as far as it is learned */
    uint64_t random;
    int threads;
    int pairs; /* how many the triplets are learned from. Every other amount of work follows from it */
} training;

/* The same points in two views: peak i of one frame is peak i of the other. */
typedef struct view_pair {
    lp_cpu_frame frames[2];
    affine map; /* from the first view to the second */
} view_pair;

typedef struct pair_kind {
    size_t size;     /* of one pair's record */
    bool same_angle; /* leave out the pairs whose angles disagree, which no descriptor could match */
    void (*record)(const view_pair *views, void *records);
} pair_kind;

/* Returns at least `*count` records, which the caller frees, and sets `*count` to their number. Those of one
 * photograph lie together. */
void *collect_pairs(training *self, const pair_kind *kind, int *count);

#endif
