/* What a stored pixel means: where it lies in the upright frame, and how its colour becomes luma.
 *
 * Files and the caller's arrays both go by these rules, so a picture has the same features from either. */
#ifndef LATCHPIPE_COMMON_PIXELS_H
#define LATCHPIPE_COMMON_PIXELS_H

#include "common/host_device.h"

#include <latchpipe/extractor.h>

/* BT.601, as in JPEG: 0.299, 0.587 and 0.114. They add up to one. */
enum { LP_WEIGHT_BITS = 16, LP_RED_WEIGHT = 19595, LP_GREEN_WEIGHT = 38470, LP_BLUE_WEIGHT = 7471 };

/* How stored pixels are turned upright: mirrored first, then transposed. */
typedef struct lp_turn {
    bool mirror_x, mirror_y, transpose;
} lp_turn;

LP_SHARED lp_turn lp_turn_of(int exif_code) {
    lp_turn turn = {exif_code == 2 || exif_code == 3 || exif_code == 7 || exif_code == 8,
                    exif_code == 3 || exif_code == 4 || exif_code == 6 || exif_code == 7, exif_code >= 5};
    return turn;
}

typedef struct lp_size {
    int width, height;
} lp_size;

/* The size that a stored picture has once it is turned upright. */
LP_SHARED lp_size lp_upright_size(int width, int height, int exif_code) {
    bool transposed = lp_turn_of(exif_code).transpose;
    lp_size size = {transposed ? height : width, transposed ? width : height};
    return size;
}

LP_SHARED int lp_sample_bytes(const latchpipe_image *image) {
    return image->depth > 8 ? 2 : 1;
}

LP_SHARED int lp_samples_in(latchpipe_format format) {
    return format == LATCHPIPE_FORMAT_GREY ? 1 : format <= LATCHPIPE_FORMAT_RGB ? 3 : 4;
}

LP_SHARED int lp_pixel_bytes(const latchpipe_image *image) {
    return lp_samples_in(image->format) * lp_sample_bytes(image);
}

LP_SHARED bool lp_is_blue_first(latchpipe_format format) {
    return format == LATCHPIPE_FORMAT_BGR || format == LATCHPIPE_FORMAT_BGRA;
}

/* The result has the depth of the samples. */
LP_SHARED uint16_t lp_weigh(uint32_t red, uint32_t green, uint32_t blue) {
    uint32_t sum = LP_RED_WEIGHT * red + LP_GREEN_WEIGHT * green + LP_BLUE_WEIGHT * blue;
    return (uint16_t)((sum + (1U << (LP_WEIGHT_BITS - 1))) >> LP_WEIGHT_BITS);
}

/* The same in 16-bit steps, a byte of the weights at a time, which lets compilers use narrow lanes. */
LP_SHARED uint8_t lp_weigh_bytes(uint8_t red, uint8_t green, uint8_t blue) {
    uint16_t low =
        (uint16_t)(LP_RED_WEIGHT % 256 * red + LP_GREEN_WEIGHT % 256 * green + LP_BLUE_WEIGHT % 256 * blue);
    uint16_t high =
        (uint16_t)(LP_RED_WEIGHT / 256 * red + LP_GREEN_WEIGHT / 256 * green + LP_BLUE_WEIGHT / 256 * blue);
    return (uint8_t)((uint16_t)(high + (low >> 8) + 128) >> 8);
}

LP_SHARED uint16_t lp_sample_at(const uint8_t *samples, ptrdiff_t index, bool wide) {
    return wide ? ((const uint16_t *)samples)[index] : samples[index];
}

/* Pixel `x` of a row as one sample. */
LP_SHARED uint16_t lp_grey_at(const uint8_t *row, ptrdiff_t x, latchpipe_format format, bool wide) {
    ptrdiff_t first = x * lp_samples_in(format), red = lp_is_blue_first(format) ? 2 : 0;
    if (format == LATCHPIPE_FORMAT_GREY)
        return lp_sample_at(row, x, wide);
    const uint16_t *words = (const uint16_t *)row;
    return wide ? lp_weigh(words[first + red], words[first + 1], words[first + 2 - red])
                : lp_weigh_bytes(row[first + red], row[first + 1], row[first + 2 - red]);
}

/* Machine-vision cameras store 10, 12 or 14 bits in the low end of 16. The image is in host memory. */
static inline int lp_depth_in_use(const latchpipe_image *image) {
    unsigned used = 0;
    for (int y = 0; y < image->height; y++)
        for (int x = 0; x < image->width; x++)
            used |= lp_grey_at((const uint8_t *)image->pixels + y * image->stride, x, image->format, true);
    int depth = 10;
    while (used >> depth)
        depth += 2;
    return used <= UINT8_MAX ? 9 : depth;
}

/* The private depth of a mask that is already packed into a black map (detect/mask.h). */
enum { LP_DEPTH_BLACK_MAP = INT32_MIN + 1 };

#endif
