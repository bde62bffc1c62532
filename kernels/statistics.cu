/* The kernel for detect/statistics.h. A block is one warp, which either samples a cell or finds the range of
 * a share of the rows. */
#include "kernels/frame.cuh"

enum { RUN_LANES = LP_WARP / LP_CELL_RUNS };

/* As in lp_statistics, for each byte of a word. */
typedef struct byte_range {
    uint32_t brightest, darkness;
} byte_range;

static __device__ __forceinline__ void widen(byte_range *range, uint32_t word) {
    range->brightest = __vmaxu4(range->brightest, word);
    range->darkness = __vmaxu4(range->darkness, ~word);
}

/* The greatest byte of the warp's words. */
static __device__ __forceinline__ int greatest_byte(uint32_t word) {
    word = __vmaxu4(word, word >> 16);
    int value = __vmaxu4(word, word >> 8) & UINT8_MAX;
    for (int distance = 1; distance < LP_WARP; distance *= 2)
        value = lp_max(value, __shfl_xor_sync(LP_ALL_LANES, value, distance));
    return value;
}

static __device__ __forceinline__ void scan_rows(lp_plane image, byte_range *range) {
    int lane = threadIdx.x, vectors = image.width / sizeof(uint4);
    for (int y = blockIdx.x; y < image.height; y += LP_CELLS) {
        const uint8_t *row = image.pixels + y * image.pitch;
        widen(range, row[lp_max(image.width - 1 - lane, 0)] * 0x01010101u); /* past the last whole vector */
#pragma unroll 4
        for (int i = lane; i < vectors; i += LP_WARP) {
            uint4 words = ((const uint4 *)row)[i];
            widen(range, words.x);
            widen(range, words.y);
            widen(range, words.z);
            widen(range, words.w);
        }
    }
}

/* In most frames, a few scattered pixels show that the range is too wide for any gain. */
static __device__ __forceinline__ byte_range scattered_range(lp_plane image) {
    enum { ROWS = 4, SPOTS = ROWS * LP_WARP, COLUMN_STEP = 49 };
    byte_range range = {0, 0};
    for (int spot = threadIdx.x; spot < SPOTS; spot += LP_WARP) {
        int x = spot * COLUMN_STEP % SPOTS * image.width / SPOTS, y = spot * image.height / SPOTS;
        widen(&range, image.pixels[y * image.pitch + x] * 0x01010101u);
    }
    return range;
}

static __device__ __forceinline__ void measure_cell(const lp_maps *maps) {
    int cell = blockIdx.x, lane = threadIdx.x, noise = 0, brightness = 0, of_runs[LP_CELL_RUNS];
    const uint8_t *start = lp_run_start(&maps->layout, maps->image, cell, lane / RUN_LANES);
#pragma unroll
    for (int first = 0; first < LP_RUN_LENGTH; first += RUN_LANES) {
        int step = first + lane % RUN_LANES;
        const uint8_t *block = start + lp_min(step, LP_RUN_LENGTH - 1); /* no branch, so the loads overlap */
        noise += (step < LP_RUN_LENGTH) * lp_noise_sample(block, maps->image.pitch);
        brightness += (step < LP_RUN_LENGTH) * lp_brightness_sample(block, maps->image.pitch);
    }
    for (int distance = 1; distance < LP_WARP; distance *= 2)
        noise += __shfl_xor_sync(LP_ALL_LANES, noise, distance);
    for (int distance = 1; distance < RUN_LANES; distance *= 2)
        brightness += __shfl_xor_sync(LP_ALL_LANES, brightness, distance);
    for (int run = 0; run < LP_CELL_RUNS; run++)
        of_runs[run] = __shfl_sync(LP_ALL_LANES, brightness, run * RUN_LANES);
    if (lane == 0) {
        maps->statistics->noise[cell] = noise;
        atomicAdd(&maps->statistics->totals.roughness, lp_roughness_of(noise));
        atomicAdd(&maps->statistics->totals.contrast, lp_cell_contrast(of_runs));
    }
}

static __device__ __forceinline__ void measure_range(const lp_maps *maps) {
    byte_range range = scattered_range(maps->image);
    int brightest = greatest_byte(range.brightest), darkness = greatest_byte(range.darkness);
    if (lp_gain_bits(brightest + darkness - UINT8_MAX) > 0) {
        scan_rows(maps->image, &range);
        brightest = greatest_byte(range.brightest);
        darkness = greatest_byte(range.darkness);
    } else if (blockIdx.x > 0) {
        return;
    }
    if (threadIdx.x == 0) {
        atomicMax(&maps->statistics->totals.brightest, brightest);
        atomicMax(&maps->statistics->totals.darkness, darkness);
    }
}

static __global__ void __launch_bounds__(LP_WARP) statistics_kernel(const __grid_constant__ lp_maps maps) {
    if (blockIdx.y == 0)
        measure_range(&maps);
    else if (maps.layout.octaves > 0)
        measure_cell(&maps);
}

void lp_graph_statistics(lp_graph *graph, const lp_device_frame *frame, const lp_config *) {
    const void *arguments[] = {&frame->maps};
    lp_graph_kernel(graph, (const void *)statistics_kernel, dim3(LP_CELLS, 2), LP_WARP, 0, arguments);
}
