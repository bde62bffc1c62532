/* From videos and photographs to cameras and 3D points. docs/reconstruction.md has the steps and the outputs.
 *
 * The mapper is COLMAP's, which runs as a child process. The calling program must not reap that child, or
 * ignore SIGCHLD. */
#ifndef LATCHPIPE_RECONSTRUCT_H
#define LATCHPIPE_RECONSTRUCT_H

#include "export.h"

typedef enum latchpipe_mapper {
    LATCHPIPE_MAPPER_INCREMENTAL,
    LATCHPIPE_MAPPER_GLOBAL, /* needs COLMAP 4 */
    LATCHPIPE_MAPPER_NONE,   /* stop at the database */
} latchpipe_mapper;

typedef enum latchpipe_step {
    LATCHPIPE_STEP_SURVEY,   /* a cheap look at whether the camera stays level */
    LATCHPIPE_STEP_FEATURES, /* with the choice of keyframes */
    LATCHPIPE_STEP_MATCHES,
    LATCHPIPE_STEP_DATABASE, /* with the refinement and the pictures */
    LATCHPIPE_STEP_MAPPER,
    LATCHPIPE_STEP_POINTS, /* the last adjustment, and the triangulation of all tracks */
    LATCHPIPE_STEP_OUTPUTS,
    LATCHPIPE_STEP_COUNT,
} latchpipe_step;

/* Zeros are the defaults. */
typedef struct latchpipe_reconstruction {
    const char *const *inputs; /* videos, images, and folders that hold either at any depth */
    int input_count;
    latchpipe_destination folder; /* a run goes on from what an earlier one has left there */

    int keyframes;            /* of each video, or else of each folder; 0 for what each video's path needs */
    int max_keypoints;        /* of a picture; 0 for what suits its size */
    const char *mask_path;    /* as in a job */
    const char *masks_folder; /* as in a job; for several inputs, it has a sub-folder for each */
    latchpipe_camera_options camera;
    latchpipe_camera_sharing cameras; /* these three are as in latchpipe_image_options */
    latchpipe_image_format image_format;
    int image_size;

    latchpipe_mapper mapper;
    bool undistort;            /* also write undistorted/ */
    const char *const *colmap; /* the words that start COLMAP, then NULL; NULL for "colmap" on the PATH */

    latchpipe_device device;
    int device_index;
    int threads; /* 0 for all that the process may use */

    /* Each may be NULL. They run on the calling thread or the library's, one call at a time. */
    void *user;
    /* Each part of a step counts from 0 again. `total` is 0 if unknown. */
    void (*on_progress)(void *user, latchpipe_step step, int64_t done, int64_t total);
    void (*on_fault)(void *user, const char *message);  /* as in a job */
    void (*on_notice)(void *user, const char *message); /* something is left out, and why */
    bool (*should_stop)(void *user);                    /* as in a job */
    uint64_t reserved[14];
} latchpipe_reconstruction;

typedef enum latchpipe_verdict {
    LATCHPIPE_VERDICT_UNMAPPED,    /* the run ended before the mapper had finished, or had none */
    LATCHPIPE_VERDICT_SOUND,       /* one model, which lacks a few stray images at most */
    LATCHPIPE_VERDICT_SPLIT,       /* the model lacks a part of the capture */
    LATCHPIPE_VERDICT_IMPLAUSIBLE, /* it contradicts the matches, has no depth, or has an impossible lens */
    LATCHPIPE_VERDICT_NO_MODEL,
} latchpipe_verdict;

typedef struct latchpipe_reconstruction_summary {
    latchpipe_verdict verdict;
    int64_t images, pairs;               /* in the database */
    int64_t registered, cameras, points; /* in the model */
    double reprojection_error;           /* the points' mean, in pixels */
    bool upright;                        /* the camera was level, so the features have no orientation */
    bool damaged;                        /* some input was damaged or lost */
    double seconds[16];                  /* by latchpipe_step */
    uint64_t reserved[8];
} latchpipe_reconstruction_summary;

/* "survey", "features" and so on; NULL for any other number. */
LATCHPIPE_API const char *latchpipe_step_name(latchpipe_step step);

/* The last three verdicts give LATCHPIPE_ERROR_INPUT, once the report and any model are written. `summary`
 * may be NULL, and is filled after a failure too. */
LATCHPIPE_API latchpipe_status latchpipe_reconstruct(const latchpipe_reconstruction *request,
                                                     latchpipe_reconstruction_summary *summary,
                                                     latchpipe_error *error);

#endif
