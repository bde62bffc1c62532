/* Chooses keyframes among candidates whose places along the camera's path are known. */
#ifndef LATCHPIPE_PIPELINE_JOB_KEYFRAME_CHOICE_H
#define LATCHPIPE_PIPELINE_JOB_KEYFRAME_CHOICE_H

#include <stdint.h>

/* The path between keyframes whose number is not given, in diagonals of the picture. It is a few degrees of
 * parallax, or a pan by less than a third of the picture's width. */
#define LP_AUTOMATIC_STEP 0.025

/* A shorter path is tremor, and frames are then spread over time. */
#define LP_LEAST_PATH 0.02

typedef struct lp_candidate {
    double position; /* along the camera's path, as the odometer measures it */
    int64_t ordinal; /* how many frames had been seen with it */
    double merit;    /* its sharpness, or far less if it is damaged; above 0 */
} lp_candidate;

/* `wanted` may be LATCHPIPE_KEYFRAMES_AUTO, and `count` is at least 1. Fills `chosen`, which has room for
 * `count`, with rising places in `candidates`, and returns their number. The positions are overwritten. */
int lp_choose_keyframes(lp_candidate *candidates, int count, int wanted, int *chosen);

#endif
