/* Makes the picture of a frame's keypoints or trails, or of a pair's matches. */
#include "common/errors.h"
#include "io/files/find_source.h"
#include "io/format/feature_file.h"
#include "io/format/match_file.h"
#include "io/image/overlay.h"
#include "pipeline/export/source_pictures.h"
#include "pipeline/refine/files.h"

#include <inttypes.h>
#include <latchpipe/export.h>
#include <stdlib.h>

static latchpipe_status keep_picture(void *pictures, const lp_source_picture *original,
                                     latchpipe_error *error) {
    return lp_rgb_of(original->decoded, (lp_rgb *)pictures + original->place, error);
}

static latchpipe_status load_pictures(const latchpipe_drawing *drawing, bool from_other,
                                      const latchpipe_frame *frames, int count, lp_rgb *pictures,
                                      latchpipe_error *error) {
    const lp_source_pictures request = {.file = from_other ? drawing->other : drawing->file,
                                        .source = from_other ? drawing->other_source : drawing->source,
                                        .frames = frames,
                                        .count = count,
                                        .device = LATCHPIPE_DEVICE_CPU,
                                        .visit = keep_picture,
                                        .user = pictures};
    return lp_for_each_source_picture(&request, error);
}

static latchpipe_status find_pair(const latchpipe_drawing *drawing, latchpipe_pair *pair,
                                  latchpipe_error *error) {
    const latchpipe_matches *matches = drawing->matches;
    int64_t first = drawing->frame, second = drawing->partner;
    if (!drawing->other && second >= 0 && second < first)
        FFSWAP(int64_t, first, second);
    latchpipe_status status = lp_matches_find(matches, first, second, pair, error);
    bool found = !status && pair->first_frame == first && (second < 0 || pair->second_frame == second);
    if (found || (status && status != LATCHPIPE_END))
        return status;
    if (second >= 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: has no pair of frames %" PRId64 " and %" PRId64, matches->info.path, first,
                              second);
    /* A file's last frame is first in no pair, so take the last pair in which it is second. */
    for (int64_t i = matches->info.pairs - 1; i >= 0 && !drawing->other; i--) {
        status = latchpipe_matches_read(matches, i, pair, error);
        if (status || pair->second_frame == first)
            return status;
    }
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: has no pair with frame %" PRId64,
                          matches->info.path, first);
}

static latchpipe_status draw_matches(const latchpipe_drawing *drawing, lp_rgb *result,
                                     latchpipe_error *error) {
    latchpipe_pair pair = {0};
    latchpipe_frame frames[2] = {0};
    lp_rgb pictures[2] = {0};
    latchpipe_status status =
        latchpipe_matches_check_source(drawing->matches, drawing->file, drawing->other, error);
    if (!status)
        status = find_pair(drawing, &pair, error);
    if (!status)
        status = lp_file_read_index(drawing->file, pair.first_frame, &frames[0], error);
    if (!status)
        status = lp_file_read_index(drawing->other ? drawing->other : drawing->file, pair.second_frame,
                                    &frames[1], error);
    if (!status)
        status = lp_matches_check_rows(drawing->matches, &pair, frames[0].count, frames[1].count, error);
    lp_refined_files refined = {.files = (const latchpipe_file *[]){drawing->file, drawing->other},
                                .sources = (const char *[]){drawing->source, drawing->other_source},
                                .file_count = drawing->other ? 2 : 1,
                                .matches = drawing->matches,
                                .only = &pair,
                                .settings = drawing->refine};
    if (!status && drawing->refine)
        status = lp_refine_files(&refined, error);
    if (!status && drawing->refine) {
        lp_use_refined_points(&refined, pair.first_file, &frames[0]);
        lp_use_refined_points(&refined, pair.second_file, &frames[1]);
        lp_use_refined_matches(&refined, 0, &pair);
    }
    /* Two frames of one video are decoded in one pass. */
    int at_once = !drawing->other && frames[0].index < frames[1].index ? 2 : 1;
    for (int side = 0; !status && side < 2; side += at_once)
        status =
            load_pictures(drawing, side && drawing->other, &frames[side], at_once, &pictures[side], error);
    if (!status)
        status = lp_overlay_matches(pictures, frames, &pair, result, error);
    lp_refined_files_free(&refined);
    free(pictures[0].pixels);
    free(pictures[1].pixels);
    return status;
}

static latchpipe_status draw_points(const latchpipe_file *file, const latchpipe_frame *frame,
                                    const lp_rgb *picture, latchpipe_error *error) {
    enum { TRAIL_FRAMES = 10 };
    if (!frame->track_ids) {
        lp_overlay_keypoints(picture, frame);
        return LATCHPIPE_OK;
    }
    latchpipe_frame frames[TRAIL_FRAMES] = {*frame};
    int64_t position = 0;
    int count = 1;
    latchpipe_status status = latchpipe_file_find(file, frame->index, &position, error);
    while (!status && position > 0 && count < TRAIL_FRAMES) {
        status = latchpipe_file_read(file, --position, &frames[count], error);
        count += frames[count].track_ids != NULL;
    }
    return status ? status : lp_overlay_trails(picture, frames, count, error);
}

latchpipe_status latchpipe_draw(const latchpipe_drawing *drawing, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(drawing);
    LP_REQUIRE(drawing->file);
    if (drawing->refine && !drawing->matches)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "only matches can be refined, and none are given");
    const char *path = drawing->destination.path;
    lp_rgb_format format = LP_RGB_PNG;
    if (!path || (!lp_rgb_format_of(path, &format) && !lp_atomic_output_is_direct(path)))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the picture's name must end in .png or .jpg");
    const lp_protected_inputs inputs = {.files = {drawing->file, drawing->other},
                                        .sources = {drawing->source, drawing->other_source},
                                        .matches = drawing->matches};
    lp_rgb picture = {0};
    latchpipe_frame frame;
    latchpipe_status status = lp_protect_inputs(path, &inputs, error);
    if (!status)
        status = lp_file_read_index(drawing->file, drawing->frame, &frame, error);
    if (!status)
        status = drawing->matches ? draw_matches(drawing, &picture, error)
                                  : load_pictures(drawing, false, &frame, 1, &picture, error);
    if (!status && !drawing->matches)
        status = draw_points(drawing->file, &frame, &picture, error);
    if (!status)
        status = lp_rgb_save(&picture, format, &drawing->destination, error);
    free(picture.pixels);
    return status;
}
