/* A slot's blocked map (detect/mask.h), made on the device. Each slot has its own, since masks may change
 * while frames are in flight. */
#ifndef LATCHPIPE_KERNELS_MASK_CUH
#define LATCHPIPE_KERNELS_MASK_CUH

#include "describe/config.h"
#include "kernels/runtime/device.cuh"

/* It starts as zeros. */
typedef struct lp_device_mask {
    lp_buffer maps;    /* the blocked map, the same before it is widened, and the black map */
    lp_buffer copied;  /* a frame's own mask, from pinned memory */
    cudaEvent_t event; /* orders the reading of a mask that is in device memory */
    int64_t changes;   /* the config's, when the map was made; -1 if it is not the config's alone */
} lp_device_mask;

/* `*blocked` stays in its place until the next call. */
cudaError_t lp_device_mask_reserve(lp_device_mask *self, const lp_layout *layout, const uint64_t **blocked);

/* Queues the making of the map, unless it is up to date. `own` is the frame's mask, or NULL; one in ordinary
 * memory is in the config already. The config's black map must stay until the frame is done. */
cudaError_t lp_device_mask_update(lp_device_mask *self, const lp_config *config, const lp_layout *layout,
                                  const latchpipe_image *own, cudaStream_t stream);

void lp_device_mask_free(lp_device_mask *self);

#endif
