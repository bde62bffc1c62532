/* The public tracker: an extractor whose back end follows tracks where it would detect. */
#include "common/errors.h"
#include "describe/backend.h"
#include "pipeline/extractor/extractor.h"

#include <latchpipe/tracker.h>
#include <math.h>
#include <stdlib.h>

struct latchpipe_tracker {
    latchpipe_extractor *extractor;
};

void latchpipe_default_tracker_settings(latchpipe_tracker_settings *settings) {
    *settings = (latchpipe_tracker_settings){0};
    latchpipe_default_settings(&settings->features);
}

static latchpipe_status check_distance(double distance, latchpipe_error *error) {
    if (distance >= 0 && distance <= LATCHPIPE_MAX_SIDE)
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "min_distance must be from 0 to %d, not %g",
                          LATCHPIPE_MAX_SIDE, distance);
}

latchpipe_status latchpipe_tracker_open(const latchpipe_tracker_settings *settings,
                                        latchpipe_tracker **tracker, latchpipe_error *error) {
    LP_REQUIRE(tracker);
    *tracker = NULL;
    LP_REQUIRE_STRUCT(settings);
    latchpipe_extractor *extractor = NULL;
    latchpipe_status status = check_distance(settings->min_distance, error);
    if (status == LATCHPIPE_OK)
        status = latchpipe_extractor_open(&settings->features, &extractor, error);
    if (status != LATCHPIPE_OK)
        return status;
    *tracker = malloc(sizeof **tracker);
    if (!*tracker) {
        latchpipe_extractor_close(extractor);
        return lp_out_of_memory(error);
    }
    (*tracker)->extractor = extractor;
    lp_extractor_config(extractor)->tracks = true;
    lp_extractor_config(extractor)->min_distance = (float)settings->min_distance;
    return LATCHPIPE_OK;
}

static latchpipe_status check_prediction(const double *h, latchpipe_error *error) {
    double determinant = h[0] * (h[4] * h[8] - h[5] * h[7]) - h[1] * (h[3] * h[8] - h[5] * h[6]) +
                         h[2] * (h[3] * h[7] - h[4] * h[6]);
    if (isfinite(determinant) && determinant != 0)
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                          "a prediction must be finite, and have an inverse");
}

latchpipe_status latchpipe_tracker_send(latchpipe_tracker *tracker, const latchpipe_image *image,
                                        const double *prediction, latchpipe_error *error) {
    LP_REQUIRE(tracker);
    latchpipe_status status = prediction ? check_prediction(prediction, error) : LATCHPIPE_OK;
    if (status != LATCHPIPE_OK)
        return status;
    lp_extractor_config(tracker->extractor)->prediction = prediction;
    return latchpipe_extractor_send(tracker->extractor, image, error);
}

latchpipe_status latchpipe_tracker_receive(latchpipe_tracker *tracker, latchpipe_tracks *tracks,
                                           latchpipe_error *error) {
    LP_REQUIRE(tracker && tracks);
    *tracks = (latchpipe_tracks){0};
    latchpipe_status status = latchpipe_extractor_receive(tracker->extractor, &tracks->features, error);
    if (status == LATCHPIPE_OK)
        tracks->ids = lp_extractor_backend(tracker->extractor)->ids;
    return status;
}

latchpipe_status latchpipe_tracker_track(latchpipe_tracker *tracker, const latchpipe_image *image,
                                         const double *prediction, latchpipe_tracks *tracks,
                                         latchpipe_error *error) {
    LP_REQUIRE(tracker && tracks);
    latchpipe_status status = lp_extractor_check_idle(tracker->extractor, error);
    if (status == LATCHPIPE_OK)
        status = latchpipe_tracker_send(tracker, image, prediction, error);
    return status == LATCHPIPE_OK ? latchpipe_tracker_receive(tracker, tracks, error) : status;
}

latchpipe_status latchpipe_tracker_set_mask(latchpipe_tracker *tracker, const latchpipe_image *mask,
                                            latchpipe_error *error) {
    LP_REQUIRE(tracker);
    return latchpipe_extractor_set_mask(tracker->extractor, mask, error);
}

const latchpipe_extractor *latchpipe_tracker_get_extractor(const latchpipe_tracker *tracker) {
    return tracker->extractor;
}

void latchpipe_tracker_close(latchpipe_tracker *tracker) {
    if (tracker)
        latchpipe_extractor_close(tracker->extractor);
    free(tracker);
}
