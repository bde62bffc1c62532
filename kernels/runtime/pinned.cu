#include "kernels/runtime/pinned.h"

#include "kernels/runtime/device.cuh"

void *lp_pinned_allocate(int device_index, size_t size) {
    void *bytes = NULL;
    lp_device device = {device_index};
    latchpipe_status status = lp_on_device(&device, NULL, [&] { return cudaMallocHost(&bytes, size); });
    return status == LATCHPIPE_OK ? bytes : NULL;
}

void lp_pinned_free(int device_index, void *bytes) {
    lp_device device = {device_index};
    (void)lp_on_device(&device, NULL, [&] { return cudaFreeHost(bytes); });
}
