/* Spreads a batch's videos over the GPUs. Each GPU has workers of its own, and an equal part of the cores. A
 * machine with no GPU counts as having one. A video stays on the GPU where it began. */
#ifndef LATCHPIPE_PIPELINE_BATCH_GPU_BALANCER_H
#define LATCHPIPE_PIPELINE_BATCH_GPU_BALANCER_H

#include "pipeline/job/workers.h"

enum { LP_MAX_GPUS = 64 };

typedef struct lp_gpu_workers {
    lp_workers *workers; /* NULL until it gets a video */
    int videos;          /* under way; the owner counts them */
} lp_gpu_workers;

/* Start it at zero, with the settings. */
typedef struct lp_gpu_balancer {
    const latchpipe_job_settings *settings;
    bool every_gpu; /* or only the one that the settings name */
    int count;      /* 0 until the first video */
    lp_gpu_workers list[LP_MAX_GPUS];
} lp_gpu_balancer;

/* Gives the GPU that is least busy, and starts its workers if need be. NULL if all have enough to do. */
latchpipe_status lp_gpu_balancer_choose(lp_gpu_balancer *balancer, lp_gpu_workers **gpu,
                                        latchpipe_error *error);

/* Says how many videos are under way or still to come. */
void lp_gpu_balancer_expect(const lp_gpu_balancer *balancer, int64_t videos);

/* Fails if a GPU that was demanded is lost. */
latchpipe_status lp_gpu_balancer_check(const lp_gpu_balancer *balancer);

void lp_gpu_balancer_tally(const lp_gpu_balancer *balancer, lp_device_summary *usage);

void lp_gpu_balancer_close(lp_gpu_balancer *balancer);

#endif
