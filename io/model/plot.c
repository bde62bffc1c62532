/* Draws a model in parallel projection. A camera is a small pyramid, whose apex is its centre. */
#include "common/errors.h"
#include "io/image/rgb.h"
#include "io/model/model_formats.h"

#include <libavutil/common.h>
#include <math.h>
#include <stdlib.h>

enum { WIDTH = 1200, HEIGHT = 800, MARGIN = 50, CAMERA_LENGTH = 26, BACKGROUND = 20 };
enum { FEW_POINTS = 20000 }; /* which get larger dots */
enum { STRAY_PERCENT = 2 };  /* of the points may be cut off at each side */
static const double ELEVATION = 30 * M_PI / 180, AZIMUTH = 20 * M_PI / 180;
static const uint8_t CAMERA_COLOUR[3] = {255, 90, 60};

typedef struct view {
    double axes[3][3]; /* right, down and ahead */
    double middle[2], scale;
    lp_rgb picture;
} view;

/* Takes from `vector` its part along the unit vector `normal`, and gives it length 1. */
static void normalize(double vector[3], const double normal[3]) {
    double along = lp_dot3(vector, normal);
    for (int i = 0; i < 3; i++)
        vector[i] -= along * normal[i];
    double length = sqrt(lp_dot3(vector, vector)) + 1e-12;
    for (int i = 0; i < 3; i++)
        vector[i] /= length;
}

/* Down is where the cameras have it. If they disagree, they are taken to look down, as a drone's does. */
static void aim(view *self, const lp_sparse_model *model) {
    double means[3][3] = {{0}}, *right = self->axes[0], ahead[3];
    const lp_model_image *middle = model->images;
    for (int i = 0, seen = 0; i < model->size; i++) {
        if (model->images[i].camera && seen++ == model->registered / 2)
            middle = &model->images[i];
        for (int k = 0; k < 9; k++)
            means[k / 3][k % 3] += model->images[i].axes[k / 3][k % 3] / model->registered;
    }
    double *down = means[lp_dot3(means[1], means[1]) > 0.5 ? 1 : 2];
    normalize(down, (double[3]){0});
    memcpy(right, middle->axes[0], sizeof self->axes[0]);
    normalize(right, down);
    for (int i = 0; i < 3; i++)
        ahead[i] = right[(i + 1) % 3] * down[(i + 2) % 3] - right[(i + 2) % 3] * down[(i + 1) % 3];
    for (int i = 0; i < 3; i++) {
        double turned = cos(AZIMUTH) * ahead[i] + sin(AZIMUTH) * right[i];
        right[i] = cos(AZIMUTH) * right[i] - sin(AZIMUTH) * ahead[i];
        self->axes[1][i] = cos(ELEVATION) * down[i] - sin(ELEVATION) * turned;
        self->axes[2][i] = sin(ELEVATION) * down[i] + cos(ELEVATION) * turned;
    }
}

static double along_axis(const view *self, int axis, const lp_model_point *point) {
    return lp_dot3(self->axes[axis], (double[3]){point->position[0], point->position[1], point->position[2]});
}

typedef struct ranked_point {
    double value;
    const lp_model_point *point;
} ranked_point;

static int compare_values(const void *a, const void *b) {
    return FFDIFFSIGN(((const ranked_point *)a)->value, ((const ranked_point *)b)->value);
}

static void rank_along(const view *self, int axis, const lp_sparse_model *model, ranked_point *ranked) {
    for (int64_t i = 0; i < model->point_count; i++)
        ranked[i] = (ranked_point){along_axis(self, axis, &model->points[i]), &model->points[i]};
    qsort(ranked, (size_t)model->point_count, sizeof *ranked, compare_values);
}

static void fit(view *self, const lp_sparse_model *model, ranked_point *ranked) {
    int64_t strays = model->point_count * STRAY_PERCENT / 100;
    self->scale = INFINITY;
    for (int axis = 0; axis < 2; axis++) {
        rank_along(self, axis, model, ranked);
        double low = ranked[strays].value, high = ranked[FFMAX(model->point_count - 1 - strays, 0)].value;
        for (const lp_model_image *image = model->images; image < model->images + model->size; image++)
            if (image->camera) {
                low = fmin(low, lp_dot3(self->axes[axis], image->centre));
                high = fmax(high, lp_dot3(self->axes[axis], image->centre));
            }
        self->middle[axis] = (low + high) / 2;
        self->scale = fmin(self->scale, ((axis ? HEIGHT : WIDTH) - 2 * MARGIN) / (high - low));
    }
}

/* `at` is along the view's first two axes. */
static void draw_dot(const view *self, const double at[2], int side, const uint8_t colour[3]) {
    double x = (at[0] - self->middle[0]) * self->scale + WIDTH / 2.0;
    double y = (at[1] - self->middle[1]) * self->scale + HEIGHT / 2.0;
    if (!(x >= 0 && x < WIDTH - side && y >= 0 && y < HEIGHT - side))
        return;
    for (int i = 0; i < side * side; i++)
        memcpy(self->picture.pixels + ((int)y + i / side) * self->picture.stride + 3 * ((int)x + i % side),
               colour, 3);
}

/* The ends are in the camera's own frame, in lengths of its pyramid. */
static void draw_edge(const view *self, const lp_model_image *image, const double from[3],
                      const double to[3]) {
    enum { STEPS = 2 * CAMERA_LENGTH };
    for (int step = 0; step <= STEPS; step++) {
        double at[2] = {lp_dot3(self->axes[0], image->centre), lp_dot3(self->axes[1], image->centre)};
        for (int i = 0; i < 3; i++)
            for (int axis = 0; axis < 2; axis++)
                at[axis] += (from[i] + (to[i] - from[i]) * step / STEPS) * CAMERA_LENGTH / self->scale *
                            lp_dot3(self->axes[axis], image->axes[i]);
        draw_dot(self, at, 1, CAMERA_COLOUR);
    }
}

static void draw(const view *self, const lp_sparse_model *model, ranked_point *ranked) {
    static const double corners[4][3] = {{-.6, -.4, 1}, {.6, -.4, 1}, {.6, .4, 1}, {-.6, .4, 1}};
    memset(self->picture.pixels, BACKGROUND, self->picture.stride * HEIGHT);
    rank_along(self, 2, model, ranked);
    for (int64_t i = model->point_count - 1; i >= 0; i--) { /* the nearest last */
        const lp_model_point *point = ranked[i].point;
        draw_dot(self, (double[2]){along_axis(self, 0, point), along_axis(self, 1, point)},
                 model->point_count < FEW_POINTS ? 3 : 2, point->colour);
    }
    for (const lp_model_image *image = model->images; image < model->images + model->size; image++)
        for (int i = 0; image->camera && i < 4; i++) {
            draw_edge(self, image, (double[3]){0}, corners[i]);
            draw_edge(self, image, corners[i], corners[(i + 1) % 4]);
        }
}

latchpipe_status lp_save_plot(const lp_sparse_model *model, const char *path, latchpipe_error *error) {
    view self = {0};
    ranked_point *ranked = calloc((size_t)model->point_count + 1, sizeof *ranked);
    latchpipe_status status =
        ranked ? lp_rgb_make(&self.picture, WIDTH, HEIGHT, error) : lp_out_of_memory(error);
    if (!status) {
        aim(&self, model);
        fit(&self, model, ranked);
        draw(&self, model, ranked);
        status = lp_rgb_save(&self.picture, LP_RGB_PNG, &(latchpipe_destination){.path = path}, error);
    }
    free(self.picture.pixels);
    free(ranked);
    return status;
}
