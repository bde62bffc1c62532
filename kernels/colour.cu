/* A plane is a texture of 1, 2 or 4 bytes a pixel: NV12's chroma is uchar2, and RGBA uchar4. The texture unit
 * is exact only for bytes, so the two bytes of a deep sample are filtered as channels of their own, and
 * P016's chroma is uchar4 too. A plane that cannot be a texture, such as packed RGB, is read by plain loads.
 */
#include "kernels/colour.cuh"

#include "kernels/runtime/texture.cuh"

enum { THREADS = 128 };

typedef struct fetch_job {
    lp_channel channels[LP_CHANNELS];
    cudaTextureObject_t textures[LP_CHANNELS]; /* 0 where there is none */
    bool wide;
    int count;
    const lp_subpixel *places;
    uint32_t *sums;
} fetch_job;

static __device__ uint32_t sum_of_byte(float4 texel, int offset) {
    float low = offset % 2 ? texel.y : texel.x, high = offset % 2 ? texel.w : texel.z;
    return __float2uint_rn((offset < 2 ? low : high) * (255 * 256));
}

static __global__ void colour_kernel(const __grid_constant__ fetch_job job) {
    int index = blockIdx.x * THREADS + threadIdx.x;
    if (index >= job.count)
        return;
    lp_subpixel stored = job.places[index];
    for (int i = 0; i < LP_CHANNELS; i++) {
        const lp_channel *channel = &job.channels[i];
        lp_subpixel place = lp_place_in_channel(channel, stored);
        uint32_t sum;
        if (job.textures[i]) {
            float4 texel =
                tex2D<float4>(job.textures[i], lp_texel_coordinate(place.x), lp_texel_coordinate(place.y));
            sum = sum_of_byte(texel, channel->offset) +
                  (job.wide ? sum_of_byte(texel, channel->offset + 1) << 8 : 0);
        } else {
            sum = lp_weighted_sum(channel, job.wide, place);
        }
        job.sums[index * LP_CHANNELS + i] = sum;
    }
}

static bool is_same_plane(const lp_channel *a, const lp_channel *b) {
    return a->pixels == b->pixels && a->stride == b->stride && a->step == b->step && a->width == b->width &&
           a->height == b->height;
}

/* NVDEC maps its frames at the same few addresses, so textures are kept. */
static cudaError_t find_texture(lp_colour_fetcher *self, const lp_channel *plane,
                                cudaTextureObject_t *texture) {
    if ((plane->step != 1 && plane->step != 2 && plane->step != 4) || plane->stride % LP_PITCH_ALIGNMENT ||
        (uintptr_t)plane->pixels % LP_LEVEL_ALIGNMENT)
        return cudaSuccess;
    for (const lp_plane_texture *kept = self->textures; kept < self->textures + self->texture_count; kept++) {
        if (is_same_plane(&kept->plane, plane)) {
            *texture = kept->texture;
            return cudaSuccess;
        }
    }
    LP_TRY(lp_texture_create({(uint8_t *)plane->pixels, plane->stride, plane->width, plane->height}, texture,
                             plane->step));
    self->textures[self->texture_count++] = {*plane, *texture};
    return cudaSuccess;
}

static void forget_textures(lp_colour_fetcher *self) {
    while (self->texture_count > 0)
        (void)cudaDestroyTextureObject(self->textures[--self->texture_count].texture);
}

static cudaError_t create_stream(lp_colour_fetcher *self) {
    int most_urgent = 0;
    if (!self->produced)
        LP_TRY(cudaEventCreateWithFlags(&self->produced, cudaEventDisableTiming));
    LP_TRY(cudaDeviceGetStreamPriorityRange(NULL, &most_urgent));
    return cudaStreamCreateWithPriority(&self->stream, cudaStreamNonBlocking, most_urgent);
}

cudaError_t lp_fetch_colours(lp_colour_fetcher *self, const lp_colour_planes *planes,
                             const latchpipe_keypoint *keypoints, int count, const uint32_t **sums) {
    if (!self->stream)
        LP_TRY(create_stream(self));
    size_t capacity = LP_WARP * THREADS; /* it doubles, so that counts which vary seldom allocate */
    while (capacity < (size_t)count)
        capacity *= 2;
    LP_TRY(lp_buffer_reserve(&self->exchange, capacity * (sizeof(lp_subpixel) + LP_CHANNELS * sizeof **sums),
                             true));
    lp_subpixel *places = (lp_subpixel *)self->exchange.bytes;
    for (int i = 0; i < count; i++)
        places[i] = lp_stored_place(planes, keypoints[i]);
    fetch_job job = {{}, {}, planes->depth > 8, count, places, (uint32_t *)(places + capacity)};
    if (self->texture_count + LP_CHANNELS > LP_KEPT_TEXTURES)
        forget_textures(self);
    for (int i = 0; i < LP_CHANNELS; i++) {
        job.channels[i] = planes->channels[i];
        LP_TRY(find_texture(self, &job.channels[i], &job.textures[i]));
    }
    if (planes->cuda_stream) {
        LP_TRY(cudaEventRecord(self->produced, (cudaStream_t)*planes->cuda_stream));
        LP_TRY(cudaStreamWaitEvent(self->stream, self->produced));
    }
    const void *arguments[] = {&job};
    LP_TRY(lp_launch((const void *)colour_kernel, lp_divide_up(count, THREADS), THREADS, arguments,
                     self->stream));
    *sums = job.sums;
    return cudaStreamSynchronize(self->stream);
}

void lp_colour_fetcher_free(lp_colour_fetcher *self) {
    forget_textures(self);
    lp_buffer_free(&self->exchange);
    if (self->produced)
        (void)cudaEventDestroy(self->produced);
    if (self->stream)
        (void)cudaStreamDestroy(self->stream);
}
