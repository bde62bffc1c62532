/* The second stage: one thread that claims runs, decodes them and passes the wanted frames on. */
#ifndef LATCHPIPE_PIPELINE_DECODER_H
#define LATCHPIPE_PIPELINE_DECODER_H

#include "io/nvdec.h"
#include "pipeline/flow.h"

#include <stdatomic.h>

typedef struct lp_decoder {
    lp_flow *flow;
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
