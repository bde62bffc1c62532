/* The verification kernel and its memory, as the host sees them. */
#ifndef LATCHPIPE_KERNELS_MATCHING_VERIFY_CUH
#define LATCHPIPE_KERNELS_MATCHING_VERIFY_CUH

#include "kernels/runtime/device.cuh"
#include "match/verify.h"

/* Arrays have room for a batch. A zeroed structure has no memory yet. */
struct lp_gpu_verifier {
    int multiprocessors;
    lp_buffer workspaces;

    /* In pinned host memory. */
    lp_verify_task *tasks;
    latchpipe_geometry *geometries;

    int *tasks_taken; /* on the device */
};

/* Allocates the arrays, unless that is done. */
cudaError_t lp_gpu_verifier_prepare(lp_gpu_verifier *verifier, int multiprocessors);

/* Verifies the tasks from `first` to just before `end`. */
cudaError_t lp_launch_verification(lp_gpu_verifier *verifier, int first, int end, cudaStream_t stream);

void lp_gpu_verifier_free(lp_gpu_verifier *verifier);

#endif
