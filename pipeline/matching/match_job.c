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

#include <libavutil/common.h>
#include <stdlib.h>

enum { GPU_WORKERS = 2 };
static const double CPU_BATCH_COMPARISONS = 2e7; /* about a hundredth of a second */
static const double GPU_BATCH_COMPARISONS = 4e10;
static const double CORE_COMPARISONS_WHILE_CUDA_STARTS = 4e8;

typedef struct worker {
    latchpipe_matcher *matcher;
    lp_match_task tasks[LP_MAX_BATCH_TASKS];
} worker;

typedef struct shared {
    const latchpipe_match_job *job;
    worker *workers;
    pthread_mutex_t lock; /* of all that follows */
    pthread_cond_t written;
    lp_pair_iterator pairing;
    lp_match_writer writer;
    latchpipe_status status;
    latchpipe_error error;
} shared;

/* The descriptors are used where they are mapped, so matches count only if the files are still as they were.
 */
static latchpipe_status confirm_inputs(const latchpipe_match_job *job, latchpipe_status status,
                                       latchpipe_error *error) {
    status = lp_block_reader_confirm(&job->file->blocks, status, error);
    return job->other ? lp_block_reader_confirm(&job->other->blocks, status, error) : status;
}

static latchpipe_status write_batch(shared *all, const lp_match_task *tasks, int count,
                                    latchpipe_error *error) {
    const latchpipe_match_job *job = all->job;
    const lp_frame_label *labels = all->pairing.labels;
    for (const lp_match_task *task = tasks; task < tasks + count; task++) {
        latchpipe_pair pair = {labels[task->numbers[0]].index, labels[task->numbers[1]].index, task->count,
                               .matches = task->matches};
        latchpipe_status status = lp_match_writer_add(&all->writer, &pair, error);
        if (status)
            return status;
    }
    if (job->on_progress)
        job->on_progress(job->user, all->writer.blocks.offsets.count, all->pairing.pair_count);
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
        int count = lp_pair_iterator_take(
            &all->pairing, self->matcher->gpu ? GPU_BATCH_COMPARISONS : CPU_BATCH_COMPARISONS, self->tasks);
        pthread_mutex_unlock(&all->lock);
        latchpipe_error error;
        latchpipe_status status = lp_matcher_run(self->matcher, self->tasks, count, &error);
        status = confirm_inputs(all->job, status, &error);
        pthread_mutex_lock(&all->lock);
        while (!all->status && all->writer.blocks.offsets.count != pairs_before)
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
    int bits = latchpipe_file_get_info(all->job->file)->header.bits;
    if (settings.device == LATCHPIPE_DEVICE_AUTO &&
        all->pairing.comparisons < cores * CORE_COMPARISONS_WHILE_CUDA_STARTS)
        settings.device = LATCHPIPE_DEVICE_CPU;
    settings.device_memory /= GPU_WORKERS;
    int count = 1;
    for (int i = 0; i < count && !all->status; i++) {
        all->status = latchpipe_matcher_open(&settings, bits, &workers[i].matcher, &all->error);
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
        summary->note = workers->matcher->note;
    }
    for (int i = 0; i < count; i++)
        latchpipe_matcher_close(workers[i].matcher);
    free(workers);
}

static latchpipe_status check_job(const latchpipe_match_job *job, latchpipe_error *error) {
    if (job->threads < 0 || job->threads > LATCHPIPE_MAX_THREADS)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there can be at most %d threads",
                              LATCHPIPE_MAX_THREADS);
    if (job->pairing == LATCHPIPE_PAIRING_WINDOW && job->window < (job->other ? 0 : 1))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a window of %d frames holds no pair",
                              job->window);
    if (job->pairing == LATCHPIPE_PAIRING_LISTED && !job->pairs_path)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "no list of pairs is named");
    const latchpipe_file_info *a = latchpipe_file_get_info(job->file);
    const latchpipe_file_info *b = job->other ? latchpipe_file_get_info(job->other) : a;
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

latchpipe_status latchpipe_match_files(const latchpipe_match_job *job, latchpipe_match_summary *summary,
                                       latchpipe_error *error) {
    LP_REQUIRE_STRUCT(job);
    LP_REQUIRE(job->file);
    shared all = {.job = job, .lock = PTHREAD_MUTEX_INITIALIZER, .written = PTHREAD_COND_INITIALIZER};
    latchpipe_match_summary outcome = {0};
    lp_match_rules rules = {0};
    all.status = check_job(job, &all.error);
    if (!all.status)
        all.status = lp_match_rules_of(&job->settings, &rules, &all.error);
    all.writer.head =
        (lp_match_head){.ratio = rules.ratio, .mutual = rules.mutual, .max_distance = rules.max_distance};
    if (!all.status)
        all.status = lp_pair_iterator_open(&all.pairing, job, &all.error);
    if (!all.status)
        all.status = lp_protect_inputs(
            job->destination.path,
            &(lp_protected_inputs){.lists = {{&job->pairs_path, job->pairing == LATCHPIPE_PAIRING_LISTED}}},
            &all.error);
    if (!all.status)
        all.status = lp_match_writer_open(&all.writer, &job->destination,
                                          (const latchpipe_file *[]){job->file, job->other},
                                          job->other ? 2 : 1, &all.error);
    if (!all.status)
        match_all(&all, &outcome);
    if (!all.status)
        all.status = lp_block_writer_finish(&all.writer.blocks, &all.error);
    outcome.pairs = all.writer.blocks.offsets.count;
    outcome.matches = all.writer.blocks.sums[LP_SUM_MATCHES];
    if (summary)
        *summary = outcome;
    lp_block_writer_close(&all.writer.blocks, false);
    lp_pair_iterator_close(&all.pairing);
    return all.status ? lp_pass_on(all.status, &all.error, error) : LATCHPIPE_OK;
}
