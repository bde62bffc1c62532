/* What a feature file says of the job that made it, and what --resume compares.
 *
 * The header holds all that decides the output's bytes and nothing else: no date, device or folder. */
#ifndef LATCHPIPE_PIPELINE_JOB_HEADER_H
#define LATCHPIPE_PIPELINE_JOB_HEADER_H

#include "pipeline/job/output.h"

#include <latchpipe/job.h>
#include <limits.h>

enum { LP_MAX_PROPERTIES = 16 };

/* The header points into this, so it must not be copied. */
typedef struct lp_job_header {
    latchpipe_header header;
    uint64_t stamp; /* changes when an input is modified, renamed or replaced, and with the release */
    latchpipe_property properties[LP_MAX_PROPERTIES];
    char values[LP_MAX_PROPERTIES][NAME_MAX + 1];
} lp_job_header;

latchpipe_status lp_job_header_gather(const lp_output_plan *plan, lp_job_header *job_header,
                                      latchpipe_error *error);

/* A hash of all that decides an output's bytes, apart from the input. */
latchpipe_status lp_job_header_hash_options(const latchpipe_job_settings *settings, int keyframes,
                                            uint64_t *result, latchpipe_error *error);

#endif
