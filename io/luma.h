/* The way from a decoder's pixel format to one plane of luma. */
#ifndef LATCHPIPE_IO_LUMA_H
#define LATCHPIPE_IO_LUMA_H

#include "io/frame_pool.h"

#include <latchpipe/extractor.h>
#include <libavutil/pixdesc.h>

typedef struct lp_picture lp_picture;

/* What one thread keeps between conversions. Start it at zero. */
typedef struct lp_luma_converter {
    struct SwsContext *scaler;
    lp_frame_pool unpacked, luma;
} lp_luma_converter;

/* Describes the frame's luma in `image`. A frame with no plain luma plane is first replaced by one. */
latchpipe_status lp_luma_of(lp_luma_converter *converter, lp_picture *picture, latchpipe_image *image,
                            latchpipe_error *error);

void lp_luma_converter_free(lp_luma_converter *converter);

/* Whether every sample is a byte or a little-endian word of its own. */
bool lp_has_plain_samples(const AVPixFmtDescriptor *layout);

bool lp_is_yuv(const AVPixFmtDescriptor *layout);

bool lp_is_limited_range(enum AVPixelFormat format, enum AVColorRange range);

/* The reason why swscale gave no context for this input format: it is unsupported, or memory is short. */
latchpipe_status lp_cannot_convert(enum AVPixelFormat format, latchpipe_error *error);

#endif
