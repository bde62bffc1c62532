/* From a proposal for each row of one set to matches that are one to one. */
#ifndef LATCHPIPE_MATCH_CLAIMS_H
#define LATCHPIPE_MATCH_CLAIMS_H

#include "common/team.h"

#include <latchpipe/match.h>

LP_SHARED int lp_descriptor_distance(const uint8_t *a, const uint8_t *b, int bytes) {
    int distance = 0;
    for (int i = 0; i < bytes; i += 8) {
#ifdef __CUDA_ARCH__
        distance += __popcll(*(const uint64_t *)(a + i) ^ *(const uint64_t *)(b + i));
#else
        uint64_t x, y;
        memcpy(&x, a + i, sizeof x);
        memcpy(&y, b + i, sizeof y);
        distance += __builtin_popcountll(x ^ y);
#endif
    }
    return distance;
}

/* Where several proposals name one row of the second set, the nearest wins, and of equals the first. Sets
 * `keep` to 1 for the winners that are at most `limit` bits away, and to 0 for the others. `claims` has room
 * for each of the second set's `second_count` rows. */
LP_TEAM void lp_settle_claims(const latchpipe_match *proposals, int count, int limit, int *claims,
                              int second_count, int *keep) {
    const int row_bits = 20;
    LP_FOR_EACH(i, second_count) {
        claims[i] = INT32_MAX;
    }
    lp_barrier();
    LP_FOR_EACH(row, count) {
        if (proposals[row].distance <= limit)
            lp_atomic_min(&claims[proposals[row].second], proposals[row].distance * (1 << row_bits) + row);
    }
    lp_barrier();
    LP_FOR_EACH(row, count) {
        keep[row] =
            proposals[row].distance <= limit && claims[proposals[row].second] % (1 << row_bits) == row;
    }
    lp_barrier();
}

/* Copies the matches whose `keep` is 1, in order, and returns how many. It uses up `keep`. */
LP_TEAM int lp_copy_kept(const latchpipe_match *from, int count, int *keep, latchpipe_match *to) {
    int kept = lp_team_scan(keep, count);
    LP_FOR_EACH(i, count) {
        if (keep[i] != (i + 1 < count ? keep[i + 1] : kept))
            to[keep[i]] = from[i];
    }
    lp_barrier();
    return kept;
}

#endif
