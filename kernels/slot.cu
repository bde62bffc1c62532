#include "kernels/slot.cuh"

#include "kernels/runtime/texture.cuh"

enum { MIN_USER_CAPACITY = 1024 };

cudaError_t lp_slot_context_init(lp_slot_context *context, const lp_config *config, bool timing) {
    context->config = config;
    context->timing = timing;
    LP_TRY(cudaStreamCreateWithFlags(&context->copy_stream, cudaStreamNonBlocking));
    LP_TRY(lp_buffer_reserve(&context->model, sizeof config->model, false));
    LP_TRY(cudaMemcpyAsync(context->model.bytes, &config->model, sizeof config->model, cudaMemcpyHostToDevice,
                           context->copy_stream));
    return cudaStreamSynchronize(context->copy_stream);
}

void lp_slot_context_wait(const lp_slot_context *context) {
    (void)cudaStreamSynchronize(context->copy_stream);
    for (cudaStream_t stream : context->streams)
        if (stream)
            (void)cudaStreamSynchronize(stream);
}

void lp_slot_context_free(lp_slot_context *context) {
    lp_buffer_free(&context->model);
    lp_gpu_tracker_free(&context->tracker);
    if (context->copy_stream)
        (void)cudaStreamDestroy(context->copy_stream);
    for (cudaStream_t stream : context->streams)
        if (stream)
            (void)cudaStreamDestroy(stream);
}

static cudaError_t create_events(lp_slot *slot, bool timing) {
    for (int i = 0; i < LP_EVENTS; i++)
        if (!slot->events[i])
            LP_TRY(cudaEventCreateWithFlags(&slot->events[i],
                                            timing ? cudaEventDefault : cudaEventDisableTiming));
    return cudaSuccess;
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
    int shortlist = frame->shortlist_capacity;
    frame->tallies = (lp_tallies *)take(&start, sizeof *frame->tallies);
    frame->maps.statistics = (lp_statistics *)take(&start, sizeof *frame->maps.statistics);
    if (shortlist > frame->capacity) {
        frame->final_grades = (int *)take(&start, shortlist * sizeof *frame->final_grades);
        frame->kept = (int *)take(&start, frame->capacity * sizeof *frame->kept);
    }
    frame->pyramid = (uint8_t *)take(&start, layout->elements);
    /* The arrays above start as zeros: they are tallies, or are read in whole words, padding and all. */
    frame->tone = (lp_tone *)take(&start, sizeof *frame->tone);
    frame->upright = frame->maps.image = lp_plane_of(frame->pyramid, &layout->level[0]);
    if (lp_layout_shrinks(layout))
        frame->upright =
            lp_plane_of((uint8_t *)take(&start, layout->frame.pitch * layout->frame.height), &layout->frame);
    if (detects || tracks)
        frame->maps.response = (uint16_t *)take(&start, layout->elements * sizeof *frame->maps.response);
    if (detects)
        frame->keys = (uint64_t *)take(&start, layout->cell_capacity * sizeof *frame->keys * LP_CELLS);
    frame->keypoints = (latchpipe_keypoint *)take(&start, shortlist * sizeof *frame->keypoints);
    frame->grids = (lp_grid *)take(&start, shortlist * sizeof *frame->grids);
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

static void forget_graph(lp_batch_graph *graph) {
    if (graph->steps)
        (void)cudaGraphExecDestroy(graph->steps);
    if (graph->pyramid)
        (void)cudaGraphExecDestroy(graph->pyramid);
    *graph = {};
}

static void forget_layout(lp_slot *slot) {
    if (slot->done)
        (void)cudaEventSynchronize(slot->done);
    for (lp_batch_graph &graph : slot->graphs)
        forget_graph(&graph);
    for (int level = 0; level < LP_MAX_LEVELS && slot->frame.textures[level]; level++)
        (void)cudaDestroyTextureObject(slot->frame.textures[level]);
    memset(&slot->frame, 0, sizeof slot->frame);
}

static cudaError_t take_layout(lp_slot *slot, lp_slot_context *context, const lp_layout *layout,
                               bool masked) {
    LP_TRY(create_events(slot, context->timing));
    forget_layout(slot);
    slot->layout_number = ++context->layouts_taken;
    bool detects = !slot->user_capacity;
    lp_device_frame *frame = &slot->frame;
    bool tracks = context->config->tracks;
    frame->maps.layout = *layout;
    if (masked)
        LP_TRY(lp_device_mask_reserve(&slot->mask, layout, &frame->maps.blocked));
    frame->capacity = detects ? lp_keypoint_capacity(context->config, layout) : slot->user_capacity;
    frame->shortlist_capacity = detects ? lp_shortlist_capacity(context->config, layout) : frame->capacity;
    LP_TRY(lp_buffer_reserve(&slot->memory, lay_out_memory(frame, detects, tracks, 0), false));
    LP_TRY(lp_buffer_reserve(&slot->results, lay_out_results(frame, context->config, 0), true));
    lay_out_memory(frame, detects, tracks, (uintptr_t)slot->memory.bytes);
    lay_out_results(frame, context->config, (uintptr_t)slot->results.bytes);
    LP_TRY(cudaMemsetAsync(slot->memory.bytes, 0, (uint8_t *)frame->tone - slot->memory.bytes, slot->stream));
    slot->done = slot->events[LP_DONE]; /* the copy must wait for those zeros */
    LP_TRY(cudaEventRecord(slot->done, slot->stream));
    for (int level = 0; level < layout->levels; level++)
        LP_TRY(
            lp_texture_create(lp_plane_of(frame->pyramid, &layout->level[level]), &frame->textures[level]));
    frame->model = (const lp_model *)context->model.bytes; /* last, since it marks the frame as complete */
    return cudaSuccess;
}

/* A frame that has a mask keeps it, so that one which comes and goes costs no new graph. */
static cudaError_t prepare(lp_slot *slot, lp_slot_context *context, const lp_layout *layout, bool masked) {
    cudaStream_t *stream = &context->streams[context->turn];
    if (!*stream)
        LP_TRY(cudaStreamCreateWithFlags(stream, cudaStreamNonBlocking));
    slot->stream = *stream;
    const lp_device_frame *frame = &slot->frame;
    bool fits = frame->model && memcmp(layout, &frame->maps.layout, sizeof *layout) == 0 &&
                frame->capacity >= slot->user_capacity && (frame->maps.blocked || !masked);
    if (!fits)
        LP_TRY(take_layout(slot, context, layout, masked));
    const latchpipe_stack *stack = context->config->destination;
    slot->destination =
        stack ? lp_results{stack->counts, stack->keypoints, stack->descriptors} : frame->results;
    return cudaSuccess;
}

/* On its producer's stream, a frame is read after it is made, and before its buffer is refilled. */
static cudaError_t copy_in(lp_slot *slot, const lp_slot_context *context, latchpipe_image image) {
    bool on_host = image.memory != LATCHPIPE_MEMORY_CUDA;
    cudaStream_t stream = on_host ? context->copy_stream : (cudaStream_t)image.cuda_stream;
    slot->awaits_gather = lp_suits_gather(&image) && !context->timing; /* which needs a copy to time */
    slot->shares_copied = on_host && !context->timing && !slot->awaits_gather;
    if (on_host)
        LP_TRY(lp_upload_stage(&slot->upload, &image, context->config->shares_rows));
    if (slot->done)
        LP_TRY(cudaStreamWaitEvent(slot->awaits_gather ? slot->stream : stream, slot->done));
    if (slot->awaits_gather)
        return cudaSuccess;
    if (context->timing)
        LP_TRY(cudaEventRecord(slot->events[LP_COPYING], stream));
    LP_TRY(lp_upload_copy(&slot->upload, image, &slot->frame, stream));
    if (slot->shares_copied)
        return cudaSuccess;
    LP_TRY(cudaEventRecord(slot->events[LP_COPIED], stream));
    return cudaStreamWaitEvent(slot->stream, slot->events[LP_COPIED]);
}

cudaError_t lp_slot_load(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                         const lp_layout *layout) {
    if (context->config->tracks)
        slot->user_capacity = lp_keypoint_capacity(context->config, layout);
    LP_TRY(prepare(slot, context, layout, context->config->black || image->mask));
    if (slot->frame.maps.blocked)
        LP_TRY(lp_device_mask_update(&slot->mask, context->config, layout, image->mask, slot->stream));
    return copy_in(slot, context, *image);
}

/* The copy stream works in order, so the last copy's event serves the whole batch. */
static cudaError_t await_copies(lp_slot *slots, int count, const lp_slot_context *context) {
    for (lp_slot *slot = slots + count - 1; slot >= slots; slot--) {
        if (slot->shares_copied) {
            LP_TRY(cudaEventRecord(slot->events[LP_COPIED], context->copy_stream));
            return cudaStreamWaitEvent(slot->stream, slot->events[LP_COPIED]);
        }
    }
    return cudaSuccess;
}

static cudaError_t gather_small_frames(const lp_slot *slots, int count) {
    const uint8_t *staged[LP_MAX_BATCH];
    lp_plane planes[LP_MAX_BATCH];
    int listed = 0;
    for (const lp_slot *slot = slots; slot < slots + count; slot++) {
        staged[listed] = slot->upload.staging.bytes;
        planes[listed] = slot->frame.upright;
        listed += slot->awaits_gather;
    }
    return listed ? lp_upload_gather(staged, planes, listed, slots->stream) : cudaSuccess;
}

/* Adds every step to `graph`, and leaves the result in `made` unless the steps are launched at once. A
 * tracker's graph is cut in two after the pyramid. */
static cudaError_t add_steps(lp_graph *graph, const lp_slot *slots, int count, const lp_slot_context *context,
                             lp_batch_graph *made) {
    lp_graph_step *const pyramid[] = {lp_graph_shrink, lp_graph_statistics, lp_graph_pyramid};
    lp_graph_step *const detection[] = {lp_graph_response, lp_graph_select, lp_graph_shape, NULL};
    lp_graph_step *const description[] = {lp_graph_user_shapes, NULL};
    lp_batch batch = {{}, count};
    for (int i = 0; i < count; i++) {
        batch.frames[i] = slots[i].frame;
        batch.frames[i].results = slots[i].destination;
    }
    auto mark = [&](int event) {
        for (int i = 0; i < count && context->timing; i++)
            lp_graph_event(graph, slots[i].events[event]);
    };
    mark(LP_STARTED);
    for (lp_graph_step *step : pyramid)
        step(graph, &batch, context->config);
    if (context->config->tracks) {
        LP_TRY(lp_graph_end(graph, &made->pyramid));
        *graph = lp_graph_begin();
    }
    for (lp_graph_step *const *step = slots->user_capacity ? description : detection; *step; step++)
        (*step)(graph, &batch, context->config);
    mark(LP_DETECTED);
    lp_graph_describe(graph, &batch, context->config);
    return graph->stream ? graph->error : lp_graph_end(graph, &made->steps);
}

/* A graph is launched in the time of one kernel, and made in the time of a hundred. So several frames get one
 * only when their slots come together again unchanged. A stack's places on the GPU never come again. */
static cudaError_t launch_steps(lp_slot *slots, int count, lp_slot_context *context) {
    lp_batch_graph *graph = &slots->graphs[count - 1];
    int64_t newest_layout = 0;
    bool to_stack = false;
    for (const lp_slot *slot = slots; slot < slots + count; slot++) {
        newest_layout = slot->layout_number > newest_layout ? slot->layout_number : newest_layout;
        to_stack |= slot->destination.count != slot->frame.results.count;
    }
    bool unchanged = graph->newest_layout == newest_layout;
    if (!unchanged)
        forget_graph(graph);
    graph->newest_layout = newest_layout;
    if (to_stack || (count > 1 && !unchanged)) {
        lp_graph at_once = {NULL, NULL, cudaSuccess, slots->stream};
        return add_steps(&at_once, slots, count, context, NULL);
    }
    if (!graph->steps) {
        lp_graph nodes = lp_graph_begin();
        LP_TRY(add_steps(&nodes, slots, count, context, graph));
    }
    if (graph->pyramid) {
        LP_TRY(cudaGraphLaunch(graph->pyramid, slots->stream));
        LP_TRY(lp_gpu_track(&context->tracker, &slots->frame, context->config, slots->stream));
    }
    return cudaGraphLaunch(graph->steps, slots->stream);
}

cudaError_t lp_slots_launch(lp_slot *slots, int count, lp_slot_context *context) {
    lp_slot *last = slots + count - 1;
    context->turn = (context->turn + 1) % LP_KERNEL_STREAMS;
    LP_TRY(await_copies(slots, count, context));
    LP_TRY(gather_small_frames(slots, count));
    LP_TRY(launch_steps(slots, count, context));
    for (lp_slot *slot = slots; slot <= last; slot++) {
        slot->done = last->events[LP_DONE];
        if (slot == last || context->timing)
            LP_TRY(cudaEventRecord(slot->events[LP_DONE], last->stream));
    }
    return cudaSuccess;
}

cudaError_t lp_slot_send(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                         const lp_layout *layout) {
    LP_TRY(lp_slot_load(slot, context, image, layout));
    return lp_slots_launch(slot, 1, context);
}

cudaError_t lp_slot_send_keypoints(lp_slot *slot, lp_slot_context *context, const latchpipe_image *image,
                                   const lp_layout *layout, const latchpipe_keypoint *keypoints, int count) {
    slot->user_capacity = slot->frame.model ? slot->frame.capacity : MIN_USER_CAPACITY;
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
    LP_TRY(copy_in(slot, context, *image));
    return lp_slots_launch(slot, 1, context);
}

void lp_slot_free(lp_slot *slot) {
    forget_layout(slot);
    lp_buffer_free(&slot->memory);
    lp_buffer_free(&slot->results);
    lp_upload_free(&slot->upload);
    lp_device_mask_free(&slot->mask);
    for (int i = 0; i < LP_EVENTS && slot->events[i]; i++)
        (void)cudaEventDestroy(slot->events[i]);
}
