#include "kernels/runtime/gpus.h"

#include "kernels/runtime/device.cuh"

int lp_count_gpus(void) {
    int count = 0;
    return lp_cuda_status(cudaGetDeviceCount(&count), NULL) == LATCHPIPE_OK ? count : 0;
}
