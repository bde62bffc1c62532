/* Tells one file from another without reading either through. */
#ifndef LATCHPIPE_IO_GLANCE_H
#define LATCHPIPE_IO_GLANCE_H

#include <latchpipe/common.h>

typedef struct lp_glance {
    uint64_t contents; /* a hash of the size, and of the first, the middle and the last bytes */
    int64_t modified;  /* in nanoseconds */
} lp_glance;

/* Fails for anything but a regular file that can be read. */
latchpipe_status lp_glance_at(const char *path, lp_glance *glance, latchpipe_error *error);

/* A hash that is the same on every machine and in every release. False if memory is short. */
bool lp_hash(const void *bytes, size_t size, uint64_t seed, uint64_t *hash);

#endif
