#include "tests/support/sample_frames.h"

#include <math.h>

latchpipe_header sample_header(const sample_file *file) {
    static const latchpipe_property properties[] = {{"source", "a \"walk\", 100%d.mp4"}, {"empty", ""}};
    return (latchpipe_header){file->bits, 0x0123456789abcdefU, 1001,
                              30000,      COUNT(properties),   .properties = properties};
}

static float random_float(uint64_t *seed, float limit) {
    return (float)random_below(seed, 1U << 24) * 0x1p-24F * limit;
}

void make_sample_frame(const sample_file *file, int position, sample_frame *sample) {
    uint64_t seed = (file->seed * 1000003 + (uint64_t)position) * 0x9e3779b97f4a7c15U;
    latchpipe_frame *frame = &sample->frame;
    *frame = (latchpipe_frame){.keypoints = sample->keypoints, .descriptors = sample->descriptors};
    frame->index = 3 * position + random_below(&seed, 3);
    frame->timestamp = frame->index - 4;
    frame->damaged = random_below(&seed, 4) == 0;
    frame->width = 1 + (int)random_below(&seed, LATCHPIPE_MAX_SIDE);
    frame->height = 1 + (int)random_below(&seed, LATCHPIPE_MAX_SIDE);
    frame->pixel_aspect = random_below(&seed, 2) ? 1 : 1.5F;
    frame->focal_length = random_below(&seed, 2) ? 0 : random_float(&seed, 4000);
    frame->sharpness = random_float(&seed, 10);
    frame->count = (int)random_below(&seed, (uint32_t)file->max_keypoints + 1);
    (void)snprintf(sample->name, sizeof sample->name, "%.*s", (int)random_below(&seed, 18),
                   "=a, \"b\" 12345.jpg");
    frame->name = *sample->name ? sample->name : NULL;
    for (latchpipe_keypoint *k = sample->keypoints; k < sample->keypoints + frame->count; k++) {
        k->x = random_float(&seed, (float)frame->width) - 0.5F;
        k->y = random_float(&seed, (float)frame->height) - 0.5F;
        k->size = random_float(&seed, 500);
        k->angle = random_float(&seed, 360);
        k->response = random_float(&seed, 1);
        k->response = ldexpf(1 + k->response, (int)random_below(&seed, 60) - 25);
        k->octave = (int)random_below(&seed, 9);
    }
    random_bytes(&seed, sample->descriptors, (size_t)frame->count * file->bits / 8);
}

void write_sample_file(const sample_file *file, const char *path) {
    latchpipe_error error;
    latchpipe_writer *writer = NULL;
    latchpipe_header header = sample_header(file);
    assert_status(latchpipe_writer_open(&(latchpipe_destination){.path = path}, &header, &writer, &error),
                  LATCHPIPE_OK, &error);
    for (int i = 0; i < file->frames; i++) {
        sample_frame sample;
        make_sample_frame(file, i, &sample);
        assert_status(latchpipe_writer_add(writer, &sample.frame, &error), LATCHPIPE_OK, &error);
    }
    assert_status(latchpipe_writer_finish(writer, &error), LATCHPIPE_OK, &error);
    latchpipe_writer_close(writer);
}
