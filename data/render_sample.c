/* Renders data/sample.mp4: a camera walks around painted blocks in a walled yard.
 *
 *     render_sample frames    the frames, as PPM pictures on standard output
 *     render_sample path      for each frame: its number, the camera's centre and the focal length in pixels
 *
 * data/README.md has the command that encodes them. Lengths are metres, and y points up. */
#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

enum { WIDTH = 640, HEIGHT = 360, FRAMES = 72, FOCAL_LENGTH = 600, SUBSAMPLES = 3, NOISE_OCTAVES = 4 };

typedef float vector __attribute__((vector_size(16))); /* x, y, z, or red, green, blue; and one unused */

typedef struct block {
    vector low, high;
    vector tile;     /* the size of a brick, slab or board */
    vector colour;   /* of the average tile */
    float hue_range; /* how far a tile's colour may stray */
} block;

static const block scene[] = {
    {{-9, -1, -9}, {9, 0, 9}, {0.55F, 9, 0.4F}, {0.52F, 0.5F, 0.46F}, 0.05F},
    {{-9, 0, 4.5F}, {9, 5, 5}, {0.6F, 0.28F, 9}, {0.62F, 0.34F, 0.25F}, 0.08F},
    {{-6, 0, -9}, {-5.5F, 4, 9}, {9, 0.4F, 0.7F}, {0.66F, 0.6F, 0.45F}, 0.06F},
    {{5.5F, 0, -9}, {6, 4, 9}, {9, 0.4F, 0.7F}, {0.5F, 0.56F, 0.6F}, 0.06F},
    {{-0.6F, 0, -0.5F}, {0.6F, 1.2F, 0.7F}, {0.23F, 0.19F, 0.23F}, {0.3F, 0.5F, 0.66F}, 0.3F},
    {{-0.3F, 1.2F, -0.2F}, {0.35F, 1.85F, 0.45F}, {0.16F, 0.16F, 0.16F}, {0.75F, 0.6F, 0.25F}, 0.3F},
    {{-2.7F, 0, 0.6F}, {-1.7F, 2.4F, 1.6F}, {0.34F, 0.22F, 0.34F}, {0.7F, 0.66F, 0.58F}, 0.1F},
    {{1.5F, 0, 1.2F}, {3.1F, 1.5F, 2.2F}, {0.45F, 0.17F, 0.45F}, {0.36F, 0.55F, 0.36F}, 0.2F},
    {{1.2F, 0, -1.5F}, {1.9F, 0.55F, -0.8F}, {0.15F, 0.15F, 0.15F}, {0.7F, 0.35F, 0.33F}, 0.3F},
    {{-2, 0, -1.5F}, {-1.1F, 0.4F, -0.9F}, {0.3F, 0.13F, 0.2F}, {0.6F, 0.45F, 0.28F}, 0.1F},
};
static const vector sun = {-0.42F, 0.72F, -0.55F};
static const vector sky = {0.62F, 0.76F, 0.92F};
static const float SURFACE_OFFSET = 1e-3F;
static const float JOINT_WIDTH = 0.012F;

static float dot(vector a, vector b) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

static vector cross(vector a, vector b) {
    return (vector){a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]};
}

static vector unit(vector a) {
    return a / sqrtf(dot(a, a));
}

static vector floor_of(vector a) {
    return (vector){floorf(a[0]), floorf(a[1]), floorf(a[2])};
}

/* A number from -1 to 1 that depends only on a point of the integer lattice and on `salt`. */
static float scatter(vector cell, uint32_t salt) {
    for (int axis = 0; axis < 3; axis++) {
        salt = (salt + (uint32_t)(int)cell[axis]) * 2654435761U + 1;
        salt ^= salt >> 15;
    }
    return (float)(salt * 2654435761U) * 0x1p-31F - 1;
}

static float smooth_noise(vector point) {
    vector cell = floor_of(point);
    vector t = point - cell;
    t = t * t * (3 - 2 * t);
    float sum = 0;
    for (int i = 0; i < 8; i++) {
        vector corner = {i & 1, i >> 1 & 1, i >> 2};
        vector weight = corner * t + (1 - corner) * (1 - t);
        sum += weight[0] * weight[1] * weight[2] * scatter(cell + corner, 0);
    }
    return sum;
}

/* Tiles in staggered rows, each of its own shade, under stains that never repeat. */
static vector paint(const block *surface, vector point, int facing) {
    int row_axis = facing == 1 ? 2 : 1;
    vector place = point / (surface->tile + (vector){0, 0, 0, 1});
    place[facing == 0 ? 2 : 0] += scatter((vector){floorf(place[row_axis])}, 1);
    vector cell = floor_of(place);
    vector hue = {scatter(cell, 2), scatter(cell, 3), scatter(cell, 4)};
    float shade = 1 + 0.3F * scatter(cell, 5);
    for (int axis = 0; axis < 3; axis++)
        if (axis != facing && (place[axis] - cell[axis]) * surface->tile[axis] < 2 * JOINT_WIDTH)
            shade = 0.45F;
    for (int octave = 0; octave < NOISE_OCTAVES; octave++)
        shade *= 1 + 0.24F * smooth_noise(point * (float)(3 << octave));
    return surface->colour * (1 + surface->hue_range * hue) * shade;
}

typedef struct hit {
    const block *surface; /* NULL for the sky */
    float distance;
    int facing; /* the axis of the normal */
} hit;

static hit trace(vector origin, vector direction) {
    hit nearest = {.distance = INFINITY};
    for (const block *b = scene; b < scene + sizeof scene / sizeof *scene; b++) {
        hit entry = {.surface = b};
        float leaving = INFINITY;
        for (int axis = 0; axis < 3; axis++) {
            float to_low = (b->low[axis] - origin[axis]) / direction[axis];
            float to_high = (b->high[axis] - origin[axis]) / direction[axis];
            if (fminf(to_low, to_high) > entry.distance)
                entry = (hit){b, fminf(to_low, to_high), axis};
            leaving = fminf(leaving, fmaxf(to_low, to_high));
        }
        if (entry.distance > 0 && entry.distance < leaving && entry.distance < nearest.distance)
            nearest = entry;
    }
    return nearest;
}

static vector look(vector origin, vector direction) {
    hit first = trace(origin, direction);
    if (!first.surface)
        return sky;
    vector normal = {0};
    normal[first.facing] = direction[first.facing] < 0 ? 1 : -1;
    vector point = origin + direction * first.distance;
    bool shadowed = trace(point + normal * SURFACE_OFFSET, sun).surface;
    float light = 0.62F + (shadowed ? 0 : 0.62F * fmaxf(dot(normal, sun), 0));
    return paint(first.surface, point - normal * SURFACE_OFFSET, first.facing) * light;
}

typedef struct camera {
    vector centre, right, down, forward;
} camera;

static camera camera_at(int frame) {
    float t = (float)frame / (FRAMES - 1);
    float bearing = 1.3F * (t - 0.5F);
    float radius = 5.8F - 0.7F * sinf((float)M_PI * t);
    camera view = {.centre = {radius * sinf(bearing), 1.9F + 0.35F * sinf(5 * t), -radius * cosf(bearing)}};
    view.forward = unit((vector){0, 0.8F, 0} - view.centre);
    view.right = unit(cross(view.forward, (vector){0.08F * sinf(7 * t), 1, 0}));
    view.down = cross(view.forward, view.right);
    return view;
}

static vector render_pixel(const camera *view, int x, int y) {
    vector sum = {0};
    for (int row = 0; row < SUBSAMPLES; row++)
        for (int column = 0; column < SUBSAMPLES; column++) {
            float across = (float)x + ((float)column + 0.5F) / SUBSAMPLES - WIDTH / 2.0F;
            float down = (float)y + ((float)row + 0.5F) / SUBSAMPLES - HEIGHT / 2.0F;
            sum += look(view->centre,
                        view->forward * (float)FOCAL_LENGTH + view->right * across + view->down * down);
        }
    return sum / (float)(SUBSAMPLES * SUBSAMPLES);
}

static void print_frame(const camera *view) {
    printf("P6\n%d %d\n255\n", WIDTH, HEIGHT);
    for (int i = 0; i < WIDTH * HEIGHT; i++) {
        vector colour = render_pixel(view, i % WIDTH, i / WIDTH);
        for (int channel = 0; channel < 3; channel++)
            putchar((int)lroundf(UINT8_MAX * fminf(colour[channel], 1)));
    }
}

int main(int argc, char **argv) {
    bool frames = argc == 2 && strcmp(argv[1], "frames") == 0;
    if (!frames && (argc != 2 || strcmp(argv[1], "path") != 0)) {
        fputs("Usage: render_sample frames|path\n", stderr);
        return 2;
    }
    for (int frame = 0; frame < FRAMES; frame++) {
        camera view = camera_at(frame);
        if (frames)
            print_frame(&view);
        else
            printf("%d %f %f %f %d\n", frame, view.centre[0], view.centre[1], view.centre[2], FOCAL_LENGTH);
    }
    return fflush(stdout) != 0;
}
