/* Memory, threads and medians for the trainer and the benchmarks, which simply end when something fails. */
#ifndef LATCHPIPE_TRAIN_WORK_H
#define LATCHPIPE_TRAIN_WORK_H

#include <latchpipe/common.h>

/* Zeroed and aligned for vectors. */
void *allocate(size_t count, size_t size);

void insist(latchpipe_status status, const latchpipe_error *error);

/* Calls `task` for each index below `count`, on several threads and in no order. */
void for_each(int threads, int count, void (*task)(void *context, int index), void *context);

/* Reorders the values. */
double median(double *values, int count);

#endif
