/* Writes on a thread of its own, so that the caller can prepare the next bytes meanwhile.
 *
 * The caller fills one buffer while the thread writes the other. Many small records so become one system
 * call, and none waits for more than a tenth of a second. */
#ifndef LATCHPIPE_IO_FILES_WRITE_BEHIND_H
#define LATCHPIPE_IO_FILES_WRITE_BEHIND_H

#include <latchpipe/common.h>
#include <sys/uio.h>

typedef struct lp_write_behind lp_write_behind;

/* Writes all the parts, and returns 0 or an errno. It is not called again after a failure. */
typedef int lp_part_writer(void *user, struct iovec *parts, int count);

latchpipe_status lp_write_behind_open(lp_part_writer *write, void *user, lp_write_behind **behind,
                                      latchpipe_error *error);

/* Copies the parts, waiting for room if need be. Returns the errno of any write that has failed, or 0. */
int lp_write_behind_add(lp_write_behind *behind, const struct iovec *parts, int count);

/* Writes what is left, and returns as above. NULL is allowed. */
int lp_write_behind_close(lp_write_behind *behind);

#endif
