/* A job's settings, checked, with the mask and the arrangement that they name read from their files. */
#ifndef LATCHPIPE_PIPELINE_JOB_SETTINGS_H
#define LATCHPIPE_PIPELINE_JOB_SETTINGS_H

#include <latchpipe/job.h>
#include <libavutil/frame.h>

/* The settings point into this, so it must not be copied. */
typedef struct lp_job_settings {
    latchpipe_job_settings settings;
    latchpipe_image mask;
    AVFrame *mask_frame; /* holds its pixels */
    uint8_t *arrangement;
} lp_job_settings;

/* Free `loaded` even on failure. */
latchpipe_status lp_job_settings_load(lp_job_settings *loaded, const latchpipe_job_settings *settings,
                                      latchpipe_error *error);

void lp_job_settings_free(lp_job_settings *loaded);

#endif
