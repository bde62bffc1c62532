#include "pipeline/cpu_frame.h"

#include "detect/ingest.h"
#include "io/errors.h"

#include <stdlib.h>

void lp_cpu_frame_free(lp_cpu_frame *frame) {
    free(frame->full_size);
    free(frame->pyramid);
    free(frame->stacked);
    free(frame->maps.response);
    free(frame->keys);
    free(frame->peaks);
    free(frame->poses);
    *frame = (lp_cpu_frame){.stages = frame->stages, .recipe = frame->recipe};
}

static void *allocate(size_t count, size_t size, bool *failed) {
    size_t vectors = count * size / LP_VECTOR_ALIGNMENT + 1;
    void *memory = aligned_alloc(LP_VECTOR_ALIGNMENT, vectors * LP_VECTOR_ALIGNMENT);
    *failed |= !memory;
    return memory;
}

static bool resize(lp_cpu_frame *frame, const lp_layout *layout) {
    lp_cpu_frame_free(frame);
    size_t keypoints = lp_keypoint_capacity(frame->recipe, layout) + LP_MAX_LANES;
    bool failed = false;
    if (lp_layout_shrinks(layout))
        frame->full_size = allocate(layout->frame.height, layout->frame.pitch, &failed);
    frame->pyramid = allocate(layout->elements, sizeof *frame->pyramid, &failed);
    frame->stacked = allocate(layout->elements - layout->level[1].offset, sizeof *frame->stacked, &failed);
    frame->maps.response = allocate(layout->elements, sizeof *frame->maps.response, &failed);
    frame->keys = allocate((size_t)layout->cell_capacity * LP_CELLS, sizeof *frame->keys, &failed);
    frame->peaks = allocate(keypoints, sizeof *frame->peaks, &failed);
    frame->poses = allocate(keypoints, sizeof *frame->poses, &failed);
    if (!failed)
        frame->maps.layout = *layout;
    frame->maps.blocked = frame->recipe->blocked;
    return !failed;
}

latchpipe_status lp_cpu_frame_load(lp_cpu_frame *frame, const latchpipe_image *image, const lp_layout *layout,
                                   latchpipe_error *error) {
    if (memcmp(layout, &frame->maps.layout, sizeof *layout) != 0 && !resize(frame, layout))
        return lp_out_of_memory(error);

    bool shrinks = lp_layout_shrinks(layout);
    lp_plane level = lp_plane_of(frame->pyramid, &layout->level[0]);
    lp_plane upright = shrinks ? lp_plane_of(frame->full_size, &layout->frame) : level;
    if (lp_image_is_plain(image))
        upright = (lp_plane){(uint8_t *)image->pixels, (ptrdiff_t)image->stride, image->width, image->height};
    else
        frame->stages->ingest(image, upright);
    if (shrinks)
        frame->stages->shrink(upright, level);
    frame->maps.image = shrinks ? level : upright;
    return LATCHPIPE_OK;
}

void lp_cpu_frame_detect(lp_cpu_frame *frame) {
    const lp_cpu_stages *stages = frame->stages;
    const lp_layout *layout = &frame->maps.layout;
    int counts[LP_CELLS] = {0};
    lp_cells cells = {frame->keys, counts};
    lp_plane plane = frame->maps.image;
    for (int index = 0; index < layout->levels; index++) {
        const lp_level *level = &layout->level[index];
        if (index > 0) {
            stages->halve(plane, lp_plane_of(frame->pyramid, level));
            plane = lp_plane_of(frame->pyramid, level);
            stages->stack_rows(plane, frame->stacked + level->offset - layout->level[1].offset);
        }
        if (index < layout->octaves) {
            stages->respond(plane, frame->maps.response + level->offset, level->pitch);
            stages->find_peaks(&frame->maps, index, cells);
        }
    }
    frame->count = stages->select(&frame->maps, cells, frame->recipe->max_keypoints, frame->peaks);
    for (int i = frame->count; i % stages->lanes != 0; i++)
        frame->peaks[i] = frame->peaks[i - 1];
}

void lp_cpu_frame_pose(lp_cpu_frame *frame, latchpipe_keypoint *keypoints) {
    for (int first = 0; first < frame->count; first += frame->stages->lanes)
        frame->stages->find_poses(&frame->maps.layout, frame->stacked, &frame->recipe->model.pose,
                                  frame->peaks + first, frame->recipe->upright, frame->poses + first);
    for (int i = 0; i < frame->count; i++)
        keypoints[i] = lp_keypoint_of(&frame->maps.layout, frame->peaks[i], frame->poses[i]);
}

void lp_cpu_frame_sample(const lp_cpu_frame *frame, int first, int32_t *windows) {
    lp_grid grids[LP_MAX_LANES];
    for (int lane = 0; lane < frame->stages->lanes; lane++)
        grids[lane] = lp_grid_of(frame->peaks[first + lane], frame->poses[first + lane]);
    frame->stages->sample(&frame->maps.layout, frame->stacked, grids, frame->recipe->model.window,
                          LP_WINDOW_SAMPLES, windows);
}

void lp_cpu_frame_describe(const lp_cpu_frame *frame, uint8_t *descriptors) {
    _Alignas(LP_VECTOR_ALIGNMENT) int32_t windows[LP_WINDOW_SAMPLES * LP_MAX_LANES];
    int bits = frame->recipe->bits;
    for (int first = 0; first < frame->count; first += frame->stages->lanes) {
        lp_cpu_frame_sample(frame, first, windows);
        frame->stages->compare(windows, frame->recipe->model.triplets, bits,
                               descriptors + first * (bits / 8));
    }
}
