/* What refinement knows of each frame, and of each pair of frames.
 *
 * Keypoints are numbered through all the views, in their order. A track is one point of the scene, and has
 * the number of its *anchor*: the keypoint whose patch all its observations are aligned with. */
#ifndef LATCHPIPE_REFINE_VIEW_H
#define LATCHPIPE_REFINE_VIEW_H

#include "refine/warp.h"

#include <latchpipe/match.h>

enum { LP_NO_TRACK = -1, LP_NO_ROW = -1, LP_DIRECTIONS = 8 };

/* A track in one view. A view has at most one of each track. */
typedef struct lp_observation {
    int32_t track;
    lp_warp warp;
} lp_observation;

/* The row of the nearest keypoint in each eighth of the circle, or LP_NO_ROW. */
typedef struct lp_neighbours {
    int32_t rows[LP_DIRECTIONS];
} lp_neighbours;

typedef struct lp_view {
    /* The caller sets these. */
    const latchpipe_keypoint *keypoints;
    int keypoint_count;
    int width, height;
    bool masked; /* parts of the picture were masked, and only the keypoints tell which were not */

    int32_t first_keypoint;       /* its number */
    lp_observation *at_keypoints; /* rows up to `keypoint_count` */
    lp_observation *added;        /* the rows that follow */
    int added_count;
    lp_neighbours *neighbours;   /* of each keypoint */
    struct lp_view_pair **pairs; /* that it is in, those with the most matches first */
    int pair_count;
} lp_view;

typedef struct lp_view_pair {
    /* The caller sets these. The matches are verified, and their rows exist. */
    lp_view *views[2];
    const latchpipe_match *matches;
    int count;
    const latchpipe_camera *cameras; /* two, or NULL */
    latchpipe_geometry geometry;     /* which refinement fits again */

    float fixed_shift; /* a track that moves by less, in pixels, is on a caption or the like, and no match */
    uint8_t *verdicts[2]; /* for each match, an lp_verdict from the other pairs of each of the two views */
} lp_view_pair;

static inline int lp_row_count(const lp_view *view) {
    return view->keypoint_count + view->added_count;
}

static inline lp_observation *lp_observation_at(const lp_view *view, int row) {
    return row < view->keypoint_count ? &view->at_keypoints[row] : &view->added[row - view->keypoint_count];
}

/* 0 if the view is the pair's first, and 1 if it is its second. */
static inline int lp_side_of(const lp_view *view, const lp_view_pair *pair) {
    return pair->views[1] == view;
}

static inline int lp_row_on(int side, const latchpipe_match *match) {
    return (int)(side ? match->second : match->first);
}

/* Fills `view->neighbours`. Returns false if memory is short. */
bool lp_find_neighbours(const lp_view *view);

#endif
