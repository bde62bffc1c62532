/* Refining verified matches on the pixels: each gets a sub-pixel place, and keypoints are followed into the
 * pictures whose detector missed them. docs/refinement.md has the method. For whole files, see export.h.
 *
 * Every device and every number of threads gives the same bytes. */
#ifndef LATCHPIPE_REFINE_H
#define LATCHPIPE_REFINE_H

#include "match.h"

/* Zeros are the defaults. */
typedef struct latchpipe_refine_settings {
    double max_error; /* as in latchpipe_match_settings */

    /* These decide only where and how fast. */
    latchpipe_device device; /* an automatic choice takes a GPU only for a job that repays its start */
    int device_index;
    /* About how many bytes are kept between passes; 0 for 1 GiB. Past it, pictures are decoded again, and the
     * rest goes to a temporary file in $TMPDIR, or else in /var/tmp. */
    size_t memory;
    uint64_t reserved[5];
} latchpipe_refine_settings;

/* Two pictures and their features in, refined points out. One thread at a time may use a refiner. */
typedef struct latchpipe_refiner latchpipe_refiner;

/* The refiner owns the arrays; they last until the next call on it. */
typedef struct latchpipe_refined_pair {
    int count; /* 0 if the geometry's kind is LATCHPIPE_PAIR_NONE */
    const latchpipe_point_pair *points;
    /* The same as rows, of which those past a frame's keypoints are added points. They have no distances. */
    const latchpipe_match *matches;
    latchpipe_geometry geometry;
    uint64_t reserved[4];
} latchpipe_refined_pair;

/* `bits` is the length of the frames' descriptors. */
LATCHPIPE_API latchpipe_status latchpipe_refiner_open(const latchpipe_refine_settings *settings, int bits,
                                                      latchpipe_refiner **refiner, latchpipe_error *error);

/* Matches, verifies and refines two frames, on the calling thread. The frames and `cameras` are as for
 * latchpipe_matcher_verify. The images are those that the features were found in, and are in host memory. */
LATCHPIPE_API latchpipe_status latchpipe_refiner_refine(latchpipe_refiner *refiner,
                                                        const latchpipe_image images[2],
                                                        const latchpipe_frame frames[2],
                                                        const latchpipe_camera *cameras,
                                                        latchpipe_refined_pair *pair, latchpipe_error *error);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_refiner_close(latchpipe_refiner *refiner);

#endif
