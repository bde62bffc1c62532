/* A slot: the memory, textures and graph for one frame in flight.
 *
 * A frame is copied in while kernels work on other slots: on the copy stream, or if it is on the device, on
 * its producer's. Events alone order the streams: the kernels wait for LP_COPIED, and the next copy into the
 * slot waits for LP_DONE. Neighbouring slots are launched together, as a batch. A small frame
 * in ordinary memory is read by its batch's first kernel, in place of a copy. */
#ifndef LATCHPIPE_KERNELS_SLOT_CUH
#define LATCHPIPE_KERNELS_SLOT_CUH

#include "kernels/frame.cuh"
#include "kernels/mask.cuh"
#include "kernels/runtime/upload.cuh"
#include "kernels/track/tracker.cuh"

/* LP_COPYING, LP_STARTED and LP_DETECTED are recorded only for timing. */
enum { LP_COPYING, LP_COPIED, LP_STARTED, LP_DETECTED, LP_DONE, LP_EVENTS };

enum { LP_KERNEL_STREAMS = 4 };

/* What the slots of one extractor share. */
typedef struct lp_slot_context {
    const lp_config *config;
    lp_buffer model; /* the config's, on the device */
    cudaStream_t copy_stream;
    cudaStream_t streams[LP_KERNEL_STREAMS]; /* launches take turns on these, so that they overlap */
    int64_t layouts_taken;                   /* by all the slots */
    int turn;                                /* of the next launch */
    bool timing;
    lp_gpu_tracker tracker;
} lp_slot_context;

/* The kernels of one slot and its next few neighbours. */
typedef struct lp_batch_graph {
    cudaGraphExec_t steps;
    cudaGraphExec_t pyramid; /* a tracker's own kernels come between this and `steps` */
    int64_t newest_layout;   /* among those slots, when they were last launched together */
} lp_batch_graph;

/* It starts as zeros. Its memory is allocated by the first frame, and again only by a larger one. */
typedef struct lp_slot {
    cudaStream_t stream; /* the context's, on which its frame's kernels run */
    cudaEvent_t events[LP_EVENTS];
    cudaEvent_t done;       /* the LP_DONE of its batch's last slot; NULL once the host has seen it happen */
    bool shares_copied;     /* its LP_COPIED is left to the launch */
    bool awaits_gather;     /* so is the reading of its staged frame */
    lp_results destination; /* of its frame's features */
    lp_batch_graph graphs[LP_MAX_BATCH]; /* of the batches of each length that start here */
    int64_t layout_number;               /* `layouts_taken`, when it took its own */
    lp_device_frame frame;
    lp_buffer memory, results;
    lp_upload upload;
    lp_device_mask mask;
    int user_capacity; /* 0 in a slot that detects */
} lp_slot;

cudaError_t lp_slot_context_init(lp_slot_context *context, const lp_config *config, bool timing);
void lp_slot_context_wait(const lp_slot_context *context); /* for everything that was queued */
void lp_slot_context_free(lp_slot_context *context);

/* Queues a frame's copy, and the making of its mask. */
cudaError_t lp_slot_load(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                         const lp_layout *layout);

/* Queues the kernels of all the slots that were loaded since the last launch. Those are neighbours and have
 * one layout, and a tracker has only one. Their features are ready at `done`. */
cudaError_t lp_slots_launch(lp_slot *slots, int count, lp_slot_context *context);

/* Loads a frame and launches it alone. */
cudaError_t lp_slot_send(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                         const lp_layout *layout);

/* The same for the caller's keypoints, which may be the slot's last results. A slot serves only one of the
 * two calls, and this one's last frame is done. */
cudaError_t lp_slot_send_keypoints(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                                   const lp_layout *layout, const latchpipe_keypoint *keypoints, int count);

void lp_slot_free(lp_slot *slot);

#endif
