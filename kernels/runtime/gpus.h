/* How many GPUs the process can see. */
#ifndef LATCHPIPE_KERNELS_RUNTIME_GPUS_H
#define LATCHPIPE_KERNELS_RUNTIME_GPUS_H

#ifdef __cplusplus
extern "C" {
#endif

/* 0 if there is no driver. It starts CUDA, but opens no GPU. */
int lp_count_gpus(void);

#ifdef __cplusplus
}
#endif

#endif
