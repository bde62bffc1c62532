/* Buffers for frames of one plane, which are reused and can be page-locked for a GPU. */
#ifndef LATCHPIPE_IO_FRAME_POOL_H
#define LATCHPIPE_IO_FRAME_POOL_H

#include <libavutil/frame.h>
#include <stdbool.h>

/* Where to get page-locked memory for a GPU. */
typedef struct lp_pinner {
    void *(*allocate)(int device_index, size_t size);
    void (*free)(int device_index, void *bytes);
    int device_index;
} lp_pinner;

/* Start it at zero. */
typedef struct lp_frame_pool {
    /* Each kind's buffers fit its largest frame so far. Thumbnails are kept apart, since thousands of them
     * may be in use after one photograph. */
    struct lp_frame_buffers {
        AVBufferPool *pool;
        size_t size;
    } small, large;
    const lp_pinner *pinner;
} lp_frame_pool;

/* Later frames are page-locked, unless they are small or there is no such memory. `pinner` outlasts them. */
void lp_frame_pool_pin(lp_frame_pool *pool, const lp_pinner *pinner);

/* NULL if memory is short. */
AVFrame *lp_frame_pool_get(lp_frame_pool *pool, enum AVPixelFormat format, int width, int height);

/* Frames that are still in use stay valid. */
void lp_frame_pool_free(lp_frame_pool *pool);

/* Grey or packed RGB, with a byte or a 16-bit word for each sample. */
static inline enum AVPixelFormat lp_packed_format(bool colour, bool wide) {
    if (colour)
        return wide ? AV_PIX_FMT_RGB48LE : AV_PIX_FMT_RGB24;
    return wide ? AV_PIX_FMT_GRAY16LE : AV_PIX_FMT_GRAY8;
}

#endif
