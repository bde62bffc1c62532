#include "pipeline/job/keyframes.h"

#include "match/path_length.h"
#include "pipeline/extractor/cpu_dispatch.h"

#include <errno.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { SPANS_PER_KEYFRAME = 2, LEAST_SPANS = 512, LEAST_AUTOMATIC = 24 };
static const double AUTOMATIC_STEP = 0.025; /* of the path, between keyframes */
static const double LEAST_PATH = 0.02; /* a shorter one is tremor, and frames are then spread over time */
static const double TIME_AS_SHARE_OF_PATH = 0.02;

typedef struct candidate {
    double position; /* along the camera's path, as the odometer measures it */
    int64_t ordinal; /* how many frames had been seen with it */
    double merit;
} candidate;

/* A candidate's note: itself, and the state at the end of its span. */
typedef struct note {
    candidate best;
    int64_t next_index;
    lp_odometer odometer;
} note;

struct lp_keyframes {
    int wanted, bits;
    lp_search_function *search;
    void *workspace;
    latchpipe_writer *spool;  /* the partial file, in which the candidates wait */
    char temporary[PATH_MAX]; /* the spool's name, if the output is not a file */
    candidate *candidates;    /* one for each of the spool's records */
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
    return av_dynarray2_add((void **)&self->candidates, &self->count, sizeof(candidate), best)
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
        (uint32_t)found->odometer.stray.count > LP_LANDMARKS)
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
    av_fast_malloc(&self->copy, &self->copy_capacity,
                   keypoints_size + descriptors_size + colours_size + name_size + 1);
    if (!self->copy)
        return lp_out_of_memory(error);
    uint8_t *descriptors = self->copy + keypoints_size, *colours = descriptors + descriptors_size;
    self->best = *frame;
    if (frame->count) {
        self->best.keypoints = memcpy(self->copy, frame->keypoints, keypoints_size);
        self->best.descriptors = memcpy(descriptors, frame->descriptors, descriptors_size);
    }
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

latchpipe_status lp_keyframes_add(lp_keyframes *self, const latchpipe_frame *frame, latchpipe_error *error) {
    lp_odometer *odometer = &self->state.odometer;
    if (self->span_frames++ == 0)
        self->span_start = odometer->position;
    lp_odometer_advance(odometer, frame, self->bits, self->search, self->workspace);
    self->state.next_index = frame->index + 1;
    /* Any sound frame is better than a damaged one. */
    double merit = frame->damaged ? -1 / (1.0 + frame->sharpness) : frame->sharpness;
    if (self->span_frames == 1 || merit > self->state.best.merit) {
        self->state.best = (candidate){odometer->position, odometer->frames, merit};
        latchpipe_status status = keep_as_best(self, frame, error);
        if (status)
            return status;
    }
    int64_t spans = FFMAX(LEAST_SPANS, (int64_t)SPANS_PER_KEYFRAME * self->wanted);
    bool is_long = self->span_frames >= odometer->frames / spans;
    bool is_far = (odometer->position - self->span_start) * (double)spans > odometer->position + LEAST_PATH;
    return is_long || is_far ? end_span(self, error) : LATCHPIPE_OK;
}

latchpipe_status lp_keyframes_note_loss(lp_keyframes *self, latchpipe_error *error) {
    return latchpipe_writer_mark_lost_frames(self->spool, error);
}

/* Motion that the camera later reverses does not count as path, and time counts a little. */
static void make_positions_rise(candidate *candidates, int64_t count) {
    for (int64_t i = count - 2; i >= 0; i--)
        candidates[i].position = fmin(candidates[i].position, candidates[i + 1].position);
    const candidate last = candidates[count - 1];
    double path_per_frame = TIME_AS_SHARE_OF_PATH * last.position / (double)last.ordinal;
    for (int64_t i = 0; i < count; i++) {
        double time = (double)candidates[i].ordinal;
        candidates[i].position =
            last.position < LEAST_PATH ? time : candidates[i].position + path_per_frame * time;
    }
}

/* What is left of the path. */
typedef struct remainder_of_path {
    const candidate *first, *last;
    double start;
} remainder_of_path;

/* Takes the first of `stretches` equal stretches, and returns its best candidate. It has at least one, and
 * leaves one for each of the others. */
static const candidate *take_stretch(remainder_of_path *rest, int64_t stretches) {
    double end = rest->start + (rest->last->position - rest->start) / (double)stretches;
    const candidate *best = rest->first++;
    rest->start = fmax(end, best->position);
    for (; rest->last - rest->first >= stretches - 1 && (stretches == 1 || rest->first->position < end);
         rest->first++)
        if (rest->first->merit > best->merit)
            best = rest->first;
    return best;
}

latchpipe_status lp_keyframes_write(lp_keyframes *self, latchpipe_writer *writer, latchpipe_error *error) {
    latchpipe_status status = self->span_frames ? end_span(self, error) : LATCHPIPE_OK;
    if (status || self->count == 0)
        return status;
    writer->blocks.flags = self->spool->blocks.flags;
    candidate *candidates = self->candidates;
    int wanted = self->wanted;
    if (wanted == LATCHPIPE_KEYFRAMES_AUTO)
        wanted = (int)fmax(LEAST_AUTOMATIC, candidates[self->count - 1].position / AUTOMATIC_STEP);
    make_positions_rise(candidates, self->count);
    remainder_of_path rest = {candidates, candidates + self->count - 1, candidates->position};
    latchpipe_file *spool = NULL;
    status = lp_file_open_written(self->spool, &spool, error);
    for (int left = FFMIN(wanted, self->count); !status && left > 0; left--) {
        latchpipe_frame frame;
        status = latchpipe_file_read(spool, take_stretch(&rest, left) - candidates, &frame, error);
        if (!status)
            status = latchpipe_writer_add(writer, &frame, error);
    }
    if (!status)
        status = latchpipe_file_check_unchanged(spool, error);
    latchpipe_file_close(spool);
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
