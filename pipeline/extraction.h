/* The third stage: a bounded queue of pictures, and threads that each run an extractor on it.
 *
 * CPU threads work until a GPU joins, and take over again if it fails. Either gives the same bytes. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTION_H
#define LATCHPIPE_PIPELINE_EXTRACTION_H

#include "pipeline/decoder.h"

typedef struct lp_extraction lp_extraction;

/* Starts the CPU threads, unless `settings` demand CUDA, and becomes the decoders' taker of pictures. */
latchpipe_status lp_extraction_open(lp_decoder_work *work, const latchpipe_settings *settings,
                                    lp_extraction **extraction, latchpipe_error *error);

/* Opens one more extractor on the GPU. One other thread may call it while the pool works. */
latchpipe_status lp_extraction_add_gpu(lp_extraction *extraction, latchpipe_error *error);

/* Fails the schedule, and drops every picture, those that still arrive too. Any thread may call it. */
void lp_extraction_fail(lp_extraction *extraction, latchpipe_status status, const latchpipe_error *error);

/* Adds the devices that have worked, and the note if the GPU failed. */
void lp_extraction_tally(lp_extraction *extraction, lp_usage *usage);

/* Call it once the flows have stopped. NULL is allowed. */
void lp_extraction_close(lp_extraction *extraction);

enum { LP_MAX_GPU_EXTRACTORS = 3 };

#endif
