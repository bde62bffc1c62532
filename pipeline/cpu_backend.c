#include "pipeline/cpu_backend.h"

#include "io/errors.h"
#include "pipeline/cpu_frame.h"

#include <stdlib.h>

typedef struct result {
    latchpipe_features features;
    int capacity;
    latchpipe_keypoint *keypoints; /* the descriptors follow them */
} result;

typedef struct cpu_backend {
    lp_backend base;
    lp_cpu_frame frame;
    result slots[LATCHPIPE_MAX_IN_FLIGHT];
} cpu_backend;

static bool reserve(result *slot, int count, int bits) {
    if (slot->capacity < count) {
        free(slot->keypoints);
        slot->keypoints = malloc(count * (sizeof *slot->keypoints + bits / 8));
        slot->capacity = slot->keypoints ? count : 0;
    }
    return slot->keypoints;
}

static latchpipe_status send(lp_backend *backend, int index, const latchpipe_image *image,
                             const lp_layout *layout, latchpipe_error *error) {
    cpu_backend *self = (cpu_backend *)backend;
    lp_cpu_frame *frame = &self->frame;
    result *slot = &self->slots[index];
    if (image->memory == LATCHPIPE_MEMORY_CUDA)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the image is on a GPU, and the extractor is not");
    if (!reserve(slot, lp_keypoint_capacity(frame->recipe, layout) + LP_MAX_LANES, frame->recipe->bits))
        return lp_out_of_memory(error);
    uint8_t *descriptors = (uint8_t *)(slot->keypoints + slot->capacity);

    int64_t begun = lp_nanoseconds();
    latchpipe_status status = lp_cpu_frame_load(frame, image, layout, error);
    if (status != LATCHPIPE_OK)
        return status;
    int64_t loaded = lp_nanoseconds();
    lp_cpu_frame_detect(frame);
    lp_cpu_frame_pose(frame, slot->keypoints);
    int64_t detected = lp_nanoseconds();
    lp_cpu_frame_describe(frame, descriptors);

    slot->features = (latchpipe_features){
        .width = layout->frame.width,
        .height = layout->frame.height,
        .count = frame->count,
        .keypoints = slot->keypoints,
        .descriptors = descriptors,
        .timing = {{begun, loaded}, {loaded, detected}, {detected, lp_nanoseconds()}},
    };
    return LATCHPIPE_OK;
}

static latchpipe_status receive(lp_backend *backend, int index, latchpipe_features *features,
                                latchpipe_error *error) {
    (void)error;
    *features = ((cpu_backend *)backend)->slots[index].features;
    return LATCHPIPE_OK;
}

static void close_backend(lp_backend *backend) {
    cpu_backend *self = (cpu_backend *)backend;
    for (int i = 0; i < LATCHPIPE_MAX_IN_FLIGHT; i++)
        free(self->slots[i].keypoints);
    lp_cpu_frame_free(&self->frame);
    free(self);
}

latchpipe_status lp_cpu_backend_open(const lp_recipe *recipe, const latchpipe_settings *settings,
                                     lp_backend **backend, latchpipe_error *error) {
    (void)settings;
    cpu_backend *self = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->frame = (lp_cpu_frame){.stages = lp_best_cpu_stages(), .recipe = recipe};
    self->base = (lp_backend){LATCHPIPE_DEVICE_CPU, self->frame.stages->name, send, receive, close_backend};
    *backend = &self->base;
    return LATCHPIPE_OK;
}
