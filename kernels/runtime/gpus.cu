#include "kernels/runtime/gpus.h"

#include "kernels/runtime/device.cuh"

int lp_count_gpus(void) {
    int count = 0;
    return lp_cuda_status(cudaGetDeviceCount(&count), NULL) == LATCHPIPE_OK ? count : 0;
}

void lp_open_gpu(int device_index) {
    lp_device device = {device_index};
    (void)lp_on_device(&device, NULL, [] { return cudaFree(NULL); });
}
