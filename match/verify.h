/* Verification of one pair of frames, as the host sees it. match/verification/ has the steps. */
#ifndef LATCHPIPE_MATCH_VERIFY_H
#define LATCHPIPE_MATCH_VERIFY_H

#include "geometry/camera.h"
#include "match/rules.h"

/* Arrays are in the memory of the device that verifies. */
typedef struct lp_verify_frame {
    const latchpipe_keypoint *keypoints;
    const uint8_t *descriptors;
    int count;
    lp_camera camera;
} lp_verify_frame;

typedef struct lp_verify_task {
    lp_verify_frame frames[2];
    int bits, max_distance;
    double max_error;
    const latchpipe_match *nearest; /* the search's result for each keypoint of the first frame */
    latchpipe_match *matches;       /* as much room; it may be `nearest` */
    latchpipe_geometry *geometry;
} lp_verify_task;

/* All but the last three fields. */
static inline lp_verify_task lp_verify_task_of(const lp_match_task *pair, int bits, int max_distance,
                                               double max_error) {
    lp_verify_task task;
    memset(&task, 0, sizeof task);
    for (int side = 0; side < 2; side++) {
        const lp_frame_view *view = &pair->views[side];
        lp_verify_frame frame = {view->keypoints, pair->sets[side].rows, pair->sets[side].count,
                                 lp_camera_of(view->camera, view->width, view->height)};
        task.frames[side] = frame;
    }
    task.bits = bits;
    task.max_distance = max_distance;
    task.max_error = max_error;
    return task;
}

/* These two work in the memory of an arena. Given one without memory, they only measure what they need. */

/* The geometry's inliers are the number of matches. */
typedef void lp_verify_function(const lp_verify_task *task, lp_arena *arena);

/* As latchpipe_fit_geometry. */
typedef void lp_fit_function(const latchpipe_correspondences *input, const lp_camera cameras[2],
                             lp_arena *arena, latchpipe_geometry *geometry, bool *inliers);

#endif
