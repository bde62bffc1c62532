#include "kernels/pinned.h"

#include "kernels/device.cuh"

void *lp_pinned_allocate(int device_index, size_t size) {
    void *bytes = NULL;
    cudaError_t result = cudaSetDevice(device_index);
    if (result == cudaSuccess)
        result = cudaMallocHost(&bytes, size);
    return lp_cuda_status(result, NULL) == LATCHPIPE_OK ? bytes : NULL;
}

void lp_pinned_free(int device_index, void *bytes) {
    (void)cudaSetDevice(device_index);
    (void)cudaFreeHost(bytes);
}
