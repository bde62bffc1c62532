/* A matcher as the library uses it: whole batches of pairs, on either device. */
#ifndef LATCHPIPE_PIPELINE_MATCHING_MATCHER_H
#define LATCHPIPE_PIPELINE_MATCHING_MATCHER_H

#include "match/pair.h"
#include "match/regions.h"
#include "match/verify.h"

struct latchpipe_matcher {
    struct lp_gpu_matcher *gpu; /* NULL on the CPU */
    latchpipe_device device;    /* as it was asked for */
    int device_index;
    latchpipe_error note; /* why a GPU that was there is not in use */

    lp_pair_matcher cpu;
    double max_error;
    size_t workspace_size; /* the search and the verification use it in turn */
    latchpipe_match *matches;
    int capacity; /* of `matches` and `cpu.returns` */
    latchpipe_geometry *geometries;
    int geometry_capacity;

    struct lp_aligner *aligner; /* for stereo pairs; NULL until the first */
    uint8_t *stereo_memory;
    size_t stereo_size;
};

const char *lp_matcher_name(const latchpipe_matcher *matcher);

latchpipe_status lp_match_rules_of(const latchpipe_match_settings *settings, lp_match_rules *rules,
                                   latchpipe_error *error);

latchpipe_status lp_check_set(lp_descriptor_set set, latchpipe_error *error);
latchpipe_status lp_check_max_error(double max_error, latchpipe_error *error);

/* Succeeds for a camera that is unknown, or whose numbers can be a lens's. */
latchpipe_status lp_check_camera(const latchpipe_camera *camera, latchpipe_error *error);

/* Fills in each task's matches, which last until the next call. See match/rules.h for the limits. */
latchpipe_status lp_matcher_run(latchpipe_matcher *matcher, lp_match_task *tasks, int count,
                                latchpipe_error *error);

/* The same for verified matches, and their geometry. */
latchpipe_status lp_matcher_verify(latchpipe_matcher *matcher, lp_match_task *tasks, int count,
                                   latchpipe_error *error);

/* Sets `task->matches`. There is at least one query and one target. */
latchpipe_status lp_matcher_search_regions(latchpipe_matcher *matcher, lp_region_task *task, int *count,
                                           latchpipe_error *error);

typedef latchpipe_region lp_region_maker(const latchpipe_keypoint *keypoint, const void *context);

/* As latchpipe_matcher_match_regions, with the region that `region_of` gives each keypoint of `first`. */
latchpipe_status lp_match_keypoint_regions(latchpipe_matcher *matcher, const latchpipe_frame *first,
                                           const latchpipe_frame *second, lp_region_maker *region_of,
                                           const void *context, const latchpipe_match **matches, int *count,
                                           latchpipe_error *error);

#endif
