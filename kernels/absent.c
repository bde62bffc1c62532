/* What stands for this folder in a build without CUDA. */
#include "kernels/backend.h"

static latchpipe_status absent(latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "CUDA: this latchpipe was built without it");
}

latchpipe_status lp_cuda_backend_open(const lp_recipe *recipe, const latchpipe_settings *settings,
                                      lp_backend **backend, latchpipe_error *error) {
    (void)recipe, (void)settings, (void)backend;
    return absent(error);
}
