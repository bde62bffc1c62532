/* pipeline/refine/aligner.h on a GPU. Every call returns when its work is done, or safely queued. */
#ifndef LATCHPIPE_KERNELS_REFINE_ALIGNER_H
#define LATCHPIPE_KERNELS_REFINE_ALIGNER_H

#include "refine/warp.h"

#include <latchpipe/common.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct lp_gpu_aligner lp_gpu_aligner;

/* lp_gpu_aligner_close is due whether or not this succeeds. */
latchpipe_status lp_gpu_aligner_open(int device_index, lp_gpu_aligner **aligner, latchpipe_error *error);

latchpipe_status lp_gpu_aligner_load(lp_gpu_aligner *aligner, const lp_patch_picture *picture,
                                     latchpipe_error *error);

/* `count` is positive. A failure leaves the caller's arrays as they were. */
latchpipe_status lp_gpu_aligner_cut(lp_gpu_aligner *aligner, const lp_warp *warps, int count,
                                    lp_patch *patches, latchpipe_error *error);
latchpipe_status lp_gpu_aligner_align(lp_gpu_aligner *aligner, const lp_patch *const *patches, int count,
                                      lp_alignment *alignments, latchpipe_error *error);

void lp_gpu_aligner_close(lp_gpu_aligner *aligner);

#ifdef __cplusplus
}
#endif

#endif
