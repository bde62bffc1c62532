/* What a batch needs of a job beyond the public calls. */
#ifndef LATCHPIPE_PIPELINE_JOB_JOB_H
#define LATCHPIPE_PIPELINE_JOB_JOB_H

#include "pipeline/job/workers.h"

/* Opens a job that uses `workers`, unless NULL, in place of its own. `settings` then come from the
 * lp_job_settings that those were started with, and differ only in the input, its masks and the callbacks. */
latchpipe_status lp_job_open_shared(const latchpipe_job_settings *settings, lp_workers *workers,
                                    latchpipe_job **job, latchpipe_error *error);

/* If not, a `write` that failed may be tried again. */
bool lp_job_has_begun(const latchpipe_job *job);

#endif
