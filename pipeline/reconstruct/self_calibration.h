/* Better first focal lengths than COLMAP's guess, from which its first adjustments often go astray. */
#ifndef LATCHPIPE_PIPELINE_RECONSTRUCT_SELF_CALIBRATION_H
#define LATCHPIPE_PIPELINE_RECONSTRUCT_SELF_CALIBRATION_H

#include "io/model/match_graph.h"

/* Changes the guessed focal length of each camera whose pairs clearly speak for another. */
void lp_calibrate_cameras(lp_match_graph *graph);

#endif
