/* The matcher's loops, under the names that they have for the instruction set being compiled. */
#ifndef LATCHPIPE_MATCH_LOOPS_H
#define LATCHPIPE_MATCH_LOOPS_H

#include "detect/cpu/simd.h"
#include "match/regions.h"
#include "match/retrieval/signature.h"
#include "match/search.h"
#include "match/verify.h"

lp_search_function LP_ISA(lp_search_nearest);
lp_regions_function LP_ISA(lp_match_regions);
lp_verify_function LP_ISA(lp_verify_pair);
lp_fit_function LP_ISA(lp_fit_points);
lp_sign_function LP_ISA(lp_sign);
lp_coarse_function LP_ISA(lp_compare_coarse);
lp_fine_function LP_ISA(lp_compare_fine);
lp_learn_centres_function LP_ISA(lp_learn_centres);

#endif
