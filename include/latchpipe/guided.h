/* Guided search: matching where geometry says that a match must be. docs/guided-search.md has examples.
 *
 * The matcher's settings apply among the keypoints of a region. `mutual` lets a keypoint be taken only by the
 * nearest of the queries that chose it. Since a region may hold just one keypoint, a match is also at most a
 * third of the bits away. Every device gives the same matches, which last until the matcher's next call. */
#ifndef LATCHPIPE_GUIDED_H
#define LATCHPIPE_GUIDED_H

#include "match.h"

/* All within `radius` pixels of a line segment: a disc if its ends are the same. A region that is not finite,
 * or has a negative radius, is empty. */
typedef struct latchpipe_region {
    float x1, y1, x2, y2;
    float radius;
    float size; /* the keypoint's expected size, which it must be within a factor of 2 of; 0 for any */
} latchpipe_region;

/* Seeks each of `count` descriptors among the keypoints of `frame` in its own region. A match's `first` is
 * the descriptor's row. Of the frame it reads the keypoints and the descriptors. */
LATCHPIPE_API latchpipe_status latchpipe_matcher_match_regions(
    latchpipe_matcher *matcher, const uint8_t *descriptors, const latchpipe_region *regions, int count,
    const latchpipe_frame *frame, const latchpipe_match **matches, int *match_count, latchpipe_error *error);

/* Seeks each keypoint p of `first` among those q of `second` that are within `radius` pixels of its epipolar
 * line, q' F p = 0. The keypoints must be free of distortion. */
LATCHPIPE_API latchpipe_status latchpipe_matcher_match_epipolar(latchpipe_matcher *matcher,
                                                                const latchpipe_frame *first,
                                                                const latchpipe_frame *second,
                                                                const double fundamental[9], double radius,
                                                                const latchpipe_match **matches, int *count,
                                                                latchpipe_error *error);

/* A disparity is a point's x in the left picture less its x in the right. Zeros are the defaults. */
typedef struct latchpipe_stereo_limits {
    double min_disparity, max_disparity; /* if both are 0, from 0 to the picture's width */
    double row_error;                    /* how far apart the rows of a match may be; 2 pixels by default */
    uint64_t reserved[4];
} latchpipe_stereo_limits;

typedef struct latchpipe_stereo_matches {
    int count;
    const latchpipe_match *matches; /* from the left frame's rows to the right's */
    const float *disparities;       /* of each match's left keypoint, measured on the pixels */
    uint64_t reserved[4];
} latchpipe_stereo_matches;

/* Matches a rectified stereo pair along its rows. Index 0 is the left. The images are those that the features
 * were found in, and are in host memory. `limits` may be NULL. */
LATCHPIPE_API latchpipe_status latchpipe_matcher_match_stereo(
    latchpipe_matcher *matcher, const latchpipe_image images[2], const latchpipe_frame frames[2],
    const latchpipe_stereo_limits *limits, latchpipe_stereo_matches *result, latchpipe_error *error);

#endif
