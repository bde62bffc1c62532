/* A loop over frames on a match job's threads, which its user can stop. */
#ifndef LATCHPIPE_PIPELINE_MATCHING_PARALLEL_H
#define LATCHPIPE_PIPELINE_MATCHING_PARALLEL_H

#include <latchpipe/match.h>

/* From `first` to just before `end`. */
typedef struct lp_range {
    int64_t first, end;
} lp_range;

/* `rank` tells the threads apart, from 0. */
typedef latchpipe_status lp_range_function(void *context, int rank, lp_range part, latchpipe_error *error);

/* How many threads a loop has at most. */
int lp_count_range_threads(const latchpipe_match_job *job, lp_range whole, int part_size);

/* Calls `work` for each part of `whole`. If several fail, the error is that of the first among them. */
latchpipe_status lp_for_each_range(const latchpipe_match_job *job, lp_range whole, int part_size,
                                   lp_range_function *work, void *context, latchpipe_error *error);

#endif
