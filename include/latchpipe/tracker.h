/* Frames in, in their order; points with lasting ids out. docs/tracking.md says how.
 *
 * A tracker is used as an extractor is, and the same rules hold for devices, threads, images and masks. Its
 * points depend on the frames so far and on the settings alone: every device gives the same bytes. */
#ifndef LATCHPIPE_TRACKER_H
#define LATCHPIPE_TRACKER_H

#include "extractor.h"

typedef struct latchpipe_tracker_settings {
    latchpipe_settings features; /* `max_keypoints` is the most points in a frame */
    /* Pixels between a new point and any other. Of two that come within half of it, the younger ends. 0 is
     * 0.22 times the distance between `max_keypoints` points that fill the frame evenly, and at least 4. */
    double min_distance;
    uint64_t reserved[8];
} latchpipe_tracker_settings;

/* One frame's points. The tracker owns the arrays; they last until the next call on it. */
typedef struct latchpipe_tracks {
    latchpipe_features features; /* as latchpipe_extractor_describe gives them for these places */
    /* Of each point's track, in rising order. Tracks are numbered from 0 as they start, and no number is used
     * twice. A track may be absent from some frames and come back. */
    const int64_t *ids;
    uint64_t reserved[4];
} latchpipe_tracks;

typedef struct latchpipe_tracker latchpipe_tracker;

LATCHPIPE_API void latchpipe_default_tracker_settings(latchpipe_tracker_settings *settings);

LATCHPIPE_API latchpipe_status latchpipe_tracker_open(const latchpipe_tracker_settings *settings,
                                                      latchpipe_tracker **tracker, latchpipe_error *error);

/* Follows the tracks into the next frame, and starts new ones. No frame may be in flight. A frame of another
 * size than the last ends every track.
 *
 * `prediction` is NULL, or nine numbers: a homography, row by row, that takes a place in the last frame to
 * where it is expected in this one. For a camera K that has turned by R, it is K R inverse(K). */
LATCHPIPE_API latchpipe_status latchpipe_tracker_track(latchpipe_tracker *tracker,
                                                       const latchpipe_image *image, const double *prediction,
                                                       latchpipe_tracks *tracks, latchpipe_error *error);

/* The same in two halves, so that a GPU has up to `in_flight` frames. `receive` waits for the oldest, and
 * returns LATCHPIPE_END if there is none. */
LATCHPIPE_API latchpipe_status latchpipe_tracker_send(latchpipe_tracker *tracker,
                                                      const latchpipe_image *image, const double *prediction,
                                                      latchpipe_error *error);
LATCHPIPE_API latchpipe_status latchpipe_tracker_receive(latchpipe_tracker *tracker, latchpipe_tracks *tracks,
                                                         latchpipe_error *error);

/* As latchpipe_extractor_set_mask. A track on or beside the mask's black counts as lost. */
LATCHPIPE_API latchpipe_status latchpipe_tracker_set_mask(latchpipe_tracker *tracker,
                                                          const latchpipe_image *mask,
                                                          latchpipe_error *error);

/* For latchpipe_extractor_get_device, _allocate and _free. It lasts as long as the tracker. */
LATCHPIPE_API const latchpipe_extractor *latchpipe_tracker_get_extractor(const latchpipe_tracker *tracker);

/* Waits for frames in flight and frees everything. NULL is allowed. */
LATCHPIPE_API void latchpipe_tracker_close(latchpipe_tracker *tracker);

#endif
