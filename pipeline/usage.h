/* What did the work, added up over the stages, and how a summary words it. */
#ifndef LATCHPIPE_PIPELINE_USAGE_H
#define LATCHPIPE_PIPELINE_USAGE_H

#include <latchpipe/job.h>

enum { LP_DEVICE_NAME_SIZE = 128 };

/* Start it at zero. */
typedef struct lp_usage {
    int sessions, cpu_decoders, gpus;
    char cpu[LP_DEVICE_NAME_SIZE], gpu[LP_DEVICE_NAME_SIZE]; /* empty if none extracted */
    latchpipe_error note;                                    /* why the CPU did work meant for a GPU */
} lp_usage;

/* Fills the summary's device, decoder and note. `decoded` names a codec, or is NULL. */
void lp_usage_describe(const lp_usage *usage, const char *decoded, latchpipe_job_summary *summary);

#endif
