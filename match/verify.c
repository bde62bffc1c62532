/* Verification and fitting on the CPU, where one thread is the whole team. This file is compiled once for
 * each instruction set. */
#include "match/loops.h"
#include "match/verification/steps.h"

void LP_ISA(lp_verify_pair)(const lp_verify_task *task, lp_arena *arena) {
    lp_verifier verifier = lp_verifier_take(arena, task->frames[0].count, task->frames[1].count);
    if (arena->base)
        lp_verify(&verifier, task);
}

void LP_ISA(lp_fit_points)(const latchpipe_correspondences *input, const lp_camera cameras[2],
                           lp_arena *arena, latchpipe_geometry *geometry, bool *inliers) {
    lp_two_view fit = lp_two_view_take(arena, input->count);
    lp_ray_pairs *pairs = &fit.ransac.pairs;
    if (!arena->base)
        return;
    lp_set_cameras(&fit, cameras, input->max_error);
    pairs->count = input->count;
    for (int i = 0; i < input->count; i++) {
        latchpipe_point_pair point = input->points[i];
        lp_set_rays(pairs, i, lp_ray_of(&cameras[0], point.x1, point.y1),
                    lp_ray_of(&cameras[1], point.x2, point.y2));
    }
    if (input->count >= LP_LEAST_INLIERS)
        lp_fit_models(&fit);
    lp_describe_pair(&fit, geometry);
    lp_map fundamental = lp_map_of(&fit.fundamental.matrix);
    for (int i = 0; inliers && i < input->count; i++)
        inliers[i] = geometry->kind != LATCHPIPE_PAIR_NONE && lp_error_at(pairs, i, &fundamental, true) < 1;
}
