/* The kernels read each patch once, so they read it straight from pinned memory, and a call is one launch and
 * one wait. */
#include "kernels/refine/aligner.h"

#include "kernels/refine/align.cuh"
#include "kernels/runtime/upload.cuh"

#include <stdlib.h>

enum { WARPS = 4 };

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

static __global__ void cut_kernel(const __grid_constant__ device_picture picture, const lp_warp *warps,
                                  int count, lp_patch *patches) {
    int patch = blockIdx.x * WARPS + lp_warp_in_block(), lane = threadIdx.x % LP_WARP;
    if (patch >= count)
        return;
    ((uint64_t *)&patches[patch])[lane] = lp_warp_cut(picture.levels, &picture.layout, warps[patch]);
}

static __global__ void align_kernel(const __grid_constant__ device_picture picture, const lp_patch *patches,
                                    int count, lp_alignment *alignments) {
    __shared__ uint64_t copies[WARPS][LP_WARP];
    int in_block = lp_warp_in_block(), patch = blockIdx.x * WARPS + in_block, lane = threadIdx.x % LP_WARP;
    if (patch >= count)
        return;
    lp_alignment alignment = lp_warp_align(picture.levels, &picture.layout, &patches[patch],
                                           alignments[patch].warp, copies[in_block]);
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
