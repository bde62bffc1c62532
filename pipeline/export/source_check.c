#include "pipeline/export/source_check.h"

#include "pipeline/extractor/cpu_frame.h"

#include <math.h>

/* Some codecs leave a decoder's rounding open, so most responses must be near, not all of them equal. */
static const float TOLERANCE = 0.01f, LEAST_SHARE = 0.75f;

/* A keypoint lies less than a pixel from its peak, so that is one of the four pixels around it. */
static bool recurs(const lp_maps *maps, const latchpipe_keypoint *keypoint) {
    const lp_layout *layout = &maps->layout;
    if (keypoint->octave < 0 || keypoint->octave >= layout->octaves)
        return false;
    const lp_level *level = &layout->level[keypoint->octave];
    float shrink = ldexpf(1, -keypoint->octave);
    float x = (keypoint->x + 0.5f) * shrink * (float)layout->level[0].width / (float)layout->frame.width;
    float y = (keypoint->y + 0.5f) * shrink * (float)layout->level[0].height / (float)layout->frame.height;
    if (!(x >= 1 && y >= 1 && x < (float)level->width - 1 && y < (float)level->height - 1))
        return false;
    for (int i = 0; i < 4; i++) {
        int index = lp_index_of(level, (int)(x - 0.5f) + i % 2, (int)(y - 0.5f) + i / 2);
        float response = sqrtf(lp_response_value(maps->response[index]));
        if (fabsf(response - keypoint->response) <= TOLERANCE * keypoint->response)
            return true;
    }
    return false;
}

static latchpipe_status compare(const latchpipe_image *image, const latchpipe_frame *record, int max_size,
                                bool *alike, latchpipe_error *error) {
    const lp_config config = {.max_keypoints = 1, .max_size = max_size};
    lp_cpu_frame frame = {.functions = lp_best_cpu_functions(), .config = &config};
    lp_layout layout;
    lp_layout_init(&layout, record->width, record->height, max_size);
    latchpipe_status status = lp_cpu_frame_load(&frame, image, &layout, error);
    if (!status) {
        lp_cpu_frame_detect(&frame);
        int found = 0;
        for (int i = 0; i < record->count; i++)
            found += recurs(&frame.maps, &record->keypoints[i]);
        *alike = (float)found >= LEAST_SHARE * (float)record->count;
    }
    lp_cpu_frame_free(&frame);
    return status;
}

latchpipe_status lp_is_alike(const lp_picture *decoded, const latchpipe_frame *record, int max_size,
                             bool *alike, latchpipe_error *error) {
    lp_luma_converter converter = {0};
    latchpipe_image image;
    lp_picture luma = *decoded;
    luma.frame = av_frame_clone(decoded->frame);
    if (!luma.frame)
        return lp_out_of_memory(error);
    latchpipe_status status = lp_luma_of(&converter, &luma, &image, error);
    if (!status)
        status = compare(&image, record, max_size, alike, error);
    av_frame_free(&luma.frame);
    lp_luma_converter_free(&converter);
    return status;
}
