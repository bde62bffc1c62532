/* One job's way through the stages. Its demuxer and its queue are its own. The decoders and the extractors
 * serve any number of flows at once.
 *
 *     demuxer -> runs of packets -> decoders -> pictures -> extractors -> results, in order -> reader
 */
#ifndef LATCHPIPE_PIPELINE_FLOW_H
#define LATCHPIPE_PIPELINE_FLOW_H

#include "io/decoded.h"
#include "pipeline/schedule.h"
#include "pipeline/source.h"
#include "pipeline/trace.h"

#include <pthread.h>

/* The owner sets the first three fields and zeroes the rest. */
typedef struct lp_flow {
    lp_source *source;
    lp_trace *trace;
    latchpipe_decoder decoder;

    lp_runs *runs; /* where the results arrive; NULL unless the flow has started */
    pthread_t demuxer;
} lp_flow;

/* A wanted frame on its way from a decoder. */
typedef struct lp_picture {
    const lp_flow *flow; /* it lasts until the result is completed */
    lp_decoded decoded;
    latchpipe_image image;          /* its luma, unless the decoders keep colour */
    latchpipe_extractor *extractor; /* once one has it */
    lp_result *result;              /* filled but for the features */
} lp_picture;

/* Whether NVDEC could decode the source. Opens nothing. */
latchpipe_status lp_check_nvdec(const lp_source *source, latchpipe_error *error);

/* Whether it should, given the choice of decoder. */
bool lp_suits_nvdec(const lp_source *source, latchpipe_decoder decoder);

/* Opens the queue and starts the demuxer. The flow must stay where it is until it is stopped. */
latchpipe_status lp_flow_start(lp_flow *flow, lp_schedule *schedule, latchpipe_error *error);

/* Drops what is left of the work, and waits until no thread has any of it. */
void lp_flow_stop(lp_flow *flow);

#endif
