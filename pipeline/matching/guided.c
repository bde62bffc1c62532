/* Guided search in given regions, and along epipolar lines. */
#include "common/errors.h"
#include "pipeline/matching/matcher.h"

#include <stdlib.h>

static latchpipe_status check_frame(const latchpipe_frame *frame, latchpipe_error *error) {
    LP_REQUIRE(frame && (!frame->count || frame->keypoints));
    return lp_check_set((lp_descriptor_set){frame->descriptors, frame->count}, error);
}

latchpipe_status latchpipe_matcher_match_regions(latchpipe_matcher *matcher, const uint8_t *descriptors,
                                                 const latchpipe_region *regions, int count,
                                                 const latchpipe_frame *frame,
                                                 const latchpipe_match **matches, int *match_count,
                                                 latchpipe_error *error) {
    LP_REQUIRE(matcher && (regions || !count) && matches && match_count);
    *matches = NULL;
    *match_count = 0;
    latchpipe_status status = lp_check_set((lp_descriptor_set){descriptors, count}, error);
    if (!status)
        status = check_frame(frame, error);
    if (status || count == 0 || frame->count == 0)
        return status;
    lp_region_task task = {
        {descriptors, count}, {frame->descriptors, frame->count}, regions, frame->keypoints,
        matcher->cpu.bits,    .rules = matcher->cpu.rules};
    status = lp_matcher_search_regions(matcher, &task, match_count, error);
    *matches = task.matches;
    return status;
}

latchpipe_status lp_match_keypoint_regions(latchpipe_matcher *matcher, const latchpipe_frame *first,
                                           const latchpipe_frame *second, lp_region_maker *region_of,
                                           const void *context, const latchpipe_match **matches, int *count,
                                           latchpipe_error *error) {
    latchpipe_status status = check_frame(first, error);
    if (!status)
        status = check_frame(second, error);
    if (status)
        return status;
    latchpipe_region *regions = malloc(((size_t)first->count + 1) * sizeof *regions);
    if (!regions)
        return lp_out_of_memory(error);
    for (int i = 0; i < first->count; i++)
        regions[i] = region_of(&first->keypoints[i], context);
    status = latchpipe_matcher_match_regions(matcher, first->descriptors, regions, first->count, second,
                                             matches, count, error);
    free(regions);
    return status;
}

typedef struct epipolar_search {
    lp_matrix fundamental;
    double radius;
    lp_vector centre; /* of a circle around the second frame's keypoints */
    double reach;     /* its radius */
} epipolar_search;

/* A segment of the keypoint's epipolar line that is long enough to cross the circle. The epipole itself has
 * no line, and gets NaNs, which make an empty region. */
static latchpipe_region epipolar_region(const latchpipe_keypoint *keypoint, const void *context) {
    const epipolar_search *search = context;
    lp_vector line = lp_apply(&search->fundamental, lp_vector_of(keypoint->x, keypoint->y, 1));
    double length = sqrt(line.at[0] * line.at[0] + line.at[1] * line.at[1]), a = line.at[0] / length,
           b = line.at[1] / length;
    double offset = lp_vector_dot(line, search->centre) / length, reach = search->reach;
    double x = search->centre.at[0] - a * offset, y = search->centre.at[1] - b * offset;
    return (latchpipe_region){x - b * reach, y + a * reach, x + b * reach, y - a * reach, search->radius, 0};
}

latchpipe_status latchpipe_matcher_match_epipolar(latchpipe_matcher *matcher, const latchpipe_frame *first,
                                                  const latchpipe_frame *second, const double fundamental[9],
                                                  double radius, const latchpipe_match **matches, int *count,
                                                  latchpipe_error *error) {
    LP_REQUIRE(fundamental);
    latchpipe_status status = check_frame(second, error);
    if (status)
        return status;
    epipolar_search search = {.radius = radius};
    memcpy(search.fundamental.at, fundamental, sizeof search.fundamental.at);
    double norm = lp_inner(&search.fundamental, &search.fundamental);
    if (!(norm > 0 && isfinite(norm)))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the fundamental matrix must be finite, and not zero");
    if (!(radius > 0 && radius <= LATCHPIPE_MAX_SIDE))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the radius must be above 0, and at most %d",
                              LATCHPIPE_MAX_SIDE);
    int left = 0, right = 0, top = 0, bottom = 0;
    if (second->count) {
        const int stride = sizeof *second->keypoints / sizeof(float);
        lp_find_extent(&second->keypoints->x, stride, second->count, &left, &right);
        lp_find_extent(&second->keypoints->y, stride, second->count, &top, &bottom);
    }
    search.centre = lp_vector_of((left + right) / 2.0, (top + bottom) / 2.0, 1);
    search.reach = (right - left + bottom - top) / 2.0 + 2;
    return lp_match_keypoint_regions(matcher, first, second, epipolar_region, &search, matches, count, error);
}
