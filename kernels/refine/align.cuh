/* refine/patch.h on a GPU. A warp takes one patch, and each of its lanes eight samples. Every lane then
 * repeats the few hundred float operations. */
#ifndef LATCHPIPE_KERNELS_REFINE_ALIGN_CUH
#define LATCHPIPE_KERNELS_REFINE_ALIGN_CUH

#include "kernels/runtime/texture.cuh"
#include "refine/patch.h"

enum { LP_LANE_SAMPLES = LP_TEMPLATE_SAMPLES / LP_WARP };

static __device__ __forceinline__ int lp_sum_of_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(LP_ALL_LANES, value);
#else
    for (int step = LP_WARP / 2; step; step /= 2)
        value += __shfl_xor_sync(LP_ALL_LANES, value, step);
    return value;
#endif
}

/* This lane's samples of the patch at `warp`. */
static __device__ __forceinline__ uint64_t lp_warp_cut(const cudaTextureObject_t *levels,
                                                       const lp_layout *layout, lp_warp warp) {
    lp_grid grid = lp_grid_of_warp(&warp, lp_level_for(layout, &warp));
    int first = threadIdx.x % LP_WARP * LP_LANE_SAMPLES;
    uint64_t samples = 0;
#pragma unroll
    for (int i = 0; i < LP_LANE_SAMPLES; i++) {
        uint32_t fetched = lp_fetch_point(levels[grid.level], &grid, lp_patch_point(first + i));
        samples |= (uint64_t)lp_fetched_sample(fetched) << 8 * i;
    }
    return samples;
}

/* What a lane keeps of one sample of its patch. */
struct lp_lane_sample {
    int16_t value, across, down, weight;
};

static __device__ __forceinline__ lp_lane_sample lp_lane_sample_of(const uint8_t *samples, int index) {
    const int side = LP_TEMPLATE_SIDE;
    int column = index % side, row = index / side;
    return {samples[index],
            lp_patch_slope(samples[index - (column > 0)], samples[index + (column < side - 1)]),
            lp_patch_slope(samples[index - side * (row > 0)], samples[index + side * (row < side - 1)]),
            (int16_t)lp_patch_weight(index)};
}

static __device__ __forceinline__ int lp_lane_term(int term, lp_lane_sample sample, int index) {
    return lp_patch_term(term, sample.value, sample.across, sample.down,
                         (int16_t)lp_patch_offset(index % LP_TEMPLATE_SIDE),
                         (int16_t)lp_patch_offset(index / LP_TEMPLATE_SIDE));
}

static __device__ __forceinline__ bool lp_warp_begin(lp_align_state *state, const lp_lane_sample *own,
                                                     int first) {
    lp_patch_sums sums;
#pragma unroll
    for (int j = 0; j < LP_PATCH_TERMS; j++)
#pragma unroll
        for (int k = 0; k <= j; k++) {
            int sum = 0;
#pragma unroll
            for (int i = 0; i < LP_LANE_SAMPLES; i++)
                sum +=
                    own[i].weight * lp_lane_term(j, own[i], first + i) * lp_lane_term(k, own[i], first + i);
            sums.products[j][k] = lp_sum_of_warp(sum);
        }
    return lp_align_begin(state, &sums);
}

static __device__ __forceinline__ lp_picture_sums lp_warp_sum_picture(cudaTextureObject_t texture,
                                                                      lp_grid grid, const lp_lane_sample *own,
                                                                      int first) {
    lp_picture_sums sums = {};
#pragma unroll
    for (int i = 0; i < LP_LANE_SAMPLES; i++) {
        int value = lp_fetched_sample(lp_fetch_point(texture, &grid, lp_patch_point(first + i)));
#pragma unroll
        for (int k = 0; k < LP_PATCH_TERMS; k++)
            sums.products[k] += own[i].weight * value * lp_lane_term(k, own[i], first + i);
        sums.products[LP_PATCH_TERMS] += own[i].weight * value * value;
    }
#pragma unroll
    for (int k = 0; k <= LP_PATCH_TERMS; k++)
        sums.products[k] = lp_sum_of_warp(sums.products[k]);
    return sums;
}

/* `copy` is shared memory for the patch. */
static __device__ __forceinline__ lp_alignment lp_warp_align(const cudaTextureObject_t *levels,
                                                             const lp_layout *layout, const lp_patch *patch,
                                                             lp_warp guess, uint64_t *copy) {
    int lane = threadIdx.x % LP_WARP, first = lane * LP_LANE_SAMPLES, level = lp_level_for(layout, &guess);
    lp_alignment alignment = {guess, 0, 0};
    copy[lane] = ((const uint64_t *)patch)[lane];
    __syncwarp();
    lp_lane_sample own[LP_LANE_SAMPLES];
#pragma unroll
    for (int i = 0; i < LP_LANE_SAMPLES; i++)
        own[i] = lp_lane_sample_of((const uint8_t *)copy, first + i);
    lp_align_state state;
    bool going = lp_warp_begin(&state, own, first);
    for (int step = 0; going; step++) {
        lp_picture_sums sums =
            lp_warp_sum_picture(levels[level], lp_grid_of_warp(&alignment.warp, level), own, first);
        going = lp_align_step(&state, &sums, step, &alignment);
    }
    return alignment;
}

#endif
