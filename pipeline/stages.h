/* The decoders and extractors that go with one GPU, or with none. A single job starts its own; the jobs of a
 * batch share them. */
#ifndef LATCHPIPE_PIPELINE_STAGES_H
#define LATCHPIPE_PIPELINE_STAGES_H

#include "pipeline/cores.h"
#include "pipeline/flow.h"
#include "pipeline/usage.h"

typedef struct lp_stages lp_stages;

/* Starts the threads, and chooses between the CPU and the GPU. If they are for one flow alone, `only` names
 * it, and it is started too; otherwise it is NULL. The stages must be closed even on failure. */
latchpipe_status lp_stages_start(const latchpipe_job_settings *settings, lp_flow *only, lp_stages **stages,
                                 latchpipe_error *error);

/* Where flows start. It fails if a demanded GPU does. */
lp_schedule *lp_stages_schedule(const lp_stages *stages);

lp_cores *lp_stages_cores(lp_stages *stages);

/* How many decoders there are. It grows once the GPU has opened. */
int lp_stages_decoders(const lp_stages *stages);

/* Waits until the GPU has opened or failed to, and returns the schedule's status. For the owner alone. */
latchpipe_status lp_stages_await_gpu(lp_stages *stages, latchpipe_error *error);

void lp_stages_tally(lp_stages *stages, lp_usage *usage);

/* Call it once the flows have stopped. NULL is allowed. */
void lp_stages_close(lp_stages *stages);

#endif
