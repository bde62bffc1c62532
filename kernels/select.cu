/* The kernel for detect/select.h. A block sorts each cell and tallies its grades. The last block then finds
 * the grade at which the shortlist is full, and from that how many peaks each cell gives. */
#include "kernels/cutoff.cuh"
#include "kernels/last_block.cuh"

enum {
    THREADS = 2 * LP_CELLS,
    SHARED_KEYS = 4096, /* a cell with more peaks is sorted in global memory */
};

/* A bitonic network whose exchanges all put the larger key first, so that it sorts any count. */
static __device__ __forceinline__ void sort_descending(uint64_t *keys, int count) {
    for (int half = 1; half < count; half *= 2) {
        for (int step = half; step > 0; step /= 2) {
            int flip = step == half ? 2 * half - 1 : step;
            for (int pair = threadIdx.x; pair < count; pair += THREADS) {
                int first = pair + (pair & -step), second = first ^ flip;
                if (first >= count)
                    break;
                uint64_t a = keys[first], b = second < count ? keys[second] : 0;
                if (a < b) {
                    keys[first] = b;
                    keys[second] = a;
                }
            }
            /* In steps of up to its own width, a warp keeps to the same keys. */
            if (step > LP_WARP || (step == 1 && 2 * half > LP_WARP))
                __syncthreads();
            else
                __syncwarp();
        }
    }
    __syncthreads();
}

/* Turns the cell's places into keys in `work`, which may be the cell's own memory, and leaves out the dropped
 * peaks. Returns how many remain. */
static __device__ __forceinline__ int make_keys(const lp_maps *maps, const lp_cell_terms *terms,
                                                const uint64_t *places, int count, uint64_t *work) {
    __shared__ int remaining;
    if (threadIdx.x == 0)
        remaining = 0;
    for (int first = 0; first < count; first += THREADS) {
        int i = first + threadIdx.x;
        uint32_t place = i < count ? (uint32_t)places[i] : 0;
        __syncthreads(); /* these places may now be overwritten */
        uint64_t key = i < count ? lp_key_of(maps, *terms, place) : 0;
        if (key != 0)
            work[atomicAdd(&remaining, 1)] = key;
    }
    __syncthreads();
    return remaining;
}

/* Leaves the cell's best keys in order, as many as a shortlist could take, and their number. */
static __device__ __forceinline__ void rank_cell(const lp_device_frame *frame, const lp_cell_terms *terms,
                                                 uint64_t *keys, int count, uint64_t *work) {
    count = make_keys(&frame->maps, terms, keys, count, work);
    sort_descending(work, count);
    count = lp_min(count, frame->shortlist_capacity);
    for (int rank = threadIdx.x; rank < count; rank += THREADS) {
        uint64_t key = keys[rank] = work[rank];
        atomicAdd(&frame->tallies->grades[lp_grade_of(key, rank)], 1);
    }
    if (threadIdx.x == 0)
        frame->tallies->counts[blockIdx.x].value = count;
}

/* How many of a cell's peaks have at least that grade. Each round tries several ranks, whose loads overlap.
 */
static __device__ int count_from_grade(const uint64_t *keys, int count, int grade) {
    enum { WAYS = 4 };
    int low = 0;
    while (low < count) {
        int step = lp_divide_up(count - low + 1, WAYS), passed = 0;
#pragma unroll
        for (int way = 1; way < WAYS; way++) {
            int rank = low + way * step - 1;
            uint64_t key = keys[lp_min(rank, count - 1)];
            passed += (rank < count) & (lp_grade_of(key, rank) >= grade);
        }
        low += passed * step;
        count = lp_min(count, low + step - 1);
    }
    return low;
}

/* Two neighbouring threads take a cell, and so share most loads. The first counts its peaks from the cutoff's
 * grade, and the second those above it. */
static __device__ __forceinline__ void fill_shortlist(const lp_device_frame *frame) {
    typedef lp_scan<THREADS> scan;
    __shared__ scan::TempStorage scratch[2];
    lp_tallies *tallies = frame->tallies;
    int cell = threadIdx.x / 2, second = threadIdx.x % 2, count = tallies->counts[cell].value;
    lp_cutoff last = lp_find_cutoff<THREADS>(tallies->grades, frame->shortlist_capacity);
    int reaching =
        count_from_grade(lp_cell_keys(frame->keys, &frame->maps.layout, cell), count, last.grade + second);
    int better = __shfl_down_sync(LP_ALL_LANES, reaching, 1);
    int tied = second ? 0 : reaching - better, tied_before, start, total;
    scan(scratch[0]).ExclusiveSum(tied, tied_before);
    int taken = second ? 0 : better + lp_clamp(last.remainder - tied_before, 0, tied);
    scan(scratch[1]).ExclusiveSum(taken, start, total);
    if (!second) {
        tallies->starts[cell] = start;
        tallies->counts[cell].value = 0;
    }
    if (threadIdx.x == 0)
        tallies->starts[LP_CELLS] = total;
    if (threadIdx.x == 0 && !frame->kept)
        *frame->results.count = total;
}

static __global__ void __launch_bounds__(THREADS, 2)
    select_kernel(const __grid_constant__ lp_device_frame frame) {
    __shared__ uint64_t work[SHARED_KEYS];
    __shared__ lp_cell_terms terms; /* read only after a barrier in make_keys */
    int count = frame.tallies->counts[blockIdx.x].value;
    if (threadIdx.x == 0)
        terms = lp_cell_terms_of(&frame.maps, blockIdx.x);
    uint64_t *keys = lp_cell_keys(frame.keys, &frame.maps.layout, blockIdx.x);
    if (count <= SHARED_KEYS)
        rank_cell(&frame, &terms, keys, count, work);
    else
        rank_cell(&frame, &terms, keys, count, keys);
    if (lp_is_last_block(frame.tallies))
        fill_shortlist(&frame);
}

void lp_graph_select(lp_graph *graph, const lp_device_frame *frame, const lp_config *) {
    const void *arguments[] = {frame};
    lp_graph_kernel(graph, (const void *)select_kernel, LP_CELLS, THREADS, 0, arguments);
}
