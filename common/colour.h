/* Where a stored picture's colours are, and what they mean. */
#ifndef LATCHPIPE_COMMON_COLOUR_H
#define LATCHPIPE_COMMON_COLOUR_H

#include "common/pixels.h"

enum { LP_CHANNELS = 3 };

typedef struct lp_channel {
    const uint8_t *pixels; /* of its plane, which other channels may share */
    ptrdiff_t stride;
    int step, offset; /* bytes from one pixel to the next, and from a pixel's start to the sample */
    int width, height;
    int shift_x, shift_y; /* how many times chroma's resolution is halved */
    int site_x, site_y;   /* from the first pixel's centre to its first sample, in halves of a pixel */
} lp_channel;

/* A picture as it is stored: red, green and blue, or luma, Cb and Cr. Grey is the same channel thrice. */
typedef struct lp_colour_planes {
    lp_channel channels[LP_CHANNELS];
    int depth; /* as in latchpipe_image, like the rest */
    int orientation;
    bool on_gpu;
    void *const *cuda_stream; /* points to the producer's, or is NULL if the pixels are ready */
} lp_colour_planes;

/* How the channels become sRGB. Zeros stand for full-range RGB. */
typedef enum lp_colour_matrix {
    LP_MATRIX_RGB,
    LP_MATRIX_BT601,
    LP_MATRIX_BT709,
    LP_MATRIX_BT2020,
    LP_MATRIX_SMPTE240,
    LP_MATRIX_YCGCO,
} lp_colour_matrix;

typedef enum lp_transfer { LP_TRANSFER_SDR, LP_TRANSFER_PQ, LP_TRANSFER_HLG } lp_transfer;

typedef struct lp_colour_source {
    lp_colour_planes planes;
    bool limited_range;
    lp_colour_matrix matrix;
    lp_transfer transfer;
} lp_colour_source;

#endif
