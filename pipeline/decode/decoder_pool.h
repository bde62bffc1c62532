/* Starts and ends the pool of decoders, which turn the segments of every input into pictures. */
#ifndef LATCHPIPE_PIPELINE_DECODE_DECODER_POOL_H
#define LATCHPIPE_PIPELINE_DECODE_DECODER_POOL_H

#include "pipeline/decode/decode_thread.h"

typedef struct lp_decoder_pool lp_decoder_pool;

/* `work` must outlast the pool, which has no decoders yet. */
latchpipe_status lp_decoder_pool_open(const lp_decode_context *work, lp_decoder_pool **decoding,
                                      latchpipe_error *error);

/* Adds at most one decoder for each core. */
latchpipe_status lp_decoder_pool_add_cpu(lp_decoder_pool *decoding, int count, latchpipe_error *error);

/* Adds decoders for the GPU's engines. One other thread may call it, once, while the pool works. */
latchpipe_status lp_decoder_pool_add_nvdec(lp_decoder_pool *decoding, int device_index,
                                           latchpipe_error *error);

/* How many decoders there are so far. */
int lp_decoder_pool_count(const lp_decoder_pool *decoding);

/* Adds the decoders that have given frames, and the note if NVDEC failed. */
void lp_decoder_pool_tally(const lp_decoder_pool *decoding, lp_device_summary *usage);

/* Waits for the decoders, so the scheduler must have failed. NULL is allowed. */
void lp_decoder_pool_close(lp_decoder_pool *decoding);

#endif
