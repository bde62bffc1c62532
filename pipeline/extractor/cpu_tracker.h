/* A tracker's memory on the CPU. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTOR_CPU_TRACKER_H
#define LATCHPIPE_PIPELINE_EXTRACTOR_CPU_TRACKER_H

#include "pipeline/extractor/cpu_frame.h"

/* It starts as zeros, and must stay where it is. */
typedef struct lp_cpu_tracker {
    lp_track_state state;
    lp_track_totals totals;
    uint8_t *memory;
} lp_cpu_tracker;

/* Follows the tracks into a frame that has been loaded, and leaves the live ones shaped in it. */
latchpipe_status lp_cpu_track(lp_cpu_tracker *tracker, lp_cpu_frame *frame, latchpipe_keypoint *keypoints,
                              int64_t *ids, latchpipe_error *error);

void lp_cpu_tracker_free(lp_cpu_tracker *tracker);

#endif
