#include "pipeline/extractor/cpu_dispatch.h"

#include <stdlib.h>

extern const lp_cpu_functions lp_cpu_table_baseline, lp_cpu_table_avx2, lp_cpu_table_avx512;

int lp_list_cpu_functions(const lp_cpu_functions *tables[LP_MAX_INSTRUCTION_SETS]) {
    int count = 0;
    tables[count++] = &lp_cpu_table_baseline;
#ifdef __x86_64__
    const char *limit = getenv("LATCHPIPE_ISA");
    if ((limit && strcmp(limit, "baseline") == 0) ||
        !(__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2") &&
          __builtin_cpu_supports("popcnt") && __builtin_cpu_supports("fma")))
        return count;
    tables[count++] = &lp_cpu_table_avx2;
    if ((limit && strcmp(limit, "avx2") == 0) ||
        !(__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl") &&
          __builtin_cpu_supports("avx512vpopcntdq")))
        return count;
    tables[count++] = &lp_cpu_table_avx512;
#endif
    return count;
}

const lp_cpu_functions *lp_best_cpu_functions(void) {
    const lp_cpu_functions *tables[LP_MAX_INSTRUCTION_SETS];
    return tables[lp_list_cpu_functions(tables) - 1];
}
