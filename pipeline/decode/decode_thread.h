/* The second stage: one thread that claims queue, decodes them and passes the wanted frames on. */
#ifndef LATCHPIPE_PIPELINE_DECODE_DECODE_THREAD_H
#define LATCHPIPE_PIPELINE_DECODE_DECODE_THREAD_H

#include "common/threads.h"
#include "io/video/nvdec_session.h"
#include "pipeline/decode/input.h"
#include "pipeline/job/device_summary.h"

#include <stdatomic.h>

/* What the decoders of one pool share. */
typedef struct lp_decode_context {
    lp_scheduler *scheduler;
    lp_cores *cores;
    lp_trace *trace;
    bool colour; /* frames stay in their own formats */

    /* Takes over a picture, on a decoder's thread. Sooner or later it frees the frame and completes the
     * result, after failing the input's queue if it could not fill it. */
    void (*accept)(void *context, lp_pending_picture *picture);
    void *context;

    const lp_pinner *_Atomic pinner; /* set once a GPU extracts */
} lp_decode_context;

typedef struct lp_decode_thread {
    const lp_decode_context *work;
    lp_nvdec_device *device; /* NULL for a CPU decoder */
    int rank;                /* among decoders of its kind, from 0 */
    pthread_t thread;

    /* Any thread may read these. */
    atomic_bool used_cpu, used_nvdec;
    atomic_bool has_note;
    latchpipe_error note; /* why NVDEC first failed; fixed once `has_note` is set */
} lp_decode_thread;

/* A thread's function. Its argument is the lp_decode_thread. */
void *lp_decode(void *argument);

#endif
