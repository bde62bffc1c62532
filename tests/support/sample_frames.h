/* Seeded, made-up frames, for tests of the files that hold them. */
#ifndef LATCHPIPE_TESTS_SUPPORT_SAMPLE_FRAMES_H
#define LATCHPIPE_TESTS_SUPPORT_SAMPLE_FRAMES_H

#include "tests/support/support.h"

enum { MAX_SAMPLE_KEYPOINTS = 40 };

/* The frame points into this, so it must not be copied. */
typedef struct sample_frame {
    latchpipe_frame frame;
    latchpipe_keypoint keypoints[MAX_SAMPLE_KEYPOINTS];
    uint8_t descriptors[MAX_SAMPLE_KEYPOINTS * 64];
    char name[32];
} sample_frame;

typedef struct sample_file {
    uint64_t seed;
    int bits, frames, max_keypoints;
} sample_file;

latchpipe_header sample_header(const sample_file *file);
void make_sample_frame(const sample_file *file, int position, sample_frame *sample);
void write_sample_file(const sample_file *file, const char *path);

#endif
