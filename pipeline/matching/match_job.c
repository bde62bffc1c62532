/* Matches the frames of feature files into a match file.
 *
 * Each worker has a matcher. It takes a batch of pairs, matches it, waits until the batches before it are
 * written, and writes its own. A GPU gets two workers, so that it computes while one of them writes. */
#include "common/errors.h"
#include "common/threads.h"
#include "io/format/feature_file.h"
#include "io/format/match_file.h"
#include "pipeline/matching/matcher.h"
#include "pipeline/matching/pairs.h"
#include "pipeline/matching/similar.h"

#include <libavutil/common.h>
#include <stdlib.h>

enum { GPU_WORKERS = 2 };
static const double CPU_BATCH_COMPARISONS = 2e7; /* about a hundredth of a second */
static const double GPU_BATCH_COMPARISONS = 4e10;

typedef struct worker {
    latchpipe_matcher *matcher;
    lp_match_task tasks[LP_MAX_BATCH_TASKS];
} worker;

typedef struct shared {
    const latchpipe_match_job *job;
    lp_job_frames frames;
    worker *workers;
    pthread_mutex_t lock; /* of all that follows */
    pthread_cond_t written;
    lp_pair_iterator pairing;
    lp_match_writer writer;
    int64_t pairs_done;
    latchpipe_status status;
    latchpipe_error error;
} shared;

/* The descriptors are used where they are mapped, so matches count only if the files are still as they were.
 */
static latchpipe_status confirm_inputs(const lp_job_frames *frames, const lp_match_task *tasks, int count,
                                       latchpipe_status status, latchpipe_error *error) {
    int last[2] = {-1, -1};
    for (const lp_match_task *task = tasks; task < tasks + count; task++)
        for (int side = 0; side < 2; side++) {
            int file = lp_file_at(frames, task->numbers[side]);
            if (file != last[0] && file != last[1])
                status = lp_block_reader_confirm(&frames->files[file]->blocks, status, error);
            last[side] = file;
        }
    return status;
}

static latchpipe_frame_pair name_pair(const lp_job_frames *frames, int64_t first, int64_t second) {
    return (latchpipe_frame_pair){frames->labels.frames[first].index, frames->labels.frames[second].index,
                                  lp_file_at(frames, first), lp_file_at(frames, second)};
}

static latchpipe_status write_pair(shared *all, const lp_match_task *task, latchpipe_error *error) {
    const latchpipe_frame_pair names = name_pair(&all->frames, task->numbers[0], task->numbers[1]);
    latchpipe_pair pair = {names.first_frame,
                           names.second_frame,
                           task->count,
                           task->matches,
                           task->geometry,
                           .first_file = (int)names.first_file,
                           .second_file = (int)names.second_file};
    latchpipe_camera cameras[2];
    if (task->views[0].camera || task->views[1].camera) {
        for (int side = 0; side < 2; side++)
            cameras[side] = all->frames.cameras[task->numbers[side]];
        pair.cameras = cameras;
    }
    return lp_match_writer_add(&all->writer, &pair, error);
}

static latchpipe_status write_batch(shared *all, const lp_match_task *tasks, int count,
                                    latchpipe_error *error) {
    const latchpipe_match_job *job = all->job;
    for (int i = 0; i < count; i++, all->pairs_done++) {
        latchpipe_status status = write_pair(all, &tasks[i], error);
        if (status)
            return status;
    }
    if (job->on_progress)
        job->on_progress(job->user, all->pairs_done, all->pairing.pair_count);
    if (job->should_stop && job->should_stop(job->user))
        return lp_stopped(error);
    return LATCHPIPE_OK;
}

static void work(void *argument, int rank) {
    shared *all = argument;
    worker *self = &all->workers[rank];
    pthread_mutex_lock(&all->lock);
    while (!all->status && all->pairing.taken < all->pairing.pair_count) {
        int64_t pairs_before = all->pairing.taken;
        double comparisons =
            self->matcher->gpu ? GPU_BATCH_COMPARISONS : CPU_BATCH_COMPARISONS * all->pairing.search_share;
        int count = lp_pair_iterator_take(&all->pairing, comparisons, self->tasks);
        pthread_mutex_unlock(&all->lock);
        latchpipe_error error;
        latchpipe_status status = (all->job->verify ? lp_matcher_verify : lp_matcher_run)(
            self->matcher, self->tasks, count, &error);
        status = confirm_inputs(&all->frames, self->tasks, count, status, &error);
        pthread_mutex_lock(&all->lock);
        while (!all->status && all->pairs_done != pairs_before)
            pthread_cond_wait(&all->written, &all->lock);
        if (!all->status && status)
            all->error = error;
        if (!all->status)
            all->status = status ? status : write_batch(all, self->tasks, count, &all->error);
        pthread_cond_broadcast(&all->written);
    }
    pthread_mutex_unlock(&all->lock);
}

/* Opens a matcher for each worker, and returns how many workers there are to be. */
static int open_matchers(shared *all, worker *workers, int cores) {
    latchpipe_match_settings settings = all->job->settings;
    if (settings.device == LATCHPIPE_DEVICE_AUTO &&
        all->pairing.comparisons < cores * LP_COMPARISONS_WHILE_CUDA_STARTS)
        settings.device = LATCHPIPE_DEVICE_CPU;
    settings.device_memory /= GPU_WORKERS;
    int count = 1;
    for (int i = 0; i < count && !all->status; i++) {
        all->status = latchpipe_matcher_open(&settings, all->frames.bits, &workers[i].matcher, &all->error);
        bool on_gpu = workers->matcher && workers->matcher->gpu;
        count = on_gpu ? GPU_WORKERS : cores;
        if (!on_gpu)
            settings.device = LATCHPIPE_DEVICE_CPU;
    }
    return count;
}

static void match_all(shared *all, latchpipe_match_summary *summary) {
    int cores = lp_count_cores(all->job->threads);
    worker *workers = all->workers = calloc((size_t)FFMAX(cores, GPU_WORKERS), sizeof *workers);
    if (!workers) {
        all->status = lp_out_of_memory(&all->error);
        return;
    }
    int count = open_matchers(all, workers, cores);
    if (!all->status) {
        lp_run_workers(count, work, all);
        (void)snprintf(summary->device, sizeof summary->device, "%s", lp_matcher_name(workers->matcher));
        if (*workers->matcher->note.message)
            summary->note = workers->matcher->note;
    }
    for (int i = 0; i < count; i++)
        latchpipe_matcher_close(workers[i].matcher);
    free(workers);
}

static latchpipe_status refuse(const char *why, latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "%s", why);
}

static latchpipe_status check_job(const latchpipe_match_job *job, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(job);
    LP_REQUIRE(job->file || job->files);
    if (job->threads < 0 || job->threads > LATCHPIPE_MAX_THREADS)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there can be at most %d threads",
                              LATCHPIPE_MAX_THREADS);
    if (job->similar < 0 || job->similar > LATCHPIPE_MAX_SIMILAR)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a frame can get from 0 to %d similar frames",
                              LATCHPIPE_MAX_SIMILAR);
    if ((unsigned)job->pairing > LATCHPIPE_PAIRING_NONE)
        return refuse("there is no such pairing", error);
    bool adds = job->similar || job->pairs || lp_has_list(job);
    if (lp_has_window(job) && job->window < (job->other || adds ? 0 : 1))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a window of %d frames holds no pair",
                              job->window);
    if ((lp_has_list(job) && !job->pairs_path) || (job->pairing == LATCHPIPE_PAIRING_NONE && !adds))
        return refuse("no list of pairs is named", error);
    if (job->pair_count < 0 || (job->pair_count && !job->pairs))
        return refuse("pair_count must be the number of `pairs`", error);
    if (job->cameras && job->camera_options)
        return refuse("give either the cameras, or a focal length, a model and its parameters", error);
    if (!job->verify && (job->cameras || job->camera_options || job->settings.max_error != 0))
        return refuse("cameras and a largest error are only for verification", error);
    return LATCHPIPE_OK;
}

static latchpipe_status prepare(shared *all, latchpipe_error *note, latchpipe_error *error) {
    const latchpipe_match_job *job = all->job;
    const lp_frame_labels *labels = &all->frames.labels;
    lp_match_rules rules = {0};
    latchpipe_status status = lp_match_rules_of(&job->settings, &rules, error);
    if (!status)
        status = lp_job_frames_open(&all->frames, job, error);
    if (!status)
        status = lp_protect_inputs(
            job->destination.path,
            &(lp_protected_inputs){.lists = {{&job->pairs_path, job->pairs_path != NULL}}}, error);
    all->writer.head = (lp_match_head){.ratio = job->verify ? LP_RATIO_ONE : rules.ratio,
                                       .mutual = job->verify || rules.mutual,
                                       .max_distance = rules.max_distance};
    if (job->verify)
        all->writer.head.flags |=
            LP_MATCHES_VERIFIED | (int32_t)ceil(job->settings.max_error * LP_MAX_ERROR_STEPS)
                                      << LP_MAX_ERROR_SHIFT;
    if (labels->file_count > 1 && !labels->between)
        all->writer.head.flags |= LP_MATCHES_COLLECTION;
    if (!status)
        status = lp_pair_iterator_open(&all->pairing, &all->frames, note, error);
    if (status)
        return status;
    return lp_match_writer_open(&all->writer, &job->destination, all->frames.files, labels->file_count,
                                error);
}

latchpipe_status latchpipe_match_files(const latchpipe_match_job *job, latchpipe_match_summary *summary,
                                       latchpipe_error *error) {
    shared all = {.job = job, .lock = PTHREAD_MUTEX_INITIALIZER, .written = PTHREAD_COND_INITIALIZER};
    latchpipe_match_summary outcome = {0};
    all.status = check_job(job, &all.error);
    if (!all.status)
        all.status = prepare(&all, &outcome.note, &all.error);
    if (!all.status)
        match_all(&all, &outcome);
    if (!all.status)
        all.status = lp_job_frames_confirm(&all.frames, LATCHPIPE_OK, &all.error);
    if (!all.status)
        all.status = lp_block_writer_finish(&all.writer.blocks, &all.error);
    outcome.pairs = all.pairs_done;
    outcome.matches = all.writer.blocks.sums[LP_SUM_MATCHES];
    outcome.verified_pairs =
        all.writer.head.flags & LP_MATCHES_VERIFIED ? all.writer.blocks.offsets.count : 0;
    if (summary)
        *summary = outcome;
    lp_block_writer_close(&all.writer.blocks, false);
    lp_pair_iterator_close(&all.pairing);
    lp_job_frames_close(&all.frames);
    return all.status ? lp_pass_on(all.status, &all.error, error) : LATCHPIPE_OK;
}

latchpipe_status latchpipe_find_similar(const latchpipe_match_job *job, latchpipe_frame_pair *pairs,
                                        int64_t *count, latchpipe_error *error) {
    LP_REQUIRE(job && pairs && count);
    *count = 0;
    if (job->similar == 0)
        return refuse("ask for at least one similar frame", error);
    lp_job_frames frames = {0};
    int64_t *rows = NULL;
    latchpipe_status status = check_job(job, error);
    if (!status)
        status = lp_job_frames_open(&frames, job, error);
    if (!status && frames.signatures)
        status = lp_find_similar(&frames, &rows, NULL, error);
    for (int64_t i = 0; !status && rows && i < frames.sides[0].end * job->similar; i++)
        if (rows[i] != LP_NO_FRAME)
            pairs[(*count)++] = name_pair(&frames, i / job->similar, rows[i]);
    free(rows);
    lp_job_frames_close(&frames);
    return status;
}
