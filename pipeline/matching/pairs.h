/* The pairs of frames that a match job compares, one after another, in the order of the match file. */
#ifndef LATCHPIPE_PIPELINE_MATCHING_PAIRS_H
#define LATCHPIPE_PIPELINE_MATCHING_PAIRS_H

#include "io/lists/pair_list.h"
#include "match/rules.h"

typedef struct lp_pair_iterator {
    /* Every frame of the first file, then every frame of the other. A task's numbers are places here. */
    lp_frame_label *labels;
    lp_descriptor_set *sets;
    int64_t frame_counts[2];
    int64_t second_start; /* the place of the second side's first frame: 0 within one file */

    int64_t pair_count;
    double comparisons; /* an estimate, for all pairs */

    int64_t window;
    lp_pair_list list;
    int64_t taken;
    lp_position_pair next;
} lp_pair_iterator;

/* Reads and checks every frame. lp_pair_iterator_close is due whether or not this succeeds. */
latchpipe_status lp_pair_iterator_open(lp_pair_iterator *pairing, const latchpipe_match_job *job,
                                       latchpipe_error *error);

/* Takes the next pairs, until they make `comparisons` or fill a batch. Returns how many: 0 after the last. */
int lp_pair_iterator_take(lp_pair_iterator *pairing, double comparisons,
                          lp_match_task tasks[LP_MAX_BATCH_TASKS]);

void lp_pair_iterator_close(lp_pair_iterator *pairing);

#endif
