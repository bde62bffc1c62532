#include "pipeline/batch/task.h"

#include "common/errors.h"
#include "io/batch/done_marker.h"
#include "io/files/paths.h"
#include "pipeline/job/job.h"
#include "pipeline/job/mask_list.h"

#include <libavutil/avstring.h>
#include <libavutil/time.h>

static bool is_machine_fault(latchpipe_status status, int code) {
    return status == LATCHPIPE_ERROR_MEMORY || code == ENOMEM || code == EMFILE || code == ENFILE ||
           code == EIO || (status == LATCHPIPE_ERROR_INPUT && code && !lp_is_bad_path(code));
}

static void conclude(lp_task *task, latchpipe_status status, latchpipe_task_state if_whole) {
    latchpipe_outcome *outcome = &task->outcome;
    task->status = status;
    outcome->state = if_whole;
    if (status != LATCHPIPE_OK) {
        outcome->state = status == LATCHPIPE_ERROR_STOPPED ? LATCHPIPE_TASK_STOPPED : LATCHPIPE_TASK_FAILED;
        outcome->machine_fault = is_machine_fault(status, task->message.system_error);
        outcome->totals = (latchpipe_totals){0};
        return;
    }
    const latchpipe_totals *totals = &outcome->totals;
    outcome->damaged = totals->damaged_frames || totals->lost_frames || *task->message.message;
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

/* The masks' folders mirror the outputs, which mirror the videos. */
static latchpipe_status find_masks(lp_task *task, latchpipe_error *error) {
    static const char SUFFIX[] = ".bin";
    const char *output = task->outcome.output, *folder = task->context->output_folder, *rest = NULL;
    size_t length = av_strstart(output, folder, &rest) ? strlen(rest += strspn(rest, "/")) : 0;
    if (length < sizeof SUFFIX || strcmp(rest + length - strlen(SUFFIX), SUFFIX) != 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: not NAME.bin in the folder %s, so its masks cannot be found", output,
                              folder);
    char name[PATH_MAX];
    (void)snprintf(name, sizeof name, "%.*s", (int)(length - strlen(SUFFIX)), rest);
    uint64_t state = 0;
    latchpipe_status status =
        lp_find_mask_folder(task->context->settings->masks_folder, name, task->masks_folder, &state, error);
    task->options += state;
    return status;
}

bool lp_task_examine(lp_task *task, lp_task_context *context, const latchpipe_task *files, int64_t position) {
    *task = (lp_task){.context = context,
                      .options = context->options,
                      .outcome = {.position = position,
                                  .input = files->input,
                                  .output = files->output,
                                  .message = task->message.message,
                                  .notice = task->notice.message}};
    latchpipe_error error;
    latchpipe_status status = context->settings->masks_folder ? find_masks(task, &error) : LATCHPIPE_OK;
    if (!status)
        status = lp_earlier_output_examine(files, task->options, context->force, &task->earlier, &error);
    if (!status && !task->earlier.up_to_date)
        return true;
    if (status)
        task->message = error;
    task->outcome.totals = task->earlier.totals;
    task->notice = task->earlier.notice;
    conclude(task, status, LATCHPIPE_TASK_SKIPPED);
    return false;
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

static void add_notice(void *user, const char *message) {
    latchpipe_error *notice = &((lp_task *)user)->notice;
    if (*message)
        av_strlcatf(notice->message, sizeof notice->message, "%s%s", *notice->message ? "; " : "", message);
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
    /* The partial file is of other options, or of the video before it grew. A fault of the machine differs
     * from this refusal by its system error, and leaves the file to be resumed. */
    if (status == LATCHPIPE_ERROR_INPUT && !error->system_error && !lp_job_has_begun(job)) {
        output.resume = false;
        status = latchpipe_job_write(job, &output, error);
    }
    latchpipe_job_summary summary;
    latchpipe_job_get_summary(job, &summary);
    outcome->totals = summary.totals;
    outcome->resumed_at = summary.progress.resumed_at;
    return status;
}

/* The marker has the video's time from before the job, so one that changed meanwhile is done again. */
static latchpipe_status mark_as_done(const lp_task *task, latchpipe_error *error) {
    const lp_done_marker marker = {
        .options = task->options, .modified = task->earlier.video_modified, .notice = task->notice};
    latchpipe_file *output = NULL;
    latchpipe_status status = latchpipe_file_open(task->outcome.output, &output, error);
    if (!status)
        status = lp_done_marker_write(output, &marker, error);
    latchpipe_file_close(output);
    return status;
}

void lp_task_run(lp_task *task, lp_workers *workers) {
    int64_t begun = av_gettime_relative();
    latchpipe_job_settings settings = *task->context->settings;
    settings.inputs = &task->outcome.input;
    settings.input_count = 1;
    settings.masks_folder = settings.masks_folder ? task->masks_folder : NULL;
    settings.user = task;
    settings.on_progress = count_frame;
    settings.on_fault = note_fault;
    settings.on_notice = add_notice;
    settings.should_stop = is_stopping;

    latchpipe_error error, set_aside = {0};
    latchpipe_job *job = NULL;
    lp_take_core(lp_workers_cores(workers)); /* opening a video decodes a few frames */
    latchpipe_status status = lp_job_open_shared(&settings, workers, &job, &error);
    lp_give_core(lp_workers_cores(workers));
    if (status == LATCHPIPE_OK)
        status = lp_make_folders_for(task->outcome.output, &error);
    if (status == LATCHPIPE_OK)
        status = lp_earlier_output_set_aside(&task->earlier, task->outcome.output, &set_aside, &error);
    if (status == LATCHPIPE_OK)
        status = write_features(task, job, &error);
    if (status == LATCHPIPE_OK)
        status = mark_as_done(task, &error);
    add_notice(task, set_aside.message);
    latchpipe_job_close(job);
    if (status != LATCHPIPE_OK)
        task->message = error;
    task->outcome.seconds = (double)(av_gettime_relative() - begun) / AV_TIME_BASE;
    conclude(task, status, LATCHPIPE_TASK_DONE);
}
