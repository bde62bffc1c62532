#include "pipeline/extractor/cpu_backend.h"

#include "common/errors.h"
#include "common/threads.h"
#include "pipeline/extractor/cpu_tracker.h"

#include <stdlib.h>

typedef struct result {
    latchpipe_features features;
    int capacity;
    int64_t *ids; /* the keypoints follow them, and then the descriptors */
    latchpipe_keypoint *keypoints;
} result;

typedef struct cpu_backend {
    lp_backend base;
    lp_cpu_frame frame;
    lp_cpu_tracker tracker;
    result slots[LP_SLOTS];
} cpu_backend;

static bool reserve(result *slot, int count, int bits) {
    if (slot->capacity < count) {
        free(slot->ids);
        slot->ids = malloc(count * (sizeof *slot->ids + sizeof *slot->keypoints + bits / 8));
        slot->keypoints = slot->ids ? (latchpipe_keypoint *)(slot->ids + count) : NULL;
        slot->capacity = slot->ids ? count : 0;
    }
    return slot->ids;
}

/* Gives the slot room for `capacity` keypoints, and makes level 0. */
static latchpipe_status begin(lp_cpu_frame *frame, result *slot, int capacity, const latchpipe_image *image,
                              const lp_layout *layout, latchpipe_error *error) {
    if (!reserve(slot, capacity + LP_MAX_LANES, frame->config->bits))
        return lp_out_of_memory(error);
    slot->features.timing.copy.begin = lp_nanoseconds();
    latchpipe_status status = lp_cpu_frame_load(frame, image, layout, error);
    slot->features.timing.copy.end = lp_nanoseconds();
    return status;
}

/* Describes the keypoints that have been shaped. */
static void finish(const lp_cpu_frame *frame, result *slot) {
    uint8_t *descriptors = (uint8_t *)(slot->keypoints + slot->capacity);
    latchpipe_span copy = slot->features.timing.copy;
    int64_t shaped = lp_nanoseconds();
    lp_cpu_frame_describe(frame, descriptors);
    slot->features = (latchpipe_features){
        .width = frame->maps.layout.frame.width,
        .height = frame->maps.layout.frame.height,
        .count = frame->count,
        .keypoints = slot->keypoints,
        .descriptors = descriptors,
        .timing = {copy, {copy.end, shaped}, {shaped, lp_nanoseconds()}},
    };
}

static latchpipe_status send(lp_backend *backend, int index, const latchpipe_image *image,
                             const lp_layout *layout, latchpipe_error *error) {
    cpu_backend *self = (cpu_backend *)backend;
    lp_cpu_frame *frame = &self->frame;
    result *slot = &self->slots[index];
    latchpipe_status status =
        begin(frame, slot, lp_keypoint_capacity(frame->config, layout), image, layout, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (frame->config->tracks) {
        status = lp_cpu_track(&self->tracker, frame, slot->keypoints, slot->ids, error);
    } else {
        lp_cpu_frame_detect(frame);
        lp_cpu_frame_shape(frame, slot->keypoints);
    }
    if (status == LATCHPIPE_OK)
        finish(frame, slot);
    return status;
}

static latchpipe_status send_keypoints(lp_backend *backend, const latchpipe_image *image,
                                       const lp_layout *layout, const latchpipe_keypoint *keypoints,
                                       int count, latchpipe_error *error) {
    cpu_backend *self = (cpu_backend *)backend;
    result *slot = &self->slots[LP_USER_SLOT];
    latchpipe_status status = begin(&self->frame, slot, count, image, layout, error);
    if (status != LATCHPIPE_OK)
        return status;
    if (count > 0)
        memmove(slot->keypoints, keypoints, count * sizeof *keypoints);
    lp_cpu_frame_build_pyramid(&self->frame, 0);
    status = lp_cpu_frame_shape_user(&self->frame, slot->keypoints, count, error);
    if (status == LATCHPIPE_OK)
        finish(&self->frame, slot);
    return status;
}

static latchpipe_status receive(lp_backend *backend, int index, latchpipe_features *features,
                                latchpipe_error *error) {
    (void)error;
    *features = ((cpu_backend *)backend)->slots[index].features;
    backend->ids = ((cpu_backend *)backend)->slots[index].ids;
    return LATCHPIPE_OK;
}

static void close_backend(lp_backend *backend) {
    cpu_backend *self = (cpu_backend *)backend;
    for (int i = 0; i < LP_SLOTS; i++)
        free(self->slots[i].ids);
    lp_cpu_tracker_free(&self->tracker);
    lp_cpu_frame_free(&self->frame);
    free(self);
}

latchpipe_status lp_cpu_backend_open(const lp_config *config, const latchpipe_settings *settings,
                                     lp_backend **backend, latchpipe_error *error) {
    (void)settings;
    cpu_backend *self = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->frame = (lp_cpu_frame){.functions = lp_best_cpu_functions(), .config = config};
    self->base = (lp_backend){LATCHPIPE_DEVICE_CPU,
                              self->frame.functions->name,
                              send,
                              send_keypoints,
                              receive,
                              NULL,
                              close_backend,
                              NULL};
    *backend = &self->base;
    return LATCHPIPE_OK;
}
