/* Allocating on a GPU is slow, so memory comes in slabs of several frames, and is kept to the end. */
#include "kernels/track/frame_store.h"

#include "common/pixels.h"
#include "detect/layout.h"
#include "kernels/runtime/device.cuh"

#include <stdlib.h>

enum { SLAB_BYTES = 64 << 20, MAX_SLAB_FRAMES = 32 };

struct lp_frame_slab {
    lp_frame_slab *next;
    lp_buffer memory;
    size_t frame_bytes;
    uint64_t vacant; /* a bit for each frame */
};

static lp_frame_slab *add_slab(lp_frame_store *store, size_t frame_bytes) {
    int count = lp_clamp((int)(SLAB_BYTES / frame_bytes), 1, MAX_SLAB_FRAMES);
    lp_frame_slab *slab = (lp_frame_slab *)calloc(1, sizeof *slab);
    if (!slab || lp_buffer_reserve(&slab->memory, count * frame_bytes, false) != cudaSuccess) {
        free(slab);
        return NULL;
    }
    *slab = {store->slabs, slab->memory, frame_bytes, (1ULL << count) - 1};
    return store->slabs = slab;
}

/* NULL if there is no room. */
static uint8_t *take(lp_frame_store *store, size_t frame_bytes) {
    pthread_mutex_lock(&store->lock);
    lp_frame_slab *slab = store->slabs;
    while (slab && (!slab->vacant || slab->frame_bytes < frame_bytes))
        slab = slab->next;
    slab = slab ? slab : add_slab(store, frame_bytes);
    uint8_t *taken = slab ? slab->memory.bytes + __builtin_ctzll(slab->vacant) * slab->frame_bytes : NULL;
    if (slab)
        slab->vacant &= slab->vacant - 1;
    pthread_mutex_unlock(&store->lock);
    return taken;
}

bool lp_frame_store_put(lp_frame_store *store, latchpipe_image *image) {
    size_t row_bytes = (size_t)image->width * lp_pixel_bytes(image);
    size_t stride = lp_round_up((int)row_bytes, LP_PITCH_ALIGNMENT);
    cudaStream_t stream =
        image->memory == LATCHPIPE_MEMORY_CUDA ? (cudaStream_t)image->cuda_stream : cudaStreamPerThread;
    uint8_t *copy = NULL;
    lp_device device = {store->device_index};
    latchpipe_status status = lp_on_device(&device, NULL, [&] {
        copy = take(store, stride * image->height);
        if (!copy)
            return cudaErrorMemoryAllocation;
        LP_TRY(cudaMemcpy2DAsync(copy, stride, image->pixels, image->stride, row_bytes, image->height,
                                 cudaMemcpyDefault, stream));
        return cudaStreamSynchronize(stream);
    });
    if (status != LATCHPIPE_OK) {
        lp_frame_store_release(store, copy);
        return false;
    }
    image->pixels = copy;
    image->stride = stride;
    image->memory = LATCHPIPE_MEMORY_CUDA;
    image->cuda_stream = cudaStreamPerThread;
    return true;
}

void lp_frame_store_release(lp_frame_store *store, const void *pixels) {
    pthread_mutex_lock(&store->lock);
    for (lp_frame_slab *slab = store->slabs; slab; slab = slab->next) {
        uintptr_t offset = (uintptr_t)pixels - (uintptr_t)slab->memory.bytes;
        if (offset < slab->memory.size)
            slab->vacant |= 1ULL << offset / slab->frame_bytes;
    }
    pthread_mutex_unlock(&store->lock);
}

void lp_frame_store_free(lp_frame_store *store) {
    lp_device device = {store->device_index};
    while (lp_frame_slab *slab = store->slabs) {
        (void)lp_on_device(&device, NULL, [&] { return cudaFree(slab->memory.bytes); });
        store->slabs = slab->next;
        free(slab);
    }
}
