/* Tells one file from another without reading either through. */
#ifndef LATCHPIPE_IO_FILES_FINGERPRINT_H
#define LATCHPIPE_IO_FILES_FINGERPRINT_H

#include <latchpipe/common.h>

typedef struct lp_file_fingerprint {
    uint64_t contents; /* a hash of the size, and of the first, the middle and the last bytes */
    int64_t modified;  /* in nanoseconds */
} lp_file_fingerprint;

/* Fails for anything but a regular file that can be read. */
latchpipe_status lp_fingerprint_file(const char *path, lp_file_fingerprint *glance, latchpipe_error *error);

/* A hash that is the same on every machine and in every release. False if memory is short. */
bool lp_hash(const void *bytes, size_t size, uint64_t seed, uint64_t *hash);

#endif
