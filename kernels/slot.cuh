/* A slot: the memory, textures and graph for one frame in flight, with a stream of its own.
 *
 * A frame is copied in on the copy stream, while kernels work on other slots. Events alone order the two
 * streams: the kernels wait for LP_COPIED, and the next copy into the slot waits for LP_DONE. */
#ifndef LATCHPIPE_KERNELS_SLOT_CUH
#define LATCHPIPE_KERNELS_SLOT_CUH

#include "kernels/frame.cuh"
#include "kernels/mask.cuh"
#include "kernels/runtime/upload.cuh"
#include "kernels/track/tracker.cuh"

/* LP_COPYING, LP_STARTED and LP_DETECTED are recorded only for timing. */
enum { LP_PRODUCED, LP_COPYING, LP_COPIED, LP_STARTED, LP_DETECTED, LP_DONE, LP_EVENTS };

/* What the slots of one extractor share. */
typedef struct lp_slot_context {
    const lp_config *config;
    lp_buffer model; /* the config's, on the device */
    cudaStream_t copy_stream;
    bool timing;
    lp_gpu_tracker tracker;
} lp_slot_context;

/* It starts as zeros. Its memory is allocated by the first frame, and again only by a larger one. */
typedef struct lp_slot {
    cudaStream_t stream;
    cudaEvent_t events[LP_EVENTS];
    cudaGraphExec_t graph;
    cudaGraphExec_t
        first_graph; /* a tracker's steps come between this, which builds the pyramid, and `graph` */
    lp_device_frame frame;
    lp_buffer memory, results;
    lp_upload upload;
    lp_device_mask mask;
    int user_capacity; /* 0 in a slot that detects */
} lp_slot;

cudaError_t lp_slot_context_init(lp_slot_context *context, const lp_config *config, bool timing);
void lp_slot_context_free(lp_slot_context *context);

/* Queues the copy and the kernels. `frame.results` are ready at LP_DONE. */
cudaError_t lp_slot_send(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                         const lp_layout *layout);

/* The same for the caller's keypoints, which may be the slot's last results. A slot serves only one of the
 * two calls, and this one's last frame is done. */
cudaError_t lp_slot_send_keypoints(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                                   const lp_layout *layout, const latchpipe_keypoint *keypoints, int count);

void lp_slot_free(lp_slot *slot);

#endif
