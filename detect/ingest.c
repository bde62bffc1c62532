/* The CPU's loops for detect/ingest.h. */
#include "detect/ingest.h"

#include "detect/cpu/loops.h"

enum { BLOCK = 16, STRIP = 256 };

LP_SHARED void weigh_pixels(const uint8_t *pixels, int count, latchpipe_format format, bool wide,
                            void *restrict grey) {
    for (ptrdiff_t i = 0; i < count; i++) {
        if (wide)
            ((uint16_t *)grey)[i] = lp_grey_at(pixels, i, format, true);
        else
            ((uint8_t *)grey)[i] = (uint8_t)lp_grey_at(pixels, i, format, false);
    }
}

/* SSE2 cannot take three samples apart, so each pixel is first given a fourth. */
LP_SHARED void weigh_three(const uint8_t *pixels, int count, latchpipe_format format, bool wide, void *grey) {
    int done = 0;
#if defined(__SSE2__) && !defined(__AVX2__)
    uint32_t padded[STRIP];
    for (int length; !wide && (length = lp_min(STRIP, count - 1 - done)) > 0; done += length) {
#pragma GCC unroll 4
        for (ptrdiff_t i = 0; i < length; i++)
            memcpy(&padded[i], pixels + 3 * (done + i), sizeof *padded);
        weigh_pixels((const uint8_t *)padded, length,
                     lp_is_blue_first(format) ? LATCHPIPE_FORMAT_BGRA : LATCHPIPE_FORMAT_RGBA, false,
                     (uint8_t *)grey + done);
    }
#endif
    weigh_pixels(pixels + 3 * done, count - done, format, wide, (uint8_t *)grey + done);
}

/* Each call has constant arguments, so that it becomes a vector loop of its own. */
LP_SHARED void weigh_format(const uint8_t *pixels, int count, latchpipe_format format, bool wide,
                            void *grey) {
    if (format == LATCHPIPE_FORMAT_BGR)
        weigh_three(pixels, count, LATCHPIPE_FORMAT_BGR, wide, grey);
    else if (format == LATCHPIPE_FORMAT_RGB)
        weigh_three(pixels, count, LATCHPIPE_FORMAT_RGB, wide, grey);
    else if (format == LATCHPIPE_FORMAT_BGRA)
        weigh_pixels(pixels, count, LATCHPIPE_FORMAT_BGRA, wide, grey);
    else
        weigh_pixels(pixels, count, LATCHPIPE_FORMAT_RGBA, wide, grey);
}

/* The sample that has `rank` others before it in ascending order, found bit by bit. */
static int sample_of_rank(const uint16_t *samples, int rank) {
    uint16_t value = 0;
    for (int bit = 15; bit >= 0; bit--) {
        uint16_t trial = (uint16_t)(value | 1 << bit), below = 0;
        for (int i = 0; i < LP_TONE_SAMPLES; i++)
            below += samples[i] < trial;
        value = below <= rank ? trial : value;
    }
    return value;
}

static lp_tone choose_tone(const latchpipe_image *image) {
    if (!lp_tone_is_measured(image))
        return lp_tone_of(image);
    uint16_t samples[LP_TONE_SAMPLES];
    for (int i = 0; i < LP_TONE_SAMPLES; i++)
        samples[i] = lp_tone_sample(image, i);
    return lp_measured_tone(image, sample_of_rank(samples, LP_TONE_OUTLIERS),
                            sample_of_rank(samples, LP_TONE_SAMPLES - 1 - LP_TONE_OUTLIERS));
}

static void tone_row(const latchpipe_image *image, lp_tone tone, const uint8_t *grey, int count,
                     uint8_t *restrict out) {
    volatile lp_tone hidden = tone; /* or compilers widen its 16-bit products to 32 */
    tone = hidden;
    bool wide = lp_sample_bytes(image) == 2;
    if (lp_turn_of(image->orientation).mirror_x)
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = lp_luma(tone, lp_sample_at(grey, count - 1 - i, wide));
    else
        for (ptrdiff_t i = 0; i < count; i++)
            out[i] = lp_luma(tone, lp_sample_at(grey, i, wide));
}

/* `x` and `y` count in the mirrored image. */
static void convert_row(const latchpipe_image *image, lp_tone tone, int y, int x, int count,
                        uint8_t *restrict out) {
    lp_turn turn = lp_turn_of(image->orientation);
    const uint8_t *pixels = (const uint8_t *)image->pixels +
                            (turn.mirror_y ? image->height - 1 - y : y) * image->stride +
                            (turn.mirror_x ? image->width - x - count : x) * lp_pixel_bytes(image);
    uint16_t grey[LATCHPIPE_MAX_SIDE];
    if (image->format != LATCHPIPE_FORMAT_GREY) {
        bool wide = lp_sample_bytes(image) == 2, finished = !wide && !image->limited_range && !turn.mirror_x;
        if (wide)
            weigh_format(pixels, count, image->format, true, grey);
        else
            weigh_format(pixels, count, image->format, false, finished ? (void *)out : grey);
        if (finished)
            return;
        pixels = (const uint8_t *)grey;
    }
    tone_row(image, tone, pixels, count, out);
}

static void interleave_halves(const uint8_t *restrict in, uint8_t *restrict out) {
    for (int i = 0; i < BLOCK * BLOCK / 2; i++) {
        out[2 * i] = in[i];
        out[2 * i + 1] = in[i + BLOCK * BLOCK / 2];
    }
}

/* Each interleaving rotates the 8 bits of a byte's index by one, so four of them swap row and column. */
static void transpose_block(uint8_t *block) {
    uint8_t other[BLOCK * BLOCK];
    for (int i = 0; i < 2; i++) {
        interleave_halves(block, other);
        interleave_halves(other, block);
    }
}

/* Stored rows from y become the upright frame's columns. The pitch leaves room for whole blocks. */
static void transpose_strip(const latchpipe_image *image, lp_tone tone, int x, int y, lp_plane upright) {
    uint8_t strip[BLOCK][STRIP] = {{0}}, block[BLOCK * BLOCK];
    int count = lp_min(STRIP, image->width - x);
    for (int i = 0; i < lp_min(BLOCK, image->height - y); i++)
        convert_row(image, tone, y + i, x, count, strip[i]);
    for (int start = 0; start < count; start += BLOCK) {
        for (int i = 0; i < BLOCK; i++)
            memcpy(block + i * BLOCK, strip[i] + start, BLOCK);
        transpose_block(block);
        for (int i = 0; i < lp_min(BLOCK, count - start); i++)
            memcpy(upright.pixels + (x + start + i) * upright.pitch + y, block + i * BLOCK, BLOCK);
    }
}

void LP_ISA(lp_ingest)(const latchpipe_image *image, lp_plane upright) {
    lp_tone tone = choose_tone(image);
    if (!lp_turn_of(image->orientation).transpose) {
        for (int y = 0; y < image->height; y++)
            convert_row(image, tone, y, 0, image->width, upright.pixels + y * upright.pitch);
        return;
    }
    for (int x = 0; x < image->width; x += STRIP)
        for (int y = 0; y < image->height; y += BLOCK)
            transpose_strip(image, tone, x, y, upright);
}

/* The sums of the old columns over new row y. */
static void sum_columns(lp_plane from, int y, int to_height, uint32_t *restrict sums) {
    memset(sums, 0, from.width * sizeof *sums);
    for (int old = lp_area_first(y, from.height, to_height); old < lp_area_end(y, from.height, to_height);
         old++) {
        uint32_t overlap = lp_area_overlap(y, old, from.height, to_height);
        const uint8_t *row = from.pixels + old * from.pitch;
        for (int x = 0; x < from.width; x++)
            sums[x] += overlap * row[x];
    }
}

/* The edge between two new pixels lies `part / to.width` of the way into an old one. */
void LP_ISA(lp_shrink)(lp_plane from, lp_plane to) {
    uint32_t sums[LATCHPIPE_MAX_SIDE + 1];
    int whole_step = from.width / to.width, part_step = from.width % to.width;
    sums[from.width] = 0;
    for (int y = 0; y < to.height; y++) {
        sum_columns(from, y, to.height, sums);
        int64_t left_part = 0;
        for (int x = 0, old = 0, part = 0; x < to.width; x++) {
            part += part_step;
            int carry = part >= to.width, end = old + whole_step + carry;
            part -= carry * to.width;
            int64_t whole = 0, right_part = (int64_t)sums[end] * part;
            for (; old < end; old++)
                whole += sums[old];
            to.pixels[y * to.pitch + x] =
                lp_area_mean(whole * to.width + right_part - left_part, from.width, from.height);
            left_part = right_part;
        }
    }
}
