/* Takes a job's pictures, in order, through a tracker. It works on the thread that reads the job. */
#ifndef LATCHPIPE_PIPELINE_TRACK_TRACKING_H
#define LATCHPIPE_PIPELINE_TRACK_TRACKING_H

#include "pipeline/job/workers.h"

typedef struct lp_tracking lp_tracking;

/* The input has started on those workers. Frames before `first_index` are tracked and not given out, which is
 * how a resumed job comes by the tracks of an unbroken one. Close it even on failure. */
latchpipe_status lp_tracking_open(lp_input *input, lp_workers *workers, int64_t first_index,
                                  lp_tracking **tracking, latchpipe_error *error);

/* As lp_input_next. */
latchpipe_status lp_tracking_next(lp_tracking *tracking, const latchpipe_job_settings *settings,
                                  const lp_result **result, latchpipe_error *error);

/* Call it before the workers close. NULL is allowed. */
void lp_tracking_close(lp_tracking *tracking);

#endif
