/* Draws keypoints and matches on pictures. */
#ifndef LATCHPIPE_IO_IMAGE_OVERLAY_H
#define LATCHPIPE_IO_IMAGE_OVERLAY_H

#include "io/image/rgb.h"

#include <latchpipe/match.h>

/* A ring for each keypoint, an eighth of its size across and coloured by octave, with a spoke at its angle.
 */
void lp_overlay_keypoints(const lp_rgb *picture, const latchpipe_frame *frame);

/* A dot on each of the first frame's points, coloured by its track, and a line through its places in the
 * other frames, which go back in time. All have track ids. */
latchpipe_status lp_overlay_trails(const lp_rgb *picture, const latchpipe_frame *frames, int count,
                                   latchpipe_error *error);

/* Makes `result` of the two pictures side by side, with a dot on every match, and lines for a sample. */
latchpipe_status lp_overlay_matches(const lp_rgb pictures[2], const latchpipe_frame frames[2],
                                    const latchpipe_pair *pair, lp_rgb *result, latchpipe_error *error);

#endif
