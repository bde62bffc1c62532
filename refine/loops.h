/* The loops of refine/patch.h, for the instruction set that is being compiled. */
#ifndef LATCHPIPE_REFINE_LOOPS_H
#define LATCHPIPE_REFINE_LOOPS_H

#include "detect/cpu/simd.h"
#include "refine/patch.h"

lp_stretch_function LP_ISA(lp_stretch_plane);
lp_cut_function LP_ISA(lp_cut_patches);
lp_align_function LP_ISA(lp_align_patches);

#endif
