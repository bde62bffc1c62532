#include "io/image/rgb.h"

#include "common/hdr.h"
#include "io/colour.h"

#include <libswscale/swscale.h>

enum {
    ROW_ALIGNMENT = 64, /* swscale writes whole vectors */
    UNITY = 1 << 16,    /* of swscale's contrast and saturation */
};

latchpipe_status lp_rgb_make(lp_rgb *picture, int width, int height, latchpipe_error *error) {
    *picture = (lp_rgb){width, height, FFALIGN(3 * (size_t)width, ROW_ALIGNMENT), NULL};
    picture->pixels = calloc(picture->stride * height + ROW_ALIGNMENT, 1);
    return picture->pixels ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static latchpipe_status convert(const lp_picture *source, enum AVPixelFormat format, const lp_rgb *to,
                                latchpipe_error *error) {
    const AVFrame *from = source->frame;
    int width = format == AV_PIX_FMT_RGB48 ? to->width / 2 : to->width;
    bool scales = width != from->width || to->height != from->height;
    int flags = scales ? SWS_BICUBIC | SWS_FULL_CHR_H_INT | SWS_ACCURATE_RND | SWS_BITEXACT : SWS_BILINEAR;
    struct SwsContext *scaler = sws_getContext(from->width, from->height, from->format, width, to->height,
                                               format, flags, NULL, NULL, NULL);
    if (!scaler)
        return lp_cannot_convert(from->format, error);
    const int *matrix = sws_getCoefficients((int)(source->still ? from->colorspace : lp_video_matrix(from)));
    sws_setColorspaceDetails(scaler, matrix, !lp_is_limited_range(from->format, from->color_range), matrix, 1,
                             0, UNITY, UNITY);
    int rows = sws_scale(scaler, (const uint8_t *const *)from->data, from->linesize, 0, from->height,
                         (uint8_t *const[4]){to->pixels}, (const int[4]){(int)to->stride});
    sws_freeContext(scaler);
    return rows == AVERROR(ENOMEM) ? lp_out_of_memory(error) : LATCHPIPE_OK;
}

static latchpipe_status convert_to_srgb(const lp_picture *source, const lp_rgb *to, latchpipe_error *error) {
    lp_transfer transfer = lp_transfer_of(source->frame);
    if (transfer == LP_TRANSFER_SDR)
        return convert(source, AV_PIX_FMT_RGB24, to, error);
    lp_rgb deep; /* with two bytes for each sample */
    latchpipe_status status = lp_rgb_make(&deep, 2 * to->width, to->height, error);
    if (!status)
        status = convert(source, AV_PIX_FMT_RGB48, &deep, error);
    for (size_t y = 0; !status && y < (size_t)to->height; y++)
        lp_hdr_to_srgb(transfer, (const uint16_t *)(deep.pixels + y * deep.stride),
                       to->pixels + y * to->stride, (size_t)to->width);
    free(deep.pixels);
    return status;
}

static void turn(const lp_rgb *stored, int orientation, const lp_rgb *upright) {
    bool from_right = lp_turn_of(orientation).mirror_x;
    bool from_bottom = lp_turn_of(orientation).mirror_y;
    ptrdiff_t across = from_right ? -3 : 3;
    ptrdiff_t down = from_bottom ? -(ptrdiff_t)stored->stride : (ptrdiff_t)stored->stride;
    const uint8_t *corner = stored->pixels + (from_right ? 3 * (stored->width - 1) : 0) +
                            (from_bottom ? stored->stride * (stored->height - 1) : 0);
    if (lp_turn_of(orientation).transpose)
        FFSWAP(ptrdiff_t, across, down);
    for (int y = 0; y < upright->height; y++)
        for (int x = 0; x < upright->width; x++)
            memcpy(upright->pixels + y * upright->stride + 3 * x, corner + y * down + x * across, 3);
}

latchpipe_status lp_rgb_at_size(const lp_picture *source, lp_size size, lp_rgb *picture,
                                latchpipe_error *error) {
    lp_size unturned = lp_upright_size(size.width, size.height, source->orientation);
    latchpipe_status status = lp_rgb_make(picture, unturned.width, unturned.height, error);
    if (!status)
        status = convert_to_srgb(source, picture, error);
    if (status || source->orientation <= 1)
        return status;
    lp_rgb stored = *picture;
    status = lp_rgb_make(picture, size.width, size.height, error);
    if (!status)
        turn(&stored, source->orientation, picture);
    free(stored.pixels);
    return status;
}

latchpipe_status lp_rgb_of(const lp_picture *source, lp_rgb *picture, latchpipe_error *error) {
    lp_size size = lp_upright_size(source->frame->width, source->frame->height, source->orientation);
    return lp_rgb_at_size(source, size, picture, error);
}
