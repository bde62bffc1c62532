#include "match/pair.h"

static int keep_mutual(const lp_pair_matcher *matcher, lp_descriptor_set first, lp_descriptor_set second,
                       latchpipe_match *matches, int count) {
    latchpipe_match *returns = matcher->returns;
    for (int i = 0; i < count; i++)
        returns[i].first = matches[i].second;
    matcher->search(&(lp_search){matcher->bits, second.rows, first, returns, count, matcher->workspace});
    int kept = 0;
    for (int i = 0; i < count; i++)
        if (returns[i].second == matches[i].first)
            matches[kept++] = matches[i];
    return kept;
}

int lp_match_pair(const lp_pair_matcher *matcher, lp_descriptor_set first, lp_descriptor_set second,
                  latchpipe_match *matches) {
    for (int i = 0; i < first.count; i++)
        matches[i].first = (uint32_t)i;
    matcher->search(
        &(lp_search){matcher->bits, first.rows, second, matches, first.count, matcher->workspace});
    int count = 0;
    for (int i = 0; i < first.count; i++)
        if (lp_is_candidate(matcher->rules, matches[i]))
            matches[count++] = matches[i];
    return matcher->rules.mutual && count ? keep_mutual(matcher, first, second, matches, count) : count;
}
