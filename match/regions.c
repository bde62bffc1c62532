/* Guided search on the CPU. This file is compiled once for each instruction set. */
#include "match/loops.h"

int LP_ISA(lp_match_regions)(const lp_region_task *task, lp_region_workspace *workspace) {
    return lp_search_regions(task, workspace);
}
