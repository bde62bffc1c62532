/* The GPUs that the process can see. */
#ifndef LATCHPIPE_KERNELS_RUNTIME_GPUS_H
#define LATCHPIPE_KERNELS_RUNTIME_GPUS_H

#ifdef __cplusplus
extern "C" {
#endif

/* 0 if there is no driver. It starts CUDA, but opens no GPU. */
int lp_count_gpus(void);

/* Makes a GPU's context, so that its first user need not wait for that. A failure is left for that user. */
void lp_open_gpu(int device_index);

#ifdef __cplusplus
}
#endif

#endif
