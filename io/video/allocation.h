/* Tells a lack of memory inside FFmpeg from damage of the input. FFmpeg often passes over an allocation that
 * failed, or reports it as invalid data. */
#ifndef LATCHPIPE_IO_VIDEO_ALLOCATION_H
#define LATCHPIPE_IO_VIDEO_ALLOCATION_H

#include <errno.h>
#include <libavutil/mem.h>
#include <stdbool.h>

static inline bool lp_can_allocate(size_t size) {
    void *block = av_malloc(size);
    av_free(block);
    return block;
}

/* Whether an allocation has failed on this thread since errno was cleared. Near a limit of the address space,
 * glibc leaves ENOMEM after every allocation that succeeds too, and errno then says nothing. */
static inline bool lp_allocation_failed(void) {
    enum { UNCACHED_BYTES = 4096 };
    if (errno != ENOMEM)
        return false;
    errno = 0;
    return !lp_can_allocate(UNCACHED_BYTES) || errno != ENOMEM;
}

/* Whether memory is so short that an error, on whichever thread, cannot be blamed on the input. */
static inline bool lp_memory_is_short(void) {
    enum { RESERVE_BYTES = 128 << 20 }; /* what glibc needs to give a thread its heap */
    return !lp_can_allocate(RESERVE_BYTES);
}

#endif
