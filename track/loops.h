/* The tracker's steps, for the instruction set that is being compiled. */
#ifndef LATCHPIPE_TRACK_LOOPS_H
#define LATCHPIPE_TRACK_LOOPS_H

#include "detect/cpu/simd.h"
#include "track/state.h"

lp_track_function LP_ISA(lp_track_steps);

#endif
