#include "kernels/slot.cuh"

#include "kernels/runtime/texture.cuh"

enum { MIN_USER_CAPACITY = 1024 };

cudaError_t lp_slot_context_init(lp_slot_context *context, const lp_config *config, bool timing) {
    context->config = config;
    context->timing = timing;
    LP_TRY(cudaStreamCreateWithFlags(&context->copy_stream, cudaStreamNonBlocking));
    LP_TRY(lp_buffer_reserve(&context->model, sizeof config->model, false));
    return cudaMemcpyAsync(context->model.bytes, &config->model, sizeof config->model, cudaMemcpyHostToDevice,
                           context->copy_stream);
}

void lp_slot_context_free(lp_slot_context *context) {
    lp_buffer_free(&context->model);
    lp_gpu_tracker_free(&context->tracker);
    if (context->copy_stream)
        (void)cudaStreamDestroy(context->copy_stream);
}

static cudaError_t create_stream(lp_slot *slot, bool timing) {
    for (int i = 0; i < LP_EVENTS; i++)
        if (!slot->events[i])
            LP_TRY(cudaEventCreateWithFlags(&slot->events[i],
                                            timing ? cudaEventDefault : cudaEventDisableTiming));
    return cudaStreamCreateWithFlags(&slot->stream, cudaStreamNonBlocking);
}

/* Takes the next `size` bytes of an allocation, aligned for a texture. */
static void *take(uintptr_t *next, size_t size) {
    void *taken = (void *)*next;
    *next += (size + LP_LEVEL_ALIGNMENT - 1) / LP_LEVEL_ALIGNMENT * LP_LEVEL_ALIGNMENT;
    return taken;
}

/* These two lay a frame's arrays out from `start`, and return where they end. From 0, that is their size. */
static uintptr_t lay_out_memory(lp_device_frame *frame, bool detects, bool tracks, uintptr_t start) {
    const lp_layout *layout = &frame->maps.layout;
    frame->tallies = (lp_tallies *)take(&start, sizeof *frame->tallies);
    frame->maps.statistics = (lp_statistics *)take(&start, sizeof *frame->maps.statistics);
    frame->tone = (lp_tone *)take(&start, sizeof *frame->tone);
    frame->pyramid = (uint8_t *)take(&start, layout->elements);
    frame->upright = frame->maps.image = lp_plane_of(frame->pyramid, &layout->level[0]);
    if (lp_layout_shrinks(layout))
        frame->upright =
            lp_plane_of((uint8_t *)take(&start, layout->frame.pitch * layout->frame.height), &layout->frame);
    if (detects || tracks)
        frame->maps.response = (uint16_t *)take(&start, layout->elements * sizeof *frame->maps.response);
    if (detects)
        frame->keys = (uint64_t *)take(&start, layout->cell_capacity * sizeof *frame->keys * LP_CELLS);
    int shortlist = frame->shortlist_capacity;
    frame->keypoints = (latchpipe_keypoint *)take(&start, shortlist * sizeof *frame->keypoints);
    frame->grids = (lp_grid *)take(&start, shortlist * sizeof *frame->grids);
    if (shortlist > frame->capacity) {
        frame->final_grades = (int *)take(&start, shortlist * sizeof *frame->final_grades);
        frame->kept = (int *)take(&start, frame->capacity * sizeof *frame->kept);
    }
    return start;
}

static uintptr_t lay_out_results(lp_device_frame *frame, const lp_config *config, uintptr_t start) {
    frame->results.count = (int *)take(&start, sizeof *frame->results.count);
    frame->results.keypoints = (latchpipe_keypoint *)take(&start, frame->capacity * sizeof *frame->keypoints);
    frame->results.descriptors = (uint8_t *)take(&start, frame->capacity * (config->bits / 8));
    if (config->tracks)
        frame->results.ids = (int64_t *)take(&start, frame->capacity * sizeof *frame->results.ids);
    return start;
}

static void forget_layout(lp_slot *slot) {
    if (slot->stream)
        (void)cudaStreamSynchronize(slot->stream);
    if (slot->graph)
        (void)cudaGraphExecDestroy(slot->graph);
    if (slot->first_graph)
        (void)cudaGraphExecDestroy(slot->first_graph);
    for (int level = 0; level < LP_MAX_LEVELS && slot->frame.textures[level]; level++)
        (void)cudaDestroyTextureObject(slot->frame.textures[level]);
    slot->graph = slot->first_graph = NULL;
    memset(&slot->frame, 0, sizeof slot->frame);
}

static cudaError_t build_graph(lp_slot *slot, const lp_slot_context *context) {
    lp_graph_step *const pyramid[] = {lp_graph_shrink, lp_graph_statistics, lp_graph_pyramid};
    lp_graph_step *const detection[] = {lp_graph_response, lp_graph_select, lp_graph_shape, NULL};
    lp_graph_step *const description[] = {lp_graph_user_shapes, NULL};
    lp_graph graph = lp_graph_begin();
    if (context->timing)
        lp_graph_event(&graph, slot->events[LP_STARTED]);
    for (lp_graph_step *step : pyramid)
        step(&graph, &slot->frame, context->config);
    if (context->config->tracks) {
        LP_TRY(lp_graph_end(&graph, &slot->first_graph));
        graph = lp_graph_begin();
    }
    for (lp_graph_step *const *step = slot->user_capacity ? description : detection; *step; step++)
        (*step)(&graph, &slot->frame, context->config);
    if (context->timing)
        lp_graph_event(&graph, slot->events[LP_DETECTED]);
    lp_graph_describe(&graph, &slot->frame, context->config);
    return lp_graph_end(&graph, &slot->graph);
}

static cudaError_t take_layout(lp_slot *slot, const lp_slot_context *context, const lp_layout *layout,
                               bool masked) {
    if (!slot->stream)
        LP_TRY(create_stream(slot, context->timing));
    forget_layout(slot);
    bool detects = !slot->user_capacity;
    lp_device_frame *frame = &slot->frame;
    bool tracks = context->config->tracks;
    frame->maps.layout = *layout;
    if (masked)
        LP_TRY(lp_device_mask_reserve(&slot->mask, layout, &frame->maps.blocked));
    frame->model = (const lp_model *)context->model.bytes;
    frame->capacity = detects ? lp_keypoint_capacity(context->config, layout) : slot->user_capacity;
    frame->shortlist_capacity = detects ? lp_shortlist_capacity(context->config, layout) : frame->capacity;
    LP_TRY(lp_buffer_reserve(&slot->memory, lay_out_memory(frame, detects, tracks, 0), false));
    LP_TRY(lp_buffer_reserve(&slot->results, lay_out_results(frame, context->config, 0), true));
    lay_out_memory(frame, detects, tracks, (uintptr_t)slot->memory.bytes);
    lay_out_results(frame, context->config, (uintptr_t)slot->results.bytes);
    LP_TRY(cudaMemsetAsync(frame->tallies, 0, sizeof *frame->tallies, slot->stream));
    LP_TRY(cudaMemsetAsync(frame->maps.statistics, 0, sizeof *frame->maps.statistics, slot->stream));
    for (int level = 0; level < layout->levels; level++)
        LP_TRY(
            lp_texture_create(lp_plane_of(frame->pyramid, &layout->level[level]), &frame->textures[level]));
    return build_graph(slot, context);
}

/* A graph that has a mask keeps it, so that one which comes and goes costs no new graph. */
static cudaError_t prepare(lp_slot *slot, const lp_slot_context *context, const lp_layout *layout,
                           bool masked) {
    const lp_device_frame *frame = &slot->frame;
    bool fits = slot->graph && memcmp(layout, &frame->maps.layout, sizeof *layout) == 0 &&
                frame->capacity >= slot->user_capacity && (frame->maps.blocked || !masked);
    return fits ? cudaSuccess : take_layout(slot, context, layout, masked);
}

static cudaError_t launch(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image) {
    cudaStream_t copy_stream = context->copy_stream;
    cudaEvent_t *events = slot->events;
    latchpipe_image source = *image;
    if (source.memory == LATCHPIPE_MEMORY_CUDA) {
        LP_TRY(cudaEventRecord(events[LP_PRODUCED], (cudaStream_t)source.cuda_stream));
        LP_TRY(cudaStreamWaitEvent(copy_stream, events[LP_PRODUCED]));
    } else {
        LP_TRY(lp_upload_stage(&slot->upload, &source, events[LP_COPIED]));
    }
    LP_TRY(cudaStreamWaitEvent(copy_stream, events[LP_DONE]));
    if (context->timing)
        LP_TRY(cudaEventRecord(events[LP_COPYING], copy_stream));
    LP_TRY(lp_upload_copy(&slot->upload, source, &slot->frame, copy_stream));
    LP_TRY(cudaEventRecord(events[LP_COPIED], copy_stream));

    LP_TRY(cudaStreamWaitEvent(slot->stream, events[LP_COPIED]));
    if (slot->first_graph) {
        LP_TRY(cudaGraphLaunch(slot->first_graph, slot->stream));
        LP_TRY(lp_gpu_track(&context->tracker, &slot->frame, context->config, slot->stream));
    }
    LP_TRY(cudaGraphLaunch(slot->graph, slot->stream));
    LP_TRY(cudaEventRecord(events[LP_DONE], slot->stream));
    if (source.memory == LATCHPIPE_MEMORY_CUDA) /* the producer may refill its buffer at once */
        LP_TRY(cudaStreamWaitEvent((cudaStream_t)source.cuda_stream, events[LP_COPIED]));
    return cudaSuccess;
}

cudaError_t lp_slot_send(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                         const lp_layout *layout) {
    if (context->config->tracks)
        slot->user_capacity = lp_keypoint_capacity(context->config, layout);
    LP_TRY(prepare(slot, context, layout, context->config->black || image->mask));
    if (slot->frame.maps.blocked)
        LP_TRY(lp_device_mask_update(&slot->mask, context->config, layout, image->mask, slot->stream));
    return launch(slot, context, image);
}

cudaError_t lp_slot_send_keypoints(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                                   const lp_layout *layout, const latchpipe_keypoint *keypoints, int count) {
    slot->user_capacity = slot->graph ? slot->frame.capacity : MIN_USER_CAPACITY;
    while (slot->user_capacity < count)
        slot->user_capacity *= 2;
    LP_TRY(prepare(slot, context, layout, false));
    const lp_device_frame *frame = &slot->frame;
    size_t size = count * sizeof *keypoints;
    *frame->results.count = count;
    if (count > 0)
        memmove(frame->results.keypoints, keypoints, size);
    LP_TRY(cudaMemcpyAsync(&frame->tallies->starts[LP_CELLS], frame->results.count, sizeof count,
                           cudaMemcpyHostToDevice, slot->stream));
    LP_TRY(cudaMemcpyAsync(frame->keypoints, frame->results.keypoints, size, cudaMemcpyHostToDevice,
                           slot->stream));
    return launch(slot, context, image);
}

void lp_slot_free(lp_slot *slot) {
    forget_layout(slot);
    lp_buffer_free(&slot->memory);
    lp_buffer_free(&slot->results);
    lp_upload_free(&slot->upload);
    lp_device_mask_free(&slot->mask);
    for (int i = 0; i < LP_EVENTS && slot->events[i]; i++)
        (void)cudaEventDestroy(slot->events[i]);
    if (slot->stream)
        (void)cudaStreamDestroy(slot->stream);
}
