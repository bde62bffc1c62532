/* A warp takes one patch, and each of its lanes eight samples. Every lane then repeats the few hundred float
 * operations of refine/patch.h. The kernels read each patch once, so they read it straight from pinned
 * memory, and a call is one launch and one wait. */
#include "kernels/refine/aligner.h"

#include "kernels/runtime/texture.cuh"
#include "kernels/runtime/upload.cuh"
#include "refine/patch.h"

#include <stdlib.h>

enum { WARPS = 4, SAMPLES_PER_LANE = LP_TEMPLATE_SAMPLES / LP_WARP };

struct device_picture {
    lp_layout layout;
    cudaTextureObject_t levels[LP_MAX_LEVELS];
};

struct lp_gpu_aligner {
    lp_device device;
    cudaStream_t stream;
    lp_buffer staging, levels;
    device_picture picture;
    lp_buffer batch; /* pinned: a call's patches, and then its warps or its alignments */
};

static __device__ __forceinline__ int sum_of_warp(int value) {
#if __CUDA_ARCH__ >= 800
    return __reduce_add_sync(LP_ALL_LANES, value);
#else
    for (int step = LP_WARP / 2; step; step /= 2)
        value += __shfl_xor_sync(LP_ALL_LANES, value, step);
    return value;
#endif
}

static __global__ void cut_kernel(const __grid_constant__ device_picture picture, const lp_warp *warps,
                                  int count, lp_patch *patches) {
    int patch = blockIdx.x * WARPS + lp_warp_in_block(), lane = threadIdx.x % LP_WARP;
    if (patch >= count)
        return;
    lp_warp warp = warps[patch];
    lp_grid grid = lp_grid_of_warp(&warp, lp_level_for(&picture.layout, &warp));
    uint64_t samples = 0;
#pragma unroll
    for (int i = 0; i < SAMPLES_PER_LANE; i++) {
        uint32_t fetched =
            lp_fetch_point(picture.levels[grid.level], &grid, lp_patch_point(lane * SAMPLES_PER_LANE + i));
        samples |= (uint64_t)lp_fetched_sample(fetched) << 8 * i;
    }
    ((uint64_t *)&patches[patch])[lane] = samples;
}

/* What a lane keeps of one sample of its patch. */
struct patch_sample {
    int16_t value, across, down, weight;
};

static __device__ __forceinline__ patch_sample sample_of(const uint8_t *samples, int index) {
    const int side = LP_TEMPLATE_SIDE;
    int column = index % side, row = index / side;
    return {samples[index],
            lp_patch_slope(samples[index - (column > 0)], samples[index + (column < side - 1)]),
            lp_patch_slope(samples[index - side * (row > 0)], samples[index + side * (row < side - 1)]),
            (int16_t)lp_patch_weight(index)};
}

static __device__ __forceinline__ int term_of(int term, patch_sample sample, int index) {
    return lp_patch_term(term, sample.value, sample.across, sample.down,
                         (int16_t)lp_patch_offset(index % LP_TEMPLATE_SIDE),
                         (int16_t)lp_patch_offset(index / LP_TEMPLATE_SIDE));
}

static __device__ __forceinline__ bool begin(lp_align_state *state, const patch_sample *own, int first) {
    lp_patch_sums sums;
#pragma unroll
    for (int j = 0; j < LP_PATCH_TERMS; j++)
#pragma unroll
        for (int k = 0; k <= j; k++) {
            int sum = 0;
#pragma unroll
            for (int i = 0; i < SAMPLES_PER_LANE; i++)
                sum += own[i].weight * term_of(j, own[i], first + i) * term_of(k, own[i], first + i);
            sums.products[j][k] = sum_of_warp(sum);
        }
    return lp_align_begin(state, &sums);
}

static __device__ __forceinline__ lp_picture_sums sum_picture(cudaTextureObject_t texture, lp_grid grid,
                                                              const patch_sample *own, int first) {
    lp_picture_sums sums = {};
#pragma unroll
    for (int i = 0; i < SAMPLES_PER_LANE; i++) {
        int value = lp_fetched_sample(lp_fetch_point(texture, &grid, lp_patch_point(first + i)));
#pragma unroll
        for (int k = 0; k < LP_PATCH_TERMS; k++)
            sums.products[k] += own[i].weight * value * term_of(k, own[i], first + i);
        sums.products[LP_PATCH_TERMS] += own[i].weight * value * value;
    }
#pragma unroll
    for (int k = 0; k <= LP_PATCH_TERMS; k++)
        sums.products[k] = sum_of_warp(sums.products[k]);
    return sums;
}

static __global__ void align_kernel(const __grid_constant__ device_picture picture, const lp_patch *patches,
                                    int count, lp_alignment *alignments) {
    __shared__ uint64_t copies[WARPS][LP_WARP];
    int in_block = lp_warp_in_block(), patch = blockIdx.x * WARPS + in_block, lane = threadIdx.x % LP_WARP;
    if (patch >= count)
        return;
    lp_alignment alignment = {alignments[patch].warp, 0, 0};
    copies[in_block][lane] = ((const uint64_t *)&patches[patch])[lane];
    __syncwarp();
    patch_sample own[SAMPLES_PER_LANE];
    int first = lane * SAMPLES_PER_LANE, level = lp_level_for(&picture.layout, &alignment.warp);
#pragma unroll
    for (int i = 0; i < SAMPLES_PER_LANE; i++)
        own[i] = sample_of((const uint8_t *)copies[in_block], first + i);
    lp_align_state state;
    bool going = begin(&state, own, first);
    for (int step = 0; going; step++) {
        lp_picture_sums sums =
            sum_picture(picture.levels[level], lp_grid_of_warp(&alignment.warp, level), own, first);
        going = lp_align_step(&state, &sums, step, &alignment);
    }
    if (lane == 0)
        alignments[patch] = alignment;
}

latchpipe_status lp_gpu_aligner_open(int device_index, lp_gpu_aligner **aligner, latchpipe_error *error) {
    lp_gpu_aligner *self = *aligner = (lp_gpu_aligner *)calloc(1, sizeof *self);
    if (!self)
        return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
    self->device.index = device_index;
    bool exact = false;
    latchpipe_status status = lp_on_device(&self->device, error, [&] {
        LP_TRY(cudaStreamCreateWithFlags(&self->stream, cudaStreamNonBlocking));
        return lp_texture_check(&self->levels, self->stream, &exact);
    });
    if (!status && !exact)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE,
                              "CUDA: this GPU's texture unit does not filter exactly");
    return status;
}

static void destroy_textures(device_picture *picture) {
    for (int level = 0; level < LP_MAX_LEVELS; level++)
        if (picture->levels[level])
            (void)cudaDestroyTextureObject(picture->levels[level]);
    *picture = {};
}

static cudaError_t load(lp_gpu_aligner *self, const lp_patch_picture *picture) {
    const lp_layout *layout = &picture->layout;
    size_t size = (size_t)layout->elements;
    LP_TRY(cudaStreamSynchronize(
        self->stream)); /* the last picture may have had no call that waited for its copy */
    if (memcmp(layout, &self->picture.layout, sizeof *layout) != 0) {
        destroy_textures(&self->picture);
        LP_TRY(lp_buffer_reserve(&self->staging, size, true));
        LP_TRY(lp_buffer_reserve(&self->levels, size, false));
        for (int level = 0; level < layout->levels; level++)
            LP_TRY(lp_texture_create(lp_plane_of(self->levels.bytes, &layout->level[level]),
                                     &self->picture.levels[level]));
        self->picture.layout = *layout;
    }
    lp_stage_bytes(self->staging.bytes, picture->levels, size);
    return cudaMemcpyAsync(self->levels.bytes, self->staging.bytes, size, cudaMemcpyHostToDevice,
                           self->stream);
}

latchpipe_status lp_gpu_aligner_load(lp_gpu_aligner *self, const lp_patch_picture *picture,
                                     latchpipe_error *error) {
    return lp_on_device(&self->device, error, [&] { return load(self, picture); });
}

/* Growing pinned memory stalls every stream, so it grows by far. */
static cudaError_t reserve_batch(lp_gpu_aligner *self, int count) {
    const size_t each = sizeof(lp_patch) + sizeof(lp_alignment), least = 8192;
    return count * each <= self->batch.size
               ? cudaSuccess
               : lp_buffer_reserve(&self->batch, max(2 * (size_t)count, least) * each, true);
}

static cudaError_t run(lp_gpu_aligner *self, const void *kernel, const void *inputs, int count,
                       void *outputs) {
    const void *arguments[] = {&self->picture, &inputs, &count, &outputs};
    LP_TRY(lp_launch(kernel, lp_divide_up(count, WARPS), WARPS * LP_WARP, arguments, self->stream));
    return cudaStreamSynchronize(self->stream);
}

latchpipe_status lp_gpu_aligner_cut(lp_gpu_aligner *self, const lp_warp *warps, int count, lp_patch *patches,
                                    latchpipe_error *error) {
    return lp_on_device(&self->device, error, [&] {
        LP_TRY(reserve_batch(self, count));
        lp_patch *cut = (lp_patch *)self->batch.bytes;
        LP_TRY(run(self, (const void *)cut_kernel, memcpy(cut + count, warps, count * sizeof *warps), count,
                   cut));
        memcpy(patches, cut, count * sizeof *patches);
        return cudaSuccess;
    });
}

latchpipe_status lp_gpu_aligner_align(lp_gpu_aligner *self, const lp_patch *const *patches, int count,
                                      lp_alignment *alignments, latchpipe_error *error) {
    return lp_on_device(&self->device, error, [&] {
        const int ahead =
            8; /* patches lie all over memory, so they are fetched this many before their turn */
        LP_TRY(reserve_batch(self, count));
        lp_patch *gathered = (lp_patch *)self->batch.bytes;
        for (int i = 0; i < count; i++) {
            for (int line = 0; i + ahead < count && line < LP_TEMPLATE_SAMPLES; line += 64)
                __builtin_prefetch(patches[i + ahead]->samples + line);
            gathered[i] = *patches[i];
        }
        void *results = memcpy(gathered + count, alignments, count * sizeof *alignments);
        LP_TRY(run(self, (const void *)align_kernel, gathered, count, results));
        memcpy(alignments, results, count * sizeof *alignments);
        return cudaSuccess;
    });
}

void lp_gpu_aligner_close(lp_gpu_aligner *self) {
    if (self && self->stream)
        (void)lp_on_device(&self->device, NULL, [&] {
            (void)cudaStreamSynchronize(self->stream);
            destroy_textures(&self->picture);
            lp_buffer_free(&self->staging);
            lp_buffer_free(&self->levels);
            lp_buffer_free(&self->batch);
            return cudaStreamDestroy(self->stream);
        });
    free(self);
}
