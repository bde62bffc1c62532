/* The public refiner: a refinement of one pair, whose pictures are in memory. */
#include "common/errors.h"
#include "pipeline/refine/refinement.h"

#include <stdlib.h>

struct latchpipe_refiner {
    latchpipe_refine_settings settings;
    latchpipe_matcher *matcher;
    lp_aligner_pool aligners;
    void *results; /* the last pair's points, and then its matches */
};

latchpipe_status latchpipe_refiner_open(const latchpipe_refine_settings *settings, int bits,
                                        latchpipe_refiner **refiner, latchpipe_error *error) {
    LP_REQUIRE(refiner);
    *refiner = NULL;
    latchpipe_status status = lp_check_refine_settings(settings, error);
    if (status)
        return status;
    latchpipe_refiner *self = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->settings = *settings;
    if (settings->device == LATCHPIPE_DEVICE_AUTO) /* one pair is done long before CUDA has started */
        self->settings.device = LATCHPIPE_DEVICE_CPU;
    latchpipe_match_settings matching;
    latchpipe_default_match_settings(&matching);
    matching.max_error = settings->max_error;
    matching.device = self->settings.device;
    matching.device_index = settings->device_index;
    status = latchpipe_matcher_open(&matching, bits, &self->matcher, error);
    if (status)
        latchpipe_refiner_close(self);
    else
        *refiner = self;
    return status;
}

static latchpipe_status add_pictures(void *images, lp_refinement *refinement, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int view = 0; !status && view < 2; view++)
        status = lp_refinement_add_picture(refinement, view, (const latchpipe_image *)images + view, error);
    return status;
}

static latchpipe_status keep_results(latchpipe_refiner *self, const lp_refinement *refinement,
                                     latchpipe_refined_pair *result, latchpipe_error *error) {
    const lp_view_pair *pair = refinement->pairs;
    latchpipe_point_pair *points = self->results =
        malloc(((size_t)pair->count + 1) * (sizeof *points + sizeof *pair->matches));
    if (!points)
        return lp_out_of_memory(error);
    latchpipe_match *matches =
        memcpy(points + pair->count, pair->matches, (size_t)pair->count * sizeof *matches);
    for (int i = 0; i < pair->count; i++) {
        const latchpipe_keypoint *first = &refinement->results[0].points[matches[i].first];
        const latchpipe_keypoint *second = &refinement->results[1].points[matches[i].second];
        points[i] = (latchpipe_point_pair){first->x, first->y, second->x, second->y};
    }
    *result = (latchpipe_refined_pair){pair->count, points, matches, .geometry = pair->geometry};
    return LATCHPIPE_OK;
}

latchpipe_status latchpipe_refiner_refine(latchpipe_refiner *refiner, const latchpipe_image images[2],
                                          const latchpipe_frame frames[2], const latchpipe_camera *cameras,
                                          latchpipe_refined_pair *pair, latchpipe_error *error) {
    LP_REQUIRE(refiner && images && frames && pair);
    *pair = (latchpipe_refined_pair){0};
    free(refiner->results);
    refiner->results = NULL;
    latchpipe_image settled[2] = {images[0], images[1]};
    lp_view views[2];
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < 2; i++) {
        status = lp_settle_picture_of(&frames[i], &settled[i], error);
        views[i] = (lp_view){frames[i].keypoints, frames[i].count, frames[i].width, frames[i].height,
                             .masked = images[i].mask != NULL};
    }
    latchpipe_pair verified = {0};
    if (!status)
        status =
            latchpipe_matcher_verify(refiner->matcher, &frames[0], &frames[1], cameras, &verified, error);
    if (status || verified.count == 0)
        return status;
    lp_view_pair only = {
        {&views[0], &views[1]}, verified.matches, verified.count, cameras, .geometry = *verified.geometry};
    lp_refinement refinement = {.settings = refiner->settings,
                                .threads = 1,
                                .views = views,
                                .view_count = 2,
                                .pairs = &only,
                                .pair_count = 1,
                                .aligners = &refiner->aligners,
                                .user = settled,
                                .read_pictures = add_pictures};
    status = lp_refine(&refinement, error);
    if (!status)
        status = keep_results(refiner, &refinement, pair, error);
    lp_refinement_free(&refinement);
    return status;
}

void latchpipe_refiner_close(latchpipe_refiner *refiner) {
    if (!refiner)
        return;
    latchpipe_matcher_close(refiner->matcher);
    lp_aligner_pool_free(&refiner->aligners);
    free(refiner->results);
    free(refiner);
}
