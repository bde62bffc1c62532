/* What the two halves of the NVDEC decoder share. */
#ifndef LATCHPIPE_IO_NVDEC_DEVICE_H
#define LATCHPIPE_IO_NVDEC_DEVICE_H

#include "io/nvdec.h"

#include <libavcodec/bsf.h>

#define FFNV_LOG_FUNC(context, ...) (void)(context)
#define FFNV_DEBUG_LOG_FUNC(context, ...) (void)(context)
#include <ffnvcodec/dynlink_loader.h>

struct lp_nvdec_device {
    const lp_video_info *info;
    CudaFunctions *cuda;
    CuvidFunctions *cuvid;
    CUdevice gpu;
    CUcontext context;
    cudaVideoCodec codec;
    AVBSFContext *filter; /* its output parameters hold the header's parameter sets, with start codes */
    int engines;
};

/* Turns a driver call's result into a status, with the driver's reason. */
latchpipe_status lp_nvdec_check(const lp_nvdec_device *device, CUresult result, const char *action,
                                latchpipe_error *error);

#endif
