/* What a batch notes about each output, to know later whether it is up to date.
 *
 * The output's header says which video it is of. The marker adds what bytes that are the same everywhere
 * cannot hold. That of FOLDER/NAME is the small file FOLDER/.latchpipe/NAME.done. Extended attributes would
 * not do: many of the file systems that clusters share have none. A marker that is lost or torn only has the
 * work done again. */
#ifndef LATCHPIPE_IO_BATCH_DONE_MARKER_H
#define LATCHPIPE_IO_BATCH_DONE_MARKER_H

#include <latchpipe/file.h>

typedef struct lp_done_marker {
    bool found;             /* if not, the rest is zero */
    uint64_t options;       /* their hash */
    int64_t modified;       /* the video's modification time, in nanoseconds */
    latchpipe_error notice; /* what the job left out, if anything */
    uint64_t video_hash;    /* only in the first layout, whose outputs hold no fingerprint */
} lp_done_marker;

/* A marker that was made for other contents of the output is not found. */
latchpipe_status lp_done_marker_read(const latchpipe_file *output, lp_done_marker *marker,
                                     latchpipe_error *error);

latchpipe_status lp_done_marker_write(const latchpipe_file *output, const lp_done_marker *marker,
                                      latchpipe_error *error);

/* Whether the file begins with the `size` bytes whose hash a marker of the first layout holds. */
latchpipe_status lp_fits_first_layout(const char *path, int64_t size, uint64_t hash, bool *fits,
                                      latchpipe_error *error);

#endif
