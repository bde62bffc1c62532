#include "kernels/runtime/device.cuh"

#include <dlfcn.h>

/* The thread's context is read before any call of the runtime could set one. The driver stays loaded, as the
 * runtime would leave it. */
static void find_functions(lp_device *device) {
    void *driver = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NODELETE);
    if (!driver)
        return;
    device->get_context = (decltype(device->get_context))dlsym(driver, "cuCtxGetCurrent");
    device->set_context = (decltype(device->set_context))dlsym(driver, "cuCtxSetCurrent");
    (void)dlclose(driver);
}

cudaError_t lp_device_enter(lp_device *device) {
    if (!device->get_context)
        find_functions(device);
    if (!device->get_context || device->get_context(&device->callers) != CUDA_SUCCESS)
        device->callers = NULL; /* there is no driver, or it has yet to start */
    return cudaSetDevice(device->index);
}

void lp_device_leave(const lp_device *device) {
    if (device->set_context)
        (void)device->set_context(device->callers);
}
