/* What the stages of a running job share.
 *
 *     demuxer -> runs of packets -> decoders -> pictures -> extractors -> results, in order -> reader
 */
#ifndef LATCHPIPE_PIPELINE_FLOW_H
#define LATCHPIPE_PIPELINE_FLOW_H

#include "io/decoded.h"
#include "pipeline/runs.h"
#include "pipeline/source.h"
#include "pipeline/trace.h"

#include <semaphore.h>
#include <stdatomic.h>

/* A wanted frame on its way from a decoder. */
typedef struct lp_picture {
    lp_decoded decoded;
    latchpipe_image image; /* its luma, unless the flow keeps colour */
    lp_result *result;     /* filled but for the features */
} lp_picture;

typedef struct lp_flow {
    lp_source *source;
    lp_trace *trace;
    int cores;
    latchpipe_decoder decoder;
    bool colour; /* decoders leave frames in their own formats */

    /* Takes over a picture, on a decoder's thread. Sooner or later it frees the frame and, unless the job
     * fails, completes the result. */
    void (*accept)(void *context, lp_picture *picture);
    void *context;

    const lp_pinner *_Atomic pinner; /* set once a GPU extracts */

    lp_runs *runs;
    sem_t free_cores; /* CPU decoders and extractors each hold one while they compute */
} lp_flow;

/* These threads block all signals, so the wait is never cut short. */
static inline void lp_take_core(lp_flow *flow) {
    sem_wait(&flow->free_cores);
}

static inline void lp_give_core(lp_flow *flow) {
    sem_post(&flow->free_cores);
}

#endif
