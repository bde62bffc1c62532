/* How far the camera has come, judged from features alone, in diagonals of the picture.
 *
 * Each frame is compared with an anchor frame, not with the one before, and the anchor is replaced only after
 * a real step, or once the view has changed. So noise and tremor add nothing, however long the camera stands.
 * Points that keep their place while the scene moves, as a caption or the room behind a turntable does, have
 * no say. In a long video, frames that follow each other closely are not all measured. */
#ifndef LATCHPIPE_MATCH_PATH_LENGTH_H
#define LATCHPIPE_MATCH_PATH_LENGTH_H

#include "match/pair.h"

enum { LP_LANDMARKS = 256, LP_LANDMARK_BITS = 256 };

/* The strongest keypoints of each part of one frame. */
typedef struct lp_landmarks {
    double position;
    int32_t count;
    int32_t most_matches;                   /* that any frame has had with these */
    float x[LP_LANDMARKS], y[LP_LANDMARKS]; /* from the picture's centre */
    uint8_t descriptors[LP_LANDMARKS][LP_LANDMARK_BITS / 8];
} lp_landmarks;

/* Start it at zero. It holds no pointers, so it can be stored and taken up again. */
typedef struct lp_odometer {
    lp_landmarks anchor;
    lp_landmarks last; /* the last frame, unless that is the anchor */
    double position;   /* of the last frame. It falls back when the camera does, or when a guess is undone */
    int64_t frames;    /* that it has been shown */
    int64_t guesses;   /* frames that had keypoints, but could not be placed */
    double pace;       /* for each frame, between the last two that were measured */
    int32_t skips;     /* frames that are passed over, at that pace, before the next is measured */
    int32_t skipped;   /* so far */
} lp_odometer;

/* `workspace` is for a search of LP_LANDMARKS rows. */
void lp_odometer_advance(lp_odometer *odometer, const latchpipe_frame *frame, int bits,
                         lp_search_function *search, void *workspace);

#endif
