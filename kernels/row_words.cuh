/* Rows of a level, read four pixels at a time, with the border repeated outward and no branch for it. */
#ifndef LATCHPIPE_KERNELS_ROW_WORDS_CUH
#define LATCHPIPE_KERNELS_ROW_WORDS_CUH

#include "detect/layout.h"

/* How to read the four pixels from one column, a multiple of 4, in any row. */
typedef struct lp_row_word {
    int offset;
    uint32_t order; /* of the bytes, for __byte_perm */
} lp_row_word;

static __device__ __forceinline__ lp_row_word lp_row_word_at(int x, int width) {
    lp_row_word word = {lp_clamp(x, 0, width - 1) & ~3, 0};
    for (int i = 0; i < 4; i++)
        word.order |= (lp_clamp(x + i, 0, width - 1) & 3) << 4 * i;
    return word;
}

/* `row` is the index of its first pixel. An unsigned index from a pointer that all lanes share needs no
 * 64-bit arithmetic. */
static __device__ __forceinline__ uint32_t lp_load_word(const uint8_t *pixels, unsigned row,
                                                        lp_row_word word) {
    return *(const uint32_t *)(pixels + (row + word.offset));
}

static __device__ __forceinline__ uint32_t lp_clamp_word(uint32_t loaded, lp_row_word word) {
    return __byte_perm(loaded, 0, word.order);
}

#endif
