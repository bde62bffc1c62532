#include "io/frame_pool.h"

#include <libavutil/imgutils.h>
#include <sys/mman.h>

enum { ROW_ALIGNMENT = 64, HUGE_PAGE = 2 << 20 };
enum { MIN_PINNED_BYTES = 150000 }; /* many smaller frames are in use at once, and copying one costs little */

#if LIBAVUTIL_VERSION_MAJOR < 57
typedef int buffer_size;
#else
typedef size_t buffer_size;
#endif

static void free_pinned(void *opaque, uint8_t *bytes) {
    const lp_pinner *pinner = opaque;
    pinner->free(pinner->device_index, bytes);
}

static void free_paged(void *opaque, uint8_t *bytes) {
    (void)opaque;
    free(bytes);
}

/* A fresh buffer of small pages costs a quarter as much in page faults as decoding a JPEG into it does. So it
 * gets as many huge pages as it fills, or nearly. */
static AVBufferRef *allocate_paged(buffer_size size) {
    size_t huge_bytes = ((size_t)size + HUGE_PAGE / 8) / HUGE_PAGE * HUGE_PAGE;
    if (huge_bytes == 0)
        return av_buffer_alloc(size);
    uint8_t *bytes = aligned_alloc(HUGE_PAGE, FFALIGN((size_t)size, HUGE_PAGE));
    AVBufferRef *buffer = bytes ? av_buffer_create(bytes, size, free_paged, NULL, 0) : NULL;
    if (buffer)
        (void)madvise(bytes, huge_bytes, MADV_HUGEPAGE);
    else
        free(bytes);
    return buffer;
}

/* Only a page-locked buffer has an opaque pointer. Its frame gets the same one, which tells lp_luma_of. */
static AVBufferRef *allocate_buffer(void *opaque, buffer_size size) {
    const lp_pinner *pinner = opaque;
    uint8_t *bytes = pinner ? pinner->allocate(pinner->device_index, size) : NULL;
    AVBufferRef *buffer =
        bytes ? av_buffer_create(bytes, size, free_pinned, opaque, 0) : allocate_paged(size);
    if (bytes && !buffer)
        free_pinned(opaque, bytes);
    return buffer;
}

void lp_frame_pool_pin(lp_frame_pool *pool, const lp_pinner *pinner) {
    if (pinner != pool->pinner)
        av_buffer_pool_uninit(&pool->large.pool);
    pool->pinner = pinner;
}

AVFrame *lp_frame_pool_get(lp_frame_pool *pool, enum AVPixelFormat format, int width, int height) {
    int stride = FFALIGN(av_image_get_linesize(format, width, 0), ROW_ALIGNMENT);
    size_t size = (size_t)stride * height + ROW_ALIGNMENT;
    bool small = size < MIN_PINNED_BYTES;
    struct lp_frame_buffers *buffers = small ? &pool->small : &pool->large;
    if (!buffers->pool || buffers->size < size) {
        av_buffer_pool_uninit(&buffers->pool);
        buffers->pool =
            av_buffer_pool_init2(size, small ? NULL : (void *)pool->pinner, allocate_buffer, NULL);
        buffers->size = size;
    }
    AVFrame *frame = buffers->pool ? av_frame_alloc() : NULL;
    if (frame)
        frame->buf[0] = av_buffer_pool_get(buffers->pool);
    if (!frame || !frame->buf[0]) {
        av_frame_free(&frame);
        return NULL;
    }
    frame->data[0] = frame->buf[0]->data;
    frame->linesize[0] = stride;
    frame->opaque = av_buffer_pool_buffer_get_opaque(frame->buf[0]);
    frame->format = format;
    frame->width = width;
    frame->height = height;
    return frame;
}

void lp_frame_pool_free(lp_frame_pool *pool) {
    av_buffer_pool_uninit(&pool->small.pool);
    av_buffer_pool_uninit(&pool->large.pool);
}
