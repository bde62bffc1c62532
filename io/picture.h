/* A frame as a decoder gives it. */
#ifndef LATCHPIPE_IO_PICTURE_H
#define LATCHPIPE_IO_PICTURE_H

#include "common/errors.h"
#include "common/pixels.h"
#include "io/luma.h"

#include <latchpipe/extractor.h>
#include <libavutil/frame.h>
#include <libavutil/mem.h>

typedef struct lp_picture {
    AVFrame *frame;           /* the pixels as stored, and `pts`, which may be AV_NOPTS_VALUE */
    struct lp_nvdec *session; /* if not NULL, the pixels are on the GPU and belong to this session */
    void *cuda_stream;        /* the stream on which that session produces them */
    int orientation;          /* the EXIF code that turns the frame upright */
    float focal_length;       /* in pixels; 0 if unknown */
    bool still;               /* a photograph, not a frame of video */
    bool lossy;               /* a still in a format that rounds black and colours, such as JPEG */
    bool lacks_colour;        /* its decoder has left out the colour that the file has */
    bool damaged;

    /* Only the pictures of a job have these, and each may be NULL. */
    AVFrame *alpha;   /* as grey, for a still whose `frame` cannot hold it */
    AVFrame *mask;    /* as in io/image/mask.h */
    AVFrame *colours; /* as in io/colour.h */

    struct lp_metadata *metadata; /* a still's, if its reader was asked for it; otherwise NULL */
} lp_picture;

/* The size of its buffers in host memory. */
static inline size_t lp_picture_bytes(const lp_picture *picture) {
    const AVFrame *frames[] = {picture->frame, picture->colours, picture->mask};
    size_t bytes = 0;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(frames); i++)
        for (int plane = 0; frames[i] && plane < AV_NUM_DATA_POINTERS && frames[i]->buf[plane]; plane++)
            bytes += frames[i]->buf[plane]->size;
    return bytes;
}

static inline void lp_picture_free(lp_picture *picture) {
    av_frame_free(&picture->frame);
    av_frame_free(&picture->alpha);
    av_frame_free(&picture->mask);
    av_frame_free(&picture->colours);
    av_freep((void *)&picture->metadata);
}

/* Receives frames in the order of display and takes over `picture->frame`, even when it fails. Any status
 * but LATCHPIPE_OK ends the decoder's call with that status. */
typedef struct lp_frame_sink {
    latchpipe_status (*receive)(void *context, lp_picture *picture);
    void *context;
} lp_frame_sink;

/* Refuses a picture that is larger than LATCHPIPE_MAX_SIDE. */
static inline latchpipe_status lp_check_size(const char *path, int64_t width, int64_t height,
                                             latchpipe_error *error) {
    if (width <= LATCHPIPE_MAX_SIDE && height <= LATCHPIPE_MAX_SIDE)
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                          "%s: %" PRId64 "x%" PRId64 " is past the limit of %d pixels a side", path, width,
                          height, LATCHPIPE_MAX_SIDE);
}

#endif
