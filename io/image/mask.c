#include "io/image/mask.h"

#include <libavutil/intreadwrite.h>
#include <libavutil/pixdesc.h>

/* Lossy formats leave ripples in the black around white. */
enum { LOSSY_BLACK = 48 };

/* One sample of each stored pixel: its luma, or its alpha. */
typedef struct channel {
    const AVFrame *frame;
    const uint8_t *first;
    ptrdiff_t stride, step;  /* in bytes */
    int depth;               /* in bits */
    const uint32_t *palette; /* if not NULL, the samples are its indices, and its alpha counts */
    uint32_t black;          /* the largest sample that masks */
} channel;

static uint32_t sample_at(const channel *from, const uint8_t *sample) {
    if (from->palette)
        return from->palette[*sample] >> 24;
    if (from->depth > 16)
        return AV_RL32(sample);
    return from->depth > 8 ? AV_RL16(sample) : *sample;
}

static inline void threshold_bytes(const uint8_t *restrict row, ptrdiff_t step, int width, uint8_t black,
                                   uint8_t *restrict kept) {
    for (int x = 0; x < width; x++)
        kept[x] = row[x * step] > black ? UINT8_MAX : 0;
}

/* The commonest layouts are quicker with their steps known. */
static void threshold_row(const channel *from, int y, uint8_t *kept) {
    const uint8_t *row = from->first + y * from->stride;
    bool bytes = from->depth <= 8 && !from->palette;
    int width = from->frame->width;
    if (bytes && from->step == 1)
        threshold_bytes(row, 1, width, (uint8_t)from->black, kept);
    else if (bytes && from->step == 4)
        threshold_bytes(row, 4, width, (uint8_t)from->black, kept);
    else
        for (int x = 0; x < width; x++)
            kept[x] = sample_at(from, row + x * from->step) > from->black ? UINT8_MAX : 0;
}

/* Whether the channel has a sample that is kept, or one that masks. */
static bool has_sample(const channel *from, bool is_kept) {
    uint8_t kept[LATCHPIPE_MAX_SIDE];
    for (int y = 0; y < from->frame->height; y++) {
        threshold_row(from, y, kept);
        if (memchr(kept, is_kept ? UINT8_MAX : 0, (size_t)from->frame->width))
            return true;
    }
    return false;
}

/* Clears the picture's mask, which starts white if it has none, where the channel masks. */
static latchpipe_status apply(lp_mask_reader *reader, const channel *from, lp_picture *picture,
                              latchpipe_error *error) {
    int width = from->frame->width, height = from->frame->height;
    if (!picture->mask) {
        lp_size size = lp_upright_size(width, height, picture->orientation);
        picture->mask = lp_frame_pool_get(&reader->masks, AV_PIX_FMT_GRAY8, size.width, size.height);
        if (!picture->mask)
            return lp_out_of_memory(error);
        memset(picture->mask->data[0], UINT8_MAX, (size_t)picture->mask->linesize[0] * size.height);
    }
    lp_turn turn = lp_turn_of(picture->orientation);
    ptrdiff_t stride = picture->mask->linesize[0];
    ptrdiff_t across = turn.transpose ? stride : 1, down = turn.transpose ? 1 : stride;
    uint8_t kept[LATCHPIPE_MAX_SIDE];
    for (int y = 0; y < height; y++) {
        uint8_t *line = picture->mask->data[0] + (turn.mirror_y ? height - 1 - y : y) * down;
        threshold_row(from, y, kept);
        if (picture->orientation <= 1)
            for (int x = 0; x < width; x++)
                line[x] &= kept[x];
        else
            for (int x = 0; x < width; x++)
                line[(turn.mirror_x ? width - 1 - x : x) * across] &= kept[x];
    }
    return LATCHPIPE_OK;
}

/* False if the picture has no alpha. */
static bool find_alpha(const lp_picture *picture, channel *alpha) {
    const AVFrame *frame = picture->alpha ? picture->alpha : picture->frame;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    const AVComponentDescriptor *part = &layout->comp[layout->nb_components - 1];
    bool indexed = layout->flags & AV_PIX_FMT_FLAG_PAL;
    *alpha = (channel){.frame = frame,
                       .first = frame->data[part->plane] + part->offset,
                       .stride = frame->linesize[part->plane],
                       .step = part->step,
                       .depth = part->depth,
                       .palette = indexed ? (const uint32_t *)frame->data[1] : NULL,
                       .black = picture->lossy ? (uint32_t)LOSSY_BLACK << FFMAX(part->depth - 8, 0) : 0};
    return picture->alpha || indexed || (layout->flags & AV_PIX_FMT_FLAG_ALPHA);
}

latchpipe_status lp_mask_transparency(lp_mask_reader *reader, lp_picture *picture, latchpipe_error *error) {
    channel alpha;
    if (!find_alpha(picture, &alpha) || !has_sample(&alpha, false))
        return LATCHPIPE_OK;
    /* Screen recorders leave the unused fourth byte of every pixel at zero. */
    if (!picture->still && !has_sample(&alpha, true))
        return LATCHPIPE_OK;
    return apply(reader, &alpha, picture, error);
}

bool lp_mask_leaves_nothing(const AVFrame *mask) {
    for (ptrdiff_t y = 0; y < mask->height; y++)
        if (memchr(mask->data[0] + y * mask->linesize[0], UINT8_MAX, (size_t)mask->width))
            return false;
    return true;
}

/* The commonest file needs no second picture, which would not fit in the cache beside it. */
static bool threshold_in_place(lp_picture *file) {
    AVFrame *frame = file->frame;
    if (frame->format != AV_PIX_FMT_GRAY8 || frame->color_range == AVCOL_RANGE_MPEG || file->alpha ||
        file->lossy || file->orientation > 1 || !av_frame_is_writable(frame))
        return false;
    for (ptrdiff_t y = 0, width = frame->width; y < frame->height; y++) {
        uint8_t *row = frame->data[0] + y * frame->linesize[0];
        for (int x = 0; x < width; x++)
            row[x] = row[x] ? UINT8_MAX : 0;
    }
    FFSWAP(AVFrame *, file->frame, file->mask);
    return true;
}

static latchpipe_status make_mask(lp_mask_reader *reader, const char *path, lp_picture *file,
                                  latchpipe_error *error) {
    latchpipe_image image;
    latchpipe_status status = lp_mask_transparency(reader, file, error);
    bool partly_clear = file->mask && !lp_mask_leaves_nothing(file->mask);
    if (status == LATCHPIPE_OK)
        status = lp_luma_of(&reader->converter, file, &image, error);
    if (status != LATCHPIPE_OK)
        return status;
    const channel luma = {.frame = file->frame,
                          .first = image.pixels,
                          .stride = (ptrdiff_t)image.stride,
                          .step = lp_sample_bytes(&image),
                          .depth = image.depth,
                          .black = file->lossy || image.limited_range ? LOSSY_BLACK << (image.depth - 8) : 0};
    status = apply(reader, &luma, file, error);
    /* A painter means the paint to be left out, and a program that writes only alpha means it to be kept. */
    if (status == LATCHPIPE_OK && partly_clear && lp_mask_leaves_nothing(file->mask))
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_INPUT,
            "%s: the mask is black paint on a clear layer, and either part could be the one "
            "to keep; make that part opaque white",
            path);
    return status;
}

latchpipe_status lp_mask_read(lp_mask_reader *reader, const char *path, AVFrame **mask,
                              latchpipe_error *error) {
    lp_picture file;
    reader->files.alpha = true;
    latchpipe_status status = lp_image_read(&reader->files, path, &file, error);
    if (status == LATCHPIPE_OK && file.damaged)
        status = latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: the mask is damaged", path);
    if (status == LATCHPIPE_OK && !threshold_in_place(&file))
        status = make_mask(reader, path, &file, error);
    *mask = file.mask;
    file.mask = NULL;
    lp_picture_free(&file);
    return status;
}

void lp_mask_reader_free(lp_mask_reader *reader) {
    lp_image_reader_free(&reader->files);
    lp_luma_converter_free(&reader->converter);
    lp_frame_pool_free(&reader->masks);
    lp_frame_pool_free(&reader->black_maps);
}
