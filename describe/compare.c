/* The CPU's loop for the triplets of describe/window.h. Each lane of a vector is another keypoint. */
#include "describe/loops.h"

typedef uint32_t bit_words __attribute__((vector_size(sizeof(lp_words))));

/* The anchor's distance to its first companion, less that to its second. `pairs` has each sample together
 * with the one below it. */
LP_SHARED lp_words distance_difference(const lp_halves *pairs, const lp_triplet *triplet) {
    const lp_halves *anchor = pairs + triplet->patches[0];
    const lp_halves *first = pairs + triplet->patches[1], *second = pairs + triplet->patches[2];
    lp_words sum = {0};
    for (int y = 0; y < LP_PATCH_SIDE / 2; y++) {
        for (int x = 0; x < LP_PATCH_SIDE; x++) {
            int i = y * LP_WINDOW_SIDE + x;
            lp_halves to_first = anchor[i] - first[i], to_second = anchor[i] - second[i];
            sum += lp_dot_halves((lp_words)(to_first - to_second), (lp_words)(to_first + to_second));
        }
    }
    return sum;
}

void LP_ISA(lp_compare)(int32_t *windows, const lp_triplet *triplets, int count, uint8_t *rows) {
    lp_words *samples = (lp_words *)windows;
    for (int y = 0; y < LP_WINDOW_SIDE / 2; y++) {
        const lp_words *upper = samples + 2 * y * LP_WINDOW_SIDE, *lower = upper + LP_WINDOW_SIDE;
        for (int x = 0; x < LP_WINDOW_SIDE; x++)
            samples[y * LP_WINDOW_SIDE + x] = upper[x] | lower[x] << 16;
    }

    for (int first = 0; first < count; first += LP_WORD_BITS) {
        bit_words bits = {0};
        for (int i = first + LP_WORD_BITS - 1; i >= first; i--)
            bits = bits << 1 | (bit_words)distance_difference((const lp_halves *)samples, &triplets[i]) >> 31;
        for (int lane = 0; lane < LP_LANES; lane++) {
            uint32_t word = bits[lane];
            memcpy(rows + (lane * count + first) / 8, &word, sizeof word);
        }
    }
}
