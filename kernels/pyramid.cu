/* The kernel for detect/pyramid.h. A thread makes four pixels of a row, from four words in each of six rows.
 */
#include "detect/pyramid.h"
#include "kernels/frame.cuh"
#include "kernels/row_words.cuh"

enum { WORDS = 4, THREADS = 256, TAIL_THREADS = 1024, TAIL_ITEMS = 2 * TAIL_THREADS };

/* The weights of one input word's bytes in one of the four pixels. Word 1 starts at the first pixel's 2i. */
static __device__ __forceinline__ uint32_t weights_of(int row, int word, int pixel) {
    uint32_t weights = 0;
    for (int i = 0; i < 4; i++) {
        int tap = 4 * (word - 1) + i - 2 * pixel + LP_HALVE_BEFORE;
        if (tap >= 0 && tap < LP_HALVE_TAPS)
            weights |= (uint32_t)(lp_halve_tap(tap) * lp_halve_tap(row)) << 8 * i;
    }
    return weights;
}

static __device__ void halve_four(lp_plane from, lp_plane to, lp_gain gain, int x, int y) {
    uint32_t sums[4] = {}, pixels = 0;
#pragma unroll
    for (int word = 0; word < WORDS; word++) {
        lp_row_word where = lp_row_word_at(2 * x + 4 * (word - 1), from.width);
#pragma unroll
        for (int row = 0; row < LP_HALVE_TAPS; row++) {
            int offset = lp_clamp(2 * y + row - LP_HALVE_BEFORE, 0, from.height - 1) * (int)from.pitch;
            uint32_t bytes = lp_clamp_word(lp_load_word(from.pixels + offset, where), where);
#pragma unroll
            for (int pixel = 0; pixel < 4; pixel++)
                if (weights_of(row, word, pixel))
                    sums[pixel] = __dp4a(bytes, weights_of(row, word, pixel), sums[pixel]);
        }
    }
    for (int pixel = 0; pixel < 4; pixel++)
        pixels |= (uint32_t)lp_halve_round(sums[pixel], gain) << 8 * pixel;
    *(uint32_t *)(to.pixels + y * to.pitch + x) = pixels;
}

LP_SHARED int items_of(const lp_level *level) {
    return lp_divide_up(level->width, 4) * level->height;
}

/* Makes the levels from `first` to before `end`. More than one takes a launch of a single block. */
static __global__ void __launch_bounds__(TAIL_THREADS)
    halve_kernel(const __grid_constant__ lp_layout layout, const lp_statistics *statistics, uint8_t *pyramid,
                 int first, int end) {
    lp_gain first_gain = lp_gain_of(statistics->totals);
    for (int index = first; index < end; index++) {
        const lp_level *level = &layout.level[index];
        lp_gain gain = index == 1 ? first_gain : lp_gain{0, 0};
        int across = lp_divide_up(level->width, 4);
        for (int item = blockIdx.x * blockDim.x + threadIdx.x; item < items_of(level);
             item += gridDim.x * blockDim.x)
            halve_four(lp_plane_of(pyramid, level - 1), lp_plane_of(pyramid, level), gain, item % across * 4,
                       item / across);
        __syncthreads();
    }
}

void lp_graph_pyramid(lp_graph *graph, const lp_device_frame *frame, const lp_config *) {
    const lp_layout *layout = &frame->maps.layout;
    for (int first = 1, end; first < layout->levels; first = end) {
        int items = items_of(&layout->level[first]);
        bool tail = items <= TAIL_ITEMS;
        end = tail ? layout->levels : first + 1;
        const void *arguments[] = {layout, &frame->maps.statistics, &frame->pyramid, &first, &end};
        lp_graph_kernel(graph, (const void *)halve_kernel, tail ? 1 : lp_divide_up(items, THREADS),
                        tail ? TAIL_THREADS : THREADS, 0, arguments);
    }
}
