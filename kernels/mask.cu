/* The kernels for detect/mask.h. They take its maps as words of 32 bits. */
#include "kernels/mask.cuh"

#include "detect/ingest.h"

enum {
    WORD = 32,
    THREADS = 256,
    BAND_THREADS = 1024,
    BAND_ROWS = 1 << (LP_MAX_OCTAVES - 1), /* of level 0, which make one row of the last octave */
};

/* A thread makes one byte of the black map, or adds to it. */
static __global__ void black_kernel(latchpipe_image mask, int pitch, bool adds, uint8_t *black) {
    int left = (blockIdx.x * THREADS + threadIdx.x) * 8, y = blockIdx.y;
    if (left >= pitch)
        return;
    const uint8_t *row = (const uint8_t *)mask.pixels + y * mask.stride;
    uint8_t *byte = black + (y * pitch + left) / 8;
    unsigned bits = adds ? *byte : 0;
#pragma unroll
    for (int i = 0; i < 8; i++)
        bits |= (left + i < mask.width && row[left + i] == 0) << i;
    *byte = (uint8_t)bits;
}

/* Rows past the last, and words outside a row, are clear. */
static __device__ __forceinline__ uint32_t word_at(const uint32_t *map, const lp_level *level, int word,
                                                   int y) {
    bool inside = word >= 0 && word < level->pitch / WORD && y >= 0 && y < level->height;
    return inside ? map[lp_index_of(level, 0, y) / WORD + word] : 0;
}

/* A pixel of level 0 is marked if any of its area is black. */
static __device__ uint32_t shrunk_word(const lp_layout *layout, const uint32_t *black, int word, int y) {
    const lp_level *frame = &layout->frame, *level = &layout->level[0];
    int top = lp_area_first(y, frame->height, level->height),
        bottom = lp_area_end(y, frame->height, level->height);
    uint32_t bits = 0, old_bits = 0;
    for (int x = word * WORD, old_word = -1; x < lp_min((word + 1) * WORD, level->width); x++) {
        int end = lp_area_end(x, frame->width, level->width);
        for (int old = lp_area_first(x, frame->width, level->width); old < end; old++) {
            if (old / WORD != old_word) {
                old_word = old / WORD;
                old_bits = 0;
                for (int row = top; row < bottom; row++)
                    old_bits |= word_at(black, frame, old_word, row);
            }
            bits |= (old_bits >> old % WORD & 1) << x % WORD;
        }
    }
    return bits;
}

static __device__ uint32_t halved_word(const uint32_t *marks, const lp_level *from, int word, int y) {
    uint64_t bits = 0;
    for (int row = 2 * y; row < 2 * y + 2; row++)
        bits |= word_at(marks, from, 2 * word, row) | (uint64_t)word_at(marks, from, 2 * word + 1, row)
                                                          << WORD;
    return lp_merge_pairs(bits);
}

/* A block takes a band of rows down through every octave. */
static __global__ void __launch_bounds__(BAND_THREADS)
    mark_kernel(const __grid_constant__ lp_layout layout, const uint32_t *black, uint32_t *marks) {
    for (int octave = 0; octave < layout.octaves; octave++) {
        const lp_level *level = &layout.level[octave];
        int words = level->pitch / WORD, top = blockIdx.x * BAND_ROWS >> octave;
        int rows = lp_min(BAND_ROWS >> octave, level->height - top);
        for (int i = threadIdx.x; i < rows * words; i += BAND_THREADS) {
            int word = i % words, y = top + i / words;
            uint32_t *out = marks + lp_index_of(level, 0, y) / WORD + word;
            if (octave > 0)
                *out = halved_word(marks, level - 1, word, y);
            else if (lp_layout_shrinks(&layout))
                *out = shrunk_word(&layout, black, word, y);
            else
                *out = word_at(black, &layout.frame, word, y);
        }
        __syncthreads();
    }
}

/* A thread makes one word, from a window that has half a word more on either side. */
static __global__ void widen_kernel(const __grid_constant__ lp_layout layout, const uint32_t *marks,
                                    uint32_t *blocked) {
    const lp_level *level = &layout.level[blockIdx.y];
    int words = level->pitch / WORD, index = blockIdx.x * THREADS + threadIdx.x;
    int word = index % words, y = index / words;
    if (y >= level->height)
        return;
    uint64_t bits = 0;
#pragma unroll
    for (int row = y - LP_MASK_REACH; row <= y + LP_MASK_REACH; row++)
        bits |= word_at(marks, level, word - 1, row) >> WORD / 2 |
                (uint64_t)word_at(marks, level, word, row) << WORD / 2 |
                (uint64_t)word_at(marks, level, word + 1, row) << 3 * WORD / 2;
    blocked[level->offset / WORD + index] =
        (uint32_t)((lp_spread_up(bits) | lp_spread_down(bits)) >> WORD / 2);
}

cudaError_t lp_device_mask_reserve(lp_device_mask *self, const lp_layout *layout, const uint64_t **blocked) {
    LP_TRY(lp_buffer_reserve(&self->maps, 2 * lp_blocked_size(layout) + lp_black_size(layout), false));
    *blocked = (const uint64_t *)self->maps.bytes;
    self->changes = -1;
    return cudaSuccess;
}

static cudaError_t make_wait(lp_device_mask *self, cudaStream_t waiting, cudaStream_t awaited) {
    if (!self->event)
        LP_TRY(cudaEventCreateWithFlags(&self->event, cudaEventDisableTiming));
    LP_TRY(cudaEventRecord(self->event, awaited));
    return cudaStreamWaitEvent(waiting, self->event);
}

static cudaError_t add_black(lp_device_mask *self, latchpipe_image mask, int pitch, bool adds, uint8_t *black,
                             cudaStream_t stream) {
    cudaStream_t producer = (cudaStream_t)mask.cuda_stream;
    bool pinned = mask.memory == LATCHPIPE_MEMORY_PINNED;
    if (pinned) {
        LP_TRY(lp_buffer_reserve(&self->copied, (size_t)mask.width * mask.height, false));
        LP_TRY(cudaMemcpy2DAsync(self->copied.bytes, mask.width, mask.pixels, mask.stride, mask.width,
                                 mask.height, cudaMemcpyHostToDevice, stream));
        mask.pixels = self->copied.bytes;
        mask.stride = mask.width;
    } else {
        LP_TRY(make_wait(self, stream, producer));
    }
    const void *arguments[] = {&mask, &pitch, &adds, &black};
    LP_TRY(lp_launch((const void *)black_kernel, dim3(lp_divide_up(pitch / 8, THREADS), mask.height), THREADS,
                     arguments, stream));
    return pinned ? cudaSuccess : make_wait(self, producer, stream); /* which may then refill it at once */
}

cudaError_t lp_device_mask_update(lp_device_mask *self, const lp_config *config, const lp_layout *layout,
                                  const latchpipe_image *own, cudaStream_t stream) {
    bool adds_own = own && own->memory != LATCHPIPE_MEMORY_HOST;
    if (layout->octaves == 0 || (self->changes == config->mask_changes && !adds_own))
        return cudaSuccess;
    self->changes = -1;
    size_t size = lp_blocked_size(layout);
    uint8_t *blocked = self->maps.bytes, *marks = blocked + size, *black = marks + size;
    if (config->black)
        LP_TRY(cudaMemcpyAsync(black, config->black, lp_black_size(layout), cudaMemcpyHostToDevice, stream));
    if (adds_own)
        LP_TRY(add_black(self, *own, layout->frame.pitch, config->black != NULL, black, stream));
    if (config->black || adds_own) {
        const lp_level *level = &layout->level[0];
        const void *mark_arguments[] = {layout, &black, &marks},
                   *widen_arguments[] = {layout, &marks, &blocked};
        LP_TRY(lp_launch((const void *)mark_kernel, lp_divide_up(level->height, BAND_ROWS), BAND_THREADS,
                         mark_arguments, stream));
        LP_TRY(lp_launch((const void *)widen_kernel,
                         dim3(lp_divide_up(level->pitch / WORD * level->height, THREADS), layout->octaves),
                         THREADS, widen_arguments, stream));
    } else {
        LP_TRY(cudaMemsetAsync(blocked, 0, size, stream));
    }
    self->changes = adds_own ? -1 : config->mask_changes;
    return cudaSuccess;
}

void lp_device_mask_free(lp_device_mask *self) {
    lp_buffer_free(&self->maps);
    lp_buffer_free(&self->copied);
    if (self->event)
        (void)cudaEventDestroy(self->event);
}
