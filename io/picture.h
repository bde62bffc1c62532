/* A frame as a decoder gives it, and the way from its pixel format to one plane of luma. */
#ifndef LATCHPIPE_IO_PICTURE_H
#define LATCHPIPE_IO_PICTURE_H

#include "common/errors.h"
#include "common/pixels.h"

#include <latchpipe/extractor.h>
#include <libavutil/frame.h>

typedef struct lp_picture {
    AVFrame *frame;           /* the pixels as stored, and `pts`, which may be AV_NOPTS_VALUE */
    struct lp_nvdec *session; /* if not NULL, the pixels are on the GPU and belong to this session */
    void *cuda_stream;        /* the stream on which that session produces them */
    int orientation;          /* the EXIF code that turns the frame upright */
    float focal_length;       /* in pixels; 0 if unknown */
    bool still;               /* a photograph, not a frame of video */
    bool lossy;               /* a JPEG */
    bool damaged;
} lp_picture;

/* Receives frames in the order of display and takes over `decoded->frame`, even when it fails. Any status
 * but LATCHPIPE_OK ends the decoder's call with that status. */
typedef struct lp_frame_sink {
    latchpipe_status (*receive)(void *context, lp_picture *decoded);
    void *context;
} lp_frame_sink;

/* Where to get page-locked memory for a GPU. */
typedef struct lp_pinner {
    void *(*allocate)(int device_index, size_t size);
    void (*free)(int device_index, void *bytes);
    int device_index;
} lp_pinner;

/* Recycles the buffers of frames that have one plane. Start it at zero. */
typedef struct lp_frame_pool {
    AVBufferPool *buffers;
    size_t size;
    const lp_pinner *pinner;
} lp_frame_pool;

/* Later frames are page-locked, as long as such memory can be had. `pinner` must outlast them. */
void lp_frame_pool_pin(lp_frame_pool *pool, const lp_pinner *pinner);

/* NULL if memory is short. */
AVFrame *lp_frame_pool_get(lp_frame_pool *pool, enum AVPixelFormat format, int width, int height);

/* Frames that are still in use stay valid. */
void lp_frame_pool_free(lp_frame_pool *pool);

/* What one thread keeps between conversions. Start it at zero. */
typedef struct lp_luma_converter {
    struct SwsContext *scaler;
    lp_frame_pool unpacked, luma;
} lp_luma_converter;

/* Describes the frame's luma in `image`. A frame with no plain luma plane is first replaced by one. */
latchpipe_status lp_luma_of(lp_luma_converter *converter, lp_picture *decoded, latchpipe_image *image,
                            latchpipe_error *error);

void lp_luma_converter_free(lp_luma_converter *converter);

bool lp_is_limited_range(enum AVPixelFormat format, enum AVColorRange range);

/* Refuses a picture that is larger than LATCHPIPE_MAX_SIDE. */
latchpipe_status lp_check_size(const char *path, int width, int height, latchpipe_error *error);

#endif
