/* The kernels for detect/shape.h and detect/user_keypoints.h. A warp takes a keypoint. The last block then
 * gives the budget to the best of the shortlist. */
#include "detect/user_keypoints.h"
#include "kernels/cutoff.cuh"
#include "kernels/last_block.cuh"
#include "kernels/runtime/texture.cuh"

#include <cub/warp/warp_reduce.cuh>

enum {
    WARPS = 4,
    THREADS = WARPS * LP_WARP,
    RESIDENT_BLOCKS = 8, /* on a multiprocessor: fewer registers each leave room for other frames */
    MAX_BLOCKS = 4096,
    TILE_WIDTH = 8,
    TILE_HEIGHT = LP_WARP / TILE_WIDTH,
};

typedef cub::WarpReduce<int> warp_reduce;

typedef struct warp_memory {
    uint8_t probe[LP_PROBE_SAMPLES];
    warp_reduce::TempStorage scratch;
} warp_memory;

static __device__ __forceinline__ int warp_sum(warp_memory *memory, int value) {
    return __shfl_sync(LP_ALL_LANES, warp_reduce(memory->scratch).Sum(value), 0);
}

static __device__ __forceinline__ lp_peak peak_at(const lp_device_frame *frame, int index, int lane) {
    const int *starts = frame->tallies->starts;
    int cell = -1;
#pragma unroll
    for (int first = 0; first < LP_CELLS; first += LP_WARP)
        cell += __popc(__ballot_sync(LP_ALL_LANES, starts[first + lane] <= index));
    int rank = index - starts[cell];
    return lp_refine(&frame->maps, lp_cell_keys(frame->keys, &frame->maps.layout, cell)[rank], rank);
}

/* A running sum of lp_dot. Channels are split into their low and high bytes, since one instruction multiplies
 * two bytes by two weights and adds both. */
typedef struct split_sum {
    int32_t low, high;
} split_sum;

static __device__ __forceinline__ void add_dot(split_sum *sum, lp_pair channels, lp_pair weights) {
    const uint32_t low_bytes_first = 0x3120;
    uint32_t bytes = __byte_perm(channels.word, 0, low_bytes_first);
    /* The low bytes are unsigned, and no intrinsic mixes those with signed weights. */
    asm("dp2a.lo.s32.u32 %0, %1, %2, %0;" : "+r"(sum->low) : "r"(weights.word), "r"(bytes));
    sum->high = __dp2a_hi(weights.word, (int)bytes, sum->high);
}

/* Takes a probe, and its readings from `first` to before `end`. */
static __device__ __forceinline__ void take_readings(const lp_device_frame *frame, lp_peak peak, float scale,
                                                     int first, int end, warp_memory *memory, int32_t *sums) {
    const lp_shape_model *model = &frame->model->shape;
    lp_grid grid = lp_grid_of(peak, lp_plain_shape(scale));
    cudaTextureObject_t texture = frame->textures[grid.level];
    uint8_t *probe = memory->probe;
    int lane = threadIdx.x % LP_WARP;
    __syncwarp();
#pragma unroll
    for (int y = 0; y < LP_PROBE_SIDE; y += TILE_HEIGHT) {
#pragma unroll
        for (int x = 0; x < LP_PROBE_SIDE; x += TILE_WIDTH) {
            int i = (y + lane / TILE_WIDTH) * LP_PROBE_SIDE + x + lane % TILE_WIDTH;
            probe[i] = lp_fetched_sample(lp_fetch_point(texture, &grid, model->probe[i]));
        }
    }
    __syncwarp();

    int x = lane % LP_CORE_SIDE, y = lane / LP_CORE_SIDE;
    int core = y < LP_CORE_SIDE ? lp_core_weight(x, y) * probe[LP_CORE_START + y * LP_PROBE_SIDE + x] : 0;
    int sign = warp_sum(memory, core) < 0 ? -1 : 1;
    split_sum parts[LP_READINGS] = {};
#pragma unroll
    for (int start = 0; start < LP_SITES; start += LP_WARP) {
        int site = start + lane;
        const uint8_t *sample = probe + LP_FIRST_SITE + site;
        lp_channels channels = lp_channels_of(sign * (sample[1] - sample[-1]),
                                              sign * (sample[LP_PROBE_SIDE] - sample[-LP_PROBE_SIDE]));
#pragma unroll
        for (int reading = first; reading < end; reading++)
#pragma unroll
            for (int pair = 0; pair < LP_CHANNEL_PAIRS; pair++)
                if (lp_reading_uses(reading, pair))
                    add_dot(&parts[reading], channels.pairs[pair], model->weights[reading][pair][site]);
    }
#pragma unroll
    for (int reading = first; reading < end; reading++)
        sums[reading] = warp_sum(memory, parts[reading].low + parts[reading].high * 256);
}

static __device__ __forceinline__ float warp_max(float value) {
    for (int distance = 1; distance < LP_WARP; distance *= 2)
        value = fmaxf(value, __shfl_xor_sync(LP_ALL_LANES, value, distance));
    return value;
}

/* A lane scores a direction. */
static __device__ __forceinline__ void choose_angle(const lp_shape_model *model, const int32_t *sums,
                                                    lp_peak peak, lp_shape *shape) {
    int lane = threadIdx.x % LP_WARP;
    static_assert(LP_DIRECTIONS == (int)LP_WARP, "a lane for each direction");
    lp_complex harmonics[LP_HARMONICS];
    lp_harmonics_from(model, sums, harmonics);
    float score = lp_direction_score(model, harmonics, lane), top = warp_max(score);
    int best = __ffs(__ballot_sync(LP_ALL_LANES, score == top)) - 1;
    float rival = warp_max(lp_is_rival_direction(best, lane) ? score : -INFINITY);
    lp_rate_shape(model, sums, peak, top, rival, shape);
    shape->turns = lp_turns_near(best, __shfl_sync(LP_ALL_LANES, score, best + LP_WARP - 1), top,
                                 __shfl_sync(LP_ALL_LANES, score, best + 1));
}

static __device__ __forceinline__ void find_angle(const lp_device_frame *frame, lp_peak peak,
                                                  warp_memory *memory, lp_shape *shape) {
    int32_t sums[LP_READINGS];
    take_readings(frame, peak, shape->scale, LP_READ_CONTRAST, LP_READINGS, memory, sums);
    shape->stretch = lp_stretch_from(&frame->model->shape, sums);
    choose_angle(&frame->model->shape, sums, peak, shape);
}

/* Lists and counts the peaks that get the budget. One scan counts the better and the tied grades before each
 * thread's share, in the two halves of a word. */
static __device__ __forceinline__ void keep_best(const lp_device_frame *frame, int count) {
    enum { BETTER = 1, TIED = 1 << 16, EACH = 20 };
    __shared__ lp_scan<THREADS>::TempStorage scratch;
    lp_cutoff last = lp_find_cutoff<THREADS>(frame->tallies->grades, frame->capacity);
    int better = 0, tied = 0;
    for (int round = 0; round < count; round += THREADS * EACH) {
        int first = round + threadIdx.x * EACH, own = 0, before, total;
        alignas(int4) int grades[EACH] = {};
        for (int i = 0; i < EACH; i += 4) /* the array is padded, so the last four may pass its end */
            if (first + i < count)
                *(int4 *)&grades[i] = *(const int4 *)&frame->final_grades[first + i];
        for (int i = 0; i < EACH; i++) {
            grades[i] = first + i < count ? grades[i] : INT_MIN;
            own += (grades[i] > last.grade) * BETTER + (grades[i] == last.grade) * TIED;
        }
        lp_scan<THREADS>(scratch).ExclusiveSum(own, before, total);
        int ties = tied + before / TIED, row = better + before % TIED + lp_min(ties, last.remainder);
        for (int i = 0; i < EACH; i++)
            if (grades[i] > last.grade || (grades[i] == last.grade && ties++ < last.remainder))
                frame->kept[row++] = first + i;
        better += total % TIED;
        tied += total / TIED;
        __syncthreads();
    }
    if (threadIdx.x == 0)
        *frame->results.count = frame->tallies->starts[LP_CELLS] = better + lp_min(tied, last.remainder);
}

static __global__ void __launch_bounds__(THREADS, RESIDENT_BLOCKS)
    shape_kernel(const __grid_constant__ lp_device_frame frame, bool upright) {
    __shared__ warp_memory memories[WARPS];
    int warp = lp_warp_in_block(), lane = threadIdx.x % LP_WARP, count = frame.tallies->starts[LP_CELLS];
    const lp_shape_model *model = &frame.model->shape;
    for (int index = blockIdx.x * WARPS + warp; index < count; index += gridDim.x * WARPS) {
        lp_peak peak = peak_at(&frame, index, lane);
        int32_t sums[LP_READINGS];
        take_readings(&frame, peak, 1, LP_READ_SCALE, LP_READ_CONTRAST + 1, &memories[warp], sums);
        lp_shape shape = lp_plain_shape(lp_scale_from(model, sums));
        if (!upright)
            find_angle(&frame, peak, &memories[warp], &shape);
        if (lane == 0) {
            frame.grids[index] = lp_grid_of(peak, shape);
            frame.keypoints[index] = lp_keypoint_of(&frame.maps.layout, peak, shape);
        }
        if (lane == 0 && frame.kept) {
            int grade = frame.final_grades[index] = lp_final_grade(
                model, frame.maps.statistics->totals, count == frame.shortlist_capacity, peak, shape);
            if (grade != LP_REJECTED)
                atomicAdd(&frame.tallies->grades[grade], 1);
        }
    }
    if (frame.kept && lp_is_last_block(frame.tallies))
        keep_best(&frame, count);
}

static __global__ void __launch_bounds__(THREADS, 4)
    user_shape_kernel(const __grid_constant__ lp_device_frame frame, bool upright) {
    __shared__ warp_memory memories[WARPS];
    int warp = lp_warp_in_block(), count = frame.tallies->starts[LP_CELLS];
    const lp_layout *layout = &frame.maps.layout;
    for (int index = blockIdx.x * WARPS + warp; index < count; index += gridDim.x * WARPS) {
        latchpipe_keypoint keypoint = frame.keypoints[index];
        lp_peak peak = lp_user_peak(layout, keypoint);
        lp_shape shape = lp_plain_shape(lp_user_scale(layout, keypoint));
        if (!upright)
            find_angle(&frame, peak, &memories[warp], &shape);
        __syncwarp(); /* every lane has read the keypoint */
        if (threadIdx.x % LP_WARP == 0) {
            lp_complete_user_keypoint(layout, upright, &keypoint, &shape);
            frame.grids[index] = lp_grid_of(peak, shape);
            frame.keypoints[index] = keypoint;
        }
    }
}

static void graph_warps(lp_graph *graph, const void *kernel, const lp_device_frame *frame,
                        const lp_config *config) {
    const void *arguments[] = {frame, &config->upright};
    lp_graph_kernel(graph, kernel, lp_min(lp_divide_up(frame->shortlist_capacity, WARPS), MAX_BLOCKS),
                    THREADS, 0, arguments);
}

void lp_graph_shape(lp_graph *graph, const lp_device_frame *frame, const lp_config *config) {
    graph_warps(graph, (const void *)shape_kernel, frame, config);
}

void lp_graph_user_shapes(lp_graph *graph, const lp_device_frame *frame, const lp_config *config) {
    graph_warps(graph, (const void *)user_shape_kernel, frame, config);
}
