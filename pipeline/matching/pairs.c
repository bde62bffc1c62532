#include "pipeline/matching/pairs.h"

#include "common/errors.h"
#include "io/lists/lines.h"

#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <stdlib.h>

enum { MAX_PAIR_LIST_BYTES = 1 << 30 };

static latchpipe_status read_frames(lp_pair_iterator *pairing, const latchpipe_match_job *job,
                                    const latchpipe_file *file, int64_t start, latchpipe_error *error) {
    for (int64_t i = 0; i < latchpipe_file_get_info(file)->totals.frames; i++) {
        if (job->should_stop && job->should_stop(job->user))
            return lp_stopped(error);
        latchpipe_frame frame;
        latchpipe_status status = latchpipe_file_read(file, i, &frame, error);
        if (status)
            return status;
        pairing->labels[start + i] = (lp_frame_label){frame.index, frame.name};
        pairing->sets[start + i] = (lp_descriptor_set){frame.descriptors, frame.count};
    }
    return LATCHPIPE_OK;
}

static latchpipe_status read_list(lp_pair_iterator *pairing, const char *path, latchpipe_error *error) {
    const lp_frame_labels sides[] = {{pairing->labels, pairing->frame_counts[0]},
                                     {pairing->labels + pairing->second_start, pairing->frame_counts[1]}};
    char *text = NULL;
    latchpipe_status status = lp_text_read(path, MAX_PAIR_LIST_BYTES, &text, error);
    if (!status)
        status = lp_pair_list_parse(text, path, sides, &pairing->list, error);
    av_free(text);
    pairing->pair_count = pairing->list.count;
    return status;
}

/* A frame's partners in a window are those from here... */
static int64_t first_partner(const lp_pair_iterator *pairing, int64_t position) {
    return pairing->second_start ? FFMAX(0, position - pairing->window) : position + 1;
}

/* ...to just before here. */
static int64_t end_of_partners(const lp_pair_iterator *pairing, int64_t position) {
    return FFMIN(pairing->frame_counts[1], position + pairing->window + 1);
}

static double mean_keypoints(const latchpipe_file *file) {
    const latchpipe_totals *totals = &latchpipe_file_get_info(file)->totals;
    return (double)totals->keypoints / (double)FFMAX(1, totals->frames);
}

latchpipe_status lp_pair_iterator_open(lp_pair_iterator *pairing, const latchpipe_match_job *job,
                                       latchpipe_error *error) {
    const latchpipe_file *second = job->other ? job->other : job->file;
    int64_t first_count = latchpipe_file_get_info(job->file)->totals.frames;
    int64_t second_count = latchpipe_file_get_info(second)->totals.frames;
    *pairing = (lp_pair_iterator){
        .frame_counts = {first_count, second_count},
        .second_start = job->other ? first_count : 0,
        .window = job->pairing == LATCHPIPE_PAIRING_WINDOW ? job->window : first_count + second_count};
    size_t places = (size_t)(pairing->second_start + second_count) + 1;
    pairing->labels = calloc(places, sizeof *pairing->labels);
    pairing->sets = calloc(places, sizeof *pairing->sets);
    if (!pairing->labels || !pairing->sets)
        return lp_out_of_memory(error);
    latchpipe_status status = read_frames(pairing, job, job->file, 0, error);
    if (!status && job->other)
        status = read_frames(pairing, job, job->other, first_count, error);
    if (!status && job->pairing == LATCHPIPE_PAIRING_LISTED)
        status = read_list(pairing, job->pairs_path, error);
    else
        for (int64_t i = 0; i < first_count; i++)
            pairing->pair_count += FFMAX(0, end_of_partners(pairing, i) - first_partner(pairing, i));
    pairing->next.positions[1] = first_partner(pairing, 0);
    pairing->comparisons = (double)pairing->pair_count * mean_keypoints(job->file) * mean_keypoints(second);
    return status;
}

/* The next pair, of which there must be one. */
static const int64_t *peek(lp_pair_iterator *pairing) {
    if (pairing->list.pairs)
        return pairing->list.pairs[pairing->taken].positions;
    int64_t *next = pairing->next.positions;
    while (next[1] >= end_of_partners(pairing, next[0]))
        next[1] = first_partner(pairing, ++next[0]);
    return next;
}

int lp_pair_iterator_take(lp_pair_iterator *pairing, double comparisons,
                          lp_match_task tasks[LP_MAX_BATCH_TASKS]) {
    int count = 0;
    for (int rows = 0;
         pairing->taken < pairing->pair_count && count < LP_MAX_BATCH_TASKS && comparisons > 0;) {
        const int64_t *positions = peek(pairing);
        int64_t second = pairing->second_start + positions[1];
        lp_match_task task = {.sets = {pairing->sets[positions[0]], pairing->sets[second]},
                              .numbers = {positions[0], second}};
        rows += task.sets[0].count;
        if (rows > LP_MAX_BATCH_ROWS)
            break;
        comparisons -= (double)task.sets[0].count * task.sets[1].count;
        tasks[count++] = task;
        pairing->taken++;
        pairing->next.positions[1]++;
    }
    return count;
}

void lp_pair_iterator_close(lp_pair_iterator *pairing) {
    free(pairing->labels);
    free(pairing->sets);
    av_free(pairing->list.pairs);
}
