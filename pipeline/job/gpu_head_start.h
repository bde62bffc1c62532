/* Opening CUDA takes as long as listing 100,000 images. For a very long list, the two go side by side. */
#ifndef LATCHPIPE_PIPELINE_JOB_GPU_HEAD_START_H
#define LATCHPIPE_PIPELINE_JOB_GPU_HEAD_START_H

#include <latchpipe/job.h>
#include <pthread.h>

/* It starts as zeros. */
typedef struct lp_gpu_head_start {
    pthread_t thread;
    bool begun;
    int device_index;
} lp_gpu_head_start;

/* Does nothing unless the job has so many images that it will want a GPU, if it does them all. Faults are
 * left for the listing and the workers to find. */
void lp_gpu_head_start_begin(lp_gpu_head_start *self, const latchpipe_job_settings *settings);

/* Waits for the thread, if there is one. */
void lp_gpu_head_start_end(lp_gpu_head_start *self);

#endif
