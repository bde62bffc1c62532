/* Joins matches into tracks, and merges tracks that turn out to be one point. */
#ifndef LATCHPIPE_REFINE_TRACKS_H
#define LATCHPIPE_REFINE_TRACKS_H

#include "refine/view.h"

/* What joining needs for each keypoint. A track is a list of them in the order of their views. */
typedef struct lp_track_node {
    int32_t view;
    int32_t links[2]; /* the keypoints before and after it in its track, or LP_NO_TRACK */
    int32_t leader;   /* the keypoint that stands for its track */
    int32_t length;   /* of the track, if it is the leader */
    int32_t matches;  /* how many of its matches lie within its track */
} lp_track_node;

/* Joining takes three steps. First, for any views at once: makes each keypoint a track of its own. */
void lp_start_tracks(const lp_view *views, int view, lp_track_node *nodes);

/* Then for each pair in turn, the most trusted first. A match that would put two keypoints of one view in a
 * track is left out. */
void lp_join_tracks(const lp_view_pair *pair, lp_track_node *nodes);

/* Last, for any views at once: gives the tracks that begin in this view their anchors and their `lengths`,
 * and each of their keypoints its observation. */
void lp_anchor_tracks(const lp_view *views, int view, const lp_track_node *nodes, int32_t *lengths);

/* The warp with which a lone keypoint's patch is cut. */
lp_warp lp_warp_of_keypoint(const lp_view *view, int row);

/* The reverse, for an added point. Its response is 0. */
latchpipe_keypoint lp_keypoint_of_warp(const lp_warp *warp);

/* Merging takes three steps. `lengths` has the tracks' numbers of observations. */

/* What a track is merged into, and where that track's point lies in its own patch. */
typedef struct lp_merger {
    int32_t into; /* one more than the track, so that 0 is none */
    float u, v;
} lp_merger;

/* First, for any views at once: gives each row that of the longest track that coincides with it, if that is
 * longer than its own, or else LP_NO_ROW. Returns false if memory is short. */
bool lp_find_coincidences(const lp_view *view, const int32_t *lengths, int32_t *rows);

/* Then for each view in turn. `mergers` starts as zeros. */
void lp_choose_mergers(const lp_view *view, const int32_t *lengths, const int32_t *rows, lp_merger *mergers);

/* Last, for any views at once. A row that is left over gets LP_NO_TRACK. Returns false if memory is short. */
bool lp_merge_tracks(const lp_view *view, const lp_merger *mergers);

#endif
