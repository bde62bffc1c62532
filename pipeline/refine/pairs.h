/* The steps of a refinement that judge matches: the first, and the last ones. */
#ifndef LATCHPIPE_PIPELINE_REFINE_PAIRS_H
#define LATCHPIPE_PIPELINE_REFINE_PAIRS_H

#include "pipeline/refine/refinement.h"

/* Takes out the verified matches that third views contradict, before tracks grow from them. */
latchpipe_status lp_screen_pairs(lp_refinement *self, latchpipe_error *error);

/* Goes from the tracks to each pair's matches and geometry, and to each view's points. */
latchpipe_status lp_finish_pairs(lp_refinement *self, latchpipe_error *error);

#endif
