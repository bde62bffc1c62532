#include "tests/geometry/two_views.h"

double uniform(uint64_t *seed, double low, double high) {
    return low + (high - low) * random_below(seed, 1 << 24) / (1 << 24);
}

static lp_vector random_vector(uint64_t *seed, double limit) {
    lp_vector vector;
    for (int i = 0; i < 3; i++)
        vector.at[i] = uniform(seed, -limit, limit);
    return vector;
}

two_views random_views(uint64_t seed, double baseline) {
    two_views views = {.noise = 0.5, .seed = seed};
    for (int side = 0; side < 2; side++) {
        double focal_length = uniform(&views.seed, 900, 1400);
        views.cameras[side] =
            (latchpipe_camera){.fx = focal_length, .fy = focal_length, .cx = 639.5, .cy = 479.5};
    }
    views.rotation = lp_cayley(lp_skew(random_vector(&views.seed, 0.15)));
    lp_vector direction = lp_unit(random_vector(&views.seed, 1));
    views.translation = lp_blend(baseline, direction, 0, direction);
    return views;
}

/* From a point to its pixel: the way that the library never goes. Returns whether it is in the picture. */
static bool project(const latchpipe_camera *camera, lp_vector point, float pixel[2]) {
    const double *k = camera->distortion, *at = point.at;
    double across = hypot(at[0], at[1]), x = at[0] / at[2], y = at[1] / at[2], r2 = x * x + y * y;
    double radial = 1, p1 = 0, p2 = 0, prism[2] = {0};
    if (camera->lens == LATCHPIPE_LENS_EQUIRECTANGULAR) {
        x = atan2(at[0], at[2]), y = atan2(at[1], hypot(at[0], at[2]));
    } else if (camera->lens == LATCHPIPE_LENS_FISHEYE) {
        double angle = atan2(across, at[2]);
        x = angle * at[0] / across, y = angle * at[1] / across, r2 = angle * angle;
        radial = 1 + k[0] * r2 + k[1] * pow(r2, 2) + k[2] * pow(r2, 3) + k[3] * pow(r2, 4);
        p1 = k[4], p2 = k[5], prism[0] = k[6], prism[1] = k[7];
    } else if (at[2] < 0.5 * across) {
        return false;
    } else if (camera->lens == LATCHPIPE_LENS_FOV) {
        radial = atan(2 * sqrt(r2) * tan(k[0] / 2)) / (k[0] * sqrt(r2));
    } else {
        radial = (1 + k[0] * r2 + k[1] * pow(r2, 2) + k[4] * pow(r2, 3)) /
                 (1 + k[5] * r2 + k[6] * pow(r2, 2) + k[7] * pow(r2, 3));
        p1 = k[2], p2 = k[3];
    }
    pixel[0] = (float)(camera->cx +
                       camera->fx * (x * radial + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + prism[0] * r2));
    pixel[1] = (float)(camera->cy +
                       camera->fy * (y * radial + 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + prism[1] * r2));
    return pixel[0] >= 0 && pixel[0] < WIDTH && pixel[1] >= 0 && pixel[1] < HEIGHT;
}

bool see_point(two_views *views, lp_vector point, latchpipe_point_pair *match) {
    float pixels[4];
    if (!project(&views->cameras[0], point, pixels) ||
        !project(&views->cameras[1], lp_blend(1, lp_apply(&views->rotation, point), 1, views->translation),
                 pixels + 2))
        return false;
    for (int i = 0; i < 4; i++)
        pixels[i] += (float)uniform(&views->seed, -views->noise, views->noise);
    *match = (latchpipe_point_pair){pixels[0], pixels[1], pixels[2], pixels[3]};
    return true;
}

latchpipe_point_pair random_match(two_views *views, bool on_plane) {
    for (latchpipe_point_pair match;;) {
        lp_vector ray = lp_unit(random_vector(&views->seed, 1));
        double distance = on_plane ? 6 / (ray.at[2] + 0.5 * ray.at[0]) : uniform(&views->seed, 4, 12);
        if (distance >= 0 && see_point(views, lp_blend(distance, ray, 0, ray), &match))
            return match;
    }
}

latchpipe_point_pair random_mismatch(two_views *views) {
    float pixels[4];
    for (int i = 0; i < 4; i++)
        pixels[i] = (float)uniform(&views->seed, 0, i % 2 ? HEIGHT : WIDTH);
    return (latchpipe_point_pair){pixels[0], pixels[1], pixels[2], pixels[3]};
}
