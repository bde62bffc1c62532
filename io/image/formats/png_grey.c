/* Decodes intact grey PNGs of 1 or 8 bits, which most masks are, with libdeflate. On the long runs of a mask
 * it is many times as fast as libpng and zlib. */
#include "io/image/formats/formats.h"

#include <libavutil/intreadwrite.h>
#include <libdeflate.h>
#include <stdlib.h>

enum { FILTER_NONE, FILTER_SUB, FILTER_UP, FILTER_AVERAGE, FILTER_PAETH };
enum { RUN = 16 }; /* bytes that are passed over at once where they are predicted exactly */

typedef struct grey_png {
    int width, height, depth;
    size_t row_bytes; /* in the inflated data, where a byte that names the filter comes before each row */
} grey_png;

/* Joins the pixel chunks, and returns their size. 0 unless all chunks up to the last have the right checksum,
 * and the pixels follow each other. */
static size_t join_pixel_chunks(lp_span file, uint8_t *joined) {
    for (size_t at = 8, size = 0, pixels_end = 0;;) {
        lp_span chunk = lp_span_part(file, at + 4, 4 + lp_big_endian(file, at, 4));
        size_t start = at;
        at += 8 + chunk.size;
        if (!chunk.size || libdeflate_crc32(0, chunk.data, chunk.size) != lp_big_endian(file, at - 4, 4))
            return 0;
        if (LP_HAS_AT(chunk, 0, "IEND"))
            return size;
        if (!LP_HAS_AT(chunk, 0, "IDAT"))
            continue;
        if (pixels_end && pixels_end != start)
            return 0;
        memcpy(joined + size, chunk.data + 4, chunk.size - 4);
        size += chunk.size - 4;
        pixels_end = at;
    }
}

static bool is_zero_run(const uint8_t *bytes, int count) {
    return count == RUN && (AV_RN64(bytes) | AV_RN64(bytes + sizeof(uint64_t))) == 0;
}

static void add_left(const uint8_t *restrict errors, int size, uint8_t *restrict row) {
    uint8_t left = 0;
    for (int start = 0; start < size; start += RUN) {
        int count = FFMIN(RUN, size - start);
        if (is_zero_run(errors + start, count)) {
            memset(row + start, left, RUN);
            continue;
        }
        for (int x = start; x < start + count; x++)
            row[x] = left += errors[x];
    }
}

/* Of the three neighbours, the nearest to left + up - corner; the earlier of equals. */
static int paeth(int left, int up, int corner) {
    int from_left = abs(up - corner), from_up = abs(left - corner), from_corner = abs(left + up - 2 * corner);
    int other = from_up <= from_corner ? up : corner;
    return from_left <= FFMIN(from_up, from_corner) ? left : other;
}

static void add_paeth(const uint8_t *restrict errors, const uint8_t *restrict above, int size,
                      uint8_t *restrict row) {
    int left = 0, corner = 0;
    for (int start = 0; start < size; start += RUN) {
        int count = FFMIN(RUN, size - start);
        if (left == corner && is_zero_run(errors + start, count)) { /* which predicts the byte above */
            memcpy(row + start, above + start, RUN);
            left = corner = above[start + RUN - 1];
            continue;
        }
        for (int x = start; x < start + count; corner = above[x++])
            left = row[x] = (uint8_t)(errors[x] + paeth(left, above[x], corner));
    }
}

/* False if the row names no filter. */
static bool unfilter(const uint8_t *restrict stored, const uint8_t *restrict above, int size,
                     uint8_t *restrict row) {
    const uint8_t *errors = stored + 1;
    switch (stored[0]) {
    case FILTER_NONE:
        memcpy(row, errors, (size_t)size);
        return true;
    case FILTER_SUB:
        add_left(errors, size, row);
        return true;
    case FILTER_UP:
        for (int x = 0; x < size; x++)
            row[x] = (uint8_t)(errors[x] + above[x]);
        return true;
    case FILTER_AVERAGE:
        for (int x = 0, left = 0; x < size; x++)
            left = row[x] = (uint8_t)(errors[x] + (left + above[x]) / 2);
        return true;
    case FILTER_PAETH:
        add_paeth(errors, above, size, row);
        return true;
    default:
        return false;
    }
}

/* In place, from the end. A byte's top bit is its first pixel. A pool's rows have room for whole words. */
static void widen_bits(uint8_t *row, int size) {
    const uint64_t ones = 0x0101010101010101, copies = 0x8040201008040201; /* nine bits apart */
    for (ptrdiff_t i = size - 1; i >= 0; i--) {
        uint8_t *pixels = row + 8 * i;
        AV_WL64(pixels, (row[i] * copies >> 7 & ones) * UINT8_MAX);
    }
}

static bool read_rows(const grey_png *png, const uint8_t *inflated, AVFrame *frame) {
    static const uint8_t BLACK[LATCHPIPE_MAX_SIDE];
    ptrdiff_t stride = frame->linesize[0];
    int size = (int)png->row_bytes - 1;
    for (int y = 0; y < png->height; y++) {
        uint8_t *row = frame->data[0] + y * stride;
        if (!unfilter(inflated + y * png->row_bytes, y > 0 ? row - stride : BLACK, size, row))
            return false;
    }
    for (int y = 0; y < png->height && png->depth == 1; y++)
        widen_bits(frame->data[0] + y * stride, size);
    return true;
}

/* The data is inflated into the end of the frame's own memory, so that all of it can stay in the cache. A few
 * more rows keep each stored row ahead of the row that it becomes, even if it is a byte longer. */
static AVFrame *read_frame(const grey_png *png, lp_span deflated, struct libdeflate_decompressor *inflater,
                           lp_frame_pool *pool) {
    AVFrame *frame =
        lp_frame_pool_get(pool, AV_PIX_FMT_GRAY8, png->width, png->height + png->height / png->width + 2);
    if (!frame)
        return NULL;
    size_t size = png->row_bytes * png->height;
    uint8_t *inflated = frame->data[0] + (size_t)frame->linesize[0] * frame->height - size;
    frame->height = png->height;
    if (libdeflate_zlib_decompress(inflater, deflated.data, deflated.size, inflated, size, NULL) !=
            LIBDEFLATE_SUCCESS ||
        !read_rows(png, inflated, frame))
        av_frame_free(&frame);
    return frame;
}

AVFrame *lp_grey_png_decode(const lp_image_file *file) {
    /* The header has the size, the depth, and four bytes that are zero for grey that is not interlaced. */
    lp_span header = lp_png_chunk(file->bytes, "IHDR");
    uint64_t width = lp_big_endian(header, 0, 4), height = lp_big_endian(header, 4, 4);
    if (!(LP_HAS_AT(header, 8, "\x01\0\0\0\0") || LP_HAS_AT(header, 8, "\x08\0\0\0\0")) ||
        FFMIN(width, height) == 0 || FFMAX(width, height) > LATCHPIPE_MAX_SIDE ||
        lp_png_chunk(file->bytes, "tRNS").size)
        return NULL;
    grey_png png = {(int)width, (int)height, header.data[8],
                    .row_bytes = 1 + (width * header.data[8] + 7) / 8};
    uint8_t *deflated = malloc(file->bytes.size);
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    size_t size = deflated && inflater ? join_pixel_chunks(file->bytes, deflated) : 0;
    AVFrame *frame = size > 0 ? read_frame(&png, (lp_span){deflated, size}, inflater, file->pool) : NULL;
    libdeflate_free_decompressor(inflater);
    free(deflated);
    return frame;
}
