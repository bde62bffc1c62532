/* What a match is, for the CPU and the GPU alike.
 *
 * Each row of the first set finds its nearest and next nearest rows in the second. Those that pass the
 * rules are candidates. For the mutual test, only the rows that candidates chose are searched for in
 * return, which is far less work than a second full search. */
#ifndef LATCHPIPE_MATCH_RULES_H
#define LATCHPIPE_MATCH_RULES_H

#include "describe/window.h"

#include <latchpipe/match.h>

enum { LP_RATIO_ONE = 1000 };

typedef struct lp_match_rules {
    int32_t ratio; /* in thousandths */
    int32_t mutual;
    int32_t max_distance;
} lp_match_rules;

typedef struct lp_descriptor_set {
    const uint8_t *rows;
    int count;
} lp_descriptor_set;

/* What verification needs of a frame, besides its descriptors. */
typedef struct lp_frame_view {
    const latchpipe_keypoint *keypoints;
    int width, height;
    const latchpipe_camera *camera; /* NULL if unknown */
} lp_frame_view;

/* A pair of sets, and then its result. The numbers name sets whose contents never change, so that a device
 * may keep them between batches; LP_UNNAMED_SET is for one that it may not keep. */
typedef struct lp_match_task {
    lp_descriptor_set sets[2];
    int64_t numbers[2];
    lp_frame_view views[2]; /* for verification only */
    const latchpipe_match *matches;
    int count;
    const latchpipe_geometry *geometry; /* NULL without verification */
} lp_match_task;

enum { LP_UNNAMED_SET = -1 };

/* Limits on a batch of tasks, by which buffers are sized. */
enum { LP_MAX_BATCH_TASKS = 4096, LP_MAX_BATCH_ROWS = 1 << 20 /* in all of its first sets */ };

LP_SHARED bool lp_is_candidate(lp_match_rules rules, latchpipe_match match) {
    return match.distance <= rules.max_distance &&
           (rules.ratio >= LP_RATIO_ONE || match.distance * LP_RATIO_ONE < rules.ratio * match.next_distance);
}

#endif
