/* A job's input, opened: one video, or a list of images. */
#ifndef LATCHPIPE_PIPELINE_DECODE_SOURCE_H
#define LATCHPIPE_PIPELINE_DECODE_SOURCE_H

#include "io/lists/image_list.h"
#include "io/video/demuxer.h"
#include "pipeline/decode/frame_selection.h"

#include <latchpipe/job.h>

typedef struct lp_source {
    lp_demuxer *video;         /* NULL for images */
    const lp_video_info *info; /* the same */
    lp_image_list images;
    const char *name;
    AVRational time_base;
    lp_selection selection;
} lp_source;

/* Uses the settings' inputs, their choice of frames and `should_stop`. Close `source` even on failure. */
latchpipe_status lp_source_open(const latchpipe_job_settings *settings, lp_source *source,
                                latchpipe_error *error);

/* About how many frames the selection holds; 0 if that is not known. */
int64_t lp_source_expected_frames(const lp_source *source);

void lp_source_close(lp_source *source);

#endif
