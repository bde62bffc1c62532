/* The checksum of a block of a feature file or a match file. */
#ifndef LATCHPIPE_IO_FORMAT_CHECKSUM_H
#define LATCHPIPE_IO_FORMAT_CHECKSUM_H

#include <stdint.h>
#include <sys/uio.h>

/* The Adler-32 of the parts, one after another. */
uint32_t lp_checksum(const struct iovec *parts, int count);

#endif
