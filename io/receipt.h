/* What a batch notes about each output, to know later whether it is up to date.
 *
 * A feature file's bytes are the same everywhere, so they cannot hold a time or a path. The receipt of
 * FOLDER/NAME is the small file FOLDER/.latchpipe/NAME.done. Extended attributes would not do: many of the
 * file systems that clusters share have none. A receipt that is lost or torn only has the work done again. */
#ifndef LATCHPIPE_IO_RECEIPT_H
#define LATCHPIPE_IO_RECEIPT_H

#include "io/glance.h"

#include <limits.h>

typedef struct lp_receipt {
    uint64_t options; /* a hash of all else that decides the output */
    lp_glance input;
    uint64_t output;           /* its contents, at a glance */
    char input_path[PATH_MAX]; /* absolute; stored up to its end */
} lp_receipt;

/* False if there is none. */
bool lp_receipt_read(const char *output, lp_receipt *receipt);

latchpipe_status lp_receipt_write(const char *output, const lp_receipt *receipt, latchpipe_error *error);

#endif
