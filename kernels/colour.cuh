/* The weighted sums of describe/colour.h, fetched straight from a picture in device memory. */
#ifndef LATCHPIPE_KERNELS_COLOUR_CUH
#define LATCHPIPE_KERNELS_COLOUR_CUH

#include "describe/colour.h"
#include "kernels/runtime/device.cuh"

enum { LP_KEPT_TEXTURES = 128 }; /* two planes for each surface that NVDEC's sessions have mapped */

typedef struct lp_plane_texture {
    lp_channel plane;
    cudaTextureObject_t texture;
} lp_plane_texture;

/* It starts as zeros. Its stream is its own, so it does not wait for the frames in flight. */
typedef struct lp_colour_fetcher {
    cudaStream_t stream;
    cudaEvent_t produced;
    lp_buffer exchange; /* pinned: the places, and then the sums */
    lp_plane_texture textures[LP_KEPT_TEXTURES];
    int texture_count;
} lp_colour_fetcher;

/* Waits for three sums for each keypoint, which last until the next call. */
cudaError_t lp_fetch_colours(lp_colour_fetcher *self, const lp_colour_planes *planes,
                             const latchpipe_keypoint *keypoints, int count, const uint32_t **sums);

void lp_colour_fetcher_free(lp_colour_fetcher *self);

#endif
