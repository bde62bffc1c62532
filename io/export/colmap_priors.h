/* Position priors, in the two forms that COLMAP's versions read: columns of the table of images up to 3.9,
 * and a table of their own from 3.10 on, which version 4 converts when it opens the database. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_PRIORS_H
#define LATCHPIPE_IO_EXPORT_COLMAP_PRIORS_H

#include "io/position.h"

#include <stdint.h>

struct sqlite3;

/* `positions` has one for each image, by its id from 1, and the images must have been added. Returns SQLite's
 * result. */
int lp_colmap_insert_priors(struct sqlite3 *connection, const lp_position *positions, int64_t count);

#endif
