/* The table of matched points, which latchpipe_export_matches writes. */
#ifndef LATCHPIPE_IO_EXPORT_CSV_H
#define LATCHPIPE_IO_EXPORT_CSV_H

#include <latchpipe/match.h>

typedef struct lp_csv lp_csv;

/* lp_csv_close is due whether or not this succeeds. */
latchpipe_status lp_csv_open_matches(const latchpipe_destination *destination, bool has_files, lp_csv **table,
                                     latchpipe_error *error);

/* Adds a row for each match. `points` has the two frames' keypoints, to which the matches' rows refer. */
latchpipe_status lp_csv_add_matches(lp_csv *table, const latchpipe_pair *pair,
                                    const latchpipe_keypoint *const points[2], latchpipe_error *error);

/* Gives the file its name if `status` is no failure, and frees the table, which may be NULL. */
latchpipe_status lp_csv_close(lp_csv *table, latchpipe_status status, latchpipe_error *error);

#endif
