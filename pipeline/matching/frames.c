#include "pipeline/matching/frames.h"

#include "common/errors.h"
#include "io/format/feature_file.h"
#include "pipeline/extractor/cpu_dispatch.h"
#include "pipeline/matching/matcher.h"

#include <inttypes.h>
#include <latchpipe/names.h>
#include <libavutil/common.h>
#include <stdlib.h>

enum {
    FRAMES_AT_A_TIME = 32,
    /* Centres for a user's arrangement are learned from this many descriptors, of about this many frames. */
    SAMPLE_ROWS = 1 << 16,
    SAMPLE_FRAMES = 256,
};

typedef struct reading {
    lp_job_frames *frames;
    lp_signer signer;
} reading;

int lp_file_at(const lp_job_frames *frames, int64_t position) {
    int low = 0;
    for (int high = frames->labels.file_count - 1; low < high;) {
        int middle = low + (high - low) / 2;
        if (frames->labels.starts[middle + 1] <= position)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static latchpipe_status read_at(const lp_job_frames *frames, int64_t position, latchpipe_frame *frame,
                                latchpipe_error *error) {
    int file = lp_file_at(frames, position);
    return lp_file_read_unconfirmed(frames->files[file], position - frames->labels.starts[file], frame,
                                    error);
}

static latchpipe_status check_alike(const latchpipe_file_info *a, const latchpipe_file_info *b,
                                    latchpipe_error *error) {
    if (a->header.bits != b->header.bits)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s has descriptors of %d bits, but %s of %d",
                              a->path, a->header.bits, b->path, b->header.bits);
    /* Versions of the algorithm may differ: they find other keypoints, and describe them comparably. */
    if (a->header.arrangement != b->header.arrangement)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s and %s were made with different arrangements, so they cannot be matched",
                              a->path, b->path);
    return LATCHPIPE_OK;
}

static latchpipe_status list_files(lp_job_frames *frames, latchpipe_error *error) {
    const latchpipe_match_job *job = frames->job;
    if (job->files && (job->file || job->other || job->file_count < 1))
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_ARGUMENT,
            "a collection has one or more files, and takes the place of `file` and `other`");
    const latchpipe_file *const *files =
        job->files ? job->files : (const latchpipe_file *[]){job->file, job->other};
    size_t count = job->files ? (size_t)job->file_count : 1 + (job->other != NULL);
    lp_frame_labels *labels = &frames->labels;
    frames->files = calloc(count, sizeof(latchpipe_file *));
    labels->paths = calloc(count, sizeof *labels->paths);
    labels->starts = calloc(count + 1, sizeof *labels->starts);
    if (!frames->files || !labels->paths || !labels->starts)
        return lp_out_of_memory(error);
    for (size_t i = 0; i < count; i++) {
        const latchpipe_file *file = frames->files[i] = files[i];
        LP_REQUIRE(file);
        latchpipe_status status = check_alike(&files[0]->info, &file->info, error);
        if (status)
            return status;
        labels->paths[i] = file->info.path;
        labels->starts[i + 1] = labels->starts[i] + file->info.totals.frames;
    }
    labels->file_count = (int)count;
    labels->between = job->other;
    frames->bits = files[0]->info.header.bits;
    frames->sides[0] = frames->sides[1] = (lp_range){0, labels->starts[count]};
    if (labels->between)
        frames->sides[0].end = frames->sides[1].first = labels->starts[1];
    return LATCHPIPE_OK;
}

static latchpipe_status learn_centres(const lp_job_frames *frames, lp_centres *centres,
                                      latchpipe_error *error) {
    const size_t row_size = (size_t)frames->bits / 8;
    uint8_t *rows = malloc(SAMPLE_ROWS * row_size);
    if (!rows)
        return lp_out_of_memory(error);
    int64_t total = frames->sides[1].end, frame_count = FFMIN(total, SAMPLE_FRAMES);
    int count = 0;
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = 0; !status && i < frame_count; i++) {
        latchpipe_frame frame;
        status = read_at(frames, i * total / frame_count, &frame, error);
        int64_t taken = status ? 0 : FFMIN(frame.count, SAMPLE_ROWS / frame_count);
        for (int64_t k = 0; k < taken; k++)
            memcpy(rows + count++ * row_size, frame.descriptors + k * frame.count / taken * row_size,
                   row_size);
    }
    lp_best_cpu_functions()->learn_centres((lp_descriptor_set){rows, count}, frames->bits, centres);
    free(rows);
    return status;
}

/* The built-in centres mean nothing among the bits of another arrangement, so then the job learns its own. */
static latchpipe_status prepare_signer(const lp_job_frames *frames, lp_signer *signer,
                                       latchpipe_error *error) {
    lp_centres centres = lp_builtin_centres;
    bool builtin = frames->files[0]->info.header.arrangement == lp_builtin_centres_arrangement;
    latchpipe_status status = builtin ? LATCHPIPE_OK : learn_centres(frames, &centres, error);
    lp_signer_init(signer, &centres, frames->bits);
    return status;
}

static latchpipe_status choose_camera(lp_job_frames *frames, int64_t position, const latchpipe_frame *frame,
                                      latchpipe_error *error) {
    const latchpipe_match_job *job = frames->job;
    latchpipe_camera *camera = &frames->cameras[position];
    latchpipe_status status = LATCHPIPE_OK;
    if (frame->count && (frame->width < 1 || frame->height < 1))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: frame %" PRId64 " has no size, so it cannot be verified",
                              frames->labels.paths[lp_file_at(frames, position)], frame->index);
    if (job->cameras)
        *camera = job->cameras[position];
    else
        status = latchpipe_choose_camera(job->camera_options, frame, camera, error);
    /* No lens without a fisheye's distortion sees 170 degrees. A frame's own metadata is then not believed.
     */
    if (!status && camera->lens == LATCHPIPE_LENS_PERSPECTIVE && camera->fx > 0 &&
        camera->fx < frame->width / 23.0) {
        const latchpipe_camera_options *options = job->camera_options;
        if (job->cameras || (options && (options->focal_length > 0 || options->params)))
            return latchpipe_fail(
                error, LATCHPIPE_ERROR_ARGUMENT,
                "a focal length of %g is too short for a frame %d wide; give it in pixels, not millimetres",
                camera->fx, frame->width);
        *camera = (latchpipe_camera){0};
    }
    frames->views[position].camera = camera->fx != 0 ? camera : NULL;
    return status ? status : lp_check_camera(camera, error);
}

static latchpipe_status read_part(void *context, int rank, lp_range part, latchpipe_error *error) {
    (void)rank;
    reading *all = context;
    lp_job_frames *frames = all->frames;
    lp_sign_function *sign = lp_best_cpu_functions()->sign;
    for (int64_t i = part.first; i < part.end; i++) {
        latchpipe_frame frame;
        latchpipe_status status = read_at(frames, i, &frame, error);
        if (status)
            return status;
        frames->labels.frames[i] = (lp_frame_label){frame.index, frame.name};
        frames->sets[i] = (lp_descriptor_set){frame.descriptors, frame.count};
        frames->views[i] = (lp_frame_view){frame.keypoints, frame.width, .height = frame.height};
        status = frames->cameras ? choose_camera(frames, i, &frame, error) : LATCHPIPE_OK;
        if (status)
            return status;
        if (frames->signatures)
            sign(&all->signer, &frame, &frames->signatures[i]);
    }
    return LATCHPIPE_OK;
}

latchpipe_status lp_job_frames_open(lp_job_frames *frames, const latchpipe_match_job *job,
                                    latchpipe_error *error) {
    *frames = (lp_job_frames){.job = job};
    latchpipe_status status = list_files(frames, error);
    if (status)
        return status;
    const lp_range whole = {0, frames->sides[1].end};
    size_t room = (size_t)whole.end + 1;
    bool signing = job->similar && job->pairing != LATCHPIPE_PAIRING_EXHAUSTIVE;
    frames->labels.frames = calloc(room, sizeof *frames->labels.frames);
    frames->sets = calloc(room, sizeof *frames->sets);
    frames->views = calloc(room, sizeof *frames->views);
    frames->cameras = job->verify ? calloc(room, sizeof *frames->cameras) : NULL;
    frames->signatures =
        signing ? aligned_alloc(LP_SEARCH_ALIGNMENT, room * sizeof *frames->signatures) : NULL;
    if (!frames->labels.frames || !frames->sets || !frames->views || (job->verify && !frames->cameras) ||
        (signing && !frames->signatures))
        return lp_out_of_memory(error);
    reading all = {.frames = frames};
    if (signing)
        status = prepare_signer(frames, &all.signer, error);
    if (!status)
        status = lp_for_each_range(job, whole, FRAMES_AT_A_TIME, read_part, &all, error);
    return lp_job_frames_confirm(frames, status, error);
}

lp_range lp_window_in_file(const lp_job_frames *frames, int file, int64_t middle) {
    const int64_t *bounds = &frames->labels.starts[file];
    return (lp_range){av_clip64(middle - frames->job->window, bounds[0], bounds[1]),
                      av_clip64(middle + frames->job->window + 1, bounds[0], bounds[1])};
}

lp_range lp_neighbours_of(const lp_job_frames *frames, int64_t position) {
    const latchpipe_match_job *job = frames->job;
    if (job->pairing == LATCHPIPE_PAIRING_EXHAUSTIVE)
        return frames->sides[1];
    if (!lp_has_window(job))
        return (lp_range){position, position + 1};
    int file = frames->labels.between ? 1 : lp_file_at(frames, position);
    return lp_window_in_file(frames, file, frames->sides[1].first + position);
}

latchpipe_status lp_job_frames_confirm(const lp_job_frames *frames, latchpipe_status status,
                                       latchpipe_error *error) {
    for (int i = 0; i < frames->labels.file_count; i++)
        status = lp_block_reader_confirm(&frames->files[i]->blocks, status, error);
    return status;
}

void lp_job_frames_close(lp_job_frames *frames) {
    free((void *)frames->files);
    free(frames->labels.frames);
    free((void *)frames->labels.paths);
    free(frames->labels.starts);
    free(frames->sets);
    free(frames->views);
    free(frames->cameras);
    free(frames->signatures);
}
