/* A tracker's memory on a GPU, which all of its slots share. */
#ifndef LATCHPIPE_KERNELS_TRACK_TRACKER_CUH
#define LATCHPIPE_KERNELS_TRACK_TRACKER_CUH

#include "kernels/frame.cuh"
#include "track/state.h"

/* It starts as zeros. */
typedef struct lp_gpu_tracker {
    lp_track_state state;
    lp_buffer memory, totals;
    cudaEvent_t tracked; /* the table is that of the last frame that was sent */
    bool launches_early; /* its kernels wait for the previous one themselves */
} lp_gpu_tracker;

/* Queues a frame's steps behind its pyramid on `stream`, and behind the last frame's steps on whichever
 * stream they are. They leave the live tracks as the frame's keypoints. */
cudaError_t lp_gpu_track(lp_gpu_tracker *tracker, const lp_device_frame *frame, const lp_config *config,
                         cudaStream_t stream);

/* Call it once the slots' streams are idle. */
void lp_gpu_tracker_free(lp_gpu_tracker *tracker);

#endif
