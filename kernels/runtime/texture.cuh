/* Levels as pitched 8-bit textures, and the bilinear samples of detect/sample.h from the texture unit. */
#ifndef LATCHPIPE_KERNELS_RUNTIME_TEXTURE_CUH
#define LATCHPIPE_KERNELS_RUNTIME_TEXTURE_CUH

#include "detect/layout.h"
#include "detect/sample.h"
#include "kernels/runtime/device.cuh"

/* A pixel has 1, 2 or 4 bytes, each of which is a channel. */
cudaError_t lp_texture_create(lp_plane plane, cudaTextureObject_t *texture, int pixel_bytes = 1);

/* Tries every fraction of a pixel, and the borders, against the formula. */
cudaError_t lp_texture_check(lp_buffer *scratch, cudaStream_t stream, bool *exact);

/* Texel centres are at halves. */
static __device__ __forceinline__ float lp_texel_coordinate(int sixteenths) {
    return fmaf(__int_as_float(LP_MAGIC_BITS + sixteenths), 1.0f / LP_SUBPIXELS,
                0.5f - LP_MAGIC / LP_SUBPIXELS);
}

/* The sample is byte 1 of the result. The unit returns the weighted sum over 255 * 256, near enough to
 * recover it. */
static __device__ __forceinline__ uint32_t lp_fetch(cudaTextureObject_t texture, int x, int y) {
    float value = tex2D<float>(texture, lp_texel_coordinate(x), lp_texel_coordinate(y));
    return __float_as_uint(fmaf(value, 255 * 256, LP_MAGIC + 128));
}

static __device__ __forceinline__ uint32_t lp_fetch_point(cudaTextureObject_t texture, const lp_grid *grid,
                                                          lp_pair point) {
    return lp_fetch(texture, lp_sixteenths(grid->origin_x, grid->axis_x, point),
                    lp_sixteenths(grid->origin_y, grid->axis_y, point));
}

static __device__ __forceinline__ uint8_t lp_fetched_sample(uint32_t fetched) {
    return (uint8_t)(fetched >> 8);
}

#endif
