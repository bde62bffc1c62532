/* Starts and ends the threads that turn a source into pictures: the demuxer and the pool of decoders. */
#ifndef LATCHPIPE_PIPELINE_DECODING_H
#define LATCHPIPE_PIPELINE_DECODING_H

#include "pipeline/flow.h"

typedef struct lp_decoding lp_decoding;

/* Makes the flow's queue and its count of cores; the caller has filled the rest. */
latchpipe_status lp_decoding_open(lp_flow *flow, size_t result_bytes, lp_decoding **decoding,
                                  latchpipe_error *error);

/* Starts the demuxer and, unless NVDEC is demanded, the CPU decoders. */
latchpipe_status lp_decoding_start(lp_decoding *decoding, latchpipe_error *error);

/* Whether NVDEC could decode the source. Opens nothing. */
latchpipe_status lp_decoding_check_nvdec(const lp_source *source, latchpipe_error *error);

/* Adds decoders for the GPU's engines. One other thread may call it, once, while the job runs. */
latchpipe_status lp_decoding_add_nvdec(lp_decoding *decoding, int device_index, latchpipe_error *error);

/* Fills the summary's decoder, and its note if NVDEC failed. */
void lp_decoding_summarize(lp_decoding *decoding, latchpipe_job_summary *summary);

/* Waits for the threads and frees the queue. The job must have ended or failed, and whatever accepts
 * pictures must have freed those that it holds. NULL is allowed. */
void lp_decoding_close(lp_decoding *decoding);

#endif
