/* The third stage: a bounded queue of pictures, and threads that each run an extractor on it.
 *
 * CPU threads work until a GPU joins, and take over again if it fails. Either gives the same bytes. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTION_H
#define LATCHPIPE_PIPELINE_EXTRACTION_H

#include "pipeline/flow.h"

typedef struct lp_extraction lp_extraction;

/* Starts the CPU threads, unless `settings` demand CUDA, and becomes the flow's taker of pictures. */
latchpipe_status lp_extraction_open(lp_flow *flow, const latchpipe_settings *settings,
                                    lp_extraction **extraction, latchpipe_error *error);

/* Opens one more extractor on the GPU. One other thread may call it while the job runs. */
latchpipe_status lp_extraction_add_gpu(lp_extraction *extraction, latchpipe_error *error);

/* Fills the summary's device, and its note if the GPU failed. */
void lp_extraction_summarize(lp_extraction *extraction, latchpipe_job_summary *summary);

/* Ends the threads and frees every picture, those that still arrive too. NULL is allowed. */
void lp_extraction_stop(lp_extraction *extraction);

/* Call it after `stop`, once the decoders have ended. NULL is allowed. */
void lp_extraction_close(lp_extraction *extraction);

enum { LP_MAX_GPU_EXTRACTORS = 3 };

#endif
