/* How far the camera has come, judged from features alone, in diagonals of the picture.
 *
 * Each frame is compared with an anchor frame, not with the one before, and the anchor is replaced only after
 * a real step, or once the view has changed. So noise and tremor add nothing, however long the camera stands.
 */
#ifndef LATCHPIPE_MATCH_PATH_LENGTH_H
#define LATCHPIPE_MATCH_PATH_LENGTH_H

#include "match/pair.h"

enum { LP_LANDMARKS = 256, LP_LANDMARK_BITS = 256 };

/* The strongest keypoints of one frame. */
typedef struct lp_landmarks {
    double position;
    int32_t count;
    int32_t most_matches; /* that any frame has had with these */
    float x[LP_LANDMARKS], y[LP_LANDMARKS];
    uint8_t descriptors[LP_LANDMARKS][LP_LANDMARK_BITS / 8];
} lp_landmarks;

/* Start it at zero. It holds no pointers, so it can be stored and taken up again. */
typedef struct lp_odometer {
    lp_landmarks anchor;
    lp_landmarks stray; /* the last frame, if it could not be placed */
    double position;    /* of the last frame. It falls back when the camera does, or when a guess is undone */
    int64_t frames;
} lp_odometer;

/* `workspace` is for a search of LP_LANDMARKS rows. */
void lp_odometer_advance(lp_odometer *odometer, const latchpipe_frame *frame, int bits,
                         lp_search_function *search, void *workspace);

#endif
