#include "pipeline/refine/files.h"

#include "io/format/feature_file.h"
#include "io/format/match_file.h"
#include "io/image/mask.h"
#include "pipeline/export/source_pictures.h"

#include <libavutil/common.h>
#include <stdlib.h>

typedef struct lp_frame_key {
    int file;
    int64_t index;
} lp_frame_key;

static int compare_keys(const void *a, const void *b) {
    const lp_frame_key *first = a, *second = b;
    return first->file != second->file ? first->file - second->file : FFDIFFSIGN(first->index, second->index);
}

/* Returns -1 for a frame that is in no pair. */
static ptrdiff_t find_view(const lp_refined_files *self, lp_frame_key key) {
    const lp_frame_key *found =
        bsearch(&key, self->keys, (size_t)self->refinement.view_count, sizeof key, compare_keys);
    return found ? found - self->keys : -1;
}

static lp_frame_key key_of(const latchpipe_pair *pair, int side) {
    return side ? (lp_frame_key){pair->second_file, pair->second_frame}
                : (lp_frame_key){pair->first_file, pair->first_frame};
}

static bool should_stop(void *user) {
    const lp_refined_files *self = user;
    return self->should_stop && self->should_stop(self->user);
}

static void on_progress(void *user, int64_t done, int64_t steps) {
    const lp_refined_files *self = user;
    if (self->on_progress)
        self->on_progress(self->user, done, steps);
}

static latchpipe_status read_pair(lp_refined_files *self, int64_t position, latchpipe_pair *pair,
                                  latchpipe_error *error) {
    if (should_stop(self))
        return lp_stopped(error);
    if (!self->only)
        return latchpipe_matches_read(self->matches, position, pair, error);
    *pair = *self->only;
    return LATCHPIPE_OK;
}

static latchpipe_status list_frames(lp_refined_files *self, latchpipe_error *error) {
    size_t count = 2 * (size_t)self->refinement.pair_count;
    self->keys = calloc(count + 1, sizeof *self->keys);
    if (!self->keys)
        return lp_out_of_memory(error);
    for (size_t i = 0; i < count; i += 2) {
        latchpipe_pair pair = {0};
        latchpipe_status status = read_pair(self, (int64_t)i / 2, &pair, error);
        if (status)
            return status;
        self->keys[i] = key_of(&pair, 0);
        self->keys[i + 1] = key_of(&pair, 1);
    }
    qsort(self->keys, count, sizeof *self->keys, compare_keys);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_keys(&self->keys[i], &self->keys[self->refinement.view_count - 1]) != 0)
            self->keys[self->refinement.view_count++] = self->keys[i];
    return LATCHPIPE_OK;
}

static latchpipe_status read_views(lp_refined_files *self, latchpipe_error *error) {
    lp_refinement *refinement = &self->refinement;
    refinement->views = calloc((size_t)refinement->view_count + 1, sizeof *refinement->views);
    self->frames = calloc((size_t)refinement->view_count + 1, sizeof *self->frames);
    if (!refinement->views || !self->frames)
        return lp_out_of_memory(error);
    for (int i = 0; i < refinement->view_count; i++) {
        const latchpipe_file *file = self->files[self->keys[i].file];
        latchpipe_frame *frame = &self->frames[i];
        latchpipe_status status = should_stop(self)
                                      ? lp_stopped(error)
                                      : lp_file_read_index(file, self->keys[i].index, frame, error);
        if (status)
            return status;
        bool masked = latchpipe_header_property(&file->info.header, "mask") ||
                      latchpipe_header_property(&file->info.header, "masks");
        refinement->views[i] =
            (lp_view){frame->keypoints, frame->count, frame->width, frame->height, .masked = masked};
    }
    return LATCHPIPE_OK;
}

static latchpipe_status read_pairs(lp_refined_files *self, latchpipe_error *error) {
    lp_refinement *refinement = &self->refinement;
    refinement->pairs = calloc((size_t)refinement->pair_count + 1, sizeof *refinement->pairs);
    if (!refinement->pairs)
        return lp_out_of_memory(error);
    for (int64_t i = 0; i < refinement->pair_count; i++) {
        latchpipe_pair pair = {0};
        latchpipe_status status = read_pair(self, i, &pair, error);
        if (status)
            return status;
        ptrdiff_t first = find_view(self, key_of(&pair, 0)), second = find_view(self, key_of(&pair, 1));
        if (first < 0 || second < 0 || first == second || !pair.geometry)
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is damaged", self->matches->info.path);
        status = lp_matches_check_rows(self->matches, &pair, self->frames[first].count,
                                       self->frames[second].count, error);
        if (status)
            return status;
        refinement->pairs[i] = (lp_view_pair){{&refinement->views[first], &refinement->views[second]},
                                              pair.matches,
                                              pair.count,
                                              pair.cameras,
                                              .geometry = *pair.geometry};
    }
    return LATCHPIPE_OK;
}

/* One file's pictures on their way to the refinement. */
typedef struct file_pass {
    lp_refined_files *files;
    int first_view;
} file_pass;

static latchpipe_status add_picture(void *user, const lp_source_picture *source, latchpipe_error *error) {
    const file_pass *pass = user;
    int view = pass->first_view + (int)source->place;
    lp_refinement *refinement = &pass->files->refinement;
    refinement->views[view].masked |= source->transparent;
    return lp_refinement_add_picture(refinement, view, source->luma, error);
}

static bool should_stop_pass(void *pass) {
    return should_stop(((file_pass *)pass)->files);
}

static latchpipe_status read_pictures(void *user, lp_refinement *refinement, latchpipe_error *error) {
    lp_refined_files *self = user;
    latchpipe_status status = LATCHPIPE_OK;
    for (int first = 0, end = 0; !status && first < refinement->view_count; first = end) {
        int file = self->keys[first].file;
        while (end < refinement->view_count && self->keys[end].file == file)
            end++;
        const lp_source_pictures request = {.file = self->files[file],
                                            .source = self->sources ? self->sources[file] : NULL,
                                            .frames = self->frames + first,
                                            .count = end - first,
                                            .threads = self->threads,
                                            .device = self->settings->device,
                                            .device_index = self->settings->device_index,
                                            .luma = true,
                                            .visit = add_picture,
                                            .should_stop = should_stop_pass,
                                            .user = &(file_pass){self, first}};
        status = lp_for_each_source_picture(&request, error);
    }
    return status;
}

latchpipe_status lp_refine_files(lp_refined_files *self, latchpipe_error *error) {
    if (!self->matches->info.verified)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: only verified matches can be refined; run 'latchpipe match' with --verify",
                              self->matches->info.path);
    self->refinement = (lp_refinement){.settings = *self->settings,
                                       .threads = self->threads,
                                       .pair_count = self->only ? 1 : self->matches->info.pairs,
                                       .aligners = &self->aligners,
                                       .user = self,
                                       .read_pictures = read_pictures,
                                       .on_progress = on_progress,
                                       .should_stop = should_stop};
    if (self->settings->max_error == 0)
        self->refinement.settings.max_error = lp_max_error_of(self->matches->head);
    latchpipe_status status = list_frames(self, error);
    if (!status)
        status = read_views(self, error);
    if (!status)
        status = read_pairs(self, error);
    if (!status)
        status = lp_refine(&self->refinement, error);
    for (int i = 0; i < self->file_count; i++)
        status = lp_block_reader_confirm(&self->files[i]->blocks, status, error);
    return lp_block_reader_confirm(&self->matches->blocks, status, error);
}

void lp_use_refined_points(const lp_refined_files *self, int file, latchpipe_frame *frame) {
    ptrdiff_t view = find_view(self, (lp_frame_key){file, frame->index});
    frame->descriptors = frame->colours = NULL;
    if (view < 0)
        return;
    frame->keypoints = self->refinement.results[view].points;
    frame->count = self->refinement.results[view].count;
}

void lp_use_refined_matches(const lp_refined_files *self, int64_t position, latchpipe_pair *pair) {
    const lp_view_pair *refined = &self->refinement.pairs[position];
    pair->matches = refined->matches;
    pair->count = refined->count;
    pair->geometry = &refined->geometry;
}

void lp_refined_files_free(lp_refined_files *self) {
    lp_refinement_free(&self->refinement);
    lp_aligner_pool_free(&self->aligners);
    free(self->refinement.views);
    free(self->refinement.pairs);
    free(self->keys);
    free(self->frames);
}
