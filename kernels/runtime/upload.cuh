/* The caller's image, in any kind of memory, on its way to being a slot's upright frame. */
#ifndef LATCHPIPE_KERNELS_RUNTIME_UPLOAD_CUH
#define LATCHPIPE_KERNELS_RUNTIME_UPLOAD_CUH

#include "kernels/frame.cuh"

/* It starts as zeros. */
typedef struct lp_upload {
    lp_buffer staging; /* pinned, since a copy from ordinary memory cannot overlap anything */
    lp_buffer stored;  /* on the device: a host image that is still to be made upright luma */
} lp_upload;

/* Fills pinned memory that the GPU will read. `to` starts a cache line. */
void lp_stage_bytes(uint8_t *to, const uint8_t *from, size_t size);

/* Gives a host image the pinned memory that it needs, and the device memory if it is not plain. The last
 * image's copy is done. `shares_rows` is as in lp_config. */
cudaError_t lp_upload_stage(lp_upload *self, latchpipe_image *image, bool shares_rows);

/* Queues the copy of an image that is staged, or on the device. */
cudaError_t lp_upload_copy(const lp_upload *self, latchpipe_image image, const lp_device_frame *frame,
                           cudaStream_t stream);

/* Whether an image is better left to lp_upload_gather. The call that queues a copy takes longer than a kernel
 * needs to read a small frame from host memory. */
bool lp_suits_gather(const latchpipe_image *image);

/* Queues one kernel in place of the copies of up to LP_MAX_BATCH staged frames of one size. */
cudaError_t lp_upload_gather(const uint8_t *const *staged, const lp_plane *planes, int count,
                             cudaStream_t stream);

void lp_upload_free(lp_upload *self);

#endif
