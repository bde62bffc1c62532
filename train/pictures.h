/* The frames of an input, held in memory as upright 8-bit luma. The benchmarks use this too. */
#ifndef LATCHPIPE_TRAIN_PICTURES_H
#define LATCHPIPE_TRAIN_PICTURES_H

#include "detect/layout.h"

#include <latchpipe/common.h>

typedef struct lp_pictures {
    lp_plane *planes; /* in the input's order */
    int count;
    int faults; /* how many were damaged or left out */
} lp_pictures;

/* Reads the first `limit` frames of a video or a folder, scaled down to `max_size` unless that is 0. What
 * cannot be read is named on standard error and left out. Free `pictures` even on failure. */
latchpipe_status lp_pictures_read(const char *input, int limit, int max_size, lp_pictures *pictures,
                                  latchpipe_error *error);

void lp_pictures_free(lp_pictures *pictures);

#endif
