/* Matches one pair of descriptor sets on the CPU. */
#ifndef LATCHPIPE_MATCH_PAIR_H
#define LATCHPIPE_MATCH_PAIR_H

#include "match/search.h"

typedef struct lp_pair_matcher {
    lp_search_function *search;
    lp_match_rules rules;
    int bits;
    void *workspace;          /* for a search of the larger set */
    latchpipe_match *returns; /* room for a match of each row of the first set */
} lp_pair_matcher;

/* `matches` has room for a match of each row of `first`. Returns how many there are. */
int lp_match_pair(const lp_pair_matcher *matcher, lp_descriptor_set first, lp_descriptor_set second,
                  latchpipe_match *matches);

#endif
