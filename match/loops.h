/* The matcher's loops, under the names that they have for the instruction set being compiled. */
#ifndef LATCHPIPE_MATCH_LOOPS_H
#define LATCHPIPE_MATCH_LOOPS_H

#include "detect/cpu/simd.h"
#include "match/search.h"
#include "match/verify.h"

lp_search_function LP_ISA(lp_search_nearest);
lp_verify_function LP_ISA(lp_verify_pair);
lp_fit_function LP_ISA(lp_fit_points);

#endif
