/* The failures that every part of the library can meet. */
#ifndef LATCHPIPE_IO_ERRORS_H
#define LATCHPIPE_IO_ERRORS_H

#include <errno.h>
#include <latchpipe/common.h>
#include <string.h>

static inline latchpipe_status lp_out_of_memory(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
}

static inline latchpipe_status lp_stopped(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_STOPPED, "stopped");
}

/* Hands on a failure that was kept, such as another thread's. */
static inline latchpipe_status lp_pass_on(latchpipe_status status, const latchpipe_error *cause,
                                          latchpipe_error *error) {
    if (error)
        *error = *cause;
    return status;
}

/* These two name the file and the system's reason. `code` is an errno. */

static inline latchpipe_status lp_cannot_read(const char *path, int code, latchpipe_error *error) {
    latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: %s", path, strerror(code));
    if (error)
        error->system_error = code;
    return LATCHPIPE_ERROR_INPUT;
}

static inline latchpipe_status lp_cannot_write(const char *path, int code, latchpipe_error *error) {
    latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: cannot write: %s", path, strerror(code));
    if (error)
        error->system_error = code;
    return LATCHPIPE_ERROR_OUTPUT;
}

#endif
