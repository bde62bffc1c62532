/* A pair's matches are the tracks that its views share. Its geometry is fitted to them, third views are
 * asked, and each match then votes for or against its two observations. An observation with too many votes
 * against it leaves all its pairs, since it may fit some of them by chance. */
#include "pipeline/refine/pairs.h"

#include "common/errors.h"
#include "pipeline/refine/workers.h"
#include "refine/pair_test.h"
#include "refine/three_views.h"
#include "refine/track_index.h"
#include "refine/tracks.h"

enum {
    MAX_FITTED = 512,               /* more points would cost time, and hardly change a geometry */
    CONFIRMED_PER_CONTRADICTED = 8, /* the least, in a pair whose untested matches are believed */
};

typedef struct lp_row_votes {
    int in_favour, against;
    int blamed;   /* the votes against it that its partners have not earned more */
    bool matched; /* in the end */
} lp_row_votes;

typedef struct lp_pair_result {
    lp_view_pair verified;    /* as screening left it */
    latchpipe_match *matches; /* the refined ones; NULL if the verified ones stay */
} lp_pair_result;

static lp_row_votes *votes_of(const lp_refinement *self, const lp_view_pair *pair, int side,
                              const latchpipe_match *match) {
    return &self->votes[pair->views[side] - self->views][lp_row_on(side, match)];
}

static const lp_warp *warp_of(const lp_view_pair *pair, int side, const latchpipe_match *match) {
    return &lp_observation_at(pair->views[side], lp_row_on(side, match))->warp;
}

static latchpipe_status open_verdicts(lp_refinement *self, int64_t position, latchpipe_error *error) {
    lp_view_pair *pair = &self->pairs[position];
    latchpipe_status status = LATCHPIPE_OK;
    for (int side = 0; side < 2; side++)
        pair->verdicts[side] = lp_store_take(&self->store, (size_t)pair->count, &status, error);
    return status;
}

static float shift_between(float x1, float y1, float x2, float y2) {
    return sqrtf((x2 - x1) * (x2 - x1) + (y2 - y1) * (y2 - y1));
}

/* Completion finds the fixed points that verification left out, and in a straight drive they fit the
 * geometry. So where most verified matches clearly move, a track must move as far as the least of them does,
 * or by the default error. */
static latchpipe_status find_fixed_shift(lp_refinement *self, int64_t position, latchpipe_error *error) {
    (void)error;
    lp_view_pair *pair = &self->pairs[position];
    const lp_view *first = pair->views[0], *second = pair->views[1];
    if (first->width != second->width || first->height != second->height)
        return LATCHPIPE_OK;
    const lp_camera camera = lp_camera_of(NULL, first->width, first->height);
    float least = lp_allowed_pixels(&camera, 0), clear_motion = 2 * least;
    int moving = 0;
    for (const latchpipe_match *match = pair->matches; match < pair->matches + pair->count; match++) {
        const latchpipe_keypoint *from = &first->keypoints[match->first],
                                 *to = &second->keypoints[match->second];
        float shift = shift_between(from->x, from->y, to->x, to->y);
        least = shift < least ? shift : least;
        moving += shift > clear_motion;
    }
    pair->fixed_shift = 2 * moving > pair->count ? least : 0;
    return LATCHPIPE_OK;
}

static bool is_fixed(const lp_view_pair *pair, const latchpipe_match *match) {
    const lp_warp *from = warp_of(pair, 0, match), *to = warp_of(pair, 1, match);
    return shift_between(from->x, from->y, to->x, to->y) < pair->fixed_shift;
}

static latchpipe_status ask_third_views(lp_refinement *self, int64_t view, latchpipe_error *error) {
    return lp_test_third_views(&self->views[view], self->settings.max_error) ? LATCHPIPE_OK
                                                                             : lp_out_of_memory(error);
}

/* If most of a pair's matches are contradicted, the rest and its geometry are suspect too. Tracks through
 * other views may still give it matches. */
static latchpipe_status screen_pair(lp_refinement *self, int64_t position, latchpipe_error *error) {
    lp_view_pair *pair = &self->pairs[position];
    int tallies[LP_CONTRADICTED + 1] = {0}, kept = 0;
    for (int i = 0; i < pair->count; i++)
        tallies[lp_verdict_on(pair, i)]++;
    if (tallies[LP_CONTRADICTED] == 0)
        return LATCHPIPE_OK;
    if (tallies[LP_CONTRADICTED] > tallies[LP_CONFIRMED]) {
        pair->geometry = (latchpipe_geometry){0};
        pair->count = 0;
        return LATCHPIPE_OK;
    }
    /* Where many are wrong, so are many of those that could not be tested. */
    bool needs_proof = CONFIRMED_PER_CONTRADICTED * tallies[LP_CONTRADICTED] > tallies[LP_CONFIRMED];
    latchpipe_status status = LATCHPIPE_OK;
    latchpipe_match *matches =
        lp_store_take(&self->store, (size_t)pair->count * sizeof *matches, &status, error);
    for (int i = 0; !status && i < pair->count; i++)
        if (lp_verdict_on(pair, i) == LP_CONFIRMED || (lp_verdict_on(pair, i) == LP_UNTESTED && !needs_proof))
            matches[kept++] = pair->matches[i];
    pair->matches = matches;
    pair->count = kept;
    return status;
}

/* A step, and the number of items that it is taken for. */
typedef struct step_over {
    int64_t count;
    lp_item_step *step;
} step_over;

/* The list ends with one that has no function. */
static latchpipe_status run_steps(lp_refinement *self, const step_over *steps, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (; !status && steps->step; steps++)
        status = lp_for_each_item(self, steps->count, steps->step, error);
    return status;
}

latchpipe_status lp_screen_pairs(lp_refinement *self, latchpipe_error *error) {
    const step_over steps[] = {{self->pair_count, find_fixed_shift},
                               {self->pair_count, open_verdicts},
                               {self->view_count, ask_third_views},
                               {self->pair_count, screen_pair},
                               {0}};
    return run_steps(self, steps, error);
}

static int list_shared_tracks(const lp_view_pair *pair, lp_track_index index, latchpipe_match *matches) {
    for (int row = 0; row < lp_row_count(pair->views[1]); row++) {
        int32_t track = lp_observation_at(pair->views[1], row)->track;
        if (track != LP_NO_TRACK)
            *lp_track_entry_of(index, track) = (lp_track_entry){track, row};
    }
    int count = 0;
    for (int row = 0; row < lp_row_count(pair->views[0]); row++) {
        int32_t other = lp_track_entry_of(index, lp_observation_at(pair->views[0], row)->track)->row;
        matches[count] =
            (latchpipe_match){(uint32_t)row, (uint32_t)other, LATCHPIPE_NO_DISTANCE, LATCHPIPE_NO_DISTANCE};
        count += other != LP_NO_ROW && !is_fixed(pair, &matches[count]);
    }
    return count;
}

static latchpipe_status fit_geometry(lp_view_pair *pair, const latchpipe_match *matches, int count,
                                     double max_error, latchpipe_error *error) {
    latchpipe_point_pair points[MAX_FITTED];
    latchpipe_correspondences fitted = {points, lp_min(count, MAX_FITTED), .max_error = max_error};
    for (int i = 0; i < fitted.count; i++) {
        const latchpipe_match *match = &matches[(int64_t)i * count / fitted.count];
        const lp_warp *first = warp_of(pair, 0, match), *second = warp_of(pair, 1, match);
        points[i] = (latchpipe_point_pair){first->x, first->y, second->x, second->y};
    }
    for (int side = 0; side < 2; side++) {
        fitted.widths[side] = pair->views[side]->width;
        fitted.heights[side] = pair->views[side]->height;
        if (pair->cameras)
            fitted.cameras[side] = pair->cameras[side];
    }
    return latchpipe_fit_geometry(&fitted, &pair->geometry, NULL, error);
}

/* Aligned points are mostly far better than the largest error allows, and one that is much worse than the
 * rest has slid along an edge in depth. So the limit follows the inliers' mean error. */
static void mark_outliers(const lp_view_pair *pair, double max_error, float *errors) {
    const float times_the_mean = 5, least_limit = 0.4f; /* the second as a share of the largest error */
    lp_pair_test model = lp_pair_test_of(pair, max_error);
    float sum = 0, inliers = 0;
    for (int i = 0; i < pair->count; i++) {
        errors[i] = sqrtf(
            lp_model_error(&model, warp_of(pair, 0, &pair->matches[i]), warp_of(pair, 1, &pair->matches[i])));
        sum += errors[i] < 1 ? errors[i] : 0;
        inliers += errors[i] < 1 ? 1 : 0;
    }
    float limit = lp_clampf(times_the_mean * sum / inliers, least_limit, 1);
    for (int i = 0; i < pair->count; i++)
        if (!(errors[i] < limit))
            pair->verdicts[0][i] = pair->verdicts[1][i] = LP_CONTRADICTED;
}

static latchpipe_status refit_pair(lp_refinement *self, int64_t position, latchpipe_error *error) {
    lp_pair_result *result = &self->refitted[position];
    lp_view_pair *pair = &self->pairs[position];
    result->verified = *pair;
    size_t rows = (size_t)lp_row_count(pair->views[0]) + 1;
    lp_track_index index = lp_track_index_make(lp_row_count(pair->views[1]));
    latchpipe_match *shared = index.entries ? malloc(rows * (sizeof *shared + sizeof(float))) : NULL;
    int count = shared ? list_shared_tracks(pair, index, shared) : 0;
    free(index.entries);
    if (!shared)
        return lp_out_of_memory(error);
    latchpipe_status status = fit_geometry(pair, shared, count, self->settings.max_error, error);
    pair->count = pair->geometry.kind == LATCHPIPE_PAIR_NONE ? 0 : count;
    size_t size = (size_t)pair->count * sizeof *shared;
    pair->matches = result->matches = lp_store_take(&self->store, size, &status, error);
    if (!status)
        status = open_verdicts(self, position, error);
    if (!status) {
        memcpy(result->matches, shared, size);
        mark_outliers(pair, self->settings.max_error, (float *)(shared + rows));
    }
    free(shared);
    return status;
}

static latchpipe_status count_votes(lp_refinement *self, int64_t index, latchpipe_error *error) {
    const lp_view *view = &self->views[index];
    latchpipe_status status = LATCHPIPE_OK;
    lp_row_votes *votes =
        lp_store_take(&self->store, (size_t)lp_row_count(view) * sizeof *votes, &status, error);
    self->votes[index] = votes;
    for (int k = 0; !status && k < view->pair_count; k++) {
        const lp_view_pair *pair = view->pairs[k];
        for (int i = 0, side = lp_side_of(view, pair); i < pair->count; i++) {
            bool wrong = lp_verdict_on(pair, i) == LP_CONTRADICTED;
            votes[lp_row_on(side, &pair->matches[i])].against += wrong;
            votes[lp_row_on(side, &pair->matches[i])].in_favour += !wrong;
        }
    }
    return status;
}

/* A wrong observation makes all its matches wrong, and a right one only that with the wrong one. So a wrong
 * match is blamed on the end that has the larger share of votes against it, or on both. */
static latchpipe_status assign_blame(lp_refinement *self, int64_t index, latchpipe_error *error) {
    (void)error;
    const lp_view *view = &self->views[index];
    for (int k = 0; k < view->pair_count; k++) {
        const lp_view_pair *pair = view->pairs[k];
        for (int i = 0, side = lp_side_of(view, pair); i < pair->count; i++) {
            if (lp_verdict_on(pair, i) != LP_CONTRADICTED)
                continue;
            lp_row_votes *own = votes_of(self, pair, side, &pair->matches[i]);
            const lp_row_votes *other = votes_of(self, pair, !side, &pair->matches[i]);
            own->blamed +=
                (int64_t)own->against * other->in_favour >= (int64_t)other->against * own->in_favour;
        }
    }
    return LATCHPIPE_OK;
}

static bool is_trusted(const lp_row_votes *votes) {
    return votes->in_favour >= votes->blamed;
}

/* Where patches do much worse than descriptors did, as between a sharp and a blurred picture, the pair stays
 * as it was verified. */
static latchpipe_status choose_matches(lp_refinement *self, int64_t position, latchpipe_error *error) {
    (void)error;
    lp_pair_result *result = &self->refitted[position];
    lp_view_pair *pair = &self->pairs[position];
    int kept = 0;
    for (int i = 0; i < pair->count; i++) {
        const latchpipe_match *match = &pair->matches[i];
        if (lp_verdict_on(pair, i) != LP_CONTRADICTED && is_trusted(votes_of(self, pair, 0, match)) &&
            is_trusted(votes_of(self, pair, 1, match)))
            result->matches[kept++] = *match;
    }
    pair->count = kept;
    if (2 * kept <= result->verified.count) {
        *pair = result->verified;
        result->matches = NULL;
    }
    return LATCHPIPE_OK;
}

/* Numbers the added rows that are in a match, and leaves out the rest. */
static latchpipe_status list_points(lp_refinement *self, int64_t index, latchpipe_error *error) {
    const lp_view *view = &self->views[index];
    lp_row_votes *votes = self->votes[index];
    for (int k = 0; k < view->pair_count; k++) {
        const lp_view_pair *pair = view->pairs[k];
        for (int i = 0, side = lp_side_of(view, pair); i < pair->count; i++)
            votes[lp_row_on(side, &pair->matches[i])].matched = true;
    }
    lp_refined_view *result = &self->results[index];
    size_t capacity = (size_t)lp_row_count(view);
    latchpipe_status status = LATCHPIPE_OK;
    result->points = lp_store_take(&self->store, capacity * sizeof *result->points, &status, error);
    result->tracks = lp_store_take(&self->store, capacity * sizeof *result->tracks, &status, error);
    for (int row = 0; !status && row < lp_row_count(view); row++) {
        const lp_observation *seen = lp_observation_at(view, row);
        bool matched = votes[row].matched, added = row >= view->keypoint_count;
        if (added && !matched)
            continue;
        latchpipe_keypoint point = added ? lp_keypoint_of_warp(&seen->warp) : view->keypoints[row];
        point.x = matched ? seen->warp.x : point.x;
        point.y = matched ? seen->warp.y : point.y;
        result->points[result->count] = point;
        result->tracks[result->count] = matched && is_trusted(&votes[row]) ? seen->track : LP_NO_TRACK;
        self->row_maps[index][row] = result->count++;
    }
    return status;
}

static latchpipe_status renumber_matches(lp_refinement *self, int64_t position, latchpipe_error *error) {
    (void)error;
    lp_view_pair *pair = &self->pairs[position];
    latchpipe_match *matches = self->refitted[position].matches;
    pair->geometry.inliers = pair->count;
    if (!matches) {
        pair->geometry.homography_inliers = lp_min(pair->geometry.homography_inliers, pair->count);
        return LATCHPIPE_OK;
    }
    lp_pair_test plane = lp_pair_test_of(pair, self->settings.max_error);
    pair->geometry.homography_inliers = 0;
    for (latchpipe_match *match = matches; match < matches + pair->count; match++) {
        pair->geometry.homography_inliers +=
            lp_fits_homography(&plane, warp_of(pair, 0, match), warp_of(pair, 1, match));
        match->first = (uint32_t)self->row_maps[pair->views[0] - self->views][match->first];
        match->second = (uint32_t)self->row_maps[pair->views[1] - self->views][match->second];
    }
    return LATCHPIPE_OK;
}

latchpipe_status lp_finish_pairs(lp_refinement *self, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    self->votes =
        (lp_row_votes **)lp_store_take(&self->store, self->view_count * sizeof(void *), &status, error);
    self->results = lp_store_take(&self->store, self->view_count * sizeof *self->results, &status, error);
    self->refitted = lp_store_take(&self->store, self->pair_count * sizeof *self->refitted, &status, error);
    const step_over steps[] = {{self->pair_count, refit_pair},       {self->view_count, ask_third_views},
                               {self->view_count, count_votes},      {self->view_count, assign_blame},
                               {self->pair_count, choose_matches},   {self->view_count, list_points},
                               {self->pair_count, renumber_matches}, {0}};
    return status ? status : run_steps(self, steps, error);
}
