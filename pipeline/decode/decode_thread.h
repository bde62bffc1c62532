/* One decoder thread: it claims segments, has their source decode them, and passes the wanted frames on. */
#ifndef LATCHPIPE_PIPELINE_DECODE_DECODE_THREAD_H
#define LATCHPIPE_PIPELINE_DECODE_DECODE_THREAD_H

#include "common/threads.h"
#include "io/colour.h"
#include "io/image/mask.h"
#include "io/video/nvdec_session.h"
#include "pipeline/decode/input.h"

#include <stdatomic.h>

typedef struct lp_decoder lp_decoder;

/* Works on a wanted picture while it is still as decoded. A failure is described in the decoder's `error`. */
typedef latchpipe_status lp_picture_preparer(lp_decoder *decoder, const latchpipe_frame *record,
                                             lp_pending_picture *pending);

/* What the decoders of one pool share. */
typedef struct lp_decode_context {
    lp_scheduler *scheduler;
    lp_cores *cores;
    lp_trace *trace;
    bool colour;                  /* frames stay in their own pixel formats */
    lp_picture_preparer *prepare; /* may be NULL. Otherwise stills keep their alpha for it */
    bool samples_colours;         /* keypoints get colours, so stills keep their chroma too */

    /* Takes over a picture, on a decoder's thread. Sooner or later it frees the picture and completes the
     * result, after failing the input's queue if it could not fill it. */
    void (*accept)(void *user, lp_pending_picture *picture);
    void *user;

    const lp_pinner *_Atomic pinner; /* set once a GPU extracts */
} lp_decode_context;

struct lp_decoder {
    /* The pool sets these, and zeroes the rest. */
    const lp_decode_context *context;
    lp_nvdec_device *device; /* NULL for a CPU decoder */
    int rank;                /* among decoders of its kind, from 0 */
    pthread_t thread;

    /* Any thread may read these. */
    atomic_bool used_cpu, used_nvdec;
    atomic_bool has_note;
    latchpipe_error note; /* why NVDEC first failed; fixed once `has_note` is set */

    /* These are the thread's own. */
    lp_claim claim;
    bool on_nvdec; /* the pictures come from NVDEC. Otherwise the thread holds a core while it decodes */
    latchpipe_error error;
    lp_trace_row row;
    lp_luma_converter converter;
    lp_mask_reader masks;
    lp_colour_converter colours;
    const lp_source_type *type; /* of the last segment */
    void *own;                  /* what that type keeps between segments */
};

/* A thread's function. Its argument is the lp_decoder. */
void *lp_decode(void *argument);

/* Takes over a frame of the claimed segment, and passes it on if it is wanted. `record` has its index,
 * timestamp, name and pixel aspect. A picture that has no frame becomes a record of no size. */
latchpipe_status lp_pass_picture(lp_decoder *decoder, lp_picture *picture, latchpipe_frame record,
                                 bool wanted);

#endif
