/* Moves keypoints and geometries to pictures that an export makes smaller.
 *
 * Both axes get the same factor, about the picture's centre, so that pixels stay square. The shorter side is
 * rounded, which leaves its two edges a quarter of a pixel off at most. */
#ifndef LATCHPIPE_IO_EXPORT_SCALING_H
#define LATCHPIPE_IO_EXPORT_SCALING_H

#include "common/pixels.h"

#include <latchpipe/file.h>
#include <latchpipe/geometry.h>

/* A keypoint at x moves to factor x + shift[0], and likewise for y. */
typedef struct lp_scaling {
    lp_size size;
    double factor, shift[2];
} lp_scaling;

/* A `max_size` of 0, or one that the frame is within, changes nothing. */
lp_scaling lp_scaling_of(const latchpipe_frame *frame, int max_size);

latchpipe_keypoint lp_scale_keypoint(latchpipe_keypoint keypoint, lp_scaling scaling);
latchpipe_geometry lp_scale_geometry(latchpipe_geometry geometry, lp_scaling first, lp_scaling second);

#endif
