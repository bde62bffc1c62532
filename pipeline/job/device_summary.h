/* The devices that did the work, added up over the workers, and how a summary words it. */
#ifndef LATCHPIPE_PIPELINE_JOB_DEVICE_SUMMARY_H
#define LATCHPIPE_PIPELINE_JOB_DEVICE_SUMMARY_H

#include "pipeline/decode/decoder_pool.h"

enum { LP_DEVICE_NAME_SIZE = 128 };

/* Start it at zero. */
typedef struct lp_device_summary {
    lp_decoder_usage decoders;
    int gpus;
    char cpu[LP_DEVICE_NAME_SIZE], gpu[LP_DEVICE_NAME_SIZE]; /* empty if none extracted */
    latchpipe_error note;                                    /* why the CPU extracted in place of a GPU */
} lp_device_summary;

/* Fills the summary's device, decoder and note. `decoded` names a codec, or is NULL. */
void lp_device_summary_format(const lp_device_summary *devices, const char *decoded,
                              latchpipe_job_summary *summary);

#endif
