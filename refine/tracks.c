#include "refine/tracks.h"

enum { BEFORE, AFTER };
enum { SIZE_IN_SAMPLES = 80, MIN_SIZE = 16 }; /* of a keypoint; the second in pixels */
static const float LEAST_SPACING = 1.3f;      /* in pixels */

/* Askew to the pixels, a patch's samples fall on all fractions of one, and the errors of interpolation
 * cancel. */
static const float SKEW_TURNS = 0.07f;

/* Walks along a track from `at` to its last keypoint that is not after `view`, or else to its first. */
static int32_t seek(const lp_track_node *nodes, int32_t at, int32_t view) {
    while (nodes[at].view > view && nodes[at].links[BEFORE] != LP_NO_TRACK)
        at = nodes[at].links[BEFORE];
    for (int32_t next; (next = nodes[at].links[AFTER]) != LP_NO_TRACK && nodes[next].view <= view;)
        at = next;
    return at;
}

/* Starts from the two matched keypoints, so that the time follows the shorter track's length. */
static bool share_a_view(const lp_track_node *nodes, int32_t in_shorter, int32_t in_longer) {
    for (int direction = BEFORE; direction <= AFTER; direction++) {
        int32_t near = in_longer;
        for (int32_t at = in_shorter; at != LP_NO_TRACK; at = nodes[at].links[direction]) {
            near = seek(nodes, near, nodes[at].view);
            if (nodes[near].view == nodes[at].view)
                return true;
        }
    }
    return false;
}

static void insert_beside(lp_track_node *nodes, int32_t moved, int32_t near) {
    int side = nodes[moved].view > nodes[near].view ? AFTER : BEFORE;
    int32_t beyond = nodes[near].links[side];
    nodes[moved].links[!side] = near;
    nodes[moved].links[side] = beyond;
    nodes[near].links[side] = moved;
    if (beyond != LP_NO_TRACK)
        nodes[beyond].links[!side] = moved;
    nodes[moved].leader = nodes[near].leader;
    nodes[nodes[near].leader].length++;
}

static void join(lp_track_node *nodes, int32_t a, int32_t b) {
    if (nodes[a].leader != nodes[b].leader) {
        bool a_is_shorter = nodes[nodes[a].leader].length < nodes[nodes[b].leader].length;
        int32_t in_shorter = a_is_shorter ? a : b, near = a_is_shorter ? b : a;
        if (share_a_view(nodes, in_shorter, near))
            return;
        for (int32_t at = seek(nodes, in_shorter, -1), next; at != LP_NO_TRACK; near = at, at = next) {
            next = nodes[at].links[AFTER];
            insert_beside(nodes, at, seek(nodes, near, nodes[at].view));
        }
    }
    nodes[a].matches++;
    nodes[b].matches++;
}

/* The most central keypoint is the one that most others were matched with, and of those the middle one. */
static int32_t choose_anchor(const lp_track_node *nodes, int32_t first) {
    int32_t length = nodes[nodes[first].leader].length, anchor = first, best_distance = length;
    for (int32_t at = first, place = 0; at != LP_NO_TRACK; at = nodes[at].links[AFTER], place++) {
        int32_t distance = lp_abs(2 * place - (length - 1)), lead = nodes[at].matches - nodes[anchor].matches;
        if (lead > 0 || (lead == 0 && distance < best_distance)) {
            anchor = at;
            best_distance = distance;
        }
    }
    return anchor;
}

/* The angle of a vector, in turns, within a quarter of a degree. The C library's differs between systems. */
static float turns_of(float x, float y) {
    float ratio = fminf(fabsf(x), fabsf(y)) / fmaxf(fabsf(x), fabsf(y));
    float turns = ratio * (0.125f + 0.0435f * (1 - ratio));
    turns = fabsf(y) > fabsf(x) ? 0.25f - turns : turns;
    return copysignf(x < 0 ? 0.5f - turns : turns, y);
}

/* Keypoints may be a caller's own, so no value is trusted. */
static float size_of(const lp_view *view, int row) {
    return lp_clampf(view->keypoints[row].size, MIN_SIZE, LATCHPIPE_MAX_SIDE);
}

/* Samples follow the keypoint's size, but are at least LEAST_SPACING apart in the view where its track is
 * smallest. */
static lp_warp warp_in_track(const lp_view *view, int row, float least_size) {
    const latchpipe_keypoint *keypoint = &view->keypoints[row];
    float spacing = size_of(view, row) / fminf(SIZE_IN_SAMPLES, least_size / LEAST_SPACING);
    lp_complex turn = lp_direction(lp_clampf(keypoint->angle / 360, 0, 1) - SKEW_TURNS);
    return (lp_warp){lp_clampf(keypoint->x, 0, (float)view->width - 1),
                     lp_clampf(keypoint->y, 0, (float)view->height - 1),
                     {spacing * turn.re, -spacing * turn.im, spacing * turn.im, spacing * turn.re}};
}

lp_warp lp_warp_of_keypoint(const lp_view *view, int row) {
    return warp_in_track(view, row, size_of(view, row));
}

latchpipe_keypoint lp_keypoint_of_warp(const lp_warp *warp) {
    float spacing = lp_spacing_of(warp);
    float turns = SKEW_TURNS + turns_of(warp->axes.xu + warp->axes.yv, warp->axes.yu - warp->axes.xv);
    turns -= floorf(turns);
    return (latchpipe_keypoint){warp->x, warp->y, spacing * SIZE_IN_SAMPLES, turns < 1 ? 360 * turns : 0,
                                .octave = lp_max(0, lp_log2(spacing) >> LP_LOG_BITS)};
}

static void place_track(const lp_view *views, const lp_track_node *nodes, int32_t first, int32_t anchor) {
    float least_size = LATCHPIPE_MAX_SIDE;
    for (int32_t at = first; at != LP_NO_TRACK; at = nodes[at].links[AFTER]) {
        const lp_view *view = &views[nodes[at].view];
        least_size = fminf(least_size, size_of(view, at - view->first_keypoint));
    }
    for (int32_t at = first; at != LP_NO_TRACK; at = nodes[at].links[AFTER]) {
        const lp_view *view = &views[nodes[at].view];
        int row = at - view->first_keypoint;
        view->at_keypoints[row] = (lp_observation){anchor, warp_in_track(view, row, least_size)};
    }
}

void lp_start_tracks(const lp_view *views, int view, lp_track_node *nodes) {
    for (int row = 0; row < views[view].keypoint_count; row++) {
        int32_t own = views[view].first_keypoint + row;
        nodes[own] = (lp_track_node){view, {LP_NO_TRACK, LP_NO_TRACK}, .leader = own, .length = 1};
        views[view].at_keypoints[row] = (lp_observation){own, lp_warp_of_keypoint(&views[view], row)};
    }
}

void lp_join_tracks(const lp_view_pair *pair, lp_track_node *nodes) {
    for (const latchpipe_match *match = pair->matches; match < pair->matches + pair->count; match++)
        join(nodes, pair->views[0]->first_keypoint + (int32_t)match->first,
             pair->views[1]->first_keypoint + (int32_t)match->second);
}

void lp_anchor_tracks(const lp_view *views, int view, const lp_track_node *nodes, int32_t *lengths) {
    for (int row = 0; row < views[view].keypoint_count; row++) {
        int32_t first = views[view].first_keypoint + row;
        if (nodes[first].links[BEFORE] != LP_NO_TRACK)
            continue;
        int32_t anchor = choose_anchor(nodes, first);
        lengths[anchor] = nodes[nodes[first].leader].length;
        if (lengths[anchor] > 1)
            place_track(views, nodes, first, anchor);
    }
}
