/* The exact two-nearest Hamming search on the CPU. */
#ifndef LATCHPIPE_MATCH_SEARCH_H
#define LATCHPIPE_MATCH_SEARCH_H

#include "match/rules.h"

enum {
    LP_SEARCH_LANES = 512,        /* the most rows that any instruction set compares at once */
    LP_SEARCH_PLANES = 528,       /* room for the planes of those rows */
    LP_SEARCH_ALIGNMENT = 64,     /* of the workspace */
    LP_SEARCH_WORKSPACE = 1 << 19 /* its bytes, before those of lp_search_workspace_size */
};

typedef struct lp_search {
    int bits;
    const uint8_t *queries;
    lp_descriptor_set targets;
    /* On entry, each one's `first` is a row of `queries`. The search fills in the rest. */
    latchpipe_match *matches;
    int count;
    void *workspace;
} lp_search;

static inline size_t lp_search_workspace_size(int target_count) {
    size_t blocks = (size_t)target_count / LP_SEARCH_LANES + 1;
    return LP_SEARCH_WORKSPACE + blocks * LP_SEARCH_PLANES * (LP_SEARCH_LANES / 8);
}

typedef void lp_search_function(const lp_search *search);

#endif
