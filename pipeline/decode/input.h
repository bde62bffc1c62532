/* One source on its way through the threads. Its demux thread and its queue are its own. The decoders and the
 * extractors serve any number of inputs at once.
 *
 *     demux thread -> segments -> decoders -> pictures -> extractors -> results, in order -> reader
 */
#ifndef LATCHPIPE_PIPELINE_DECODE_INPUT_H
#define LATCHPIPE_PIPELINE_DECODE_INPUT_H

#include "io/picture.h"
#include "pipeline/decode/scheduler.h"
#include "pipeline/decode/source.h"

#include <pthread.h>

/* The owner sets the first three fields and zeroes the rest. */
typedef struct lp_input {
    lp_source *source;
    lp_trace *trace;
    latchpipe_decoder decoder;

    lp_segment_queue *queue; /* where the results arrive; NULL unless the input has started */
    pthread_t demux_thread;
} lp_input;

/* A wanted frame on its way from a decoder. */
typedef struct lp_pending_picture {
    const lp_input *input; /* it lasts until the result is completed */
    lp_picture decoded;
    latchpipe_image image;          /* its luma, unless the decoders keep colour */
    latchpipe_extractor *extractor; /* once one has it */
    lp_result *result;              /* filled but for the features */
    size_t bytes;                   /* of its buffers, as it left the decoder */
} lp_pending_picture;

/* Whether NVDEC should decode it. A pipe is left to the CPU, which can decode a packet as soon as it comes.
 */
bool lp_suits_nvdec(const lp_input *input);

/* Opens the queue and starts the demux thread. The input must stay where it is until it is stopped. */
latchpipe_status lp_input_start(lp_input *input, lp_scheduler *scheduler, latchpipe_error *error);

/* Waits for the next frame or fault, which lasts until the next call, and asks the settings' `should_stop`
 * meanwhile. Returns LATCHPIPE_END after the last. */
latchpipe_status lp_input_next(lp_input *input, const latchpipe_job_settings *settings,
                               const lp_result **result, latchpipe_error *error);

/* Drops what is left of the work, and waits until no thread has any of it. */
void lp_input_stop(lp_input *input);

#endif
