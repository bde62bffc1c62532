/* The descriptor's loop for the instruction set that is being compiled. */
#ifndef LATCHPIPE_DESCRIBE_LOOPS_H
#define LATCHPIPE_DESCRIBE_LOOPS_H

#include "describe/window.h"
#include "detect/cpu/simd.h"

lp_compare_function LP_ISA(lp_compare);

#endif
