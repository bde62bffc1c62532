/* The last step of a job: takes frames in order and makes the feature file of them.
 *
 * It describes the job in the file's header, continues an interrupted run and chooses keyframes.
 * One thread at a time may use it. */
#ifndef LATCHPIPE_PIPELINE_JOB_OUTPUT_H
#define LATCHPIPE_PIPELINE_JOB_OUTPUT_H

#include "pipeline/job/header.h"

typedef struct lp_output lp_output;

/* Call it once the input has opened and before decoding starts, so that a bad output fails early. */
latchpipe_status lp_output_open(const lp_output_plan *plan, lp_output **output, latchpipe_error *error);

/* The least frame index that is still wanted: 0, unless a run is being resumed. */
int64_t lp_output_next_index(const lp_output *output);

/* Writes the frame at once, from the caller's arrays. Its `time` need not be filled. */
latchpipe_status lp_output_add(lp_output *output, const latchpipe_frame *frame, latchpipe_error *error);

/* Marks the file as one whose source lost frames. The mark outlives an interruption. */
latchpipe_status lp_output_note_loss(lp_output *output, latchpipe_error *error);

latchpipe_status lp_output_finish(lp_output *output, latchpipe_error *error);

/* What the file holds so far, resumed frames included. */
latchpipe_totals lp_output_totals(const lp_output *output);

/* If the output was not finished, what it holds stays in the partial file. NULL is allowed. */
void lp_output_close(lp_output *output);

#endif
