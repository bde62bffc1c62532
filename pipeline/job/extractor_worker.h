/* What one thread of the extractor pool does with the pictures that it has taken: it sends them through an
 * extractor, and fills in their results. */
#ifndef LATCHPIPE_PIPELINE_JOB_EXTRACTOR_WORKER_H
#define LATCHPIPE_PIPELINE_JOB_EXTRACTOR_WORKER_H

#include "pipeline/job/device_summary.h"
#include "pipeline/job/picture_ring.h"

enum { LP_GPU_IN_FLIGHT = 4 };

/* A GPU's extractor sets up its textures and its graph again when the size changes, and in a batch the frames
 * of many videos arrive in turn. So a worker keeps an extractor for each of the latest sizes. */
enum { LP_GPU_SIZES = 8 };

typedef struct lp_sized_extractor {
    latchpipe_extractor *extractor;
    int width, height;
    uint64_t last_use;
} lp_sized_extractor;

typedef struct lp_extractor_worker {
    /* The pool sets these, and the rings' room, and leaves the rest at zero. */
    const lp_decode_context *context;
    const latchpipe_settings *settings;
    bool on_gpu;
    int rank; /* among the workers of its device */

    lp_picture_ring taken, in_flight;            /* pictures go through both in turn */
    int depth;                                   /* how many of the latest picture's kind may be in the two */
    lp_sized_extractor extractors[LP_GPU_SIZES]; /* filled from the first */
    uint64_t uses;
    lp_trace_row rows[LP_GPU_IN_FLIGHT]; /* frames in flight take turns on these */
    unsigned received;
    lp_frame_pool downloads;
    latchpipe_error error;
    atomic_bool has_worked; /* from then on, any thread may read `device` */
    char device[LP_DEVICE_NAME_SIZE];
} lp_extractor_worker;

/* Opens the first extractor now, to learn whether the device works. Otherwise the first picture opens it. */
latchpipe_status lp_worker_open_extractor(lp_extractor_worker *worker, latchpipe_error *error);

/* Sends what was taken, and receives what is due. It fails only if the device does, with the cause in
 * `error`. */
latchpipe_status lp_worker_step(lp_extractor_worker *worker);

void lp_worker_close_extractors(lp_extractor_worker *worker);

/* Brings a picture from NVDEC's surface to the host. */
latchpipe_status lp_download_picture(lp_pending_picture *picture, lp_frame_pool *pool,
                                     latchpipe_error *error);

#endif
