/* Runs each step of a refinement on its threads, and brings the pictures to those that need them. */
#ifndef LATCHPIPE_PIPELINE_REFINE_WORKERS_H
#define LATCHPIPE_PIPELINE_REFINE_WORKERS_H

#include "pipeline/refine/refinement.h"

typedef latchpipe_status lp_item_step(lp_refinement *self, int64_t item, latchpipe_error *error);
typedef latchpipe_status lp_picture_step(lp_refinement *self, lp_view *view, lp_aligner *aligner,
                                         latchpipe_error *error);

/* `passes` over the pictures will follow, which progress is counted in. */
latchpipe_status lp_refine_workers_open(lp_refinement *self, int passes, latchpipe_error *error);

/* Calls `step` for each item from 0 to `count - 1`, in no order. */
latchpipe_status lp_for_each_item(lp_refinement *self, int64_t count, lp_item_step *step,
                                  latchpipe_error *error);

/* For a loop on the calling thread: fails if the caller wants to stop, and trims the store now and then. */
latchpipe_status lp_between_items(lp_refinement *self, int64_t item, latchpipe_error *error);

/* Calls `step` for each view that is in a pair, in no order, with an aligner that has its picture loaded. */
latchpipe_status lp_for_each_picture(lp_refinement *self, lp_picture_step *step, latchpipe_error *error);

/* Frees the pictures that were kept. */
void lp_refine_workers_drop_pictures(lp_refinement *self);

void lp_refine_workers_close(lp_refinement *self);

#endif
