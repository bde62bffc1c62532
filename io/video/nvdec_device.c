/* Loads the driver and asks whether the GPU can decode a stream. */
#include "io/video/nvdec_device.h"

#include <libavutil/pixdesc.h>

latchpipe_status lp_nvdec_check(const lp_nvdec_device *device, CUresult result, const char *action,
                                latchpipe_error *error) {
    if (result == CUDA_SUCCESS)
        return LATCHPIPE_OK;
    const char *reason = NULL;
    device->cuda->cuGetErrorString(result, &reason);
    return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "NVDEC cannot %s: %s", action,
                          reason ? reason : "unknown error");
}

latchpipe_status lp_nvdec_check_stream(const lp_video_info *info, latchpipe_error *error) {
    enum AVCodecID codec = info->parameters->codec_id;
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(info->parameters->format);
    if ((codec == AV_CODEC_ID_H264 || codec == AV_CODEC_ID_HEVC) && layout && layout->log2_chroma_h == 1)
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE,
                          "%s: NVDEC is used for 4:2:0 H.264 and HEVC, not %s in %s", info->name,
                          avcodec_get_name(codec), layout ? layout->name : "an unknown format");
}

static latchpipe_status open_context(lp_nvdec_device *device, int index, latchpipe_error *error) {
    if (cuda_load_functions(&device->cuda, NULL) < 0 || cuvid_load_functions(&device->cuvid, NULL) < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE,
                              "NVDEC needs the NVIDIA driver's libnvcuvid.so.1");
    CUresult result = device->cuda->cuInit(0);
    if (result == CUDA_SUCCESS)
        result = device->cuda->cuDeviceGet(&device->gpu, index);
    if (result == CUDA_SUCCESS)
        result = device->cuda->cuDevicePrimaryCtxRetain(&device->context, device->gpu);
    return lp_nvdec_check(device, result, "open the GPU", error);
}

static latchpipe_status find_limits(lp_nvdec_device *device, bool hevc, int depth, CUVIDDECODECAPS *limits,
                                    latchpipe_error *error) {
    CUVIDDECODECAPS *known = &device->limits[hevc][av_clip(depth - 8, 0, LP_NVDEC_DEPTHS - 1)];
    CUresult result = CUDA_SUCCESS;
    pthread_mutex_lock(&device->lock);
    *limits = *known;
    if (known->eChromaFormat != cudaVideoChromaFormat_420) {
        *limits = (CUVIDDECODECAPS){.eCodecType = hevc ? cudaVideoCodec_HEVC : cudaVideoCodec_H264,
                                    .eChromaFormat = cudaVideoChromaFormat_420,
                                    .nBitDepthMinus8 = (unsigned)depth - 8};
        CUcontext popped = NULL;
        device->cuda->cuCtxPushCurrent(device->context);
        result = device->cuvid->cuvidGetDecoderCaps(limits);
        device->cuda->cuCtxPopCurrent(&popped);
    }
    if (result == CUDA_SUCCESS)
        *known = *limits;
    pthread_mutex_unlock(&device->lock);
    return lp_nvdec_check(device, result, "list its formats", error);
}

latchpipe_status lp_nvdec_device_check(lp_nvdec_device *device, const lp_video_info *info,
                                       latchpipe_error *error) {
    const AVCodecParameters *stream = info->parameters;
    int depth = av_pix_fmt_desc_get(stream->format)->comp[0].depth;
    CUVIDDECODECAPS limits;
    latchpipe_status status =
        find_limits(device, stream->codec_id == AV_CODEC_ID_HEVC, depth, &limits, error);
    if (status == LATCHPIPE_OK &&
        (!limits.bIsSupported || stream->width < limits.nMinWidth || stream->height < limits.nMinHeight ||
         stream->width > (int)limits.nMaxWidth || stream->height > (int)limits.nMaxHeight))
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE,
                              "%s: this GPU's NVDEC does not decode %d-bit %s at %dx%d", info->name, depth,
                              avcodec_get_name(stream->codec_id), stream->width, stream->height);
    return status;
}

latchpipe_status lp_nvdec_device_open(int index, lp_nvdec_device **device, latchpipe_error *error) {
    lp_nvdec_device *opened = calloc(1, sizeof *opened);
    *device = NULL;
    if (!opened)
        return lp_out_of_memory(error);
    pthread_mutex_init(&opened->lock, NULL);
    CUVIDDECODECAPS limits = {0};
    latchpipe_status status = open_context(opened, index, error);
    if (status == LATCHPIPE_OK)
        status = find_limits(opened, false, 8, &limits, error);
    opened->engines = FFMAX(limits.nNumNVDECs, 1);
    if (status == LATCHPIPE_OK)
        *device = opened;
    else
        lp_nvdec_device_close(opened);
    return status;
}

int lp_nvdec_device_engines(const lp_nvdec_device *device) {
    return device->engines;
}

void lp_nvdec_device_close(lp_nvdec_device *device) {
    if (!device)
        return;
    pthread_mutex_destroy(&device->lock);
    if (device->context)
        device->cuda->cuDevicePrimaryCtxRelease(device->gpu);
    /* The driver keeps threads of its own, so its libraries stay loaded. */
    free(device->cuvid);
    free(device->cuda);
    free(device);
}
