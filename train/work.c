#include "train/work.h"

#include "common/threads.h"
#include "detect/cpu/functions.h"

#include <stdatomic.h>
#include <stdlib.h>

void insist(latchpipe_status status, const latchpipe_error *error) {
    if (status != LATCHPIPE_OK) {
        fprintf(stderr, "latchpipe: %s\n", error ? error->message : "out of memory");
        exit(EXIT_FAILURE);
    }
}

void *allocate(size_t count, size_t size) {
    size = (count * size / LP_VECTOR_ALIGNMENT + 1) * LP_VECTOR_ALIGNMENT;
    void *memory = aligned_alloc(LP_VECTOR_ALIGNMENT, size);
    insist(memory ? LATCHPIPE_OK : LATCHPIPE_ERROR_MEMORY, NULL);
    return memset(memory, 0, size);
}

typedef struct loop {
    atomic_int next;
    int count;
    void (*task)(void *context, int index);
    void *context;
} loop;

static void run_loop(void *argument, int rank) {
    (void)rank;
    loop *self = argument;
    for (int index = self->next++; index < self->count; index = self->next++)
        self->task(self->context, index);
}

void for_each(int threads, int count, void (*task)(void *context, int index), void *context) {
    lp_run_workers(lp_min(threads, count), run_loop, &(loop){0, count, task, context});
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, int count) {
    qsort(values, count, sizeof *values, ascending);
    return values[count / 2];
}
