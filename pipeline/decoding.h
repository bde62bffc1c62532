/* Starts and ends the pool of decoders, which turn the runs of every flow into pictures. */
#ifndef LATCHPIPE_PIPELINE_DECODING_H
#define LATCHPIPE_PIPELINE_DECODING_H

#include "pipeline/decoder.h"

typedef struct lp_decoding lp_decoding;

/* `work` must outlast the pool, which has no decoders yet. */
latchpipe_status lp_decoding_open(const lp_decoder_work *work, lp_decoding **decoding,
                                  latchpipe_error *error);

/* Adds at most one decoder for each core. */
latchpipe_status lp_decoding_add_cpu(lp_decoding *decoding, int count, latchpipe_error *error);

/* Adds decoders for the GPU's engines. One other thread may call it, once, while the pool works. */
latchpipe_status lp_decoding_add_nvdec(lp_decoding *decoding, int device_index, latchpipe_error *error);

/* How many decoders there are so far. */
int lp_decoding_count(const lp_decoding *decoding);

/* Adds the decoders that have given frames, and the note if NVDEC failed. */
void lp_decoding_tally(const lp_decoding *decoding, lp_usage *usage);

/* Waits for the decoders, so the schedule must have failed. NULL is allowed. */
void lp_decoding_close(lp_decoding *decoding);

#endif
