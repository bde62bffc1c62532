#include "describe/recipe.h"

void lp_model_init(lp_model *model, const lp_arrangement *arrangement) {
    lp_pose_model_init(&model->pose, &arrangement->pose);
    for (int i = 0; i < LP_WINDOW_SAMPLES; i++)
        model->window[i] = lp_window_point(i);
    memcpy(model->triplets, arrangement->triplets, sizeof model->triplets);
}
