#include "io/colour.h"

#include <libavutil/pixdesc.h>
#include <libswscale/swscale.h>

static bool is_stated(enum AVColorSpace matrix) {
    return matrix != AVCOL_SPC_UNSPECIFIED && matrix != AVCOL_SPC_RESERVED && matrix != AVCOL_SPC_RGB;
}

enum AVColorSpace lp_video_matrix(const AVFrame *frame) {
    enum { LEAST_HD_HEIGHT = 720 };
    return !is_stated(frame->colorspace) && frame->height >= LEAST_HD_HEIGHT ? AVCOL_SPC_BT709
                                                                             : frame->colorspace;
}

void lp_complete_colour_tags(AVFrame *frame, const AVCodecParameters *stream) {
    if (!is_stated(frame->colorspace) || stream->codec_id == AV_CODEC_ID_H264 ||
        stream->codec_id == AV_CODEC_ID_HEVC)
        frame->colorspace = stream->color_space;
    frame->colorspace = lp_video_matrix(frame);
    frame->color_trc = stream->color_trc;
    frame->chroma_location = stream->chroma_location ? stream->chroma_location : AVCHROMA_LOC_LEFT;
}

/* Rewrites a rare layout with plain samples. YUV stays YUV, so that its matrix is applied as any other's. */
static AVFrame *unpack(lp_colour_converter *converter, const AVFrame *from) {
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(from->format);
    bool grey = layout->nb_components < LP_CHANNELS && !(layout->flags & AV_PIX_FMT_FLAG_PAL);
    enum AVPixelFormat format =
        lp_is_yuv(layout) ? AV_PIX_FMT_AYUV64LE : lp_packed_format(!grey, layout->comp[0].depth > 8);
    converter->scaler = sws_getCachedContext(converter->scaler, from->width, from->height, from->format,
                                             from->width, from->height, format,
                                             SWS_POINT | SWS_BITEXACT | SWS_ACCURATE_RND, NULL, NULL, NULL);
    AVFrame *to =
        converter->scaler ? lp_frame_pool_get(&converter->unpacked, format, from->width, from->height) : NULL;
    if (to && (av_frame_copy_props(to, from) < 0 ||
               sws_scale(converter->scaler, (const uint8_t *const *)from->data, from->linesize, 0,
                         from->height, to->data, to->linesize) == AVERROR(ENOMEM)))
        av_frame_free(&to);
    return to;
}

latchpipe_status lp_keep_colours(lp_colour_converter *converter, const AVCodecParameters *stream,
                                 lp_picture *picture, latchpipe_error *error) {
    AVFrame *frame = picture->frame;
    if (picture->colours)
        return LATCHPIPE_OK;
    if (stream)
        lp_complete_colour_tags(frame, stream);
    bool plain = lp_has_plain_samples(av_pix_fmt_desc_get(frame->format));
    picture->colours = plain ? av_frame_clone(frame) : unpack(converter, frame);
    if (picture->colours)
        return LATCHPIPE_OK;
    return plain ? lp_out_of_memory(error) : lp_cannot_convert(frame->format, error);
}

static lp_colour_matrix matrix_of(const AVFrame *frame) {
    if (!lp_is_yuv(av_pix_fmt_desc_get(frame->format)))
        return LP_MATRIX_RGB;
    switch (frame->colorspace) {
    case AVCOL_SPC_BT709:
        return LP_MATRIX_BT709;
    case AVCOL_SPC_BT2020_NCL:
    case AVCOL_SPC_BT2020_CL:
        return LP_MATRIX_BT2020;
    case AVCOL_SPC_SMPTE240M:
        return LP_MATRIX_SMPTE240;
    case AVCOL_SPC_YCGCO:
        return LP_MATRIX_YCGCO;
    default:
        return LP_MATRIX_BT601;
    }
}

lp_transfer lp_transfer_of(const AVFrame *frame) {
    if (frame->color_trc == AVCOL_TRC_SMPTE2084)
        return LP_TRANSFER_PQ;
    return frame->color_trc == AVCOL_TRC_ARIB_STD_B67 ? LP_TRANSFER_HLG : LP_TRANSFER_SDR;
}

/* Unless the frame says otherwise, chroma lies at the centre of the luma that it covers, as in JPEG. */
static void place_chroma(const AVFrame *frame, lp_channel *channel) {
    enum AVChromaLocation site = frame->chroma_location;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    channel->shift_x = layout->log2_chroma_w;
    channel->shift_y = layout->log2_chroma_h;
    channel->width = AV_CEIL_RSHIFT(frame->width, channel->shift_x);
    channel->height = AV_CEIL_RSHIFT(frame->height, channel->shift_y);
    if (site != AVCHROMA_LOC_LEFT && site != AVCHROMA_LOC_TOPLEFT && site != AVCHROMA_LOC_BOTTOMLEFT)
        channel->site_x = (1 << channel->shift_x) - 1;
    if (site != AVCHROMA_LOC_TOPLEFT && site != AVCHROMA_LOC_TOP)
        channel->site_y = (1 << channel->shift_y) - 1;
    if (site == AVCHROMA_LOC_BOTTOMLEFT || site == AVCHROMA_LOC_BOTTOM)
        channel->site_y *= 2;
}

lp_colour_source lp_colour_source_of(const lp_picture *picture, const latchpipe_image *luma) {
    const AVFrame *frame = picture->colours;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    int depth = layout->comp[0].depth + layout->comp[0].shift;
    /* A still may fill only the low bits of its samples, which its luma tells. */
    bool as_luma = picture->still && depth == 16 && luma->depth > 8;
    lp_colour_source source = {.planes = {.depth = as_luma ? luma->depth : depth,
                                          .orientation = picture->orientation,
                                          .on_gpu = picture->session},
                               .limited_range = lp_is_limited_range(frame->format, frame->color_range),
                               .matrix = matrix_of(frame),
                               .transfer = lp_transfer_of(frame)};
    for (int i = 0; i < LP_CHANNELS; i++) {
        const AVComponentDescriptor *part = &layout->comp[layout->nb_components < LP_CHANNELS ? 0 : i];
        source.planes.channels[i] =
            (lp_channel){frame->data[part->plane], frame->linesize[part->plane], part->step, part->offset,
                         .width = frame->width,    .height = frame->height};
        if (i > 0)
            place_chroma(frame, &source.planes.channels[i]);
    }
    return source;
}

void lp_colour_converter_free(lp_colour_converter *converter) {
    sws_freeContext(converter->scaler);
    lp_frame_pool_free(&converter->unpacked);
}
