/* What a feature file says of the job that made it, and what --resume compares.
 *
 * The header holds all that decides the output's bytes and nothing else: no date, device or folder. */
#ifndef LATCHPIPE_PIPELINE_JOB_HEADER_H
#define LATCHPIPE_PIPELINE_JOB_HEADER_H

#include "pipeline/decode/source.h"

#include <limits.h>

enum { LP_MAX_PROPERTIES = 20 };

typedef struct lp_output_plan {
    latchpipe_job_output request;
    const latchpipe_job_settings *settings;
    const lp_source *source;
    uint64_t masks_state; /* as in lp_mask_list */
    bool writes_behind;   /* as in lp_atomic_output. A batch has a thread for each output already */
} lp_output_plan;

/* The header points into this, so it must not be copied. */
typedef struct lp_job_header {
    latchpipe_header header;
    /* What --resume compares besides the header: the names, sizes and modification times of the inputs
     * and their masks, and the release. The times show an edit in place that a fingerprint's samples miss. */
    uint64_t stamp;
    bool rereadable; /* the inputs are files, not pipes, and so have fingerprints */
    latchpipe_property properties[LP_MAX_PROPERTIES];
    char values[LP_MAX_PROPERTIES][NAME_MAX + 1];
} lp_job_header;

latchpipe_status lp_job_header_gather(const lp_output_plan *plan, lp_job_header *job_header,
                                      latchpipe_error *error);

/* Whether the file's features are those that this release would make. */
bool lp_is_of_this_algorithm(const latchpipe_header *header);

/* A hash of the options that decide an output's bytes. Done markers hold it, so the same options must give
 * the same hash in every release. */
latchpipe_status lp_job_header_hash_options(const latchpipe_job_settings *settings, int keyframes,
                                            uint64_t *result, latchpipe_error *error);

#endif
