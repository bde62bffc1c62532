#include "pipeline/extractor/cpu_tracker.h"

#include "common/errors.h"

#include <stdlib.h>

static bool take_layout(lp_cpu_tracker *tracker, const lp_config *config, const lp_layout *layout) {
    lp_arena arena = {0};
    lp_track_state_lay_out(&tracker->state, config, layout, &arena);
    free(tracker->memory);
    tracker->memory = calloc(1, arena.used);
    lp_track_state_lay_out(&tracker->state, config, layout, &(lp_arena){.base = tracker->memory});
    tracker->state.totals = &tracker->totals;
    tracker->totals.rows = 0;
    return tracker->memory;
}

latchpipe_status lp_cpu_track(lp_cpu_tracker *tracker, lp_cpu_frame *frame, latchpipe_keypoint *keypoints,
                              int64_t *ids, latchpipe_error *error) {
    const lp_layout *layout = &frame->maps.layout;
    bool fits = tracker->memory && memcmp(layout, &tracker->state.layout, sizeof *layout) == 0;
    if (!fits && !take_layout(tracker, frame->config, layout))
        return lp_out_of_memory(error);
    lp_cpu_frame_build_pyramid(frame, 0);
    lp_track_frame step = {
        .corner_level = lp_plane_of(frame->pyramid, &layout->level[tracker->state.finest + 1]),
        .strengths = frame->maps.response,
        .statistics = &frame->statistics,
        .blocked = frame->maps.blocked,
        .keypoints = keypoints,
    };
    step.ids = ids;
    lp_track_frame_predict(&step, frame->config, layout);
    frame->functions->track(&tracker->state, &step, frame->all_stacked);
    return lp_cpu_frame_shape_user(frame, keypoints, tracker->totals.live, error);
}

void lp_cpu_tracker_free(lp_cpu_tracker *tracker) {
    free(tracker->memory);
}
