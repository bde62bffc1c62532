/* What a batch notes about each output, to know later whether it is up to date.
 *
 * A feature file's bytes are the same everywhere, so they cannot hold a time or a path. The receipt of
 * FOLDER/NAME is the small file FOLDER/.latchpipe/NAME.done. Extended attributes would not do: many of the
 * file systems that clusters share have none. A receipt that is lost or torn only has the work done again. */
#ifndef LATCHPIPE_IO_BATCH_DONE_MARKER_H
#define LATCHPIPE_IO_BATCH_DONE_MARKER_H

#include "io/files/fingerprint.h"

#include <limits.h>

typedef struct lp_done_marker {
    uint64_t options; /* a hash of all else that decides the output */
    lp_file_fingerprint input;
    uint64_t output;           /* its contents, at a glance */
    char input_path[PATH_MAX]; /* absolute; stored up to its end */
} lp_done_marker;

/* False if there is none. */
bool lp_done_marker_read(const char *output, lp_done_marker *receipt);

latchpipe_status lp_done_marker_write(const char *output, const lp_done_marker *receipt,
                                      latchpipe_error *error);

#endif
