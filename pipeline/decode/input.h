/* One job's way through the stages. Its demuxer and its queue are its own. The decoders and the extractors
 * serve any number of inputs at once.
 *
 *     demuxer -> segments of packets -> decoders -> pictures -> extractors -> results, in order -> reader
 */
#ifndef LATCHPIPE_PIPELINE_DECODE_INPUT_H
#define LATCHPIPE_PIPELINE_DECODE_INPUT_H

#include "io/picture.h"
#include "pipeline/decode/scheduler.h"
#include "pipeline/decode/source.h"
#include "pipeline/trace.h"

#include <pthread.h>

/* The owner sets the first three fields and zeroes the rest. */
typedef struct lp_input {
    lp_source *source;
    lp_trace *trace;
    latchpipe_decoder decoder;

    lp_segment_queue *queue; /* where the results arrive; NULL unless the input has started */
    pthread_t demuxer;
} lp_input;

/* A wanted frame on its way from a decoder. */
typedef struct lp_pending_picture {
    const lp_input *input; /* it lasts until the result is completed */
    lp_picture decoded;
    latchpipe_image image;          /* its luma, unless the decoders keep colour */
    latchpipe_extractor *extractor; /* once one has it */
    lp_result *result;              /* filled but for the features */
} lp_pending_picture;

/* Whether NVDEC could decode the source. Opens nothing. */
latchpipe_status lp_check_nvdec(const lp_source *source, latchpipe_error *error);

/* Whether it should, given the choice of decoder. */
bool lp_suits_nvdec(const lp_source *source, latchpipe_decoder decoder);

/* Opens the queue and starts the demuxer. The input must stay where it is until it is stopped. */
latchpipe_status lp_input_start(lp_input *input, lp_scheduler *scheduler, latchpipe_error *error);

/* Drops what is left of the work, and waits until no thread has any of it. */
void lp_input_stop(lp_input *input);

#endif
