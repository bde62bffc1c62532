/* The matcher's loops, under the names that they have for the instruction set being compiled. */
#ifndef LATCHPIPE_MATCH_LOOPS_H
#define LATCHPIPE_MATCH_LOOPS_H

#include "detect/cpu/simd.h"
#include "match/search.h"

lp_search_function LP_ISA(lp_search_nearest);

#endif
