/* The failures that every part of the library can meet. */
#ifndef LATCHPIPE_COMMON_ERRORS_H
#define LATCHPIPE_COMMON_ERRORS_H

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

/* The macros below check a public function's arguments, and return from it. It must have an `error`
 * parameter. */

/* `pointers` joins with && those that cannot be NULL. */
#define LP_REQUIRE(pointers)                                                                                 \
    do {                                                                                                     \
        if (!(pointers))                                                                                     \
            return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a pointer is NULL; this call needs %s",  \
                                  #pointers);                                                                \
    } while (0)

static inline bool lp_all_zero(const uint64_t *words, size_t size) {
    uint64_t any = 0;
    for (size_t i = 0; i < size / sizeof *words; i++)
        any |= words[i];
    return !any;
}

/* Whatever got by in `reserved` today would take on a meaning in a later library. */
#define LP_REQUIRE_STRUCT(pointer)                                                                           \
    do {                                                                                                     \
        LP_REQUIRE(pointer);                                                                                 \
        if (!lp_all_zero((pointer)->reserved, sizeof(pointer)->reserved))                                    \
            return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,                                           \
                                  "%s->reserved is not zero: start the structure from its defaults "         \
                                  "function or from zero, and use no field newer than this library",         \
                                  #pointer);                                                                 \
    } while (0)

#endif
