/* The detector's loops for the instruction set that is being compiled. detect/stages.h says what each does.
 */
#ifndef LATCHPIPE_DETECT_LOOPS_H
#define LATCHPIPE_DETECT_LOOPS_H

#include "detect/simd.h"
#include "detect/stages.h"

lp_ingest_stage LP_ISA(lp_ingest);
lp_resize_stage LP_ISA(lp_shrink), LP_ISA(lp_halve);
lp_stack_stage LP_ISA(lp_stack_rows);
lp_respond_stage LP_ISA(lp_respond);
lp_estimate_stage LP_ISA(lp_estimate_grades);
lp_peaks_stage LP_ISA(lp_find_peaks);
lp_select_stage LP_ISA(lp_select);
lp_sample_stage LP_ISA(lp_sample);
lp_probe_stage LP_ISA(lp_probe);
lp_poses_stage LP_ISA(lp_find_scales), LP_ISA(lp_find_shapes);

#endif
