/* Cuts patches from pictures and aligns them with others, on either device, with the same results.
 *
 * It knows nothing of tracks or files. One thread at a time may use an aligner. */
#ifndef LATCHPIPE_PIPELINE_REFINE_ALIGNER_H
#define LATCHPIPE_PIPELINE_REFINE_ALIGNER_H

#include "refine/warp.h"

#include <latchpipe/file.h>

/* Checks that an image is in host memory and of the frame's size, and settles its depth. */
latchpipe_status lp_settle_picture_of(const latchpipe_frame *frame, latchpipe_image *image,
                                      latchpipe_error *error);

/* `image` is valid, has a settled depth, and is in host memory. The caller has given the picture the layout
 * of the upright image, and room for its levels. */
void lp_patch_picture_fill(const lp_patch_picture *picture, const latchpipe_image *image);

typedef struct lp_aligner lp_aligner;

/* With LATCHPIPE_DEVICE_AUTO, the CPU takes over whenever the GPU fails. lp_aligner_close is due in any case.
 */
latchpipe_status lp_aligner_open(latchpipe_device device, int device_index, lp_aligner **aligner,
                                 latchpipe_error *error);

/* The calls below work on this picture, which must last as long as they do. */
latchpipe_status lp_aligner_load(lp_aligner *aligner, const lp_patch_picture *picture,
                                 latchpipe_error *error);

latchpipe_status lp_aligner_cut(lp_aligner *aligner, const lp_warp *warps, int count, lp_patch *patches,
                                latchpipe_error *error);

/* Moves each alignment's warp to where its patch fits best. */
latchpipe_status lp_aligner_align(lp_aligner *aligner, const lp_patch *const *patches, int count,
                                  lp_alignment *alignments, latchpipe_error *error);

/* NULL is allowed. */
void lp_aligner_close(lp_aligner *aligner);

#endif
