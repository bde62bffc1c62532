/* A mask's black, as a bit for each pixel. */
#include "detect/cpu/loops.h"

/* A mask rarely fits the nearest caches. In bytes. */
enum { READ_AHEAD = 2048 };

_Static_assert((int)LP_PITCH_ALIGNMENT == LP_MASK_WORD, "a row of bits has no word of padding alone");

LP_SHARED uint64_t black_bits(const uint8_t *pixels, int count) {
    uint64_t bits = 0;
    for (int i = 0; i < count; i++)
        bits |= (uint64_t)(pixels[i] == 0) << i;
    return bits;
}

LP_SHARED uint64_t black_word(const uint8_t *pixels) {
#if defined(__AVX512BW__)
    return _mm512_cmpeq_epi8_mask(_mm512_loadu_si512(pixels), _mm512_setzero_si512());
#elif defined(__SSE2__)
    uint64_t bits = 0;
    for (size_t i = 0; i < LP_MASK_WORD; i += sizeof(lp_words)) {
#ifdef __AVX2__
        int black = _mm256_movemask_epi8(
            _mm256_cmpeq_epi8(_mm256_loadu_si256((const __m256i *)(pixels + i)), _mm256_setzero_si256()));
#else
        int black = _mm_movemask_epi8(
            _mm_cmpeq_epi8(_mm_loadu_si128((const __m128i *)(pixels + i)), _mm_setzero_si128()));
#endif
        bits |= (uint64_t)(uint32_t)black << i;
    }
    return bits;
#else
    return black_bits(pixels, LP_MASK_WORD);
#endif
}

void LP_ISA(lp_find_black)(const latchpipe_image *mask, uint64_t *black) {
    int width = mask->width;
    for (int y = 0; y < mask->height; y++) {
        const uint8_t *row = (const uint8_t *)mask->pixels + y * mask->stride;
        int x = 0;
        for (; x + LP_MASK_WORD <= width; x += LP_MASK_WORD) {
            __builtin_prefetch(row + x + READ_AHEAD);
            *black++ = black_word(row + x);
        }
        if (x < width)
            *black++ = black_bits(row + x, width - x);
    }
}
