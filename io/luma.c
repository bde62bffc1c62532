/* Finds or makes the luma plane of a decoded frame.
 *
 * Planar YUV and grey are used as they are. RGB is weighted here, as JPEG weights it, because swscale's
 * rounding changes with its version and the instruction set; swscale only unpacks rarer layouts. */
#include "io/luma.h"

#include "io/picture.h"

#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

bool lp_is_yuv(const AVPixFmtDescriptor *layout) {
    return layout->nb_components >= 3 && !(layout->flags & AV_PIX_FMT_FLAG_RGB) &&
           strncmp(layout->name, "xyz", 3) != 0;
}

bool lp_is_limited_range(enum AVPixelFormat format, enum AVColorRange range) {
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(format);
    if (!layout)
        return range != AVCOL_RANGE_JPEG;
    if (lp_is_yuv(layout))
        return range != AVCOL_RANGE_JPEG && strncmp(layout->name, "yuvj", 4) != 0;
    return range == AVCOL_RANGE_MPEG && !(layout->flags & (AV_PIX_FMT_FLAG_RGB | AV_PIX_FMT_FLAG_PAL));
}

/* The bits of a sample's byte or word that its value can reach. */
static int depth_of(const AVPixFmtDescriptor *layout) {
    return layout->comp[0].depth + layout->comp[0].shift;
}

bool lp_has_plain_samples(const AVPixFmtDescriptor *layout) {
    const uint64_t others = AV_PIX_FMT_FLAG_BE | AV_PIX_FMT_FLAG_PAL | AV_PIX_FMT_FLAG_BITSTREAM |
                            AV_PIX_FMT_FLAG_BAYER | AV_PIX_FMT_FLAG_FLOAT;
    bool rgb = layout->flags & AV_PIX_FMT_FLAG_RGB;
    if ((layout->flags & others) || (layout->nb_components >= 3 && !rgb && !lp_is_yuv(layout)))
        return false;
    for (int i = 0; i < layout->nb_components; i++)
        if (layout->comp[i].shift != layout->comp[0].shift)
            return false;
    return layout->comp[0].depth >= 8 && depth_of(layout) <= 16;
}

static bool has_luma_plane(const AVPixFmtDescriptor *layout, const AVFrame *frame) {
    return !(layout->flags & AV_PIX_FMT_FLAG_RGB) && layout->comp[0].plane == 0 &&
           layout->comp[0].step == (depth_of(layout) > 8 ? 2 : 1) && frame->linesize[0] > 0;
}

static void replace_frame(lp_picture *picture, AVFrame *frame) {
    frame->pts = picture->frame->pts;
    frame->sample_aspect_ratio = picture->frame->sample_aspect_ratio;
    av_frame_free(&picture->frame);
    picture->frame = frame;
}

latchpipe_status lp_cannot_convert(enum AVPixelFormat format, latchpipe_error *error) {
    if (sws_isSupportedInput(format))
        return lp_out_of_memory(error);
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "the pixel format %s is not supported",
                          av_get_pix_fmt_name(format));
}

/* Rewrites the frame with plain samples. Grey stays grey, and everything else becomes full-range RGB. */
static latchpipe_status unpack(lp_luma_converter *converter, lp_picture *picture, latchpipe_error *error) {
    const AVFrame *from = picture->frame;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(from->format);
    bool grey = layout->nb_components < 3 && !(layout->flags & AV_PIX_FMT_FLAG_PAL);
    bool wide = layout->comp[0].depth > 8;
    enum AVPixelFormat format = lp_packed_format(!grey, wide);
    converter->scaler = sws_getCachedContext(converter->scaler, from->width, from->height, from->format,
                                             from->width, from->height, format,
                                             SWS_POINT | SWS_BITEXACT | SWS_ACCURATE_RND, NULL, NULL, NULL);
    if (!converter->scaler)
        return lp_cannot_convert(from->format, error);
    AVFrame *to = lp_frame_pool_get(&converter->unpacked, format, from->width, from->height);
    if (!to)
        return lp_out_of_memory(error);
    int rows = sws_scale(converter->scaler, (const uint8_t *const *)from->data, from->linesize, 0,
                         from->height, to->data, to->linesize);
    replace_frame(picture, to);
    return rows == AVERROR(ENOMEM) ? lp_out_of_memory(error) : LATCHPIPE_OK;
}

static inline uint32_t sample_at(const uint8_t *row, int x, int step, bool wide) {
    const uint8_t *sample = row + (ptrdiff_t)x * step;
    return wide ? sample[0] | (uint32_t)sample[1] << 8 : sample[0];
}

static inline void weigh_row(const uint8_t *const rows[3], int step, bool wide, int width, uint8_t *out) {
    for (int x = 0; x < width; x++) {
        uint16_t luma = lp_weigh(sample_at(rows[0], x, step, wide), sample_at(rows[1], x, step, wide),
                                 sample_at(rows[2], x, step, wide));
        if (wide)
            ((uint16_t *)out)[x] = luma;
        else
            out[x] = (uint8_t)luma;
    }
}

/* Makes a luma plane of RGB, or of luma that lies between other samples. The weights add up to one, so the
 * second case reads the same sample three times. */
static latchpipe_status gather(lp_luma_converter *converter, lp_picture *picture, latchpipe_error *error) {
    const AVFrame *from = picture->frame;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(from->format);
    bool wide = depth_of(layout) > 8;
    AVFrame *to = lp_frame_pool_get(&converter->luma, wide ? AV_PIX_FMT_GRAY16LE : AV_PIX_FMT_GRAY8,
                                    from->width, from->height);
    if (!to)
        return lp_out_of_memory(error);
    for (ptrdiff_t y = 0; y < from->height; y++) {
        const uint8_t *rows[3];
        for (int i = 0; i < 3; i++) {
            const AVComponentDescriptor *part = &layout->comp[layout->flags & AV_PIX_FMT_FLAG_RGB ? i : 0];
            rows[i] = from->data[part->plane] + y * from->linesize[part->plane] + part->offset;
        }
        uint8_t *out = to->data[0] + y * to->linesize[0];
        if (wide)
            weigh_row(rows, layout->comp[0].step, true, from->width, out);
        else if (from->format == AV_PIX_FMT_RGB24) /* the commonest, and quicker with its layout known */
            weigh_row((const uint8_t *const[]){rows[0], rows[0] + 1, rows[0] + 2}, 3, false, from->width,
                      out);
        else
            weigh_row(rows, layout->comp[0].step, false, from->width, out);
    }
    replace_frame(picture, to);
    return LATCHPIPE_OK;
}

static latchpipe_memory memory_of(const lp_picture *picture) {
    if (picture->session)
        return LATCHPIPE_MEMORY_CUDA;
    return picture->frame->opaque ? LATCHPIPE_MEMORY_PINNED : LATCHPIPE_MEMORY_HOST;
}

latchpipe_status lp_luma_of(lp_luma_converter *converter, lp_picture *picture, latchpipe_image *image,
                            latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    if (!lp_has_plain_samples(av_pix_fmt_desc_get(picture->frame->format)))
        status = unpack(converter, picture, error);
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(picture->frame->format);
    bool limited = lp_is_limited_range(picture->frame->format, picture->frame->color_range);
    if (status == LATCHPIPE_OK && !has_luma_plane(layout, picture->frame))
        status = gather(converter, picture, error);
    if (status != LATCHPIPE_OK)
        return status;

    const AVFrame *frame = picture->frame;
    *image = (latchpipe_image){.pixels = frame->data[0],
                               .width = frame->width,
                               .height = frame->height,
                               .stride = (size_t)frame->linesize[0],
                               .depth = depth_of(layout),
                               .limited_range = limited,
                               .orientation = picture->orientation,
                               .memory = memory_of(picture),
                               .cuda_stream = picture->cuda_stream};
    if (picture->still && image->depth == 16 && !limited)
        image->depth = lp_depth_in_use(image);
    return LATCHPIPE_OK;
}

void lp_luma_converter_free(lp_luma_converter *converter) {
    sws_freeContext(converter->scaler);
    lp_frame_pool_free(&converter->unpacked);
    lp_frame_pool_free(&converter->luma);
}
