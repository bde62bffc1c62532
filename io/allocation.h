/* Tells a lack of memory inside a codec's library from damage of the input. Such libraries often pass over an
 * allocation that failed, or report it as invalid data, and only errno shows it. Clear errno before the call.
 */
#ifndef LATCHPIPE_IO_ALLOCATION_H
#define LATCHPIPE_IO_ALLOCATION_H

#include <errno.h>
#include <libavutil/mem.h>
#include <malloc.h>
#include <stdbool.h>
#include <sys/mman.h>

/* Not by malloc, for which the sanitizers would fill their shadow of the whole block. */
static inline bool lp_can_allocate(size_t size) {
    void *block = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return block != MAP_FAILED && munmap(block, size) == 0;
}

/* Whether memory is so short that an error, on whichever thread, cannot be blamed on the input. */
static inline bool lp_memory_is_short(void) {
    enum { RESERVE_BYTES = 128 << 20 }; /* what glibc needs to give a thread its heap */
    return !lp_can_allocate(RESERVE_BYTES);
}

/* Whether an allocation may have failed on this thread. glibc also leaves ENOMEM after one that succeeds,
 * when it finds the thread's heap of 64 MiB full. So once a heap can be full, memory must be short as well.
 */
static inline bool lp_allocation_is_suspect(void) {
    enum { FAR_FROM_FULL_BYTES = 16 << 20 };
    return errno == ENOMEM && (mallinfo2().arena < FAR_FROM_FULL_BYTES || lp_memory_is_short());
}

/* Whether one has failed. A thread that could not get a heap has ENOMEM after every allocation, which says
 * nothing. */
static inline bool lp_allocation_failed(void) {
    enum { UNCACHED_BYTES = 4096 };
    if (!lp_allocation_is_suspect())
        return false;
    errno = 0;
    void *block = av_malloc(UNCACHED_BYTES);
    av_free(block);
    return !block || errno != ENOMEM;
}

#endif
