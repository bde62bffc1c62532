#include "pipeline/refine/refinement.h"

#include "common/errors.h"
#include "pipeline/matching/matcher.h"
#include "pipeline/refine/pairs.h"
#include "pipeline/refine/workers.h"
#include "refine/completion.h"
#include "refine/tracks.h"

#include <libavutil/common.h>
#include <stdlib.h>

enum { PASSES = 3 };
static const size_t DEFAULT_MEMORY = (size_t)1 << 30;

latchpipe_status lp_check_refine_settings(const latchpipe_refine_settings *settings, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(settings);
    if ((unsigned)settings->device > LATCHPIPE_DEVICE_CUDA)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no device %d",
                              (int)settings->device);
    return lp_check_max_error(settings->max_error, error);
}

static int compare_pairs(const void *a, const void *b) {
    const lp_view_pair *first = *(lp_view_pair *const *)a, *second = *(lp_view_pair *const *)b;
    return first->count != second->count ? second->count - first->count : FFDIFFSIGN(first, second);
}

/* Ranks the pairs, and lists each view's. */
static latchpipe_status list_pairs(lp_refinement *self, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    self->ranked =
        (lp_view_pair **)lp_store_take(&self->store, 3 * sizeof(void *) * self->pair_count, &status, error);
    if (status)
        return status;
    for (int64_t i = 0; i < self->pair_count; i++) {
        self->ranked[i] = &self->pairs[i];
        for (int side = 0; side < 2; side++)
            self->pairs[i].views[side]->pair_count++;
    }
    qsort((void *)self->ranked, (size_t)self->pair_count, sizeof(void *), compare_pairs);
    lp_view_pair **lists = self->ranked + self->pair_count;
    for (lp_view *view = self->views; view < self->views + self->view_count; view++) {
        view->pairs = lists;
        lists += view->pair_count;
        view->pair_count = 0;
    }
    for (int64_t i = 0; i < self->pair_count; i++)
        for (int side = 0; side < 2; side++) {
            lp_view *view = self->ranked[i]->views[side];
            view->pairs[view->pair_count++] = self->ranked[i];
        }
    return LATCHPIPE_OK;
}

static latchpipe_status start_tracks(lp_refinement *self, int64_t view, latchpipe_error *error) {
    lp_start_tracks(self->views, (int)view, self->nodes);
    return lp_find_neighbours(&self->views[view]) ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static latchpipe_status anchor_tracks(lp_refinement *self, int64_t view, latchpipe_error *error) {
    (void)error;
    lp_anchor_tracks(self->views, (int)view, self->nodes, self->lengths);
    return LATCHPIPE_OK;
}

static latchpipe_status join_tracks(lp_refinement *self, latchpipe_error *error) {
    size_t total = 0;
    for (lp_view *view = self->views; view < self->views + self->view_count; view++) {
        view->first_keypoint = (int32_t)total;
        total += (size_t)view->keypoint_count;
    }
    if (total >= INT32_MAX)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%zu keypoints are too many to refine at once; the limit is %d", total,
                              INT32_MAX - 1);
    latchpipe_status status = LATCHPIPE_OK;
    lp_store *store = &self->store;
    lp_observation *observations = lp_store_take(store, total * sizeof *observations, &status, error);
    lp_neighbours *neighbours = lp_store_take(store, total * sizeof *neighbours, &status, error);
    self->nodes = lp_store_take(store, total * sizeof *self->nodes, &status, error);
    self->lengths = lp_store_take(store, total * sizeof *self->lengths, &status, error);
    self->mergers = lp_store_take(store, total * sizeof *self->mergers, &status, error);
    self->patches = (const lp_patch **)lp_store_take(store, total * sizeof(void *), &status, error);
    self->row_maps = (int32_t **)lp_store_take(store, self->view_count * sizeof(void *), &status, error);
    if (status)
        return status;
    for (lp_view *view = self->views; view < self->views + self->view_count; view++) {
        view->at_keypoints = observations + view->first_keypoint;
        view->neighbours = neighbours + view->first_keypoint;
    }
    status = lp_for_each_item(self, self->view_count, start_tracks, error);
    if (!status)
        status = lp_screen_pairs(self, error);
    for (int64_t i = 0; !status && i < self->pair_count; i++) {
        status = lp_between_items(self, i, error);
        lp_join_tracks(self->ranked[i], self->nodes);
    }
    return status ? status : lp_for_each_item(self, self->view_count, anchor_tracks, error);
}

static bool is_anchor(const lp_view *view, int row) {
    return view->at_keypoints[row].track == view->first_keypoint + row;
}

/* Cuts a patch for each of the view's anchors that has none. */
static latchpipe_status cut_patches(lp_refinement *self, lp_view *view, lp_aligner *aligner,
                                    latchpipe_error *error) {
    const lp_patch **of_keypoints = self->patches + view->first_keypoint;
    lp_warp *warps = malloc(((size_t)view->keypoint_count + 1) * sizeof *warps);
    if (!warps)
        return lp_out_of_memory(error);
    int count = 0;
    for (int row = 0; row < view->keypoint_count; row++)
        if (is_anchor(view, row) && !of_keypoints[row])
            warps[count++] = view->at_keypoints[row].warp;
    latchpipe_status status = LATCHPIPE_OK;
    lp_patch *patches = lp_store_take(&self->store, (size_t)count * sizeof *patches, &status, error);
    if (!status)
        status = lp_aligner_cut(aligner, warps, count, patches, error);
    for (int row = 0; !status && row < view->keypoint_count; row++)
        if (is_anchor(view, row) && !of_keypoints[row])
            of_keypoints[row] = patches++;
    free(warps);
    return status;
}

/* Room for the alignments of one call. */
typedef struct batch {
    const lp_patch **patches;
    lp_alignment *alignments;
    int32_t *tracks;
    lp_observation *accepted;
} batch;

/* The caller frees `patches`, which is NULL if memory is short. */
static batch make_batch(int capacity) {
    size_t count = (size_t)capacity + 1;
    batch made = {.patches =
                      (const lp_patch **)malloc(count * (sizeof(void *) + sizeof *made.alignments +
                                                         sizeof *made.tracks + sizeof *made.accepted))};
    if (made.patches) {
        made.alignments = (lp_alignment *)(made.patches + count);
        made.tracks = (int32_t *)(made.alignments + count);
        made.accepted = (lp_observation *)(made.tracks + count);
    }
    return made;
}

static latchpipe_status align_batch(const lp_refinement *self, lp_aligner *aligner, batch work, int count,
                                    latchpipe_error *error) {
    for (int i = 0; i < count; i++)
        work.patches[i] = self->patches[work.tracks[i]];
    return lp_aligner_align(aligner, work.patches, count, work.alignments, error);
}

/* A keypoint that does not look like its track's anchor leaves the track, and is the anchor of a new one. */
static latchpipe_status align_keypoints(lp_refinement *self, lp_view *view, lp_aligner *aligner,
                                        latchpipe_error *error) {
    const float min_correlation = 0.65f, reach = 3; /* their descriptors vouch for them too */
    batch work = make_batch(view->keypoint_count);
    if (!work.patches)
        return lp_out_of_memory(error);
    int count = 0;
    for (int row = 0; row < view->keypoint_count; row++)
        if (!is_anchor(view, row)) {
            work.tracks[count] = view->at_keypoints[row].track;
            work.alignments[count++] = (lp_alignment){.warp = view->at_keypoints[row].warp};
        }
    latchpipe_status status = align_batch(self, aligner, work, count, error);
    const lp_alignment *result = work.alignments;
    for (int row = 0; !status && row < view->keypoint_count; row++) {
        lp_observation *own = &view->at_keypoints[row];
        if (is_anchor(view, row))
            continue;
        if (lp_is_aligned(view, &own->warp, result, min_correlation, reach))
            own->warp = result->warp;
        else
            *own = (lp_observation){view->first_keypoint + row, lp_warp_of_keypoint(view, row)};
        result++;
    }
    free((void *)work.patches);
    return status ? status : cut_patches(self, view, aligner, error);
}

static latchpipe_status complete_tracks(lp_refinement *self, lp_view *view, lp_aligner *aligner,
                                        latchpipe_error *error) {
    lp_completion *completion = lp_completion_open(view, self->lengths, self->settings.max_error);
    batch work = completion ? make_batch(lp_completion_capacity(completion)) : (batch){0};
    if (!work.patches) {
        free(completion);
        return lp_out_of_memory(error);
    }
    latchpipe_status status = LATCHPIPE_OK;
    int added = 0;
    for (int count;
         !status && (count = lp_completion_propose(completion, work.tracks, work.alignments)) > 0;) {
        status = align_batch(self, aligner, work, count, error);
        if (!status)
            added += lp_completion_judge(completion, work.alignments, work.accepted + added);
    }
    view->added = lp_store_take(&self->store, (size_t)added * sizeof *view->added, &status, error);
    if (!status) {
        memcpy(view->added, work.accepted, (size_t)added * sizeof *view->added);
        view->added_count = added;
    }
    free((void *)work.patches);
    free(completion);
    return status;
}

static latchpipe_status find_coincidences(lp_refinement *self, int64_t index, latchpipe_error *error) {
    const lp_view *view = &self->views[index];
    latchpipe_status status = LATCHPIPE_OK;
    int32_t *rows = lp_store_take(&self->store, (size_t)lp_row_count(view) * sizeof *rows, &status, error);
    self->row_maps[index] = rows;
    if (!status && !lp_find_coincidences(view, self->lengths, rows))
        return lp_out_of_memory(error);
    return status;
}

static latchpipe_status merge_in_view(lp_refinement *self, int64_t index, latchpipe_error *error) {
    return lp_merge_tracks(&self->views[index], self->mergers) ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static latchpipe_status merge_tracks(lp_refinement *self, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int view = 0; !status && view < self->view_count; view++) {
        status = lp_between_items(self, view, error);
        for (int i = 0; i < self->views[view].added_count; i++)
            self->lengths[self->views[view].added[i].track]++;
    }
    if (!status)
        status = lp_for_each_item(self, self->view_count, find_coincidences, error);
    for (int view = 0; !status && view < self->view_count; view++) {
        status = lp_between_items(self, view, error);
        lp_choose_mergers(&self->views[view], self->lengths, self->row_maps[view], self->mergers);
    }
    return status ? status : lp_for_each_item(self, self->view_count, merge_in_view, error);
}

latchpipe_status lp_refine(lp_refinement *self, latchpipe_error *error) {
    /* Half of the memory is for the store, and as much for the pictures. */
    self->store = (lp_store){.budget = (self->settings.memory ? self->settings.memory : DEFAULT_MEMORY) / 2,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    latchpipe_status status = lp_check_refine_settings(&self->settings, error);
    if (!status)
        status = list_pairs(self, error);
    if (!status)
        status = lp_refine_workers_open(self, PASSES, error);
    if (!status)
        status = join_tracks(self, error);
    lp_picture_step *const passes[PASSES] = {cut_patches, align_keypoints, complete_tracks};
    for (int pass = 0; !status && pass < PASSES; pass++)
        status = lp_for_each_picture(self, passes[pass], error);
    if (status)
        return status;
    lp_refine_workers_drop_pictures(self);
    status = merge_tracks(self, error);
    return status ? status : lp_finish_pairs(self, error);
}

void lp_refinement_free(lp_refinement *self) {
    lp_refine_workers_close(self);
    lp_store_free(&self->store);
}
