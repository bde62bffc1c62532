/* One frame's memory as kernels see it, and the stages that work on it.
 *
 * A stage adds its kernels to a chain, which becomes a CUDA graph. Counts stay on the device throughout. */
#ifndef LATCHPIPE_KERNELS_FRAME_CUH
#define LATCHPIPE_KERNELS_FRAME_CUH

#include "describe/recipe.h"
#include "kernels/device.cuh"

/* Zero between frames, but for `starts`. */
typedef struct lp_tallies {
    struct {
        int value;
        int padding[31]; /* a cache line for each, since atomics on one line wait for each other */
    } counts[LP_CELLS];
    int grades[LP_GRADES];
    int starts[LP_CELLS +
               1]; /* of each cell's keypoints in the output; the last is the number of keypoints */
} lp_tallies;

/* In pinned host memory, where the kernels write them directly. */
typedef struct lp_results {
    int *count;
    latchpipe_keypoint *keypoints;
    uint8_t *descriptors;
} lp_results;

typedef struct lp_device_frame {
    lp_maps maps;
    uint8_t *pyramid;
    cudaTextureObject_t textures[LP_MAX_LEVELS];
    lp_plane upright; /* level 0, unless that is smaller */
    uint64_t *keys;   /* as in lp_cells */
    lp_tallies *tallies;
    latchpipe_keypoint *keypoints;
    lp_grid *grids; /* of their windows */
    lp_results results;
    const lp_model *model;
    int capacity; /* of keypoints */
} lp_device_frame;

/* The first error sticks, so that a chain is built without a check at each link. */
typedef struct lp_chain {
    cudaGraph_t graph;
    cudaGraphNode_t last;
    cudaError_t error;
} lp_chain;

lp_chain lp_chain_begin(void);
void lp_chain_kernel(lp_chain *chain, const void *kernel, dim3 blocks, int threads, int shared_bytes,
                     const void **arguments);
void lp_chain_event(lp_chain *chain, cudaEvent_t event);
cudaError_t lp_chain_end(lp_chain *chain, cudaGraphExec_t *graph);

typedef void lp_stage(lp_chain *chain, const lp_device_frame *frame, const lp_recipe *recipe);
lp_stage lp_chain_shrink, lp_chain_pyramid, lp_chain_response, lp_chain_select, lp_chain_pose, lp_chain_given,
    lp_chain_describe;

/* Turns an image that is in device memory into the upright frame. Its place differs from frame to frame, so
 * this is not part of the graph. */
cudaError_t lp_launch_ingest(const latchpipe_image *image, lp_plane upright, cudaStream_t stream);

#endif
