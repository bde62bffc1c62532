/* Guided search on a GPU, as the host sees it. */
#ifndef LATCHPIPE_KERNELS_MATCHING_REGIONS_CUH
#define LATCHPIPE_KERNELS_MATCHING_REGIONS_CUH

#include "kernels/runtime/device.cuh"
#include "match/regions.h"

/* A zeroed structure has no memory yet. */
struct lp_region_buffers {
    lp_buffer host, device;
};

/* Takes a task whose arrays are in host memory, and waits for its result. `task->matches` then points into
 * `buffers`. */
cudaError_t lp_run_region_search(lp_region_buffers *buffers, lp_region_task *task, int *count,
                                 cudaStream_t stream);

#endif
