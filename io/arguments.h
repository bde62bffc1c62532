/* What public functions check before they trust their arguments. Each macro returns from a function that has
 * an `error` parameter. */
#ifndef LATCHPIPE_IO_ARGUMENTS_H
#define LATCHPIPE_IO_ARGUMENTS_H

#include <latchpipe/common.h>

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
