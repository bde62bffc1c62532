/* The kernels for detect/select.h. A block sorts each cell and tallies its grades. One block then finds the
 * grade at which the budget runs out, and from that how many keypoints each cell gives. */
#include "kernels/frame.cuh"

#include <cub/block/block_reduce.cuh>
#include <cub/block/block_scan.cuh>

enum {
    RANK_THREADS = 256,
    SHARED_KEYS = 5120, /* a cell with more peaks is sorted in global memory */
    PICK_THREADS = 2 * LP_CELLS,
    GRADES_EACH = LP_GRADES / PICK_THREADS,
};

/* A bitonic network whose exchanges all put the larger key first, so that it sorts any count. */
static __device__ __forceinline__ void sort_descending(uint64_t *keys, int count) {
    for (int half = 1; half < count; half *= 2) {
        for (int step = half; step > 0; step /= 2) {
            int flip = step == half ? 2 * half - 1 : step;
            for (int pair = threadIdx.x; pair < count; pair += RANK_THREADS) {
                int first = pair + (pair & -step), second = first ^ flip;
                if (first >= count)
                    break;
                uint64_t a = keys[first], b = second < count ? keys[second] : 0;
                if (a < b) {
                    keys[first] = b;
                    keys[second] = a;
                }
            }
            __syncthreads();
        }
    }
}

/* Leaves the cell's keys in order, with the dropped peaks last. `work` may be the cell's own memory. */
static __device__ __forceinline__ void rank_cell(const lp_device_frame *frame, uint64_t *keys, uint64_t *work,
                                                 int count, int noise_floor) {
    for (int i = threadIdx.x; i < count; i += RANK_THREADS)
        work[i] = lp_key_of(&frame->maps, (uint32_t)keys[i], noise_floor);
    __syncthreads();
    sort_descending(work, count);
    for (int rank = threadIdx.x; rank < count; rank += RANK_THREADS) {
        uint64_t key = keys[rank] = work[rank];
        if (key != 0 && rank < frame->capacity)
            atomicAdd(&frame->tallies->grades[lp_grade_of(key, rank)], 1);
    }
}

static __global__ void __launch_bounds__(RANK_THREADS)
    rank_kernel(const __grid_constant__ lp_device_frame frame) {
    typedef cub::BlockReduce<int, RANK_THREADS> reduce;
    __shared__ reduce::TempStorage scratch;
    __shared__ uint64_t work[SHARED_KEYS];
    __shared__ int noise_floor;
    int cell = blockIdx.x, count = frame.tallies->counts[cell].value, sample = 0;
    if (threadIdx.x < LP_NOISE_SAMPLES)
        sample = lp_noise_sample(&frame.maps, cell, threadIdx.x / LP_NOISE_RUN, threadIdx.x % LP_NOISE_RUN);
    int sum = reduce(scratch).Sum(sample);
    if (threadIdx.x == 0)
        noise_floor = lp_noise_floor(sum);
    __syncthreads();

    uint64_t *keys = lp_cell_keys(frame.keys, &frame.maps.layout, cell);
    if (count <= SHARED_KEYS)
        rank_cell(&frame, keys, work, count, noise_floor);
    else
        rank_cell(&frame, keys, keys, count, noise_floor);
}

/* How many of a cell's peaks have at least that grade. Each round tries several ranks, whose loads overlap.
 */
static __device__ int count_from_grade(const uint64_t *keys, int count, int grade) {
    enum { WAYS = 8 };
    int low = 0;
    while (low < count) {
        int step = lp_divide_up(count - low, WAYS), passed = 0;
#pragma unroll
        for (int way = 1; way <= WAYS; way++) {
            int rank = low + way * step - 1;
            uint64_t key = rank < count ? keys[rank] : 0;
            passed += key != 0 && lp_grade_of(key, rank) >= grade;
        }
        low += passed * step;
        count = lp_min(count, low + step - 1);
    }
    return low;
}

static __global__ void __launch_bounds__(PICK_THREADS)
    pick_kernel(const __grid_constant__ lp_device_frame frame) {
    static_assert(LP_GRADES % PICK_THREADS == 0, "each thread takes as many grades");
    typedef cub::BlockScan<int, PICK_THREADS> scan;
    __shared__ scan::TempStorage scratch[3];
    __shared__ int last_grade; /* the grade at which the budget runs out */
    __shared__ int remainder;  /* the keypoints that the better grades leave for it */
    __shared__ int reaching[2][LP_CELLS];
    lp_tallies *tallies = frame.tallies;
    int cell = threadIdx.x % LP_CELLS, count = tallies->counts[cell].value;
    if (threadIdx.x == 0)
        last_grade = -1, remainder = 0;

    int tally[GRADES_EACH], better[GRADES_EACH], top = LP_GRADES - 1 - threadIdx.x * GRADES_EACH;
    for (int i = 0; i < GRADES_EACH; i++)
        tally[i] = tallies->grades[top - i];
    scan(scratch[0]).ExclusiveSum(tally, better);
    __syncthreads();
    for (int i = 0; i < GRADES_EACH; i++) {
        tallies->grades[top - i] = 0;
        if (better[i] < frame.capacity && better[i] + tally[i] >= frame.capacity)
            last_grade = top - i, remainder = frame.capacity - better[i];
    }
    __syncthreads();

    int above = threadIdx.x / LP_CELLS;
    reaching[above][cell] = count_from_grade(lp_cell_keys(frame.keys, &frame.maps.layout, cell),
                                             lp_min(count, frame.capacity), last_grade + above);
    __syncthreads();
    int tied = above ? 0 : reaching[0][cell] - reaching[1][cell], tied_before, start;
    scan(scratch[1]).ExclusiveSum(tied, tied_before);
    int taken = above ? 0 : reaching[1][cell] + lp_clamp(remainder - tied_before, 0, tied);
    scan(scratch[2]).ExclusiveSum(taken, start);
    if (threadIdx.x <= LP_CELLS)
        tallies->starts[threadIdx.x] = start;
    if (threadIdx.x == LP_CELLS)
        *frame.results.count = start;
    tallies->counts[cell].value = 0;
}

void lp_graph_select(lp_graph *graph, const lp_device_frame *frame, const lp_config *) {
    const void *arguments[] = {frame};
    if (frame->maps.layout.octaves > 0)
        lp_graph_kernel(graph, (const void *)rank_kernel, LP_CELLS, RANK_THREADS, 0, arguments);
    lp_graph_kernel(graph, (const void *)pick_kernel, 1, PICK_THREADS, 0, arguments);
}
