#include "describe/config.h"

void lp_model_init(lp_model *model, const lp_arrangement *arrangement) {
    lp_shape_model_init(&model->shape, &arrangement->shape);
    for (int i = 0; i < LP_WINDOW_SAMPLES; i++)
        model->window[i] = lp_window_point(i);
    memcpy(model->triplets, arrangement->triplets, sizeof model->triplets);
}
