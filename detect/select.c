/* The CPU's loops for detect/select.h. Each cell is a heap, and a heap of the cells' best peaks merges them,
 * so only the selected peaks are ever sorted. */
#include "detect/select.h"

#include "detect/cpu/loops.h"

static void sift_down(uint64_t *heap, int count, int at) {
    uint64_t key = heap[at];
    for (int child = 2 * at + 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && heap[child + 1] > heap[child];
        if (heap[child] <= key)
            break;
        heap[at] = heap[child];
    }
    heap[at] = key;
}

static void make_heap(uint64_t *heap, int count) {
    for (int at = count / 2 - 1; at >= 0; at--)
        sift_down(heap, count, at);
}

/* Moves the largest key to the place that the heap gives up. */
static void pop(uint64_t *heap, int count) {
    uint64_t largest = heap[0];
    heap[0] = heap[count - 1];
    sift_down(heap, count - 1, 0);
    heap[count - 1] = largest;
}

/* What a cell offers next: the grade, then the cell counted backward. */
static uint64_t offer(uint64_t key, int rank, int cell) {
    return (uint64_t)lp_grade_of(key, rank) * LP_CELLS + (LP_CELLS - 1 - cell);
}

int LP_ISA(lp_select)(const lp_maps *maps, lp_cells cells, int grade, int wanted, lp_peak *peaks) {
    uint64_t offers[LP_CELLS];
    int taken[LP_CELLS] = {0}, offer_count = 0, count = 0;
    for (int cell = 0; cell < LP_CELLS; cell++) {
        uint64_t *keys = lp_cell_keys(cells.keys, &maps->layout, cell);
        make_heap(keys, cells.counts[cell]);
        if (cells.counts[cell] > 0)
            offers[offer_count++] = offer(keys[0], 0, cell);
    }
    make_heap(offers, offer_count);

    for (; wanted > 0 && offer_count > 0 && offers[0] >= (uint64_t)grade * LP_CELLS; wanted--) {
        int cell = LP_CELLS - 1 - (int)(offers[0] % LP_CELLS);
        uint64_t *keys = lp_cell_keys(cells.keys, &maps->layout, cell);
        pop(keys, cells.counts[cell] - taken[cell]++);
        bool more = taken[cell] < cells.counts[cell];
        offers[0] = more ? offer(keys[0], taken[cell], cell) : offers[--offer_count];
        sift_down(offers, offer_count, 0);
    }

    for (int cell = 0; cell < LP_CELLS; cell++) {
        const uint64_t *keys = lp_cell_keys(cells.keys, &maps->layout, cell);
        for (int rank = 0; rank < taken[cell]; rank++)
            peaks[count++] = lp_refine(maps, keys[cells.counts[cell] - 1 - rank], rank);
    }
    return count;
}
