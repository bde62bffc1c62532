/* The CPU's loops as one table for each instruction set, and the choice among them. */
#ifndef LATCHPIPE_PIPELINE_CPU_STAGES_H
#define LATCHPIPE_PIPELINE_CPU_STAGES_H

#include "describe/window.h"
#include "detect/stages.h"
#include "match/search.h"

typedef struct lp_cpu_stages {
    const char *name;
    int lanes;
    lp_ingest_stage *ingest;
    lp_resize_stage *shrink, *halve;
    lp_stack_stage *stack_rows;
    lp_respond_stage *respond;
    lp_estimate_stage *estimate_grades;
    lp_peaks_stage *find_peaks;
    lp_select_stage *select;
    lp_sample_stage *sample;
    lp_probe_stage *probe;
    lp_poses_stage *find_scales, *find_shapes;
    lp_compare_stage *compare;
    lp_search_function *search;
} lp_cpu_stages;

enum { LP_MAX_INSTRUCTION_SETS = 3 };

/* Lists the tables that this processor can run, the widest last, and returns how many there are.
 * LATCHPIPE_ISA=baseline or avx2 in the environment leaves out the wider ones. */
int lp_list_cpu_stages(const lp_cpu_stages *tables[LP_MAX_INSTRUCTION_SETS]);

const lp_cpu_stages *lp_best_cpu_stages(void);

#endif
