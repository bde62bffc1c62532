/* A job's settings, checked, with the mask and the arrangement that they name read from their files. */
#ifndef LATCHPIPE_PIPELINE_SETUP_H
#define LATCHPIPE_PIPELINE_SETUP_H

#include <latchpipe/job.h>

/* The settings point into this, so it must not be copied. */
typedef struct lp_setup {
    latchpipe_job_settings settings;
    latchpipe_image mask;
    uint8_t *arrangement;
} lp_setup;

/* Free `setup` even on failure. */
latchpipe_status lp_setup_load(lp_setup *setup, const latchpipe_job_settings *settings,
                               latchpipe_error *error);

void lp_setup_free(lp_setup *setup);

#endif
