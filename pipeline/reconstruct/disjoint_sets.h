/* Sets of the numbers from 0, each known by its least member. */
#ifndef LATCHPIPE_PIPELINE_RECONSTRUCT_DISJOINT_SETS_H
#define LATCHPIPE_PIPELINE_RECONSTRUCT_DISJOINT_SETS_H

#include <stdint.h>
#include <stdlib.h>

/* Each number starts alone. The result is to be freed, or NULL if memory is short. */
static inline int64_t *lp_sets_make(int64_t count) {
    int64_t *parents = calloc((size_t)count + 1, sizeof *parents);
    for (int64_t i = 0; parents && i < count; i++)
        parents[i] = i;
    return parents;
}

static inline int64_t lp_set_of(int64_t *parents, int64_t member) {
    while (parents[member] != member)
        member = parents[member] = parents[parents[member]];
    return member;
}

static inline void lp_sets_join(int64_t *parents, int64_t a, int64_t b) {
    a = lp_set_of(parents, a);
    b = lp_set_of(parents, b);
    parents[a > b ? a : b] = a > b ? b : a;
}

#endif
