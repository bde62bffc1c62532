/* A matcher as the library uses it: whole batches of pairs, on either device. */
#ifndef LATCHPIPE_PIPELINE_MATCHING_MATCHER_H
#define LATCHPIPE_PIPELINE_MATCHING_MATCHER_H

#include "match/pair.h"
#include "match/verify.h"

struct latchpipe_matcher {
    struct lp_gpu_matcher *gpu; /* NULL on the CPU */
    bool may_fall_back;
    latchpipe_error note; /* why a GPU that was there is not in use */

    lp_pair_matcher cpu;
    double max_error;
    size_t workspace_size; /* the search and the verification use it in turn */
    latchpipe_match *matches;
    int capacity; /* of `matches` and `cpu.returns` */
    latchpipe_geometry *geometries;
    unsigned geometries_size; /* in bytes */
};

const char *lp_matcher_name(const latchpipe_matcher *matcher);

latchpipe_status lp_match_rules_of(const latchpipe_match_settings *settings, lp_match_rules *rules,
                                   latchpipe_error *error);

latchpipe_status lp_check_max_error(double max_error, latchpipe_error *error);

/* Succeeds for a camera that is unknown, or whose numbers can be a lens's. */
latchpipe_status lp_check_camera(const latchpipe_camera *camera, latchpipe_error *error);

/* Fills in each task's matches, which last until the next call. See match/rules.h for the limits. */
latchpipe_status lp_matcher_run(latchpipe_matcher *matcher, lp_match_task *tasks, int count,
                                latchpipe_error *error);

/* The same for verified matches, and their geometry. */
latchpipe_status lp_matcher_verify(latchpipe_matcher *matcher, lp_match_task *tasks, int count,
                                   latchpipe_error *error);

#endif
