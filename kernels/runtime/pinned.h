/* Page-locked host memory, from which a GPU copies frames with no help from the CPU. */
#ifndef LATCHPIPE_KERNELS_RUNTIME_PINNED_H
#define LATCHPIPE_KERNELS_RUNTIME_PINNED_H

#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NULL if it cannot be had. */
void *lp_pinned_allocate(int device_index, size_t size);

void lp_pinned_free(int device_index, void *bytes);

#ifdef __cplusplus
}
#endif

#endif
