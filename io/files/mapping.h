/* A file mapped for reading, which another program may cut short or overwrite meanwhile.
 *
 * Touching a page that the file no longer has, or that the disk cannot give, raises SIGBUS. The first mapping
 * installs a handler, which puts zeros in the place of such pages and marks their mapping. It passes every
 * other SIGBUS on. So whoever makes a result of mapped bytes must call lp_mapping_check after using them. */
#ifndef LATCHPIPE_IO_FILES_MAPPING_H
#define LATCHPIPE_IO_FILES_MAPPING_H

#include <latchpipe/common.h>
#include <sys/stat.h>

typedef struct lp_mapping {
    const uint8_t *data; /* NULL for an empty file. Zeros follow its last page, and end any string */
    size_t size;
    struct lp_mapped_range *range;
    /* No descriptor is kept, since programs hold thousands of files open. NULL if the file has no name. */
    char *real_path;
    struct stat facts; /* at the time of mapping */
} lp_mapping;

/* "-" is standard input. A pipe is read to its end first. Close `mapping` even on failure. */
latchpipe_status lp_mapping_open(lp_mapping *mapping, const char *path, latchpipe_error *error);

/* Fails if the file was written to since it was mapped, or if pages were lost. Deleting or replacing its name
 * is no change. With `may_grow`, nor is growth. A zeroed mapping passes. */
latchpipe_status lp_mapping_check(const lp_mapping *mapping, const char *name, bool may_grow,
                                  latchpipe_error *error);

/* Whether `address` lies in a mapping that has lost pages. */
bool lp_is_in_broken_mapping(const void *address);

void lp_mapping_close(lp_mapping *mapping);

#endif
