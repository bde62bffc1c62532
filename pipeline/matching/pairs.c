#include "pipeline/matching/pairs.h"

#include "common/errors.h"
#include "io/lists/lines.h"
#include "pipeline/matching/similar.h"

#include <inttypes.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <math.h>
#include <stdlib.h>

enum { MAX_PAIR_LIST_BYTES = 1 << 30 };

/* Verifying a pair that overlaps costs a core as much as this many comparisons for each keypoint. */
enum { VERIFICATION_COMPARISONS = 2000 };

static latchpipe_status add_listed(lp_pair_iterator *pairing, const char *path, latchpipe_error *error) {
    char *text = NULL;
    latchpipe_status status = lp_text_read(path, MAX_PAIR_LIST_BYTES, &text, error);
    if (!status)
        status = lp_pair_list_parse(text, path, &pairing->frames->labels, &pairing->list, error);
    av_free(text);
    return status;
}

static latchpipe_status find_position(const lp_frame_labels *labels, int64_t file, int64_t index,
                                      int64_t *position, latchpipe_error *error) {
    if (file < 0 || file >= labels->file_count)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a pair names file %" PRId64 ", but the last is %d", file,
                              labels->file_count - 1);
    *position = lp_find_frame_index(labels, (int)file, index);
    if (*position < 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: has no frame %" PRId64 ", which a pair names", labels->paths[file], index);
    return LATCHPIPE_OK;
}

static latchpipe_status add_given(lp_pair_iterator *pairing, latchpipe_frame_pair pair,
                                  latchpipe_error *error) {
    const lp_frame_labels *labels = &pairing->frames->labels;
    if (labels->between && pair.first_file == 0 && pair.second_file == 0)
        pair.second_file = 1;
    int64_t first = 0, second = 0;
    latchpipe_status status = find_position(labels, pair.first_file, pair.first_frame, &first, error);
    if (!status)
        status = find_position(labels, pair.second_file, pair.second_frame, &second, error);
    if (!status && labels->between && pair.first_file == pair.second_file)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "pairs within one of two files need a collection");
    return status ? status : lp_pair_list_add(&pairing->list, first, second, error);
}

static latchpipe_status add_similar(lp_pair_iterator *pairing, latchpipe_error *note,
                                    latchpipe_error *error) {
    int64_t *rows = NULL, width = pairing->frames->job->similar;
    latchpipe_status status = lp_find_similar(pairing->frames, &rows, note, error);
    for (int64_t i = 0; !status && i < pairing->frames->sides[0].end * width; i++)
        if (rows[i] != LP_NO_FRAME)
            status = lp_pair_list_add(&pairing->list, i / width, rows[i], error);
    free(rows);
    return status;
}

static lp_range later_neighbours(const lp_job_frames *frames, int64_t position) {
    lp_range all = lp_neighbours_of(frames, position);
    return (lp_range){FFMAX(all.first, position + 1), all.end};
}

static void drop_neighbours(lp_pair_iterator *pairing) {
    lp_pair_list *list = &pairing->list;
    int kept = 0;
    for (int i = 0; i < list->count; i++) {
        const int64_t *positions = list->pairs[i].positions;
        const lp_range neighbours = later_neighbours(pairing->frames, positions[0]);
        if (positions[1] < neighbours.first || positions[1] >= neighbours.end)
            list->pairs[kept++] = list->pairs[i];
    }
    list->count = kept;
}

static double mean_keypoints(const lp_job_frames *frames, lp_range side) {
    int64_t total = 0;
    for (int64_t i = side.first; i < side.end; i++)
        total += frames->sets[i].count;
    return (double)total / (double)FFMAX(1, side.end - side.first);
}

latchpipe_status lp_pair_iterator_open(lp_pair_iterator *pairing, const lp_job_frames *frames,
                                       latchpipe_error *note, latchpipe_error *error) {
    const latchpipe_match_job *job = frames->job;
    *pairing = (lp_pair_iterator){.frames = frames, .first = -1};
    latchpipe_status status = lp_has_list(job) ? add_listed(pairing, job->pairs_path, error) : LATCHPIPE_OK;
    for (int i = 0; !status && i < job->pair_count; i++)
        status = add_given(pairing, job->pairs[i], error);
    if (!status && frames->signatures)
        status = add_similar(pairing, note, error);
    if (status)
        return status;
    drop_neighbours(pairing);
    lp_pair_list_sort(&pairing->list);
    pairing->pair_count = pairing->list.count;
    for (int64_t i = 0; i < frames->sides[0].end; i++) {
        const lp_range neighbours = later_neighbours(frames, i);
        pairing->pair_count += neighbours.end - neighbours.first;
    }
    double search = fmax(1, mean_keypoints(frames, frames->sides[1]));
    double for_each_row = search + (job->verify ? VERIFICATION_COMPARISONS : 0);
    pairing->search_share = search / for_each_row;
    pairing->comparisons =
        (double)pairing->pair_count * mean_keypoints(frames, frames->sides[0]) * for_each_row;
    return LATCHPIPE_OK;
}

/* The next pair, of which there must be one. Returns whether it is from the list. */
static bool peek(lp_pair_iterator *pairing, lp_position_pair *pair) {
    lp_range *neighbours = &pairing->neighbours;
    while (neighbours->first == neighbours->end && pairing->first + 1 < pairing->frames->sides[0].end)
        *neighbours = later_neighbours(pairing->frames, ++pairing->first);
    *pair = (lp_position_pair){{pairing->first, neighbours->first}};
    if (pairing->next_listed == pairing->list.count)
        return false;
    const lp_position_pair *listed = &pairing->list.pairs[pairing->next_listed];
    if (neighbours->first < neighbours->end && lp_compare_position_pairs(pair, listed) < 0)
        return false;
    *pair = *listed;
    return true;
}

int lp_pair_iterator_take(lp_pair_iterator *pairing, double comparisons,
                          lp_match_task tasks[LP_MAX_BATCH_TASKS]) {
    const lp_job_frames *frames = pairing->frames;
    int count = 0;
    for (int rows = 0;
         pairing->taken < pairing->pair_count && count < LP_MAX_BATCH_TASKS && comparisons > 0;) {
        lp_position_pair pair;
        bool listed = peek(pairing, &pair);
        int64_t first = pair.positions[0], second = pair.positions[1];
        rows += frames->sets[first].count;
        if (rows > LP_MAX_BATCH_ROWS)
            break;
        comparisons -= (double)frames->sets[first].count * frames->sets[second].count;
        tasks[count++] = (lp_match_task){.sets = {frames->sets[first], frames->sets[second]},
                                         .numbers = {first, second},
                                         .views = {frames->views[first], frames->views[second]}};
        pairing->taken++;
        pairing->next_listed += listed;
        pairing->neighbours.first += !listed;
    }
    return count;
}

void lp_pair_iterator_close(lp_pair_iterator *pairing) {
    av_free(pairing->list.pairs);
}
