/* The kernels for detect/select.h. A block sorts each cell and tallies its grades. One block then finds the
 * grade at which the shortlist is full, and from that how many peaks each cell gives. Once those are
 * shaped, one block does the same with their final grades. */
#include "kernels/frame.cuh"

#include <cub/block/block_scan.cuh>

enum {
    RANK_THREADS = 256,
    SHARED_KEYS = 5120, /* a cell with more peaks is sorted in global memory */
    PICK_THREADS = 2 * LP_CELLS,
    GRADES_EACH = LP_GRADES / PICK_THREADS,
    KEPT_EACH = 8, /* a thread's share of the shortlist in one round */
};

typedef cub::BlockScan<int, PICK_THREADS> scan;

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
                                                 int count, lp_cell_terms terms) {
    for (int i = threadIdx.x; i < count; i += RANK_THREADS)
        work[i] = lp_key_of(&frame->maps, terms, (uint32_t)keys[i]);
    __syncthreads();
    sort_descending(work, count);
    for (int rank = threadIdx.x; rank < count; rank += RANK_THREADS) {
        uint64_t key = keys[rank] = work[rank];
        if (key != 0 && rank < frame->shortlist_capacity)
            atomicAdd(&frame->tallies->grades[lp_grade_of(key, rank)], 1);
    }
}

static __global__ void __launch_bounds__(RANK_THREADS)
    rank_kernel(const __grid_constant__ lp_device_frame frame) {
    __shared__ uint64_t work[SHARED_KEYS];
    __shared__ lp_cell_terms terms;
    int cell = blockIdx.x, count = frame.tallies->counts[cell].value;
    if (threadIdx.x == 0)
        terms = lp_cell_terms_of(&frame.maps, cell);
    __syncthreads();
    uint64_t *keys = lp_cell_keys(frame.keys, &frame.maps.layout, cell);
    if (count <= SHARED_KEYS)
        rank_cell(&frame, keys, work, count, terms);
    else
        rank_cell(&frame, keys, keys, count, terms);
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

typedef struct cutoff {
    int grade;     /* at which the places run out; -1 if they do not */
    int remainder; /* the places that the better grades leave for it */
} cutoff;

/* Hands out `places` by the tallied grades, and clears those. */
static __device__ __forceinline__ cutoff find_cutoff(int *grades, int places) {
    static_assert(LP_GRADES % PICK_THREADS == 0, "each thread takes as many grades");
    __shared__ scan::TempStorage scratch;
    __shared__ cutoff found;
    if (threadIdx.x == 0)
        found = {-1, 0};
    int tally[GRADES_EACH], better[GRADES_EACH], top = LP_GRADES - 1 - threadIdx.x * GRADES_EACH;
    for (int i = 0; i < GRADES_EACH; i++)
        tally[i] = grades[top - i];
    scan(scratch).ExclusiveSum(tally, better);
    __syncthreads();
    for (int i = 0; i < GRADES_EACH; i++) {
        grades[top - i] = 0;
        if (better[i] < places && better[i] + tally[i] >= places)
            found = {top - i, places - better[i]};
    }
    __syncthreads();
    return found;
}

static __global__ void __launch_bounds__(PICK_THREADS)
    pick_kernel(const __grid_constant__ lp_device_frame frame) {
    __shared__ scan::TempStorage scratch[2];
    __shared__ int reaching[2][LP_CELLS];
    const lp_layout *layout = &frame.maps.layout;
    lp_tallies *tallies = frame.tallies;
    int cell = threadIdx.x % LP_CELLS, count = tallies->counts[cell].value;
    cutoff last = find_cutoff(tallies->grades, frame.shortlist_capacity);

    int above = threadIdx.x / LP_CELLS;
    reaching[above][cell] = count_from_grade(lp_cell_keys(frame.keys, layout, cell),
                                             lp_min(count, frame.shortlist_capacity), last.grade + above);
    __syncthreads();
    int tied = above ? 0 : reaching[0][cell] - reaching[1][cell], tied_before, start;
    scan(scratch[0]).ExclusiveSum(tied, tied_before);
    int taken = above ? 0 : reaching[1][cell] + lp_clamp(last.remainder - tied_before, 0, tied);
    scan(scratch[1]).ExclusiveSum(taken, start);
    if (threadIdx.x <= LP_CELLS)
        tallies->starts[threadIdx.x] = start;
    if (threadIdx.x == LP_CELLS)
        *frame.results.count = lp_min(start, frame.capacity);
    tallies->counts[cell].value = 0;
}

/* One scan counts the better and the tied grades before each peak, in the two halves of a word. */
static __global__ void __launch_bounds__(PICK_THREADS)
    keep_kernel(const __grid_constant__ lp_device_frame frame) {
    enum { BETTER = 1, TIED = 1 << 16 };
    __shared__ scan::TempStorage scratch;
    int count = frame.tallies->starts[LP_CELLS], better = 0, tied = 0;
    cutoff last = find_cutoff(frame.tallies->grades, frame.capacity);
    for (int round = 0; round < count; round += PICK_THREADS * KEPT_EACH) {
        int first = round + threadIdx.x * KEPT_EACH, kinds[KEPT_EACH], before[KEPT_EACH], total;
        for (int i = 0; i < KEPT_EACH; i++) {
            int grade = first + i < count ? frame.final_grades[first + i] : INT_MIN;
            kinds[i] = (grade > last.grade) * BETTER + (grade == last.grade) * TIED;
        }
        scan(scratch).ExclusiveSum(kinds, before, total);
        for (int i = 0; i < KEPT_EACH; i++) {
            int tied_before = tied + before[i] / TIED;
            if (kinds[i] == BETTER || (kinds[i] == TIED && tied_before < last.remainder))
                frame.kept[better + before[i] % TIED + lp_min(tied_before, last.remainder)] = first + i;
        }
        better += total % TIED;
        tied += total / TIED;
        __syncthreads();
    }
}

void lp_graph_keep(lp_graph *graph, const lp_device_frame *frame, const lp_config *) {
    const void *arguments[] = {frame};
    if (frame->kept)
        lp_graph_kernel(graph, (const void *)keep_kernel, 1, PICK_THREADS, 0, arguments);
}

void lp_graph_select(lp_graph *graph, const lp_device_frame *frame, const lp_config *) {
    const void *arguments[] = {frame};
    if (frame->maps.layout.octaves > 0)
        lp_graph_kernel(graph, (const void *)rank_kernel, LP_CELLS, RANK_THREADS, 0, arguments);
    lp_graph_kernel(graph, (const void *)pick_kernel, 1, PICK_THREADS, 0, arguments);
}
