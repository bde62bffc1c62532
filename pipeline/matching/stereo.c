/* Matches a rectified stereo pair along its rows, and measures each match's disparity by aligning the left
 * keypoint's patch with the right picture. */
#include "common/errors.h"
#include "pipeline/matching/matcher.h"
#include "pipeline/refine/aligner.h"

#include <stdlib.h>

static const float DEFAULT_ROW_ERROR = 2;
static const float LEAST_CORRELATION = 0.8f;
static const float MOST_SHIFT = 3; /* from the right keypoint, in samples of the patch */

typedef struct stereo_work {
    lp_patch_picture pictures[2];
    lp_warp *warps;
    lp_patch *patches;
    const lp_patch **patch_list;
    lp_alignment *alignments;
    latchpipe_match *matches;
    float *disparities;
} stereo_work;

static void lay_out(stereo_work *work, lp_arena *arena, int count) {
    for (int side = 0; side < 2; side++)
        work->pictures[side].levels = LP_TAKE(arena, uint8_t, work->pictures[side].layout.elements);
    work->warps = LP_TAKE(arena, lp_warp, count);
    work->patches = LP_TAKE(arena, lp_patch, count);
    work->patch_list = LP_TAKE(arena, const lp_patch *, count);
    work->alignments = LP_TAKE(arena, lp_alignment, count);
    work->matches = LP_TAKE(arena, latchpipe_match, count);
    work->disparities = LP_TAKE(arena, float, count);
}

static latchpipe_status reserve(latchpipe_matcher *matcher, const latchpipe_frame frames[2], int count,
                                stereo_work *work, latchpipe_error *error) {
    for (int side = 0; side < 2; side++)
        lp_layout_init(&work->pictures[side].layout, frames[side].width, frames[side].height, 0);
    lp_arena arena = {0};
    lay_out(work, &arena, count);
    if (arena.used > matcher->stereo_size) {
        free(matcher->stereo_memory);
        matcher->stereo_memory = calloc(2, arena.used); /* with room, so that it seldom grows */
        matcher->stereo_size = matcher->stereo_memory ? 2 * arena.used : 0;
    }
    if (!matcher->stereo_memory)
        return lp_out_of_memory(error);
    lay_out(work, &(lp_arena){matcher->stereo_memory, 0}, count);
    if (matcher->aligner)
        return LATCHPIPE_OK;
    latchpipe_status status = lp_aligner_open(matcher->gpu ? matcher->device : LATCHPIPE_DEVICE_CPU,
                                              matcher->device_index, &matcher->aligner, error);
    if (status) {
        lp_aligner_close(matcher->aligner);
        matcher->aligner = NULL;
    }
    return status;
}

/* Keypoints lie less exactly than patches align, so their rows may be a pixel further apart. */
static latchpipe_region row_region(const latchpipe_keypoint *left, const void *context) {
    const latchpipe_stereo_limits *limits = context;
    return (latchpipe_region){left->x - limits->max_disparity, left->y,
                              left->x - limits->min_disparity, left->y,
                              limits->row_error + 1,           left->size};
}

/* Samples are a pixel apart whatever the keypoint's size, since depth changes fastest where keypoints are.
 * The patch is turned by 26 degrees, so that its samples fall on all fractions of a pixel. */
static lp_warp warp_at(const latchpipe_keypoint *keypoint) {
    return (lp_warp){keypoint->x, keypoint->y, {0.9f, -0.44f, 0.44f, 0.9f}};
}

static latchpipe_status align(lp_aligner *aligner, const latchpipe_image images[2],
                              const latchpipe_frame frames[2], const latchpipe_match *matches, int count,
                              stereo_work *work, latchpipe_error *error) {
    for (int i = 0; i < count; i++) {
        work->warps[i] = warp_at(&frames[0].keypoints[matches[i].first]);
        work->alignments[i] = (lp_alignment){.warp = warp_at(&frames[1].keypoints[matches[i].second])};
        work->patch_list[i] = &work->patches[i];
    }
    for (int side = 0; side < 2; side++)
        lp_patch_picture_fill(&work->pictures[side], &images[side]);
    latchpipe_status status = lp_aligner_load(aligner, &work->pictures[0], error);
    if (!status)
        status = lp_aligner_cut(aligner, work->warps, count, work->patches, error);
    if (!status)
        status = lp_aligner_load(aligner, &work->pictures[1], error);
    return status ? status : lp_aligner_align(aligner, work->patch_list, count, work->alignments, error);
}

static int keep_aligned(const latchpipe_frame frames[2], const latchpipe_stereo_limits *limits,
                        const latchpipe_match *matches, int count, stereo_work *work) {
    int kept = 0;
    for (int i = 0; i < count; i++) {
        const latchpipe_keypoint *left = &frames[0].keypoints[matches[i].first],
                                 *right = &frames[1].keypoints[matches[i].second];
        const lp_alignment *found = &work->alignments[i];
        float disparity = left->x - found->warp.x;
        if (found->correlation >= LEAST_CORRELATION && fabsf(found->warp.x - right->x) <= MOST_SHIFT &&
            fabsf(found->warp.y - left->y) <= limits->row_error && disparity >= limits->min_disparity &&
            disparity <= limits->max_disparity) {
            work->matches[kept] = matches[i];
            work->disparities[kept++] = disparity;
        }
    }
    return kept;
}

static latchpipe_status settle_limits(latchpipe_stereo_limits *limits, int width, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(limits);
    if (limits->min_disparity == 0 && limits->max_disparity == 0)
        limits->max_disparity = width;
    if (limits->row_error == 0)
        limits->row_error = DEFAULT_ROW_ERROR;
    if (!(limits->min_disparity < limits->max_disparity))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the least disparity must be below the largest");
    if (!(limits->row_error > 0 && limits->row_error <= LATCHPIPE_MAX_SIDE))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "row_error must be from 0 to %d pixels",
                              LATCHPIPE_MAX_SIDE);
    limits->min_disparity = fmax(limits->min_disparity, -LATCHPIPE_MAX_SIDE);
    limits->max_disparity = fmin(limits->max_disparity, LATCHPIPE_MAX_SIDE);
    return LATCHPIPE_OK;
}

latchpipe_status latchpipe_matcher_match_stereo(latchpipe_matcher *matcher, const latchpipe_image images[2],
                                                const latchpipe_frame frames[2],
                                                const latchpipe_stereo_limits *limits,
                                                latchpipe_stereo_matches *result, latchpipe_error *error) {
    LP_REQUIRE(matcher && images && frames && result);
    *result = (latchpipe_stereo_matches){0};
    latchpipe_stereo_limits settled = limits ? *limits : (latchpipe_stereo_limits){0};
    latchpipe_image pictures[2] = {images[0], images[1]};
    latchpipe_status status = settle_limits(&settled, frames[0].width, error);
    for (int side = 0; !status && side < 2; side++)
        status = lp_settle_picture_of(&frames[side], &pictures[side], error);
    const latchpipe_match *matches = NULL;
    int count = 0;
    if (!status)
        status = lp_match_keypoint_regions(matcher, &frames[0], &frames[1], row_region, &settled, &matches,
                                           &count, error);
    if (status || count == 0)
        return status;
    stereo_work work;
    status = reserve(matcher, frames, count, &work, error);
    if (!status)
        status = align(matcher->aligner, pictures, frames, matches, count, &work, error);
    if (!status)
        *result = (latchpipe_stereo_matches){keep_aligned(frames, &settled, matches, count, &work),
                                             work.matches, .disparities = work.disparities};
    return status;
}
