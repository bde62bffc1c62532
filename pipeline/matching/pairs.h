/* The pairs of frames that a match job compares, one after another, in the order of the match file.
 *
 * Those of a window or of exhaustive pairing are made as they are needed. Only the others are held in a list.
 */
#ifndef LATCHPIPE_PIPELINE_MATCHING_PAIRS_H
#define LATCHPIPE_PIPELINE_MATCHING_PAIRS_H

#include "pipeline/matching/frames.h"

typedef struct lp_pair_iterator {
    const lp_job_frames *frames;
    int64_t pair_count, taken;
    double comparisons;  /* an estimate of all pairs' work, in comparisons of two descriptors */
    double search_share; /* of that work; the rest is verification */

    lp_pair_list list; /* sorted, and without neighbours */
    int next_listed;
    int64_t first;       /* the first frame of the next pair of neighbours */
    lp_range neighbours; /* those that it has yet to be paired with */
} lp_pair_iterator;

/* `note` is as for lp_find_similar. lp_pair_iterator_close is due whether or not this succeeds. */
latchpipe_status lp_pair_iterator_open(lp_pair_iterator *pairing, const lp_job_frames *frames,
                                       latchpipe_error *note, latchpipe_error *error);

/* Takes the next pairs, until they make `comparisons` or fill a batch. Returns how many: 0 after the last. */
int lp_pair_iterator_take(lp_pair_iterator *pairing, double comparisons,
                          lp_match_task tasks[LP_MAX_BATCH_TASKS]);

void lp_pair_iterator_close(lp_pair_iterator *pairing);

#endif
