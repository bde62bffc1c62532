/* Each host thread has a stream, so that the GPU computes one thread's tile while the others read theirs. */
#include "kernels/retrieval/signatures.h"

#include "kernels/runtime/device.cuh"

#include <stdlib.h>

enum {
    ROW_VECTORS = LP_HALF_WORDS * sizeof(uint64_t) / sizeof(uint4),
    TILE_DISTANCES = LP_TILE_QUERIES * LP_TILE_TARGETS,
    WARP_QUERIES = 32,
    BLOCK_TARGETS = 64, /* all warps of a block have the same */
    THREADS = LP_TILE_QUERIES / WARP_QUERIES * LP_WARP,
};

struct lp_gpu_signatures {
    int device_index, threads;
    uint4 *rows;
    uint16_t *device_distances, *host_distances; /* a tile for each thread */
    cudaStream_t streams[LATCHPIPE_MAX_THREADS];
};

/* Past the tile's edges the last row stands in. Its distances fall in the part of the buffer that is not
 * read. */
__device__ static const uint4 *row_at(const uint4 *rows, int64_t first, int count, int offset) {
    return rows + (first + min(offset, count - 1)) * ROW_VECTORS;
}

#if __CUDA_ARCH__ >= 800

/* The lanes of a warp are 8 quads, and a quad reads 512 bits of one row at a time. Of a product of 16 queries
 * and 8 targets, a lane gets its quad's two queries against two neighbouring targets. */
enum {
    QUAD = 4,
    QUADS = LP_WARP / QUAD,
    LANE_QUERIES = WARP_QUERIES / QUADS,
    LANE_TARGETS = BLOCK_TARGETS / QUADS
};

__device__ static void add_distances(uint2 upper, uint2 lower, uint2 target, int sums[4]) {
    asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.xor.popc "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
        : "r"(upper.x), "r"(lower.x), "r"(upper.y), "r"(lower.y), "r"(target.x), "r"(target.y));
}

__device__ static void compare_warp(const uint4 *rows, lp_signature_tile tile, int first_query,
                                    int first_target, uint16_t *distances) {
    int quad = threadIdx.x % LP_WARP / QUAD, quarter = threadIdx.x % QUAD;
    int sums[LANE_QUERIES / 2][LANE_TARGETS][4] = {};
#pragma unroll 1
    for (int at = quarter; at < ROW_VECTORS; at += QUAD) {
        uint4 queries[LANE_QUERIES];
#pragma unroll
        for (int q = 0; q < LANE_QUERIES; q++)
            queries[q] =
                __ldg(row_at(rows, tile.first_query, tile.query_count, first_query + q * QUADS + quad) + at);
#pragma unroll
        for (int t = 0; t < LANE_TARGETS; t++) {
            uint4 target = __ldg(
                row_at(rows, tile.first_target, tile.target_count, first_target + t * QUADS + quad) + at);
#pragma unroll
            for (int q = 0; q < LANE_QUERIES; q += 2) {
                const uint4 upper = queries[q], lower = queries[q + 1];
                add_distances({upper.x, upper.y}, {lower.x, lower.y}, {target.x, target.y}, sums[q / 2][t]);
                add_distances({upper.z, upper.w}, {lower.z, lower.w}, {target.z, target.w}, sums[q / 2][t]);
            }
        }
    }
#pragma unroll
    for (int q = 0; q < LANE_QUERIES; q++) {
        uint16_t *row = distances + (first_query + q * QUADS + quad) * LP_TILE_TARGETS + first_target;
#pragma unroll
        for (int t = 0; t < LANE_TARGETS; t++) {
            const int *two = &sums[q / 2][t][q % 2 * 2];
            ((ushort2 *)(row + t * QUADS))[quarter] = make_ushort2(two[0], two[1]);
        }
    }
}

#else

__device__ static void compare_warp(const uint4 *rows, lp_signature_tile tile, int first_query,
                                    int first_target, uint16_t *distances) {
    int query = first_query + threadIdx.x % LP_WARP, sums[BLOCK_TARGETS] = {};
    for (int at = 0; at < ROW_VECTORS; at++) {
        uint4 a = __ldg(row_at(rows, tile.first_query, tile.query_count, query) + at);
#pragma unroll
        for (int t = 0; t < BLOCK_TARGETS; t++) {
            uint4 b = __ldg(row_at(rows, tile.first_target, tile.target_count, first_target + t) + at);
            sums[t] += __popc(a.x ^ b.x) + __popc(a.y ^ b.y) + __popc(a.z ^ b.z) + __popc(a.w ^ b.w);
        }
    }
#pragma unroll
    for (int t = 0; t < BLOCK_TARGETS; t++)
        distances[query * LP_TILE_TARGETS + first_target + t] = sums[t];
}

#endif

__global__ static void __launch_bounds__(THREADS)
    compare_kernel(const uint4 *rows, lp_signature_tile tile, uint16_t *distances) {
    compare_warp(rows, tile, threadIdx.x / LP_WARP * WARP_QUERIES, blockIdx.x * BLOCK_TARGETS, distances);
}

static cudaError_t prepare(lp_gpu_signatures *gpu, const lp_signature *signatures, int64_t count) {
    const size_t row_size = sizeof signatures->coarse,
                 tiles_size = sizeof(uint16_t) * TILE_DISTANCES * gpu->threads;
    LP_TRY(cudaMalloc(&gpu->rows, count * row_size));
    LP_TRY(cudaMalloc(&gpu->device_distances, tiles_size));
    LP_TRY(cudaMallocHost(&gpu->host_distances, tiles_size));
    for (int i = 0; i < gpu->threads; i++)
        LP_TRY(cudaStreamCreateWithFlags(&gpu->streams[i], cudaStreamNonBlocking));
    LP_TRY(cudaMemcpy2DAsync(gpu->rows, row_size, signatures, sizeof *signatures, row_size, count,
                             cudaMemcpyHostToDevice, gpu->streams[0]));
    return cudaStreamSynchronize(gpu->streams[0]);
}

latchpipe_status lp_gpu_signatures_open(int device_index, const lp_signature *signatures, int64_t count,
                                        int threads, lp_gpu_signatures **result, latchpipe_error *error) {
    lp_gpu_signatures *gpu = *result = (lp_gpu_signatures *)calloc(1, sizeof *gpu);
    if (!gpu)
        return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
    gpu->device_index = device_index;
    gpu->threads = threads;
    lp_device device = {device_index};
    return lp_on_device(&device, error, [&] { return prepare(gpu, signatures, count); });
}

latchpipe_status lp_gpu_signatures_compare(lp_gpu_signatures *gpu, int rank, lp_signature_tile tile,
                                           const uint16_t **distances, latchpipe_error *error) {
    const size_t pitch = sizeof(uint16_t) * LP_TILE_TARGETS, start = (size_t)rank * TILE_DISTANCES;
    uint16_t *on_device = gpu->device_distances + start, *on_host = gpu->host_distances + start;
    cudaStream_t stream = gpu->streams[rank];
    const void *arguments[] = {&gpu->rows, &tile, &on_device};
    lp_device device = {gpu->device_index};
    *distances = on_host;
    return lp_on_device(&device, error, [&] {
        LP_TRY(lp_launch((const void *)compare_kernel,
                         (tile.target_count + BLOCK_TARGETS - 1) / BLOCK_TARGETS, THREADS, arguments,
                         stream));
        LP_TRY(cudaMemcpy2DAsync(on_host, pitch, on_device, pitch, sizeof(uint16_t) * tile.target_count,
                                 tile.query_count, cudaMemcpyDeviceToHost, stream));
        return cudaStreamSynchronize(stream);
    });
}

void lp_gpu_signatures_close(lp_gpu_signatures *gpu) {
    if (!gpu)
        return;
    lp_device device = {gpu->device_index};
    (void)lp_on_device(&device, NULL, [&] {
        for (int i = 0; i < gpu->threads && gpu->streams[i]; i++)
            (void)cudaStreamDestroy(gpu->streams[i]);
        (void)cudaFree(gpu->rows);
        (void)cudaFree(gpu->device_distances);
        return cudaFreeHost(gpu->host_distances);
    });
    free(gpu);
}
