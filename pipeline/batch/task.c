#include "pipeline/batch/task.h"

#include "io/batch/done_marker.h"
#include "io/files/paths.h"
#include "pipeline/job/job.h"

#include <libavutil/avstring.h>
#include <libavutil/time.h>
#include <unistd.h>

static void conclude(lp_task *task, latchpipe_status status, latchpipe_task_state if_whole) {
    latchpipe_outcome *outcome = &task->outcome;
    task->status = status;
    outcome->state = status == LATCHPIPE_OK              ? if_whole
                     : status == LATCHPIPE_ERROR_STOPPED ? LATCHPIPE_TASK_STOPPED
                                                         : LATCHPIPE_TASK_FAILED;
    if (status != LATCHPIPE_OK)
        outcome->totals = (latchpipe_totals){0};
    const latchpipe_totals *totals = &outcome->totals;
    outcome->damaged = totals->damaged_frames || totals->lost_frames || (!status && *task->message.message);
    if (!outcome->damaged || *task->message.message)
        return;
    /* An earlier run met the damage. */
    if (totals->damaged_frames)
        latchpipe_fail(&task->message, status, "%s: has %" PRId64 " damaged frame%s%s", outcome->input,
                       totals->damaged_frames, totals->damaged_frames == 1 ? "" : "s",
                       totals->lost_frames ? ", and a part that could not be read" : "");
    else
        latchpipe_fail(&task->message, status, "%s: has a part that could not be read", outcome->input);
}

static bool read_totals(const char *path, latchpipe_totals *totals) {
    latchpipe_file *file = NULL;
    if (latchpipe_file_open(path, &file, NULL) != LATCHPIPE_OK)
        return false;
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    bool complete = info->complete;
    *totals = info->totals;
    latchpipe_file_close(file);
    return complete;
}

/* Whether the output belongs to another video, as when two datasets share a folder. If that video is gone, as
 * on a card that was taken out, its features could not be made again. */
static bool is_taken(const lp_task *task, const lp_done_marker *receipt) {
    lp_file_fingerprint other;
    return receipt->input.contents != task->input.contents &&
           (lp_fingerprint_file(receipt->input_path, &other, NULL) != LATCHPIPE_OK ||
            other.contents == receipt->input.contents);
}

/* Returns LATCHPIPE_END if the output is up to date. */
static latchpipe_status check_output(lp_task *task) {
    latchpipe_outcome *outcome = &task->outcome;
    lp_done_marker receipt;
    lp_file_fingerprint output;
    if (!lp_done_marker_read(outcome->output, &receipt) ||
        lp_fingerprint_file(outcome->output, &output, NULL) || output.contents != receipt.output)
        return LATCHPIPE_OK;
    if (!task->context->force && is_taken(task, &receipt))
        return latchpipe_fail(&task->message, LATCHPIPE_ERROR_OUTPUT,
                              "%s: holds the features of another video, %s; --force replaces it",
                              outcome->output, receipt.input_path);
    bool current = receipt.options == task->context->options &&
                   receipt.input.contents == task->input.contents &&
                   receipt.input.modified == task->input.modified;
    return current && read_totals(outcome->output, &outcome->totals) ? LATCHPIPE_END : LATCHPIPE_OK;
}

bool lp_task_examine(lp_task *task, lp_task_context *context, const latchpipe_task *files, int64_t position) {
    *task = (lp_task){.context = context,
                      .outcome = {.position = position,
                                  .input = files->input,
                                  .output = files->output,
                                  .message = task->message.message}};
    latchpipe_status status = lp_fingerprint_file(files->input, &task->input, &task->message);
    if (status == LATCHPIPE_OK)
        status = check_output(task);
    if (status != LATCHPIPE_OK)
        conclude(task, status == LATCHPIPE_END ? LATCHPIPE_OK : status, LATCHPIPE_TASK_SKIPPED);
    return status == LATCHPIPE_OK;
}

static void count_frame(void *user, const latchpipe_progress *progress) {
    (void)progress;
    ((lp_task *)user)->context->frames++;
}

static void note_fault(void *user, const char *message) {
    lp_task *task = user;
    if (!*task->message.message)
        latchpipe_fail(&task->message, LATCHPIPE_OK, "%s", message);
}

static bool is_stopping(void *user) {
    return ((lp_task *)user)->context->stopping;
}

static latchpipe_status write_features(lp_task *task, latchpipe_job *job, latchpipe_error *error) {
    latchpipe_outcome *outcome = &task->outcome;
    latchpipe_job_output output = {.destination = {.path = outcome->output, .force = task->context->force},
                                   .resume = true,
                                   .keyframes = task->context->keyframes};
    latchpipe_status status = latchpipe_job_write(job, &output, error);
    /* The partial file is of other options, or of an input that has changed. */
    if (status == LATCHPIPE_ERROR_INPUT && !lp_job_has_begun(job)) {
        output.resume = false;
        status = latchpipe_job_write(job, &output, error);
    }
    latchpipe_job_summary summary;
    latchpipe_job_get_summary(job, &summary);
    outcome->totals = summary.totals;
    outcome->resumed_at = summary.progress.resumed_at;
    return status;
}

/* It holds the input as it was before the job, so a video that changed meanwhile is done again. */
static latchpipe_status leave_receipt(const lp_task *task, latchpipe_error *error) {
    const latchpipe_outcome *outcome = &task->outcome;
    lp_done_marker receipt = {.options = task->context->options, .input = task->input};
    lp_file_fingerprint output = {0};
    /* No link is followed: one that is later turned to a new version of the video still names this video. */
    if (*outcome->input != '/' && getcwd(receipt.input_path, sizeof receipt.input_path))
        av_strlcat(receipt.input_path, "/", sizeof receipt.input_path);
    av_strlcat(receipt.input_path, outcome->input, sizeof receipt.input_path);
    latchpipe_status status = lp_fingerprint_file(outcome->output, &output, error);
    receipt.output = output.contents;
    return status ? status : lp_done_marker_write(outcome->output, &receipt, error);
}

void lp_task_run(lp_task *task, lp_workers *workers) {
    int64_t begun = av_gettime_relative();
    latchpipe_job_settings settings = *task->context->settings;
    settings.inputs = &task->outcome.input;
    settings.input_count = 1;
    settings.user = task;
    settings.on_progress = count_frame;
    settings.on_fault = note_fault;
    settings.should_stop = is_stopping;

    latchpipe_error error;
    latchpipe_job *job = NULL;
    lp_take_core(lp_workers_cores(workers)); /* opening a video decodes a few frames */
    latchpipe_status status = lp_job_open_shared(&settings, workers, &job, &error);
    lp_give_core(lp_workers_cores(workers));
    if (status == LATCHPIPE_OK)
        status = lp_make_folders_for(task->outcome.output, &error);
    if (status == LATCHPIPE_OK)
        status = write_features(task, job, &error);
    if (status == LATCHPIPE_OK)
        status = leave_receipt(task, &error);
    latchpipe_job_close(job);
    if (status != LATCHPIPE_OK)
        task->message = error;
    task->outcome.seconds = (double)(av_gettime_relative() - begun) / AV_TIME_BASE;
    conclude(task, status, LATCHPIPE_TASK_DONE);
}
