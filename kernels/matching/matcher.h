/* Matches batches of pairs on a GPU, and keeps their descriptors there between batches. */
#ifndef LATCHPIPE_KERNELS_MATCHING_MATCHER_H
#define LATCHPIPE_KERNELS_MATCHING_MATCHER_H

#include "match/regions.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lp_gpu_matcher lp_gpu_matcher;

/* lp_gpu_matcher_close is due whether or not this succeeds. */
latchpipe_status lp_gpu_matcher_open(const latchpipe_match_settings *settings, lp_match_rules rules, int bits,
                                     lp_gpu_matcher **matcher, latchpipe_error *error);

/* Empty if no GPU was found. */
const char *lp_gpu_matcher_name(const lp_gpu_matcher *matcher);

/* Fills in each task's matches and, with `verify`, its geometry. They last until the next call. */
latchpipe_status lp_gpu_matcher_run(lp_gpu_matcher *matcher, lp_match_task *tasks, int count, bool verify,
                                    latchpipe_error *error);

/* Sets `task->matches`, which last until the next call. */
latchpipe_status lp_gpu_matcher_search_regions(lp_gpu_matcher *matcher, lp_region_task *task, int *count,
                                               latchpipe_error *error);

void lp_gpu_matcher_close(lp_gpu_matcher *matcher);

#ifdef __cplusplus
}
#endif

#endif
