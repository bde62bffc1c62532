#include "tests/support/scene.h"

#include "train/view.h"

#include <stdlib.h>

static point turned(point at, double degrees, double zoom) {
    double c = cos(degrees * M_PI / 180) * zoom, s = sin(degrees * M_PI / 180) * zoom;
    return (point){c * at.x - s * at.y, s * at.x + c * at.y};
}

static point origin_of(scene_view view) {
    return (point){(view.width - 1) / 2.0 + view.shift.x, (view.height - 1) / 2.0 + view.shift.y};
}

point scene_to_view(scene_view view, point at) {
    at = turned(at, view.degrees, view.zoom);
    return (point){at.x + origin_of(view).x, at.y + origin_of(view).y};
}

point view_to_scene(scene_view view, point at) {
    return turned((point){at.x - origin_of(view).x, at.y - origin_of(view).y}, -view.degrees, 1 / view.zoom);
}

static double lattice_value(int layer, int x, int y) {
    uint64_t state = (uint64_t)layer << 48 ^ (uint64_t)(uint16_t)y << 24 ^ (uint16_t)x;
    return random_between(&state, -1, 1);
}

/* Layers of smoothly interpolated random values, each coarser than the last and turned against it. */
static double scene_at(point at) {
    double sum = 0;
    at = (point){at.x / 3.5, at.y / 3.5};
    for (int layer = 0; layer < 4; layer++) {
        int x = (int)floor(at.x), y = (int)floor(at.y);
        double a = at.x - x, b = at.y - y;
        a = a * a * (3 - 2 * a), b = b * b * (3 - 2 * b);
        sum += (1 - b) * ((1 - a) * lattice_value(layer, x, y) + a * lattice_value(layer, x + 1, y)) +
               b * ((1 - a) * lattice_value(layer, x, y + 1) + a * lattice_value(layer, x + 1, y + 1));
        at = (point){0.45 * at.x - 0.25 * at.y, 0.25 * at.x + 0.45 * at.y};
    }
    return 34 * sum;
}

uint8_t *render_view(scene_view view) {
    uint8_t *pixels = malloc((size_t)view.width * view.height);
    for (int y = 0; y < view.height; y++) {
        for (int x = 0; x < view.width; x++) {
            double value = 128.5 + view.gain * scene_at(view_to_scene(view, (point){x, y})) +
                           view.noise * random_normal(&view.seed);
            pixels[y * view.width + x] = (uint8_t)lp_clamp((int)value, 0, UINT8_MAX);
        }
    }
    if (view.quality)
        pass_through_jpeg((lp_plane){pixels, view.width, view.width, view.height}, view.quality);
    return pixels;
}

latchpipe_settings with_budget(int max_keypoints) {
    latchpipe_settings settings;
    latchpipe_default_settings(&settings);
    settings.device = LATCHPIPE_DEVICE_CPU;
    settings.max_keypoints = max_keypoints;
    return settings;
}

latchpipe_extractor *open_extractor(latchpipe_settings settings) {
    latchpipe_extractor *extractor;
    latchpipe_error error;
    assert_status(latchpipe_extractor_open(&settings, &extractor, &error), LATCHPIPE_OK, &error);
    return extractor;
}

found_features *extract_image(const latchpipe_image *image, latchpipe_settings settings) {
    latchpipe_error error;
    latchpipe_extractor *extractor = open_extractor(settings);
    latchpipe_features features;
    assert_status(latchpipe_extractor_extract(extractor, image, &features, &error), LATCHPIPE_OK, &error);
    assert_in_range(features.count, 0, settings.max_keypoints);
    found_features *found = calloc(1, sizeof *found);
    found->count = features.count;
    for (int i = 0; i < features.count; i++) {
        found->keypoints[i] = features.keypoints[i];
        memcpy(found->descriptors[i], features.descriptors + i * settings.bits / 8, settings.bits / 8);
    }
    latchpipe_extractor_close(extractor);
    return found;
}

found_features *extract_pixels(const uint8_t *pixels, int width, int height, latchpipe_settings settings) {
    return extract_image(&(latchpipe_image){pixels, width, height, .stride = width}, settings);
}

found_features *extract_view(scene_view view, latchpipe_settings settings) {
    uint8_t *pixels = render_view(view);
    found_features *found = extract_pixels(pixels, view.width, view.height, settings);
    free(pixels);
    return found;
}

int hamming(const uint8_t *first, const uint8_t *second) {
    return descriptor_distance(first, second, 64);
}
