/* Decodes chosen frames of an input, numbered as a job numbers them, and extracts nothing. */
#ifndef LATCHPIPE_PIPELINE_DECODE_FOR_EACH_FRAME_H
#define LATCHPIPE_PIPELINE_DECODE_FOR_EACH_FRAME_H

#include "pipeline/decode/input.h"

typedef struct lp_frame_visitor {
    /* Its inputs, choice of frames, threads, `on_fault` and `should_stop` are used. */
    const latchpipe_job_settings *settings;
    const int64_t *indices; /* rising; if not NULL, it stands in for `every` */
    int64_t index_count;
    bool as_extracted; /* decode every frame that a job with these settings would, not only `indices` */
    bool colour; /* give `picture->decoded.frame` in its own pixel format, in place of `picture->image` */
    /* With `colour`: NVDEC helps the CPU's decoders if the settings' device allows it, and the frames are the
     * same. Without this, NVDEC decodes only if it is demanded, and its frames stay on the GPU. */
    bool nvdec_may_help;

    /* Runs on several threads at once, in no order. `picture->result->frame` has the index, time, name and
     * upright size; its mark of damage may come later. A frame that does not exist or cannot be read is not
     * visited. A failure ends the call. */
    latchpipe_status (*visit)(void *user, lp_pending_picture *picture, latchpipe_error *error);
    void *user;
} lp_frame_visitor;

latchpipe_status lp_for_each_frame(const lp_frame_visitor *visit, latchpipe_error *error);

#endif
