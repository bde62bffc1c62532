/* Finds out from verified pairs of a video's frames whether its lens zooms, and where.
 *
 * Two views by a lens of known focal length have an essential matrix, which has two degrees of freedom fewer
 * than a fundamental one. So a wrong focal length leaves an error that the pair's own geometry does not have.
 * The pairs are fitted once with one focal length for all frames, and once with one for each. A zoom is
 * believed only if the second fit is clearly better, and its focal lengths differ by more than its errors
 * explain. Walking forward fits both alike; so does a zoom during a walk straight ahead, which is missed. */
#ifndef LATCHPIPE_MATCH_ZOOM_H
#define LATCHPIPE_MATCH_ZOOM_H

#include <latchpipe/match.h>

typedef struct lp_zoom_finder lp_zoom_finder;

/* `frames` are consecutive records of one video, and must outlast the finder. NULL if memory is short. */
lp_zoom_finder *lp_zoom_finder_open(const latchpipe_frame *frames, int count);

/* Whether the finder has a use for the pair of the frames at these places. */
bool lp_zoom_finder_wants(int first, int second);

/* The pair's rows must be within its frames. */
void lp_zoom_finder_add(lp_zoom_finder *finder, int first, int second, const latchpipe_pair *pair);

/* Gives each frame a number, from 0, that rises wherever the focal length changes. */
void lp_zoom_finder_solve(lp_zoom_finder *finder, int *settings);

void lp_zoom_finder_close(lp_zoom_finder *finder);

#endif
