/* From the caller's image to level 0: upright, 8-bit, full-range, and no larger than `max_size`. */
#ifndef LATCHPIPE_DETECT_INGEST_H
#define LATCHPIPE_DETECT_INGEST_H

#include "common/pixels.h"
#include "detect/layout.h"

/* How samples become luma. */
typedef struct lp_tone {
    uint16_t shift; /* to 16 bits */
    uint16_t black, range;
    uint16_t gain; /* 510 / range, in 65536ths: twice the luma, so that halving rounds it */
} lp_tone;

LP_SHARED lp_tone lp_tone_of(const latchpipe_image *image) {
    int depth = lp_max(image->depth, 8);
    int black = image->limited_range ? 16 << 8 : 0;
    int white = image->limited_range ? 235 << 8 : depth == 8 ? 255 << 8 : UINT16_MAX;
    lp_tone tone = {(uint16_t)(16 - depth), (uint16_t)black, (uint16_t)(white - black),
                    (uint16_t)((255 << 16) / (white - black) * 2)};
    return tone;
}

/* In 16-bit steps throughout, which lets compilers use narrow lanes. */
LP_SHARED uint8_t lp_luma(lp_tone tone, uint16_t sample) {
    uint16_t wide = (uint16_t)(sample * (uint16_t)(1 << tone.shift));
    uint16_t above = (uint16_t)((wide > tone.black ? wide : tone.black) - tone.black);
    uint16_t clipped = above < tone.range ? above : tone.range;
    uint16_t doubled = (uint16_t)(((uint32_t)clipped * tone.gain) >> 16);
    return (uint8_t)((uint16_t)(doubled + 1) >> 1);
}

/* Whether the image's bytes are those of the upright frame already. */
LP_SHARED bool lp_image_is_plain(const latchpipe_image *image) {
    return image->format == LATCHPIPE_FORMAT_GREY && image->depth <= 8 && !image->limited_range &&
           image->orientation <= 1;
}

/* Scaling down takes the mean over each new pixel's exact area, so it moves nothing. Along an axis that goes
 * from `from` pixels to `to`, new pixel i overlaps the old ones from lp_area_first to before lp_area_end. */
LP_SHARED int lp_area_first(int i, int from, int to) {
    return i * from / to;
}

LP_SHARED int lp_area_end(int i, int from, int to) {
    return lp_divide_up((i + 1) * from, to);
}

/* The overlaps of one new pixel add up to `from`. */
LP_SHARED uint32_t lp_area_overlap(int i, int old, int from, int to) {
    return (uint32_t)(lp_min((i + 1) * from, (old + 1) * to) - lp_max(i * from, old * to));
}

/* `sum` weights each old pixel by its two overlaps. */
LP_SHARED uint8_t lp_area_mean(int64_t sum, int from_width, int from_height) {
    return (uint8_t)((float)sum * (1 / (float)(from_width * from_height)) + 0.5f);
}

#endif
