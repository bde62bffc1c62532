/* The job API: opens the inputs, reads the stages' results in order, and tells the caller what happens. */
#include "pipeline/job.h"

#include "io/arguments.h"
#include "io/outfile.h"
#include "pipeline/output.h"
#include "pipeline/provenance.h"
#include "pipeline/setup.h"

#include <math.h>

struct latchpipe_job {
    latchpipe_job_settings settings;
    lp_setup setup;             /* empty if the stages are shared */
    const char *other_files[2]; /* the mask's and the arrangement's, if given */
    int other_file_count;
    lp_source source;
    lp_provenance provenance; /* empty unless the caller asks for the header */
    lp_flow flow;
    lp_track track;
    lp_stages *own_stages, *shared_stages; /* at most one of them */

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
    job->flow = (lp_flow){.source = &job->source, .decoder = settings->decoder};
    if (settings->mask_path)
        job->other_files[job->other_file_count++] = settings->mask_path;
    if (settings->arrangement_path)
        job->other_files[job->other_file_count++] = settings->arrangement_path;
    latchpipe_status status = lp_source_open(settings, &job->source, error);
    if (status == LATCHPIPE_OK && settings->decoder == LATCHPIPE_DECODER_NVDEC)
        status = lp_check_nvdec(&job->source, error);
    return status;
}

latchpipe_status lp_job_open_shared(const latchpipe_job_settings *settings, lp_stages *stages,
                                    latchpipe_job **job, latchpipe_error *error) {
    latchpipe_job *self = *job = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->shared_stages = stages;
    self->first_damaged = -1;
    latchpipe_status status = stages ? LATCHPIPE_OK : lp_setup_load(&self->setup, settings, error);
    if (status == LATCHPIPE_OK)
        status = open_source(self, stages ? settings : &self->setup.settings, error);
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
    return job->flow.runs || job->outcome != LATCHPIPE_OK;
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
    if (!job->source.video)
        (void)snprintf(message, sizeof message, "%s: the image is damaged", job->source.images.paths[first]);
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
    if (!frame->damaged || !job->source.video)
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
        job->own_stages ? lp_stages_await_gpu(job->own_stages, &job->error) : LATCHPIPE_OK;
    if (status == LATCHPIPE_OK && job->progress.frames == 0 && job->progress.resumed_at == 0)
        status = latchpipe_fail(&job->error, LATCHPIPE_ERROR_INPUT, "%s: %s", job->source.name,
                                settings->start > 0 || settings->end > 0 ? "no frame lies in the chosen time"
                                                                         : "no frame could be decoded");
    if (status == LATCHPIPE_OK)
        status = lp_trace_flush(job->flow.trace, &job->error);
    return status == LATCHPIPE_OK ? LATCHPIPE_END : status;
}

static latchpipe_status await_frame(latchpipe_job *job, latchpipe_frame *frame) {
    const latchpipe_job_settings *settings = &job->settings;
    lp_runs *runs = job->flow.runs;
    for (;;) {
        if (settings->should_stop && settings->should_stop(settings->user))
            lp_runs_fail(runs, LATCHPIPE_ERROR_STOPPED, NULL);
        const lp_result *result = NULL;
        latchpipe_status status = lp_runs_next(runs, &result, &job->error);
        if (status != LATCHPIPE_OK)
            return status == LATCHPIPE_END ? conclude(job) : status;
        if (result && result->fault) {
            job->totals.lost_frames = true;
            report(job, result->fault);
        } else if (result) {
            *frame = result->frame;
            lp_track_lap(&job->track, "wait for a frame", frame->index);
            count_frame(job, frame);
            return LATCHPIPE_OK;
        }
    }
}

/* `output` is where the features go; it has no path if they are returned. */
static latchpipe_status open_trace(latchpipe_job *job, latchpipe_destination output, latchpipe_error *error) {
    const char *path = job->settings.trace_path;
    const lp_image_list *images = &job->source.images;
    if (!path)
        return LATCHPIPE_OK;
    if (output.path && lp_outfiles_clash(path, output.path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: the trace and the output need different places", path);
    latchpipe_status status =
        lp_outfile_spare_inputs(path, job->settings.inputs, job->settings.input_count, error);
    if (status == LATCHPIPE_OK)
        status = lp_outfile_spare_inputs(path, (const char *const *)images->paths, images->count, error);
    if (status == LATCHPIPE_OK)
        status = lp_outfile_spare_inputs(path, job->other_files, job->other_file_count, error);
    if (status == LATCHPIPE_OK)
        status = lp_trace_open(&(latchpipe_destination){.path = path, .force = output.force},
                               &job->flow.trace, error);
    job->track = lp_trace_add_track(job->flow.trace, "writer", 0);
    return status;
}

static void stop(latchpipe_job *job) {
    lp_flow_stop(&job->flow);
    lp_stages_close(job->own_stages);
    job->own_stages = NULL;
}

static latchpipe_status start(latchpipe_job *job) {
    job->progress.expected = lp_source_expected_frames(&job->source);
    if (job->shared_stages)
        return lp_flow_start(&job->flow, lp_stages_schedule(job->shared_stages), &job->error);
    latchpipe_status status = lp_stages_start(&job->settings, &job->flow, &job->own_stages, &job->error);
    if (status != LATCHPIPE_OK)
        stop(job);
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
    if (job->outcome == LATCHPIPE_OK && !job->flow.trace)
        job->outcome = open_trace(job, (latchpipe_destination){0}, &job->error);
    if (job->outcome == LATCHPIPE_OK && !job->flow.runs)
        job->outcome = start(job);
    if (job->outcome == LATCHPIPE_OK)
        job->outcome = await_frame(job, frame);
    if (job->outcome == LATCHPIPE_OK && frame->count > 0)
        frame->sharpness = sharpness_of(frame);
    if (error && job->outcome != LATCHPIPE_OK && job->outcome != LATCHPIPE_END)
        *error = job->error;
    return job->outcome;
}

static lp_output_plan plan_of(const latchpipe_job *job, const latchpipe_job_output *request) {
    const latchpipe_job_settings *settings = &job->settings;
    const lp_source *source = &job->source;
    return (lp_output_plan){.destination = request->destination,
                            .resume = request->resume,
                            .keyframes = request->keyframes,
                            .settings = &settings->features,
                            .inputs = settings->inputs,
                            .input_count = settings->input_count,
                            .files =
                                source->video ? settings->inputs : (const char *const *)source->images.paths,
                            .file_count = source->video ? 1 : source->images.count,
                            .other_files = job->other_files,
                            .other_file_count = job->other_file_count,
                            .time_base_numerator = source->time_base.num,
                            .time_base_denominator = source->time_base.den,
                            .stream = source->video ? source->info->stream : -1,
                            .start = (double)settings->start / AV_TIME_BASE,
                            .end = (double)settings->end / AV_TIME_BASE,
                            .every = settings->every};
}

latchpipe_status latchpipe_job_get_header(latchpipe_job *job, latchpipe_header *header,
                                          latchpipe_error *error) {
    LP_REQUIRE(job && header);
    lp_output_plan plan = plan_of(job, &(latchpipe_job_output){0});
    latchpipe_status status = lp_provenance_gather(&plan, &job->provenance, error);
    *header = job->provenance.header;
    return status;
}

static latchpipe_status write_next(latchpipe_job *job, lp_output *file, latchpipe_error *error) {
    latchpipe_frame frame = {0};
    latchpipe_status next = latchpipe_job_next(job, &frame, error);
    bool goes_on = next == LATCHPIPE_OK || next == LATCHPIPE_END;
    latchpipe_status status =
        goes_on && job->totals.lost_frames ? lp_output_note_loss(file, error) : LATCHPIPE_OK;
    if (status != LATCHPIPE_OK || next != LATCHPIPE_OK)
        return status != LATCHPIPE_OK ? status : next;
    status = lp_output_add(file, &frame, error);
    lp_track_lap(&job->track, "write", frame.index);
    return status;
}

latchpipe_status latchpipe_job_write(latchpipe_job *job, const latchpipe_job_output *output,
                                     latchpipe_error *error) {
    LP_REQUIRE(job);
    LP_REQUIRE_STRUCT(output);
    if (lp_job_has_begun(job))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the job has already begun");
    lp_output *file = NULL;
    lp_output_plan plan = plan_of(job, output);
    latchpipe_status status = open_trace(job, output->destination, error);
    if (status == LATCHPIPE_OK)
        status = lp_output_open(&plan, &file, error);
    if (status != LATCHPIPE_OK) {
        lp_trace_close(job->flow.trace, false);
        job->flow.trace = NULL;
        job->track = (lp_track){0};
        return status;
    }
    lp_selection *selection = &job->source.selection;
    job->progress.resumed_at = lp_output_next_index(file);
    selection->first_index = FFMAX(selection->first_index, job->progress.resumed_at);

    while (status == LATCHPIPE_OK)
        status = write_next(job, file, error);
    if (status == LATCHPIPE_END)
        status = lp_output_finish(file, error);
    lp_track_lap(&job->track, "finish", -1);
    job->totals = lp_output_totals(file);
    lp_output_close(file);
    return status;
}

void latchpipe_job_get_summary(latchpipe_job *job, latchpipe_job_summary *summary) {
    *summary = (latchpipe_job_summary){.progress = job->progress, .totals = job->totals};
    if (!job->own_stages)
        return;
    lp_usage usage = {0};
    lp_stages_tally(job->own_stages, &usage);
    lp_usage_describe(&usage, job->source.info ? avcodec_get_name(job->source.info->codec->id) : "images",
                      summary);
}

void latchpipe_job_close(latchpipe_job *job) {
    if (!job)
        return;
    bool began = job->flow.runs;
    stop(job);
    lp_track_lap(&job->track, "close", -1);
    lp_trace_close(job->flow.trace, began);
    lp_source_close(&job->source);
    lp_setup_free(&job->setup);
    free(job);
}
