/* A pair's geometry as a test of two points. */
#ifndef LATCHPIPE_REFINE_PAIR_TEST_H
#define LATCHPIPE_REFINE_PAIR_TEST_H

#include "geometry/residuals.h"
#include "refine/view.h"

typedef struct lp_pair_test {
    latchpipe_pair_kind kind;
    lp_camera cameras[2];
    lp_tolerance tolerance;
    lp_map epipolar, homography; /* between rays */
} lp_pair_test;

/* `max_error` is as in latchpipe_match_settings. */
static inline lp_pair_test lp_pair_test_of(const lp_view_pair *pair, double max_error) {
    lp_pair_test model = {.kind = (latchpipe_pair_kind)pair->geometry.kind};
    for (int side = 0; side < 2; side++) {
        const lp_view *view = pair->views[side];
        model.cameras[side] =
            lp_camera_of(pair->cameras ? &pair->cameras[side] : NULL, view->width, view->height);
    }
    model.tolerance = lp_tolerance_of(model.cameras, max_error);
    lp_matrix first = lp_calibration(&model.cameras[0]), second = lp_calibration(&model.cameras[1]), f, h;
    memcpy(f.at, pair->geometry.fundamental, sizeof f.at);
    memcpy(h.at, pair->geometry.homography, sizeof h.at);
    f = lp_normalized(lp_product(lp_transpose(second), lp_product(f, first)));
    h = lp_normalized(lp_product(lp_inverse(second), lp_product(h, first)));
    model.epipolar = lp_map_of(&f);
    model.homography = lp_map_of(&h);
    return model;
}

/* How far two points are from the model, as in geometry/residuals.h. */
static inline float lp_model_error(const lp_pair_test *model, const lp_warp *first, const lp_warp *second) {
    lp_ray p = lp_ray_of(&model->cameras[0], first->x, first->y);
    lp_ray q = lp_ray_of(&model->cameras[1], second->x, second->y);
    float error = lp_epipolar_error(&model->epipolar, model->tolerance, p, q);
    if (model->kind == LATCHPIPE_PAIR_GENERAL)
        return error;
    /* Here the epipolar lines are only one choice of many. */
    float transfer = lp_transfer_error(&model->homography, model->tolerance, p, q);
    return transfer < error ? transfer : error;
}

static inline bool lp_fits_homography(const lp_pair_test *model, const lp_warp *first,
                                      const lp_warp *second) {
    return lp_transfer_error(&model->homography, model->tolerance,
                             lp_ray_of(&model->cameras[0], first->x, first->y),
                             lp_ray_of(&model->cameras[1], second->x, second->y)) < 1;
}

#endif
