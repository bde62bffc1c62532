#include "kernels/runtime/upload.cuh"

#include "common/row_threads.h"
#include "detect/ingest.h"

#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum { CACHE_LINE = 64, READ_AHEAD = 4096, MAX_GATHERED_PIXELS = 150000, GATHER_THREADS = 128 };

/* Stores that pass the cache by need no read first, and the GPU need not fetch them from it. `to` starts a
 * cache line. */
static void copy_for_gpu(uint8_t *to, const uint8_t *from, size_t size) {
    size_t done = 0;
#ifdef __SSE2__
    for (; done + CACHE_LINE <= size; done += CACHE_LINE) {
        __builtin_prefetch(from + done + READ_AHEAD, 0, 2);
        for (size_t i = done; i < done + CACHE_LINE; i += sizeof(__m128i))
            _mm_stream_si128((__m128i *)(to + i), _mm_loadu_si128((const __m128i *)(from + i)));
    }
#endif
    memcpy(to + done, from + done, size - done);
}

static void finish_copies(void) {
#ifdef __SSE2__
    _mm_sfence();
#endif
}

void lp_stage_bytes(uint8_t *to, const uint8_t *from, size_t size) {
    copy_for_gpu(to, from, size);
    finish_copies();
}

typedef struct staging_job {
    const latchpipe_image *image;
    uint8_t *to;
    size_t row, pitch; /* in bytes */
} staging_job;

static void stage_rows(const void *argument, int top, int bottom) {
    const staging_job job = *(const staging_job *)argument;
    const uint8_t *pixels = (const uint8_t *)job.image->pixels;
    for (int y = top; y < bottom; y++)
        copy_for_gpu(job.to + y * job.pitch, pixels + y * job.image->stride, job.row);
    finish_copies();
}

cudaError_t lp_upload_stage(lp_upload *self, latchpipe_image *image, bool shares_rows) {
    size_t row = image->width * lp_pixel_bytes(image);
    if (!lp_image_is_plain(image))
        LP_TRY(lp_buffer_reserve(&self->stored, row * image->height, false));
    if (image->memory == LATCHPIPE_MEMORY_PINNED)
        return cudaSuccess;
    size_t pitch = lp_round_up((int)row, CACHE_LINE);
    LP_TRY(lp_buffer_reserve(&self->staging, pitch * image->height, true));
    const staging_job job = {image, self->staging.bytes, row, pitch};
    if (shares_rows)
        lp_share_rows(stage_rows, &job, image->height, row);
    else
        stage_rows(&job, 0, image->height);
    image->pixels = self->staging.bytes;
    image->stride = pitch;
    return cudaSuccess;
}

cudaError_t lp_upload_copy(const lp_upload *self, latchpipe_image image, const lp_device_frame *frame,
                           cudaStream_t stream) {
    if (image.memory != LATCHPIPE_MEMORY_CUDA) {
        lp_plane upright = frame->upright;
        size_t row = image.width * lp_pixel_bytes(&image);
        bool plain = lp_image_is_plain(&image);
        LP_TRY(cudaMemcpy2DAsync(plain ? upright.pixels : self->stored.bytes, plain ? upright.pitch : row,
                                 image.pixels, image.stride, row, image.height, cudaMemcpyHostToDevice,
                                 stream));
        if (plain)
            return cudaSuccess;
        image.pixels = self->stored.bytes;
        image.stride = row;
    }
    return lp_launch_ingest(&image, frame, stream);
}

bool lp_suits_gather(const latchpipe_image *image) {
    return image->memory == LATCHPIPE_MEMORY_HOST && lp_image_is_plain(image) &&
           image->width * image->height <= MAX_GATHERED_PIXELS;
}

/* Frames of one size. Pitches and the rows' lengths are in vectors. */
typedef struct gather_list {
    const uint4 *from[LP_MAX_BATCH];
    uint4 *to[LP_MAX_BATCH];
    int from_pitch, to_pitch, length, rows;
} gather_list;

static __global__ void gather_kernel(const __grid_constant__ gather_list list) {
    int index = blockIdx.x * GATHER_THREADS + threadIdx.x, x = index % list.length, y = index / list.length;
    if (y < list.rows)
        list.to[blockIdx.y][y * list.to_pitch + x] = list.from[blockIdx.y][y * list.from_pitch + x];
}

cudaError_t lp_upload_gather(const uint8_t *const *staged, const lp_plane *planes, int count,
                             cudaStream_t stream) {
    const int vector = sizeof(uint4);
    gather_list list = {};
    list.from_pitch = lp_round_up(planes->width, CACHE_LINE) / vector;
    list.to_pitch = (int)planes->pitch / vector;
    list.length = lp_divide_up(planes->width, vector);
    list.rows = planes->height;
    for (int i = 0; i < count; i++) {
        list.from[i] = (const uint4 *)staged[i];
        list.to[i] = (uint4 *)planes[i].pixels;
    }
    const void *arguments[] = {&list};
    const dim3 blocks(lp_divide_up(list.length * list.rows, GATHER_THREADS), count);
    return lp_launch((const void *)gather_kernel, blocks, GATHER_THREADS, arguments, stream);
}

void lp_upload_free(lp_upload *self) {
    lp_buffer_free(&self->staging);
    lp_buffer_free(&self->stored);
}
