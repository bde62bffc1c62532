/* One video of a batch: sees whether its output is up to date, and if not, runs a job for it. */
#ifndef LATCHPIPE_PIPELINE_BATCH_TASK_H
#define LATCHPIPE_PIPELINE_BATCH_TASK_H

#include "pipeline/batch/earlier_output.h"
#include "pipeline/job/workers.h"

#include <latchpipe/batch.h>
#include <limits.h>
#include <stdatomic.h>

/* What the tasks of a batch share. */
typedef struct lp_task_context {
    const latchpipe_job_settings *settings; /* of an lp_job_settings */
    const char *output_folder;
    int keyframes;
    bool force;
    uint64_t options; /* their hash */
    atomic_bool stopping;
    _Atomic int64_t frames;
} lp_task_context;

/* The outcome points into this, so it must not be copied. */
typedef struct lp_task {
    lp_task_context *context;
    latchpipe_outcome outcome;
    latchpipe_status status;
    latchpipe_error message, notice;
    lp_earlier_output earlier;
    uint64_t options; /* the context's, plus the state of the video's masks. Its done marker holds it */
    char masks_folder[PATH_MAX];
} lp_task;

/* Starts `task` anew. True if it needs to be run; otherwise its outcome is complete. It decodes nothing. */
bool lp_task_examine(lp_task *task, lp_task_context *context, const latchpipe_task *files, int64_t position);

/* Completes the outcome. The calling thread must block all signals. */
void lp_task_run(lp_task *task, lp_workers *workers);

#endif
