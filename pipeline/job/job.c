/* The job API: opens the inputs, reads the workers' results in order, and tells the caller what happens. */
#include "pipeline/job/job.h"

#include "common/errors.h"
#include "io/files/atomic_output.h"
#include "io/lists/image_times.h"
#include "pipeline/job/gpu_head_start.h"
#include "pipeline/job/output.h"
#include "pipeline/job/pixels.h"
#include "pipeline/job/preparation.h"
#include "pipeline/job/settings.h"
#include "pipeline/track/held_pictures.h"
#include "pipeline/track/in_order.h"

#include <math.h>

struct latchpipe_job {
    latchpipe_job_settings settings;
    lp_job_settings loaded; /* empty if the workers are shared */
    lp_gpu_head_start head_start;
    lp_source source;
    lp_job_header job_header; /* empty unless the caller asks for the header */
    lp_job_input input;
    lp_trace_row row;
    lp_workers *own_workers, *shared_workers; /* at most one of them */
    lp_newest_frame *newest;                  /* NULL unless the job is live and has started */
    lp_in_order *in_order;                    /* NULL unless the job tracks or is live, and has begun */
    bool has_begun;                           /* a frame has been asked for */
    const lp_result *given;                   /* of the frame that `next` has just returned; otherwise NULL */

    latchpipe_status outcome; /* once it is not LATCHPIPE_OK, every call returns it */
    latchpipe_error error;
    latchpipe_progress progress;
    latchpipe_totals totals;
    int64_t first_damaged, last_damaged; /* the stretch not yet reported; -1 if there is none */
};

void latchpipe_default_job_settings(latchpipe_job_settings *settings) {
    *settings = (latchpipe_job_settings){.stream = -1, .every = 1};
    latchpipe_default_settings(&settings->features);
}

static latchpipe_status open_source(latchpipe_job *job, const latchpipe_job_settings *settings,
                                    latchpipe_error *error) {
    job->settings = *settings;
    job->input.base = (lp_input){.source = &job->source, .decoder = settings->decoder};
    if (!job->shared_workers)
        lp_gpu_head_start_begin(&job->head_start, settings);
    latchpipe_status status = lp_source_open(settings, &job->source, error);
    job->settings.live &= job->source.live && !job->shared_workers;
    job->input.live = job->settings.live;
    job->input.pixels = settings->pixels;
    if (status == LATCHPIPE_OK && settings->times && lp_is_video(&job->source))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: times can be given to images; a video has its own", job->source.name);
    if (status == LATCHPIPE_OK && settings->masks_folder)
        status = lp_mask_list_make(settings->masks_folder, &job->source, &job->input.masks, error);
    return status;
}

static void stop(latchpipe_job *job) {
    lp_newest_frame_close(job->newest);
    job->newest = NULL;
    lp_input_stop(&job->input.base);
    lp_in_order_close(job->in_order);
    job->in_order = NULL;
    lp_workers_close(job->own_workers);
    job->own_workers = NULL;
}

static void give_notice(const latchpipe_job *job, const latchpipe_error *notice) {
    if (*notice->message && job->settings.on_notice)
        job->settings.on_notice(job->settings.user, notice->message);
}

static latchpipe_status start(latchpipe_job *job) {
    lp_source wanted = job->source; /* a resumed tracker decodes more than it gives out */
    lp_source_skip_to(&wanted, job->progress.resumed_at);
    job->progress.expected = lp_source_expected_frames(&wanted);
    give_notice(job, &job->source.notice);
    give_notice(job, &job->input.masks.notice);
    if (job->shared_workers)
        return lp_input_start(&job->input.base, lp_workers_scheduler(job->shared_workers), &job->error);
    latchpipe_status status =
        lp_workers_start(&job->settings, &job->input.base, &job->own_workers, &job->error);
    if (status == LATCHPIPE_OK && job->settings.live)
        status = lp_newest_frame_open(&job->input.base, &job->newest, &job->error);
    if (status != LATCHPIPE_OK)
        stop(job);
    return status;
}

latchpipe_status lp_job_open_shared(const latchpipe_job_settings *settings, lp_workers *workers,
                                    latchpipe_job **job, latchpipe_error *error) {
    latchpipe_job *self = *job = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->shared_workers = workers;
    self->first_damaged = -1;
    latchpipe_status status = workers ? LATCHPIPE_OK : lp_job_settings_load(&self->loaded, settings, error);
    if (status == LATCHPIPE_OK)
        status = open_source(self, workers ? settings : &self->loaded.settings, error);
    /* Frames would grow old in the pipe while the caller gets ready. A trace can be opened only later. */
    if (status == LATCHPIPE_OK && self->settings.live && !self->settings.trace_path) {
        status = start(self);
        if (status != LATCHPIPE_OK)
            lp_pass_on(status, &self->error, error);
    }
    if (status != LATCHPIPE_OK) {
        latchpipe_job_close(self);
        *job = NULL;
    }
    return status;
}

latchpipe_status latchpipe_job_open(const latchpipe_job_settings *settings, latchpipe_job **job,
                                    latchpipe_error *error) {
    return lp_job_open_shared(settings, NULL, job, error);
}

bool lp_job_has_begun(const latchpipe_job *job) {
    return job->has_begun;
}

static void report(latchpipe_job *job, const char *message) {
    job->progress.faults++;
    if (job->settings.on_fault)
        job->settings.on_fault(job->settings.user, message);
}

static void report_damaged_stretch(latchpipe_job *job) {
    int64_t first = job->first_damaged, last = job->last_damaged;
    char message[sizeof job->error.message];
    if (first < 0)
        return;
    if (!lp_is_video(&job->source))
        (void)snprintf(message, sizeof message, "%s: the image is damaged", job->source.files[first]);
    else if (first == last)
        (void)snprintf(message, sizeof message, "%s: frame %" PRId64 " is damaged", job->source.name, first);
    else
        (void)snprintf(message, sizeof message, "%s: frames %" PRId64 " to %" PRId64 " are damaged",
                       job->source.name, first, last);
    job->first_damaged = -1;
    report(job, message);
}

static void count_frame(latchpipe_job *job, const latchpipe_frame *frame) {
    /* An image that has no size was reported with the reason. */
    if (frame->damaged && frame->width > 0) {
        job->first_damaged = job->first_damaged < 0 ? frame->index : job->first_damaged;
        job->last_damaged = frame->index;
    }
    if (!frame->damaged || !lp_is_video(&job->source))
        report_damaged_stretch(job);
    job->totals.frames++;
    job->totals.keypoints += frame->count;
    job->totals.damaged_frames += frame->damaged;
    job->progress.frames++;
    if (job->progress.expected > 0)
        job->progress.expected = FFMAX(job->progress.expected, job->progress.frames);
    if (job->settings.on_progress)
        job->settings.on_progress(job->settings.user, &job->progress);
}

static latchpipe_status conclude(latchpipe_job *job) {
    const latchpipe_job_settings *settings = &job->settings;
    report_damaged_stretch(job);
    latchpipe_status status =
        job->own_workers ? lp_workers_await_gpu(job->own_workers, &job->error) : LATCHPIPE_OK;
    if (status == LATCHPIPE_OK && job->progress.frames == 0 && job->progress.resumed_at == 0)
        status = latchpipe_fail(&job->error, LATCHPIPE_ERROR_INPUT, "%s: %s", job->source.name,
                                settings->start > 0 || settings->end > 0 ? "no frame lies in the chosen time"
                                                                         : "no frame could be decoded");
    if (status == LATCHPIPE_OK)
        status = lp_trace_flush(job->input.base.trace, &job->error);
    return status == LATCHPIPE_OK ? LATCHPIPE_END : status;
}

static latchpipe_status await_result(latchpipe_job *job, const lp_result **result) {
    if (!job->settings.tracks && !job->settings.live)
        return lp_input_next(&job->input.base, &job->settings, result, &job->error);
    lp_workers *workers = job->own_workers ? job->own_workers : job->shared_workers;
    latchpipe_status status = LATCHPIPE_OK;
    if (!job->in_order) {
        lp_in_order_plan plan = {&job->settings, &job->input.base, job->newest, workers,
                                 job->progress.resumed_at};
        status = lp_in_order_open(&plan, &job->in_order, &job->error);
    }
    return status == LATCHPIPE_OK ? lp_in_order_next(job->in_order, result, &job->error) : status;
}

static latchpipe_status await_frame(latchpipe_job *job, latchpipe_frame *frame) {
    const lp_result *result = NULL;
    latchpipe_status status;
    while ((status = await_result(job, &result)) == LATCHPIPE_OK && result->fault) {
        job->totals.lost_frames = true;
        report(job, result->fault);
    }
    if (status != LATCHPIPE_OK)
        return status == LATCHPIPE_END ? conclude(job) : status;
    *frame = result->frame;
    job->given = result;
    job->progress.dropped = job->newest ? lp_newest_frame_dropped(job->newest) : 0;
    lp_trace_lap(&job->row, "wait for a frame", frame->index);
    count_frame(job, frame);
    return LATCHPIPE_OK;
}

static latchpipe_status protect_inputs(const latchpipe_job *job, const char *output, latchpipe_error *error) {
    const latchpipe_job_settings *settings = &job->settings;
    const lp_paths *masks = &job->input.masks.paths;
    const lp_protected_inputs inputs = {
        .lists = {{job->source.files, job->source.file_count},
                  {(const char *const *)masks->items, masks->count},
                  {&settings->mask_path, settings->mask_path != NULL},
                  {&settings->arrangement_path, settings->arrangement_path != NULL}}};
    latchpipe_status status = lp_protect_inputs(output, &inputs, error);
    if (status != LATCHPIPE_OK || !lp_is_time_list(settings->times))
        return status;
    return lp_protect_inputs(output, &(lp_protected_inputs){.lists = {{&settings->times, 1}}}, error);
}

/* `output` is where the features go; it has no path if they are returned. */
static latchpipe_status open_trace(latchpipe_job *job, latchpipe_destination output, latchpipe_error *error) {
    const char *path = job->settings.trace_path;
    if (!path)
        return LATCHPIPE_OK;
    if (output.path && lp_outputs_clash(path, output.path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: the trace and the output need different places", path);
    latchpipe_status status = protect_inputs(job, path, error);
    if (status == LATCHPIPE_OK)
        status = lp_trace_open(&(latchpipe_destination){.path = path, .force = output.force},
                               &job->input.base.trace, error);
    job->row = lp_trace_add_row(job->input.base.trace, "writer", 0);
    return status;
}

/* Blur weakens fine detail first, so each keypoint's response is weighted by how small it is. */
static float sharpness_of(const latchpipe_frame *frame) {
    double sum = 0;
    for (const latchpipe_keypoint *k = frame->keypoints; k < frame->keypoints + frame->count; k++)
        sum += k->response / (k->size * k->size);
    return (float)sqrt(sum);
}

latchpipe_status latchpipe_job_next(latchpipe_job *job, latchpipe_frame *frame, latchpipe_error *error) {
    LP_REQUIRE(job && frame);
    job->has_begun = true;
    job->given = NULL;
    if (job->outcome == LATCHPIPE_OK && !job->input.base.trace)
        job->outcome = open_trace(job, (latchpipe_destination){0}, &job->error);
    if (job->outcome == LATCHPIPE_OK && !job->input.base.queue)
        job->outcome = start(job);
    if (job->outcome == LATCHPIPE_OK)
        job->outcome = await_frame(job, frame);
    if (job->outcome == LATCHPIPE_OK && frame->count > 0)
        frame->sharpness = sharpness_of(frame);
    if (job->outcome == LATCHPIPE_OK && job->settings.colour && frame->count == 0)
        frame->colours = (const uint8_t *)""; /* every record has the column */
    if (error && job->outcome != LATCHPIPE_OK && job->outcome != LATCHPIPE_END)
        *error = job->error;
    return job->outcome;
}

latchpipe_status latchpipe_job_get_image(latchpipe_job *job, latchpipe_image *image, latchpipe_error *error) {
    LP_REQUIRE(job && image);
    *image = (latchpipe_image){0};
    if (!job->input.pixels)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the job's settings ask for no pixels");
    if (!job->given)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the last call gave no frame to have pixels of");
    if (!job->given->picture)
        return LATCHPIPE_OK;
    lp_held_picture *held = (lp_held_picture *)job->given->picture->data;
    latchpipe_status status = LATCHPIPE_OK;
    if (!held->pixels.pixels)
        status = lp_make_pixels(&held->decoded, &held->image, job->input.pixels, &held->pixels, error);
    *image = held->pixels;
    return status;
}

latchpipe_status latchpipe_job_get_header(latchpipe_job *job, latchpipe_header *header,
                                          latchpipe_error *error) {
    LP_REQUIRE(job && header);
    lp_output_plan plan = {.settings = &job->settings, .source = &job->source};
    latchpipe_status status = lp_job_header_gather(&plan, &job->job_header, error);
    *header = job->job_header.header;
    return status;
}

static latchpipe_status write_next(latchpipe_job *job, lp_output *file, latchpipe_error *error) {
    latchpipe_frame frame = {0};
    latchpipe_status next = latchpipe_job_next(job, &frame, error);
    if (next != LATCHPIPE_OK && next != LATCHPIPE_END)
        return next;
    latchpipe_status status = job->totals.lost_frames ? lp_output_note_loss(file, error) : LATCHPIPE_OK;
    if (status != LATCHPIPE_OK)
        return status;
    if (next == LATCHPIPE_END)
        return LATCHPIPE_END;
    status = lp_output_add(file, &frame, error);
    lp_trace_lap(&job->row, "write", frame.index);
    return status;
}

latchpipe_status latchpipe_job_write(latchpipe_job *job, const latchpipe_job_output *output,
                                     latchpipe_error *error) {
    LP_REQUIRE(job);
    LP_REQUIRE_STRUCT(output);
    if (lp_job_has_begun(job))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the job has already begun");
    if (job->settings.pixels)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a feature file cannot hold pixels");
    lp_output *file = NULL;
    lp_output_plan plan = {*output, &job->settings, &job->source, job->input.masks.state,
                           .writes_behind = !job->shared_workers};
    latchpipe_status status = open_trace(job, output->destination, error);
    if (status == LATCHPIPE_OK)
        status = protect_inputs(job, output->destination.path, error);
    if (status == LATCHPIPE_OK)
        status = lp_output_open(&plan, &file, error);
    if (status != LATCHPIPE_OK && job->input.base.trace) {
        lp_trace_close(job->input.base.trace, false);
        job->input.base.trace = NULL;
        job->row = (lp_trace_row){0};
    }
    if (status != LATCHPIPE_OK)
        return status;
    job->progress.resumed_at = lp_output_next_index(file);
    if (job->progress.resumed_at > 0 && !job->settings.tracks)
        lp_source_skip_to(&job->source, job->progress.resumed_at);

    while (status == LATCHPIPE_OK)
        status = write_next(job, file, error);
    if (status == LATCHPIPE_END)
        status = lp_output_finish(file, error);
    lp_trace_lap(&job->row, "finish", -1);
    job->totals = lp_output_totals(file);
    lp_output_close(file);
    return status;
}

void latchpipe_job_get_summary(latchpipe_job *job, latchpipe_job_summary *summary) {
    *summary = (latchpipe_job_summary){.progress = job->progress, .totals = job->totals};
    if (!job->own_workers)
        return;
    lp_device_summary devices = {0};
    lp_workers_tally(job->own_workers, &devices);
    const AVCodecParameters *stream = job->source.parameters;
    lp_device_summary_format(&devices, stream ? avcodec_get_name(stream->codec_id) : "images", summary);
}

void latchpipe_job_close(latchpipe_job *job) {
    if (!job)
        return;
    bool began = job->input.base.queue;
    stop(job);
    lp_gpu_head_start_end(&job->head_start);
    lp_trace_lap(&job->row, "close", -1);
    lp_trace_close(job->input.base.trace, began);
    lp_source_close(&job->source);
    lp_mask_list_free(&job->input.masks);
    lp_job_settings_free(&job->loaded);
    free(job);
}
