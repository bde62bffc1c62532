/* What a tracker keeps from frame to frame, and the arrays in which a frame's steps work. docs/tracking.md
 * lists the steps. Places are in pixels of level 0. An lp_warp is an affine map from a patch into the frame,
 * and an lp_complex serves as a vector of x and y. */
#ifndef LATCHPIPE_TRACK_STATE_H
#define LATCHPIPE_TRACK_STATE_H

#include "describe/config.h"
#include "match/motion_field.h"
#include "refine/patch.h"

enum {
    LP_FLOW_LEVELS = 5,
    LP_FLOW_SIDE = 8,
    LP_FLOW_SPAN = LP_FLOW_SIDE + 2, /* with a rim, for the gradients */
    LP_CORNER_GRADES = 1024,
    LP_CELL_GROUPS = 992, /* runs of consecutive cells; one thread of a GPU goes through each */
};

/* A track's first patches. The wide one has samples twice as far apart, and outlasts blur and noise. */
enum { LP_NARROW, LP_WIDE, LP_WIDTHS };
typedef struct lp_first_patches {
    lp_patch of[LP_WIDTHS];
} lp_first_patches;

typedef struct lp_track {
    int64_t id;
    lp_warp warp;        /* where its first patch lies; for a lost track, where it should */
    lp_complex velocity; /* its last step, less what the caller predicted */
    int32_t seen;        /* in how many frames */
    int32_t missed;      /* frames since the last of those. The track is live at 0, and otherwise lost */
} lp_track;

/* The pixels around a track on one level of the last frame. */
typedef struct lp_flow_patch {
    uint8_t pixels[LP_FLOW_SPAN * LP_FLOW_SPAN];
} lp_flow_patch;

/* What a cell offers as a new point: a pixel of the corners' level. */
typedef struct lp_corner {
    int16_t x, y;
} lp_corner;

/* Where a row of the next table comes from. */
typedef struct lp_row_origin {
    int32_t index;  /* a row of `moved`, or ~cell for a new track from that cell's corner */
    int32_t output; /* its row among the frame's points, if it is live */
} lp_row_origin;

/* These start as zeros. */
typedef struct lp_track_totals {
    int64_t started;       /* tracks so far, and so the next id */
    int32_t rows, live;    /* of the table */
    lp_motion_field field; /* of the tracks that the first try has found */
} lp_track_totals;

typedef struct lp_track_state {
    /* These follow from the settings and the frame's size. */
    lp_layout layout;
    int finest;           /* the level of the first patches. Corners are found on the next */
    int flow_levels;      /* how many are used, from that next one up */
    int budget, capacity; /* live tracks, and all */
    float distance;       /* between a new point and any other */
    int cell_side;        /* in pixels of the corners' level; no less than the distance */
    int columns, rows;    /* of cells */
    int group_size;       /* in cells */

    /* The table, in the order of the ids. */
    lp_track_totals *totals;
    lp_track *tracks;
    lp_first_patches *patches;
    lp_flow_patch *flow_patches; /* `flow_levels` for each live track */

    /* For each row, within a frame. */
    lp_track *moved;                 /* the track after this frame's tries */
    lp_first_patches *moved_patches; /* a GPU's copy, from which it compacts `patches` */
    lp_motion *motions;              /* of the tracks that the first try has found */
    lp_motion_field field;           /* only its arrays */
    int *live_before, *lost_before;  /* 1 or 0 for the row; after a scan, the count of earlier rows */
    int *next_in_cell;               /* links the live tracks of a cell, from `first_in_cell` */
    lp_row_origin *origins;

    /* For each cell. */
    int *first_in_cell; /* one more than a row, or 0; it starts as zeros, and each frame leaves it so */
    lp_corner *corners;
    int *offers;                      /* its corner's strength, 0 for none, or LP_HOLDS_TRACK */
    int *grades;                      /* as lp_grade_in_group lays them out */
    int *tallies;                     /* the offers of each grade, from the best down */
    int *better_before, *tied_before; /* for each group of cells, and one more */
} lp_track_state;

/* One frame's inputs and outputs. */
typedef struct lp_track_frame {
    lp_plane corner_level;
    uint16_t *strengths; /* of corners, with that level's pitch */
    const lp_statistics *statistics;
    const uint64_t *blocked; /* NULL without a mask */
    float prediction[9];     /* a homography from the last frame */
    latchpipe_keypoint *keypoints;
    int64_t *ids;
} lp_track_frame;

#ifdef __cplusplus
extern "C" {
#endif

/* Sets all but `totals`, which outlasts a change of size. With a NULL base, it only measures the arena. */
void lp_track_state_lay_out(lp_track_state *state, const lp_config *config, const lp_layout *layout,
                            lp_arena *arena);

/* Turns the config's prediction into one for level 0. */
void lp_track_frame_predict(lp_track_frame *frame, const lp_config *config, const lp_layout *layout);

#ifdef __cplusplus
}
#endif

/* All of a frame's steps on the CPU. `stacked` is as in refine/patch.h. */
typedef void lp_track_function(const lp_track_state *state, const lp_track_frame *frame,
                               const uint16_t *stacked);

#endif
