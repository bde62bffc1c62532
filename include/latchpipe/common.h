/* What every part of the API shares: statuses, errors and the export marker.
 *
 * A structure that ends in `reserved` can grow. Start it from its defaults function, or from zero if it has
 * none, and leave `reserved` alone. Later fields take their room from it, and zero in them means the earlier
 * behaviour, so a compiled program keeps working with a later library. Anything but zero in `reserved` is an
 * argument error, and so is NULL for a context or an input of a call that returns a status. */
#ifndef LATCHPIPE_COMMON_H
#define LATCHPIPE_COMMON_H

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#ifdef __cplusplus
#define LATCHPIPE_API extern "C" __attribute__((visibility("default")))
#else
#define LATCHPIPE_API extern __attribute__((visibility("default")))
#endif

typedef enum latchpipe_status {
    LATCHPIPE_OK = 0,
    LATCHPIPE_END,            /* not a failure: there is nothing more to return */
    LATCHPIPE_ERROR_ARGUMENT, /* a setting or an argument is wrong */
    LATCHPIPE_ERROR_INPUT,    /* an input is missing, unreadable, damaged or past a limit */
    LATCHPIPE_ERROR_OUTPUT,   /* an output cannot be written */
    LATCHPIPE_ERROR_DEVICE,   /* the GPU is missing, out of memory or failed */
    LATCHPIPE_ERROR_MEMORY,   /* the host is out of memory or threads */
    LATCHPIPE_ERROR_STOPPED,  /* the caller asked to stop */
} latchpipe_status;

/* A call that fails describes the failure here, in one line. The library itself prints nothing.
 * Every `error` argument may be NULL. */
typedef struct latchpipe_error {
    char message[1020];
    int system_error; /* the errno of the system call that failed, or 0 */
} latchpipe_error;

/* Fills `error` and returns `status`. Callbacks can use it to report their own failures. */
__attribute__((format(printf, 3, 4))) static inline latchpipe_status
latchpipe_fail(latchpipe_error *error, latchpipe_status status, const char *format, ...) {
    if (error) {
        va_list arguments;
        va_start(arguments, format);
        (void)vsnprintf(error->message, sizeof error->message, format, arguments);
        va_end(arguments);
        error->system_error = 0;
    }
    return status;
}
#ifdef __clang_analyzer__ /* it does not look into variadic functions, so show it the result */
#define latchpipe_fail(error, status, ...) (latchpipe_fail(error, status, __VA_ARGS__), (status))
#endif

/* The library's version, as "major.minor.patch". */
LATCHPIPE_API const char *latchpipe_version(void);

#endif
