/* Reads a whole file into memory. */
#ifndef LATCHPIPE_IO_FILES_READ_FILE_H
#define LATCHPIPE_IO_FILES_READ_FILE_H

#include <latchpipe/common.h>
#include <stdio.h>
#include <sys/types.h>

/* Reads a whole file of at most `limit` bytes into `*bytes`, which grows as av_fast_realloc has it, and puts
 * a zero byte after it. */
latchpipe_status lp_read_file(const char *path, size_t limit, uint8_t **bytes, unsigned *capacity,
                              size_t *size, latchpipe_error *error);
latchpipe_status lp_read_stream(FILE *file, const char *path, size_t limit, uint8_t **bytes,
                                unsigned *capacity, size_t *size, latchpipe_error *error);

/* Reads up to `size` bytes at `offset`, without waiting for a pipe. Returns their count, or -1 with errno
 * set. */
ssize_t lp_read_part(const char *path, off_t offset, void *bytes, size_t size);

#endif
