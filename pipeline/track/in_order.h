/* Makes a job's features one frame after another, on the thread that reads the job. A tracker needs that, and
 * so does live mode, which chooses each frame only when the reader asks for it. */
#ifndef LATCHPIPE_PIPELINE_TRACK_IN_ORDER_H
#define LATCHPIPE_PIPELINE_TRACK_IN_ORDER_H

#include "pipeline/job/workers.h"
#include "pipeline/track/newest_frame.h"

typedef struct lp_in_order lp_in_order;

/* Everything that it points to must last until the close. */
typedef struct lp_in_order_plan {
    const latchpipe_job_settings *settings;
    lp_input *input;         /* it has started on `workers` */
    lp_newest_frame *newest; /* in live mode, this is read in its place; otherwise NULL */
    lp_workers *workers;
    /* Earlier frames are tracked but not given out, so a resumed job has the tracks of an unbroken one. */
    int64_t first_index;
} lp_in_order_plan;

/* Close it even on failure. */
latchpipe_status lp_in_order_open(const lp_in_order_plan *plan, lp_in_order **in_order,
                                  latchpipe_error *error);

/* As lp_input_next. */
latchpipe_status lp_in_order_next(lp_in_order *in_order, const lp_result **result, latchpipe_error *error);

/* Call it before the workers close. NULL is allowed. */
void lp_in_order_close(lp_in_order *in_order);

#endif
