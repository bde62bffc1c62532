/* A job's input, opened: one video, or a list of images. Other code asks it only through these fields. */
#ifndef LATCHPIPE_PIPELINE_DECODE_SOURCE_H
#define LATCHPIPE_PIPELINE_DECODE_SOURCE_H

#include "pipeline/decode/segment_queue.h"
#include "pipeline/trace.h"

#include <latchpipe/job.h>

typedef struct lp_source lp_source;
struct lp_decoder;

/* What each kind of source does its own way. */
typedef struct lp_source_type {
    /* Fills the source's fields, and `own`. */
    latchpipe_status (*open)(const latchpipe_job_settings *settings, lp_source *source,
                             latchpipe_error *error);

    /* On the demux thread: cuts the whole source into segments, and adds them to the queue. */
    latchpipe_status (*split)(const struct lp_input *input, latchpipe_error *error);

    /* On a decoder thread: decodes the claimed segment. What the thread keeps between segments is
     * `decoder_size` bytes that start at zero. */
    latchpipe_status (*decode)(struct lp_decoder *decoder);
    size_t decoder_size;
    void (*close_decoder)(void *own);

    void (*close)(lp_source *source);
} lp_source_type;

extern const lp_source_type lp_video_source, lp_image_source;

struct lp_source {
    const lp_source_type *type;
    void *own; /* the type's */

    const char *name;         /* for messages */
    const char *const *files; /* the video, or each image in order */
    int file_count;
    int stream;             /* the video stream's number; -1 for images */
    bool live;              /* a pipe, whose next packet may not exist yet */
    latchpipe_error notice; /* names sound input that is left out; otherwise empty */
    AVRational time_base;
    lp_selection selection;

    /* The video stream's, as its container gives them. */
    const AVCodecParameters *parameters; /* NULL for images */
    int orientation;                     /* an EXIF code; a frame may state another */

    /* Estimates, for choosing devices and for the progress bar. */
    double frame_pixels;
    bool many_small_files;          /* of stills */
    int64_t first_index, end_index; /* of the frames in the chosen time; the end is 0 if unknown */

    /* Decoding speed of one NVDEC engine, in CPU cores. It is 0 if NVDEC cannot be used, for the reason
     * given. */
    int nvdec_speed;
    latchpipe_error nvdec_refusal;
};

static inline bool lp_is_video(const lp_source *source) {
    return source->parameters != NULL;
}

/* How many decoders it can keep busy. */
static inline int lp_useful_decoders(const lp_source *source) {
    return lp_is_video(source) ? LATCHPIPE_MAX_THREADS : source->file_count;
}

/* Uses the settings' inputs, their choice of frames and `should_stop`. It fails if they demand NVDEC for a
 * source that it cannot decode. Close `source` even on failure. */
latchpipe_status lp_source_open(const latchpipe_job_settings *settings, lp_source *source,
                                latchpipe_error *error);

/* Leaves out the frames before `index`, as a resumed job does. */
void lp_source_skip_to(lp_source *source, int64_t index);

/* About how many frames the selection holds; 0 if that is not known. */
int64_t lp_source_expected_frames(const lp_source *source);

void lp_source_close(lp_source *source);

#endif
