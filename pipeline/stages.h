/* A job's running threads: starts the stages, chooses between the CPU and the GPU, and ends them. */
#ifndef LATCHPIPE_PIPELINE_STAGES_H
#define LATCHPIPE_PIPELINE_STAGES_H

#include "pipeline/flow.h"

typedef struct lp_stages lp_stages;

/* The arguments must outlast the stages, which must be closed even on failure. */
latchpipe_status lp_stages_start(const latchpipe_job_settings *settings, lp_source *source, lp_trace *trace,
                                 lp_stages **stages, latchpipe_error *error);

/* Where the results arrive. */
lp_runs *lp_stages_runs(const lp_stages *stages);

/* Waits until the GPU has opened or failed to. Fails if it was demanded and did not open. */
latchpipe_status lp_stages_await_gpu(lp_stages *stages, latchpipe_error *error);

/* Fills the summary's device, decoder and note. */
void lp_stages_summarize(lp_stages *stages, latchpipe_job_summary *summary);

/* NULL is allowed. */
void lp_stages_close(lp_stages *stages);

#endif
