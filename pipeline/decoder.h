/* The second stage: one thread that claims runs, decodes them and passes the wanted frames on. */
#ifndef LATCHPIPE_PIPELINE_DECODER_H
#define LATCHPIPE_PIPELINE_DECODER_H

#include "io/nvdec.h"
#include "pipeline/cores.h"
#include "pipeline/flow.h"
#include "pipeline/usage.h"

#include <stdatomic.h>

/* What the decoders of one pool share. */
typedef struct lp_decoder_work {
    lp_schedule *schedule;
    lp_cores *cores;
    lp_trace *trace;
    bool colour; /* frames stay in their own formats */

    /* Takes over a picture, on a decoder's thread. Sooner or later it frees the frame and completes the
     * result, after failing the flow's queue if it could not fill it. */
    void (*accept)(void *context, lp_picture *picture);
    void *context;

    const lp_pinner *_Atomic pinner; /* set once a GPU extracts */
} lp_decoder_work;

typedef struct lp_decoder {
    const lp_decoder_work *work;
    lp_nvdec_device *device; /* NULL for a CPU decoder */
    int rank;                /* among decoders of its kind, from 0 */
    pthread_t thread;

    /* Any thread may read these. */
    atomic_bool used_cpu, used_nvdec;
    atomic_bool has_note;
    latchpipe_error note; /* why NVDEC first failed; fixed once `has_note` is set */
} lp_decoder;

/* A thread's function. Its argument is the lp_decoder. */
void *lp_decode(void *argument);

#endif
