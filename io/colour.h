/* The way from a decoder's pixel format to the channels from which keypoints' colours are sampled. */
#ifndef LATCHPIPE_IO_COLOUR_H
#define LATCHPIPE_IO_COLOUR_H

#include "common/colour.h"
#include "io/picture.h"

#include <libavcodec/codec_par.h>

/* What one thread keeps between conversions. Start it at zero. */
typedef struct lp_colour_converter {
    struct SwsContext *scaler;
    lp_frame_pool unpacked;
} lp_colour_converter;

/* Gives a frame of video its stream's tags. The matrix of H.264 and HEVC is the stream's too: where it
 * changes, what a frame says depends on the decoder, and on where that began. */
void lp_complete_colour_tags(AVFrame *frame, const AVCodecParameters *stream);

/* Sets `picture->colours`, unless its decoder has. Call it before lp_luma_of, which may drop them. `stream`
 * is NULL for a still. */
latchpipe_status lp_keep_colours(lp_colour_converter *converter, const AVCodecParameters *stream,
                                 lp_picture *picture, latchpipe_error *error);

/* `luma` is the picture's, from lp_luma_of. */
lp_colour_source lp_colour_source_of(const lp_picture *picture, const latchpipe_image *luma);

lp_transfer lp_transfer_of(const AVFrame *frame);

/* A video frame's matrix. Players take untagged HD video for BT.709. */
enum AVColorSpace lp_video_matrix(const AVFrame *frame);

void lp_colour_converter_free(lp_colour_converter *converter);

#endif
