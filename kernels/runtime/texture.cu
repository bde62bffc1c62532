#include "kernels/runtime/texture.cuh"

cudaError_t lp_texture_create(lp_plane plane, cudaTextureObject_t *texture, int pixel_bytes) {
    int second = pixel_bytes > 1 ? 8 : 0, rest = pixel_bytes > 2 ? 8 : 0;
    cudaResourceDesc resource = {};
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D.devPtr = plane.pixels;
    resource.res.pitch2D.desc = cudaCreateChannelDesc(8, second, rest, rest, cudaChannelFormatKindUnsigned);
    resource.res.pitch2D.width = plane.width;
    resource.res.pitch2D.height = plane.height;
    resource.res.pitch2D.pitchInBytes = plane.pitch;
    cudaTextureDesc reading = {};
    reading.addressMode[0] = reading.addressMode[1] = cudaAddressModeClamp;
    reading.filterMode = cudaFilterModeLinear;
    reading.readMode = cudaReadModeNormalizedFloat;
    return cudaCreateTextureObject(texture, &resource, &reading, NULL);
}

enum { CHECK_SIDE = 13, CHECK_SPAN = (CHECK_SIDE + 3) * LP_SUBPIXELS };

static __global__ void fill_kernel(lp_plane plane, int *wrong) {
    uint32_t hash = (blockIdx.x * CHECK_SIDE + threadIdx.x + 1) * 2654435761u;
    plane.pixels[blockIdx.x * plane.pitch + threadIdx.x] = (uint8_t)((hash ^ hash >> 15) * hash >> 24);
    *wrong = 0;
}

static __global__ void check_kernel(lp_plane plane, int *wrong, cudaTextureObject_t texture) {
    int x = (int)threadIdx.x - 2 * LP_SUBPIXELS, y = (int)blockIdx.x - 2 * LP_SUBPIXELS;
    if (lp_fetched_sample(lp_fetch(texture, x, y)) != lp_bilinear(plane, x, y))
        atomicAdd(wrong, 1);
}

static cudaError_t count_wrong(uint8_t *memory, cudaStream_t stream, cudaTextureObject_t *texture,
                               int *wrong) {
    lp_plane plane = {memory, LP_PITCH_ALIGNMENT, CHECK_SIDE, CHECK_SIDE};
    int *counter = (int *)(memory + CHECK_SIDE * LP_PITCH_ALIGNMENT);
    LP_TRY(lp_texture_create(plane, texture));
    const void *arguments[] = {&plane, &counter, texture};
    LP_TRY(lp_launch((const void *)fill_kernel, CHECK_SIDE, CHECK_SIDE, arguments, stream));
    LP_TRY(lp_launch((const void *)check_kernel, CHECK_SPAN, CHECK_SPAN, arguments, stream));
    LP_TRY(cudaMemcpyAsync(wrong, counter, sizeof *wrong, cudaMemcpyDeviceToHost, stream));
    return cudaStreamSynchronize(stream);
}

cudaError_t lp_texture_check(lp_buffer *scratch, cudaStream_t stream, bool *exact) {
    LP_TRY(lp_buffer_reserve(scratch, (CHECK_SIDE + 1) * LP_PITCH_ALIGNMENT, false));
    cudaTextureObject_t texture = 0;
    int wrong = 0;
    cudaError_t result = count_wrong(scratch->bytes, stream, &texture, &wrong);
    if (texture)
        (void)cudaDestroyTextureObject(texture);
    *exact = wrong == 0;
    return result;
}
