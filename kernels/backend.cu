/* The CUDA back end: opens the device, hands frames to slots, gathers them into batches, and puts their
 * events on the host's clock. */
#include "kernels/backend.h"

#include "common/threads.h"
#include "kernels/colour.cuh"
#include "kernels/runtime/texture.cuh"
#include "kernels/slot.cuh"

#include <stdlib.h>

enum { MAX_BATCH_PIXELS = 9000000 }; /* a frame of half as many fills a GPU alone */

typedef struct cuda_backend {
    lp_backend base;
    lp_device device;
    char name[sizeof(cudaDeviceProp::name) + 8];
    lp_slot_context context;
    lp_slot slots[LP_SLOTS];
    cudaError_t launched[LP_SLOTS]; /* how the launch of each slot's frame went */
    lp_slot *waiting;               /* the first of the neighbours that are loaded, and not yet launched */
    int waiting_count, in_flight;
    lp_colour_fetcher colours;
    cudaEvent_t anchor; /* a recent event whose time on the host's clock is known */
    int64_t anchor_time;
} cuda_backend;

/* After a failure, no receive will tell the caller when its pixels are free. */
static cudaError_t settle(cuda_backend *self, cudaError_t result) {
    if (result != cudaSuccess)
        lp_slot_context_wait(&self->context);
    return result;
}

static void launch_waiting(cuda_backend *self) {
    if (self->waiting_count == 0)
        return;
    cudaError_t result = settle(self, lp_slots_launch(self->waiting, self->waiting_count, &self->context));
    while (self->waiting_count > 0)
        self->launched[self->waiting - self->slots + --self->waiting_count] = result;
}

/* Frames wait for more only while the other streams have at least as many each, so the GPU stays busy. */
static bool is_batch_due(const cuda_backend *self) {
    int count = self->waiting_count;
    if (count == 0)
        return false;
    const lp_level *size = &self->waiting->frame.maps.layout.frame;
    return self->context.config->tracks || count == LP_MAX_BATCH ||
           count * LP_KERNEL_STREAMS >= self->in_flight ||
           size->width * size->height > MAX_BATCH_PIXELS / (count + 1);
}

static cudaError_t load(cuda_backend *self, int index, const latchpipe_image *image,
                        const lp_layout *layout) {
    lp_slot *slot = &self->slots[index];
    if (self->waiting_count > 0 && (slot != self->waiting + self->waiting_count ||
                                    memcmp(layout, &self->waiting->frame.maps.layout, sizeof *layout) != 0))
        launch_waiting(self);
    LP_TRY(settle(self, lp_slot_load(slot, &self->context, image, layout)));
    self->waiting = slot - self->waiting_count++;
    self->launched[index] = cudaSuccess;
    self->in_flight++;
    if (is_batch_due(self))
        launch_waiting(self);
    self->in_flight -= self->launched[index] != cudaSuccess;
    return self->launched[index];
}

static latchpipe_status send(lp_backend *backend, int slot, const latchpipe_image *image,
                             const lp_layout *layout, latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)backend;
    return lp_on_device(&self->device, error, [&] { return load(self, slot, image, layout); });
}

static latchpipe_status send_keypoints(lp_backend *backend, const latchpipe_image *image,
                                       const lp_layout *layout, const latchpipe_keypoint *keypoints,
                                       int count, latchpipe_error *error) {
    cuda_backend *self = (cuda_backend *)backend;
    lp_slot *slot = &self->slots[LP_USER_SLOT];
    latchpipe_status status = lp_on_device(&self->device, error, [&] {
        return settle(self, lp_slot_send_keypoints(slot, &self->context, image, layout, keypoints, count));
    });
    self->in_flight += status == LATCHPIPE_OK;
    return status;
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
    self->in_flight--;
    if (is_batch_due(self))
        launch_waiting(self);
    if (self->in_flight == 0) /* frames that come one at a time keep to one stream */
        self->context.turn = 0;
    LP_TRY(self->launched[slot - self->slots]);
    if (cudaEvent_t done = slot->done) {
        LP_TRY(cudaEventSynchronize(done));
        for (lp_slot &each : self->slots) /* the rest of its batch need not ask again */
            each.done = each.done == done ? NULL : each.done;
    }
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
    lp_slot_context_wait(&self->context);
    for (lp_slot &slot : self->slots) {
        slot.done = NULL; /* it has happened, and may be the event of a slot that is freed */
        lp_slot_free(&slot);
    }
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
