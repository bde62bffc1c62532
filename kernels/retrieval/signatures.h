/* The distances between signatures' coarse halves, on a GPU. The host chooses among them. */
#ifndef LATCHPIPE_KERNELS_RETRIEVAL_SIGNATURES_H
#define LATCHPIPE_KERNELS_RETRIEVAL_SIGNATURES_H

#include "match/retrieval/signature.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lp_gpu_signatures lp_gpu_signatures;

/* Copies the signatures to the GPU, for `threads` threads. Close the result whether or not this succeeds. */
latchpipe_status lp_gpu_signatures_open(int device_index, const lp_signature *signatures, int64_t count,
                                        int threads, lp_gpu_signatures **gpu, latchpipe_error *error);

/* As an lp_coarse_function. Each thread gives its own `rank`, and its distances last until its next call. */
latchpipe_status lp_gpu_signatures_compare(lp_gpu_signatures *gpu, int rank, lp_signature_tile tile,
                                           const uint16_t **distances, latchpipe_error *error);

/* NULL is allowed. */
void lp_gpu_signatures_close(lp_gpu_signatures *gpu);

#ifdef __cplusplus
}
#endif

#endif
