/* Loads the driver and asks whether the GPU can decode a stream. */
#include "io/nvdec_device.h"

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

static latchpipe_status count_engines(lp_nvdec_device *device, latchpipe_error *error) {
    const AVCodecParameters *stream = device->info->parameters;
    int depth = av_pix_fmt_desc_get(stream->format)->comp[0].depth;
    CUVIDDECODECAPS caps = {.eCodecType = device->codec,
                            .eChromaFormat = cudaVideoChromaFormat_420,
                            .nBitDepthMinus8 = (unsigned)depth - 8};
    CUcontext popped = NULL;
    device->cuda->cuCtxPushCurrent(device->context);
    CUresult result = device->cuvid->cuvidGetDecoderCaps(&caps);
    device->cuda->cuCtxPopCurrent(&popped);
    if (result != CUDA_SUCCESS)
        return lp_nvdec_check(device, result, "list its formats", error);
    if (!caps.bIsSupported || stream->width < caps.nMinWidth || stream->height < caps.nMinHeight ||
        stream->width > (int)caps.nMaxWidth || stream->height > (int)caps.nMaxHeight)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE,
                              "this GPU's NVDEC does not decode %d-bit %s at %dx%d", depth,
                              avcodec_get_name(stream->codec_id), stream->width, stream->height);
    device->engines = FFMAX(caps.nNumNVDECs, 1);
    return LATCHPIPE_OK;
}

static latchpipe_status convert_header(lp_nvdec_device *device, latchpipe_error *error) {
    const char *name = device->codec == cudaVideoCodec_HEVC ? "hevc_mp4toannexb" : "h264_mp4toannexb";
    if (av_bsf_list_parse_str(name, &device->filter) < 0 ||
        avcodec_parameters_copy(device->filter->par_in, device->info->parameters) < 0 ||
        av_bsf_init(device->filter) < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "NVDEC cannot read the stream's header");
    return LATCHPIPE_OK;
}

latchpipe_status lp_nvdec_device_open(int index, const lp_video_info *info, lp_nvdec_device **device,
                                      latchpipe_error *error) {
    lp_nvdec_device *opened = calloc(1, sizeof *opened);
    *device = NULL;
    if (!opened)
        return lp_out_of_memory(error);
    opened->info = info;
    opened->codec =
        info->parameters->codec_id == AV_CODEC_ID_HEVC ? cudaVideoCodec_HEVC : cudaVideoCodec_H264;
    latchpipe_status status = lp_nvdec_check_stream(info, error);
    if (status == LATCHPIPE_OK)
        status = open_context(opened, index, error);
    if (status == LATCHPIPE_OK)
        status = count_engines(opened, error);
    if (status == LATCHPIPE_OK)
        status = convert_header(opened, error);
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
    av_bsf_free(&device->filter);
    if (device->context)
        device->cuda->cuDevicePrimaryCtxRelease(device->gpu);
    /* The driver keeps threads of its own, so its libraries stay loaded. */
    free(device->cuvid);
    free(device->cuda);
    free(device);
}
