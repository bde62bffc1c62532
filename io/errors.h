/* The failures that every part of the library can meet. */
#ifndef LATCHPIPE_IO_ERRORS_H
#define LATCHPIPE_IO_ERRORS_H

#include <latchpipe/common.h>

static inline latchpipe_status lp_out_of_memory(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
}

static inline latchpipe_status lp_stopped(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_STOPPED, "stopped");
}

#endif
