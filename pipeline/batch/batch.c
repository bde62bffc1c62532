/* The batch API. The calling thread examines the tasks in order, and gives each that needs work a video
 * thread, which runs its job, writes its file and waits for the disk. Video threads share each GPU's workers.
 */
#include "common/errors.h"
#include "pipeline/batch/gpu_balancer.h"
#include "pipeline/batch/task.h"
#include "pipeline/job/header.h"
#include "pipeline/job/settings.h"

#include <libavutil/time.h>

enum {
    MAX_VIDEO_THREADS = 256, /* each has a demuxer thread too, and up to three open files */
    MAX_FAILURES_IN_A_ROW = 100,
    PROGRESS_MICROSECONDS = 100000,
};

typedef struct video_thread {
    latchpipe_batch *batch;
    lp_task task;
    lp_gpu_workers *gpu; /* NULL unless it is running */
    pthread_t thread;
    STAILQ_ENTRY(video_thread) link;
} video_thread;

STAILQ_HEAD(video_thread_list, video_thread);

struct latchpipe_batch {
    latchpipe_batch_settings settings;
    lp_job_settings loaded;
    lp_task_context context;
    lp_gpu_balancer balancer;

    pthread_mutex_t lock; /* for `ended` */
    pthread_cond_t has_ended;
    struct video_thread_list ended, idle;
    video_thread threads[MAX_VIDEO_THREADS];
};

/* The state of one call of `run`. */
typedef struct batch_run {
    latchpipe_batch *batch;
    const latchpipe_task *tasks;
    int64_t count, examined, finished;
    video_thread *waiting; /* its task needs work, and no GPU has room yet */
    int running, failures_in_a_row;
    int64_t earlier_frames, last_progress;
    latchpipe_status status; /* once it is set, no task begins */
    latchpipe_error error;
} batch_run;

void latchpipe_default_batch_settings(latchpipe_batch_settings *settings) {
    *settings = (latchpipe_batch_settings){0};
    latchpipe_default_job_settings(&settings->job);
    settings->job.features.device_index = LATCHPIPE_EVERY_GPU;
}

static latchpipe_status prepare(latchpipe_batch *batch, latchpipe_error *error) {
    const latchpipe_batch_settings *settings = &batch->settings;
    latchpipe_job_settings job = settings->job;
    if (job.input_count || job.trace_path || job.on_progress || job.on_fault || job.on_notice ||
        job.should_stop)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a batch's job settings can have no inputs, trace or callbacks");
    if (settings->keyframes < 0 && settings->keyframes != LATCHPIPE_KEYFRAMES_AUTO)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the number of keyframes is negative");
    if (job.masks_folder && !settings->output_folder)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a batch with masks needs its output_folder");
    batch->context.output_folder = settings->output_folder;
    batch->balancer.settings = batch->context.settings = &batch->loaded.settings;
    batch->balancer.every_gpu = job.features.device_index < 0;
    job.features.device_index = FFMAX(job.features.device_index, 0);
    batch->context.keyframes = settings->keyframes;
    batch->context.force = settings->force;
    latchpipe_status status = lp_job_settings_load(&batch->loaded, &job, error);
    return status ? status
                  : lp_job_header_hash_options(&batch->loaded.settings, settings->keyframes,
                                               &batch->context.options, error);
}

latchpipe_status latchpipe_batch_open(const latchpipe_batch_settings *settings, latchpipe_batch **batch,
                                      latchpipe_error *error) {
    *batch = NULL;
    LP_REQUIRE_STRUCT(settings);
    latchpipe_batch *self = *batch = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->settings = *settings;
    pthread_mutex_init(&self->lock, NULL);
    lp_cond_init(&self->has_ended);
    STAILQ_INIT(&self->ended);
    STAILQ_INIT(&self->idle);
    for (video_thread *each = self->threads; each < self->threads + MAX_VIDEO_THREADS; each++) {
        each->batch = self;
        STAILQ_INSERT_HEAD(&self->idle, each, link);
    }
    latchpipe_status status = prepare(self, error);
    if (status != LATCHPIPE_OK) {
        latchpipe_batch_close(self);
        *batch = NULL;
    }
    return status;
}

static video_thread *pop(struct video_thread_list *list) {
    video_thread *first = STAILQ_FIRST(list);
    if (first)
        STAILQ_REMOVE_HEAD(list, link);
    return first;
}

static void *work(void *argument) {
    video_thread *self = argument;
    latchpipe_batch *batch = self->batch;
    lp_task_run(&self->task, self->gpu->workers);
    pthread_mutex_lock(&batch->lock);
    STAILQ_INSERT_TAIL(&batch->ended, self, link);
    pthread_cond_signal(&batch->has_ended);
    pthread_mutex_unlock(&batch->lock);
    return NULL;
}

static void end_early(batch_run *self, latchpipe_status status, const latchpipe_error *error) {
    if (status == LATCHPIPE_OK || self->status != LATCHPIPE_OK)
        return;
    self->status = lp_pass_on(status, error, &self->error);
    self->batch->context.stopping = true;
}

static bool found_disk_unusable(const lp_task *task) {
    int code = task->message.system_error;
    return task->status == LATCHPIPE_ERROR_OUTPUT && (code == ENOSPC || code == EDQUOT || code == EROFS);
}

/* Ends the run if what failed this task would fail the others. Such a task counts as stopped. */
static void look_for_common_cause(batch_run *self, lp_task *task) {
    latchpipe_error cause = {0};
    if (task->outcome.state == LATCHPIPE_TASK_DONE || task->outcome.state == LATCHPIPE_TASK_SKIPPED)
        self->failures_in_a_row = 0;
    if (task->outcome.state != LATCHPIPE_TASK_FAILED ||
        (task->status == LATCHPIPE_ERROR_INPUT && !task->outcome.machine_fault))
        return;
    if (found_disk_unusable(task) || lp_gpu_balancer_check(&self->batch->balancer) == task->status) {
        task->outcome.state = LATCHPIPE_TASK_STOPPED;
        end_early(self, task->status, &task->message);
    } else if (++self->failures_in_a_row == MAX_FAILURES_IN_A_ROW) {
        latchpipe_fail(&cause, task->status, "gave up after %d failures in a row, the last being %.900s",
                       MAX_FAILURES_IN_A_ROW, task->message.message);
        end_early(self, task->status, &cause);
    }
}

static void deliver(batch_run *self, video_thread *from) {
    const latchpipe_batch_settings *settings = &self->batch->settings;
    look_for_common_cause(self, &from->task);
    self->finished++;
    if (settings->on_outcome)
        settings->on_outcome(settings->user, &from->task.outcome);
    STAILQ_INSERT_HEAD(&self->batch->idle, from, link);
}

static bool start_waiting(batch_run *self) {
    lp_gpu_balancer *balancer = &self->batch->balancer;
    video_thread *next = self->waiting;
    latchpipe_error error = {0};
    latchpipe_status status = lp_gpu_balancer_choose(balancer, &next->gpu, &error);
    lp_gpu_balancer_expect(balancer, self->count - self->finished);
    if (status == LATCHPIPE_OK && next->gpu)
        status = lp_start_thread(&next->thread, work, next, &error);
    end_early(self, status, &error);
    if (status != LATCHPIPE_OK || !next->gpu)
        return false;
    next->gpu->videos++;
    self->running++;
    self->waiting = NULL;
    return true;
}

/* Starts the waiting task, or examines the next. False if that must wait for a video to end, or there is
 * none. */
static bool advance(batch_run *self) {
    latchpipe_batch *batch = self->batch;
    if (self->waiting)
        return start_waiting(self);
    video_thread *next = self->examined < self->count ? pop(&batch->idle) : NULL;
    if (!next)
        return false;
    int64_t position = self->examined++;
    if (lp_task_examine(&next->task, &batch->context, &self->tasks[position], position))
        self->waiting = next;
    else
        deliver(self, next);
    return true;
}

static void collect(batch_run *self, bool wait) {
    latchpipe_batch *batch = self->batch;
    struct timespec deadline = lp_next_check();
    pthread_mutex_lock(&batch->lock);
    while (wait && STAILQ_EMPTY(&batch->ended) &&
           pthread_cond_timedwait(&batch->has_ended, &batch->lock, &deadline) == 0)
        continue;
    video_thread *ended = pop(&batch->ended);
    pthread_mutex_unlock(&batch->lock);
    if (!ended)
        return;
    pthread_join(ended->thread, NULL);
    ended->gpu->videos--;
    self->running--;
    deliver(self, ended);
}

static void consult_caller(batch_run *self) {
    const latchpipe_batch_settings *settings = &self->batch->settings;
    int64_t now = av_gettime_relative();
    if (settings->on_progress &&
        (now - self->last_progress >= PROGRESS_MICROSECONDS || self->finished == self->count)) {
        self->last_progress = now;
        settings->on_progress(settings->user, self->finished,
                              self->batch->context.frames - self->earlier_frames);
    }
    latchpipe_error error;
    if (self->finished < self->count && settings->should_stop && settings->should_stop(settings->user))
        end_early(self, lp_stopped(&error), &error);
}

latchpipe_status latchpipe_batch_run(latchpipe_batch *batch, const latchpipe_task *tasks, int64_t count,
                                     latchpipe_error *error) {
    LP_REQUIRE(batch && (tasks || !count));
    for (int64_t i = 0; i < count; i++) {
        const latchpipe_task *task = &tasks[i];
        LP_REQUIRE_STRUCT(task);
        LP_REQUIRE(task->input && task->output);
    }
    batch_run self = {
        .batch = batch, .tasks = tasks, .count = count, .earlier_frames = batch->context.frames};
    batch->context.stopping = false;
    while (self.running > 0 || (self.status == LATCHPIPE_OK && self.finished < count)) {
        bool advanced = self.status == LATCHPIPE_OK && advance(&self);
        collect(&self, !advanced && self.running > 0);
        lp_gpu_balancer_expect(&batch->balancer, count - self.finished);
        consult_caller(&self);
    }
    if (self.waiting)
        STAILQ_INSERT_HEAD(&batch->idle, self.waiting, link);
    return self.status ? lp_pass_on(self.status, &self.error, error) : LATCHPIPE_OK;
}

void latchpipe_batch_get_summary(latchpipe_batch *batch, latchpipe_batch_summary *summary) {
    lp_device_summary usage = {0};
    latchpipe_job_summary words = {0};
    lp_gpu_balancer_tally(&batch->balancer, &usage);
    if (batch->context.frames > 0)
        lp_device_summary_format(&usage, NULL, &words);
    *summary = (latchpipe_batch_summary){.frames = batch->context.frames, .note = words.note};
    memcpy(summary->device, words.device, sizeof summary->device);
    memcpy(summary->decoder, words.decoder, sizeof summary->decoder);
}

void latchpipe_batch_close(latchpipe_batch *batch) {
    if (!batch)
        return;
    lp_gpu_balancer_close(&batch->balancer);
    lp_job_settings_free(&batch->loaded);
    pthread_cond_destroy(&batch->has_ended);
    pthread_mutex_destroy(&batch->lock);
    free(batch);
}
