/* The back end that works on a GPU. */
#ifndef LATCHPIPE_KERNELS_BACKEND_H
#define LATCHPIPE_KERNELS_BACKEND_H

#include "describe/backend.h"

#ifdef __cplusplus
extern "C" lp_backend_opener lp_cuda_backend_open;
#else
lp_backend_opener lp_cuda_backend_open;
#endif

#endif
