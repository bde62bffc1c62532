/* A flat, textured scene that is defined everywhere, so that any view of it is exact; and its features. */
#ifndef LATCHPIPE_TESTS_SUPPORT_SCENE_H
#define LATCHPIPE_TESTS_SUPPORT_SCENE_H

#include "tests/support/support.h"

enum { SCENE_MAX_KEYPOINTS = 2000 };

typedef struct point {
    double x, y;
} point;

/* The scene's origin is at the middle of the view, plus `shift`. */
typedef struct scene_view {
    int width, height;
    double zoom, degrees; /* clockwise on screen */
    point shift;
    double gain;  /* of the contrast about mid-grey */
    double noise; /* its deviation */
    uint64_t seed;
    int quality; /* of a pass through JPEG; 0 for none */
} scene_view;

typedef struct found_features {
    int count;
    latchpipe_keypoint keypoints[SCENE_MAX_KEYPOINTS];
    uint8_t descriptors[SCENE_MAX_KEYPOINTS][64];
} found_features;

point scene_to_view(scene_view view, point at);
point view_to_scene(scene_view view, point at);

/* The default settings, on the CPU. */
latchpipe_settings with_budget(int max_keypoints);

latchpipe_extractor *open_extractor(latchpipe_settings settings);

/* The caller frees what these return. */
uint8_t *render_view(scene_view view);
found_features *extract_image(const latchpipe_image *image, latchpipe_settings settings);
found_features *extract_pixels(const uint8_t *pixels, int width, int height, latchpipe_settings settings);
found_features *extract_view(scene_view view, latchpipe_settings settings);

int hamming(const uint8_t *first, const uint8_t *second);

#endif
