#include "pipeline/job/keyframes.h"

#include "match/path_length.h"
#include "pipeline/extractor/cpu_dispatch.h"
#include "pipeline/job/keyframe_choice.h"

#include <errno.h>
#include <latchpipe/job.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SPANS_PER_KEYFRAME = 2, LEAST_SPANS = 512 };
static const double DAMAGED_MERIT = 1e-9; /* a factor by which any sound frame is better than a damaged one */

/* A candidate's note: itself, and the state at the end of its span. */
typedef struct note {
    lp_candidate best;
    int64_t next_index;
    lp_odometer odometer;
} note;

struct lp_keyframes {
    int wanted, bits;
    lp_search_function *search;
    void *workspace;
    latchpipe_writer *spool;  /* the partial file, in which the candidates wait */
    char temporary[PATH_MAX]; /* the spool's name, if the output is not a file */
    lp_candidate *candidates; /* one for each of the spool's records */
    int count;

    note state;
    int64_t span_frames;
    double span_start;
    latchpipe_frame best; /* of the span; its arrays are in `copy` */
    uint8_t *copy;
    unsigned copy_capacity;
};

static latchpipe_status add_candidate(lp_keyframes *self, latchpipe_error *error) {
    const uint8_t *best = (const uint8_t *)&self->state.best;
    return av_dynarray2_add((void **)&self->candidates, &self->count, sizeof(lp_candidate), best)
               ? LATCHPIPE_OK
               : lp_out_of_memory(error);
}

static latchpipe_status read_note(lp_keyframes *self, const latchpipe_file *spool, int64_t position,
                                  latchpipe_error *error) {
    latchpipe_frame frame;
    lp_bytes bytes = {0};
    latchpipe_status status = lp_file_read_noted(spool, position, &frame, &bytes, error);
    const note *found = (const note *)bytes.data;
    if (status)
        return status;
    if (bytes.size != sizeof *found || (uint32_t)found->odometer.anchor.count > LP_LANDMARKS ||
        (uint32_t)found->odometer.last.count > LP_LANDMARKS)
        return lp_block_reader_malformed(&spool->blocks, position, error);
    self->state = *found;
    return add_candidate(self, error);
}

static latchpipe_status resume_from_spool(lp_keyframes *self, latchpipe_error *error) {
    latchpipe_file *spool = NULL;
    latchpipe_status status = lp_file_open_written(self->spool, &spool, error);
    for (int64_t i = 0; !status && i < spool->blocks.count; i++)
        status = read_note(self, spool, i, error);
    latchpipe_file_close(spool);
    return status;
}

static latchpipe_status name_temporary(lp_keyframes *self, latchpipe_error *error) {
    const char *folder = getenv("TMPDIR");
    folder = folder && *folder ? folder : P_tmpdir;
    (void)snprintf(self->temporary, sizeof self->temporary, "%s/latchpipe-XXXXXX", folder);
    int fd = mkstemp(self->temporary);
    if (fd < 0) {
        *self->temporary = 0;
        return lp_cannot_write(folder, errno, error);
    }
    close(fd);
    return LATCHPIPE_OK;
}

latchpipe_status lp_keyframes_open(int wanted, const latchpipe_destination *destination,
                                   const latchpipe_header *header, const lp_writer_options *options,
                                   lp_keyframes **result, latchpipe_error *error) {
    lp_keyframes *self = *result = calloc(1, sizeof *self);
    if (self)
        self->workspace = aligned_alloc(LP_SEARCH_ALIGNMENT, lp_search_workspace_size(LP_LANDMARKS));
    if (!self || !self->workspace)
        return lp_out_of_memory(error);
    self->wanted = wanted;
    self->bits = header->bits;
    self->search = lp_best_cpu_functions()->search;
    latchpipe_destination spool = *destination;
    latchpipe_status status = LATCHPIPE_OK;
    if (lp_atomic_output_is_direct(destination->path)) {
        status = name_temporary(self, error);
        spool = (latchpipe_destination){.path = self->temporary};
    }
    if (!status)
        status = lp_writer_open(&spool, header, options, &self->spool, error);
    return !status && self->spool->next_index > 0 ? resume_from_spool(self, error) : status;
}

int64_t lp_keyframes_next_index(const lp_keyframes *self) {
    return self->state.next_index;
}

static latchpipe_status keep_as_best(lp_keyframes *self, const latchpipe_frame *frame,
                                     latchpipe_error *error) {
    size_t keypoints_size = frame->count * sizeof *frame->keypoints;
    size_t descriptors_size = (size_t)frame->count * self->bits / 8;
    size_t colours_size = frame->colours ? (size_t)frame->count * LP_COLOUR_BYTES : 0;
    size_t name_size = frame->name ? strlen(frame->name) + 1 : 0;
    size_t ids_size = frame->track_ids ? frame->count * sizeof *frame->track_ids : 0;
    av_fast_malloc(&self->copy, &self->copy_capacity,
                   keypoints_size + ids_size + descriptors_size + colours_size + name_size + 1);
    if (!self->copy)
        return lp_out_of_memory(error);
    uint8_t *descriptors = self->copy + keypoints_size + ids_size, *colours = descriptors + descriptors_size;
    self->best = *frame;
    if (frame->count) {
        self->best.keypoints = memcpy(self->copy, frame->keypoints, keypoints_size);
        self->best.descriptors = memcpy(descriptors, frame->descriptors, descriptors_size);
    }
    if (frame->track_ids)
        self->best.track_ids = memcpy(self->copy + keypoints_size, frame->track_ids, ids_size);
    if (frame->colours)
        self->best.colours = memcpy(colours, frame->colours, colours_size);
    if (frame->name)
        self->best.name = memcpy(colours + colours_size, frame->name, name_size);
    return LATCHPIPE_OK;
}

static latchpipe_status end_span(lp_keyframes *self, latchpipe_error *error) {
    self->span_frames = 0;
    const lp_bytes state = {(const uint8_t *)&self->state, sizeof self->state};
    latchpipe_status status = lp_writer_add_noted(self->spool, &self->best, state, error);
    return status ? status : add_candidate(self, error);
}

/* A span is a small share both of the frames and of the path so far. */
static bool is_span_complete(const lp_keyframes *self) {
    const lp_odometer *odometer = &self->state.odometer;
    int64_t spans = FFMAX(LEAST_SPANS, (int64_t)SPANS_PER_KEYFRAME * self->wanted);
    double longest = (odometer->position + LP_LEAST_PATH) / (double)spans;
    if (self->wanted == LATCHPIPE_KEYFRAMES_AUTO)
        longest = fmin(longest, LP_AUTOMATIC_STEP / SPANS_PER_KEYFRAME);
    return self->span_frames >= odometer->frames / spans || odometer->position - self->span_start > longest;
}

latchpipe_status lp_keyframes_add(lp_keyframes *self, const latchpipe_frame *frame, latchpipe_error *error) {
    lp_odometer *odometer = &self->state.odometer;
    if (self->span_frames++ == 0)
        self->span_start = odometer->position;
    lp_odometer_advance(odometer, frame, self->bits, self->search, self->workspace);
    self->state.next_index = frame->index + 1;
    double merit = (frame->sharpness + 1e-6) * (frame->damaged ? DAMAGED_MERIT : 1);
    if (self->span_frames == 1 || merit > self->state.best.merit) {
        self->state.best = (lp_candidate){odometer->position, odometer->frames, merit};
        latchpipe_status status = keep_as_best(self, frame, error);
        if (status)
            return status;
    }
    return is_span_complete(self) ? end_span(self, error) : LATCHPIPE_OK;
}

latchpipe_status lp_keyframes_note_loss(lp_keyframes *self, latchpipe_error *error) {
    return latchpipe_writer_mark_lost_frames(self->spool, error);
}

static latchpipe_status copy_chosen(const lp_keyframes *self, const int *chosen, int count,
                                    latchpipe_writer *writer, latchpipe_error *error) {
    latchpipe_file *spool = NULL;
    latchpipe_status status = lp_file_open_written(self->spool, &spool, error);
    for (int i = 0; !status && i < count; i++) {
        latchpipe_frame frame;
        status = latchpipe_file_read(spool, chosen[i], &frame, error);
        if (!status)
            status = latchpipe_writer_add(writer, &frame, error);
    }
    if (!status)
        status = latchpipe_file_check_unchanged(spool, error);
    latchpipe_file_close(spool);
    return status;
}

latchpipe_status lp_keyframes_write(lp_keyframes *self, latchpipe_writer *writer, latchpipe_error *error) {
    latchpipe_status status = self->span_frames ? end_span(self, error) : LATCHPIPE_OK;
    if (status || self->count == 0)
        return status;
    writer->blocks.flags = self->spool->blocks.flags;
    const lp_odometer *odometer = &self->state.odometer;
    bool far_apart = 2 * odometer->guesses > odometer->frames; /* too far for the path to be measured */
    int wanted = self->wanted == LATCHPIPE_KEYFRAMES_AUTO && far_apart ? self->count : self->wanted;
    int *chosen = calloc((size_t)self->count, sizeof *chosen);
    if (!chosen)
        return lp_out_of_memory(error);
    int count = lp_choose_keyframes(self->candidates, self->count, wanted, chosen);
    status = copy_chosen(self, chosen, count, writer, error);
    free(chosen);
    return status;
}

void lp_keyframes_close(lp_keyframes *self, bool finished) {
    if (!self)
        return;
    if (self->spool && (finished || *self->temporary))
        self->spool->keep_partial = false;
    latchpipe_writer_close(self->spool);
    if (*self->temporary)
        (void)unlink(self->temporary);
    av_free(self->candidates);
    av_free(self->copy);
    free(self->workspace);
    free(self);
}
