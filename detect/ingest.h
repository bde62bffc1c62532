/* From the caller's image to level 0: upright, 8-bit, full-range, and no larger than `max_size`. */
#ifndef LATCHPIPE_DETECT_INGEST_H
#define LATCHPIPE_DETECT_INGEST_H

#include "common/pixels.h"
#include "detect/layout.h"

enum {
    LP_TONE_GRID = 64, /* a deep image's range is judged on a grid of this many samples a side */
    LP_TONE_SAMPLES = LP_TONE_GRID * LP_TONE_GRID,
    LP_TONE_OUTLIERS = LP_TONE_SAMPLES / 200, /* left out at each end: hot and dead pixels, and captions */
    LP_TONE_HEADROOM = 2,                     /* luma spans this many times the range of the rest */
};

/* How samples become luma. */
typedef struct lp_tone {
    uint16_t black, range; /* in the samples' own unit */
    uint16_t shift;        /* that makes the range fill 16 bits */
    uint16_t gain; /* 510 over the shifted range, in 65536ths: twice the luma, so that halving rounds it */
} lp_tone;

/* The tone that the image's depth and range stand for. */
LP_SHARED lp_tone lp_tone_of(const latchpipe_image *image) {
    int depth = lp_max(image->depth, 8), shift = 16 - depth;
    int black = image->limited_range ? 16 << 8 : 0;
    int white = image->limited_range ? 235 << 8 : depth == 8 ? 255 << 8 : UINT16_MAX;
    lp_tone tone = {(uint16_t)(black >> shift), (uint16_t)((white - black) >> shift), (uint16_t)shift,
                    (uint16_t)((255 << 16) / (white - black) * 2)};
    return tone;
}

/* Thermal, scientific and machine-vision cameras may use any small part of a deep sample's range. Limited
 * range marks video that was made to be watched. */
LP_SHARED bool lp_tone_is_measured(const latchpipe_image *image) {
    return image->depth > 8 && !image->limited_range;
}

LP_SHARED uint16_t lp_tone_sample(const latchpipe_image *image, int index) {
    int x = (2 * (index % LP_TONE_GRID) + 1) * image->width / (2 * LP_TONE_GRID);
    int y = (2 * (index / LP_TONE_GRID) + 1) * image->height / (2 * LP_TONE_GRID);
    return lp_grey_at((const uint8_t *)image->pixels + y * image->stride, x, image->format, true);
}

/* The tone for an image whose samples, but for the outliers, go from `low` to `high`. It grows out of
 * lp_tone_of without a jump as they come closer, until a step of the samples is one of luma. */
LP_SHARED lp_tone lp_measured_tone(const latchpipe_image *image, int low, int high) {
    lp_tone tone = lp_tone_of(image);
    int range = lp_max(LP_TONE_HEADROOM * (high - low), UINT8_MAX);
    if (low == high || range >= tone.range)
        return tone;
    tone.black = (uint16_t)lp_clamp((low + high - range) / 2, 0, tone.range - range);
    tone.range = (uint16_t)range;
    while (range << (tone.shift + 1) <= UINT16_MAX)
        tone.shift++;
    tone.gain = (uint16_t)((510 << 16) / (range << tone.shift));
    return tone;
}

/* In 16-bit steps throughout, which lets compilers use narrow lanes. */
LP_SHARED uint8_t lp_luma(lp_tone tone, uint16_t sample) {
    uint16_t above = (uint16_t)((sample > tone.black ? sample : tone.black) - tone.black);
    uint16_t clipped = above < tone.range ? above : tone.range;
    uint16_t wide = (uint16_t)(clipped * (uint16_t)(1 << tone.shift));
    uint16_t doubled = (uint16_t)(((uint32_t)wide * tone.gain) >> 16);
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
