/* The CUDA back end: opens the device, hands frames to slots, and puts their events on the host's clock. */
#include "kernels/backend.h"

#include "common/threads.h"
#include "kernels/colour.cuh"
#include "kernels/runtime/texture.cuh"
#include "kernels/slot.cuh"

#include <stdlib.h>

typedef struct cuda_backend {
    lp_backend base;
    lp_device device;
    char name[sizeof(cudaDeviceProp::name) + 8];
    lp_slot_context context;
    lp_slot slots[LP_SLOTS];
    lp_colour_fetcher colours;
    cudaEvent_t anchor; /* a recent event whose time on the host's clock is known */
    int64_t anchor_time;
} cuda_backend;

/* After a failure, no receive will tell the caller when its pixels are free. */
static cudaError_t settle(cuda_backend *self, const lp_slot *slot, cudaError_t result) {
    if (result != cudaSuccess)
        (void)cudaStreamSynchronize(self->context.copy_stream);
    if (result != cudaSuccess && slot->stream) /* which reads the frame's own mask */
        (void)cudaStreamSynchronize(slot->stream);
    return result;
}

static latchpipe_status send(lp_backend *backend, int slot, const latchpipe_image *image,
                             const lp_layout *layout, latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)backend;
    return lp_on_device(&self->device, error, [&] {
        return settle(self, &self->slots[slot],
                      lp_slot_send(&self->slots[slot], &self->context, image, layout));
    });
}

static latchpipe_status send_keypoints(lp_backend *backend, const latchpipe_image *image,
                                       const lp_layout *layout, const latchpipe_keypoint *keypoints,
                                       int count, latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)backend;
    lp_slot *slot = &self->slots[LP_USER_SLOT];
    return lp_on_device(&self->device, error, [&] {
        return settle(self, slot,
                      lp_slot_send_keypoints(slot, &self->context, image, layout, keypoints, count));
    });
}

/* CUDA gives intervals as floats, which lose microseconds within minutes. So the anchor moves on with each
 * frame. */
static cudaError_t read_times(cuda_backend *self, lp_slot *slot, latchpipe_features *features) {
    int64_t times[LP_EVENTS];
    for (int i = LP_COPYING; i < LP_EVENTS; i++) {
        float milliseconds;
        LP_TRY(cudaEventElapsedTime(&milliseconds, self->anchor, slot->events[i]));
        times[i] = self->anchor_time + llround(milliseconds * 1e6);
    }
    features->timing.copy = {times[LP_COPYING], times[LP_COPIED]};
    features->timing.detect = {times[LP_STARTED], times[LP_DETECTED]};
    features->timing.describe = {times[LP_DETECTED], times[LP_DONE]};
    cudaEvent_t spent = self->anchor;
    self->anchor = slot->events[LP_COPYING];
    self->anchor_time = times[LP_COPYING];
    slot->events[LP_COPYING] = spent;
    return cudaSuccess;
}

static cudaError_t collect(cuda_backend *self, lp_slot *slot, latchpipe_features *features) {
    LP_TRY(cudaEventSynchronize(slot->events[LP_DONE]));
    const lp_level *size = &slot->frame.maps.layout.frame;
    const lp_results *results = &slot->frame.results;
    self->base.ids = results->ids;
    *features = {size->width, size->height, *results->count, results->keypoints, results->descriptors, {}};
    return self->context.timing ? read_times(self, slot, features) : cudaSuccess;
}

static latchpipe_status receive(lp_backend *backend, int slot, latchpipe_features *features,
                                latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)backend;
    return lp_on_device(&self->device, error, [&] { return collect(self, &self->slots[slot], features); });
}

static latchpipe_status fetch_colours(lp_backend *backend, const lp_colour_planes *planes,
                                      const latchpipe_keypoint *keypoints, int count, const uint32_t **sums,
                                      latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)backend;
    return lp_on_device(&self->device, error,
                        [&] { return lp_fetch_colours(&self->colours, planes, keypoints, count, sums); });
}

static cudaError_t release(cuda_backend *self) {
    (void)cudaStreamSynchronize(self->context.copy_stream);
    for (int i = 0; i < LP_SLOTS; i++)
        lp_slot_free(&self->slots[i]);
    lp_slot_context_free(&self->context);
    lp_colour_fetcher_free(&self->colours);
    if (self->anchor)
        (void)cudaEventDestroy(self->anchor);
    return cudaSuccess;
}

static void close_backend(lp_backend *backend) {
    cuda_backend *self = (cuda_backend *)backend;
    if (self->context.copy_stream)
        (void)lp_on_device(&self->device, NULL, [&] { return release(self); });
    free(self);
}

static cudaError_t open_device(cuda_backend *self, const lp_config *config, bool timing, bool *exact) {
    cudaDeviceProp properties;
    LP_TRY(cudaGetDeviceProperties(&properties, self->device.index));
    snprintf(self->name, sizeof self->name, "CUDA (%s)", properties.name);
    LP_TRY(lp_slot_context_init(&self->context, config, timing));
    LP_TRY(lp_texture_check(&self->slots[0].upload.stored, self->context.copy_stream, exact));
    LP_TRY(cudaEventCreate(&self->anchor));
    LP_TRY(cudaEventRecord(self->anchor, self->context.copy_stream));
    LP_TRY(cudaEventSynchronize(self->anchor));
    self->anchor_time = lp_nanoseconds();
    return cudaSuccess;
}

latchpipe_status lp_cuda_backend_open(const lp_config *config, const latchpipe_settings *settings,
                                      lp_backend **backend, latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)calloc(1, sizeof *self);
    if (!self)
        return latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "out of memory");
    self->base = {LATCHPIPE_DEVICE_CUDA, self->name,   send, send_keypoints, receive,
                  fetch_colours,         close_backend};
    self->device.index = settings->device_index;
    bool exact = false;
    latchpipe_status status = lp_on_device(
        &self->device, error, [&] { return open_device(self, config, settings->timing, &exact); });
    if (status == LATCHPIPE_OK && !exact)
        status =
            latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE,
                           "%s does not filter textures exactly, so its features would differ", self->name);
    if (status == LATCHPIPE_OK)
        *backend = &self->base;
    else
        close_backend(&self->base);
    return status;
}
