#include "kernels/device.cuh"

static cudaError_t find_in_driver(const char *name, void *function) {
#if CUDART_VERSION >= 12050
    enum { LP_DRIVER_API = 12000 };
    return cudaGetDriverEntryPointByVersion(name, (void **)function, LP_DRIVER_API, cudaEnableDefault);
#else
    return cudaGetDriverEntryPoint(name, (void **)function, cudaEnableDefault);
#endif
}

cudaError_t lp_device_enter(lp_device *device) {
    if (!device->set_context) {
        LP_TRY(find_in_driver("cuCtxGetCurrent", &device->get_context));
        LP_TRY(find_in_driver("cuCtxSetCurrent", &device->set_context));
    }
    if (!device->get_context || !device->set_context)
        return cudaErrorInsufficientDriver;
    if (device->get_context(&device->callers) != CUDA_SUCCESS) /* the driver has yet to start */
        device->callers = NULL;
    return cudaSetDevice(device->index);
}

void lp_device_leave(const lp_device *device) {
    if (device->set_context)
        (void)device->set_context(device->callers);
}
