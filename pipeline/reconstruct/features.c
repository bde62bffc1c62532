/* From the captures to their verified matches.
 *
 * A first, cheap extraction, the survey, shows whether the camera stays level, and how large the pictures
 * are. */
#include "io/export/colmap_manifest.h"
#include "io/format/feature_file.h"
#include "pipeline/job/header.h"
#include "pipeline/job/mask_list.h"
#include "pipeline/reconstruct/disjoint_sets.h"
#include "pipeline/reconstruct/work_folder.h"

#include <libavutil/avstring.h>
#include <libgen.h>
#include <math.h>

enum {
    SURVEY_KEYPOINTS = 1000,
    SURVEY_SIZE = 1024,
    SURVEY_FRAMES = 60,       /* of a video, unless they would be too far apart to overlap */
    LONGEST_SURVEY_STEP = 60, /* in frames */
    /* A picture gets a keypoint for so many pixels, within these bounds. Frames of video overlap more than
     * photographs do, and there are more of them. */
    PIXELS_PER_KEYPOINT = 200,
    LEAST_KEYPOINTS = 1500,
    MOST_OF_FRAME = 4000,
    MOST_OF_PHOTOGRAPH = 8000,
    /* Finer detail seldom lasts from one view to the next. The refinement works on all pixels. */
    DETECTION_SIZE = 1600,

    ALL_PAIRS_UP_TO = 40, /* images */
    WINDOW = 5,
    SIMILAR = 8,

    LEVEL_DEGREES = 20,  /* the roll between two views that upright descriptors bear */
    ROLLED_PERCENT = 20, /* of the survey's pairs may be lost by going upright */
};

static void on_job_progress(void *project, const latchpipe_progress *progress) {
    lp_project_progress(project, progress->frames, progress->expected);
}

static void on_fault(void *project, const char *message) {
    const latchpipe_reconstruction *request = ((const lp_project *)project)->request;
    if (request->on_fault)
        request->on_fault(request->user, message);
}

static void on_notice(void *project, const char *message) {
    lp_project_notice(project, message);
}

typedef struct extraction {
    latchpipe_job_settings settings;
    int keyframes;
} extraction;

static void prepare(lp_project *self, const lp_capture *capture, extraction *job) {
    const latchpipe_reconstruction *request = self->request;
    latchpipe_job_settings *settings = &job->settings;
    latchpipe_default_job_settings(settings);
    settings->inputs = (const char *const *)capture->inputs.items;
    settings->input_count = capture->inputs.count;
    settings->stream = capture->stream;
    settings->order = LATCHPIPE_ORDER_NUMERIC;
    settings->mask_path = request->mask_path;
    settings->masks_folder = *capture->masks ? capture->masks : NULL;
    settings->features.device = request->device;
    settings->features.device_index = request->device_index;
    settings->threads = request->threads;
    settings->user = self;
    settings->on_progress = on_job_progress;
    settings->should_stop = lp_project_should_stop;
}

static latchpipe_status extract(lp_project *self, const lp_product *product, latchpipe_error *error) {
    (void)self;
    const extraction *plan = product->argument;
    const latchpipe_job_output output = {{product->path.text, .force = true}, .keyframes = plan->keyframes};
    latchpipe_job *job = NULL;
    latchpipe_status status = latchpipe_job_open(&plan->settings, &job, error);
    if (!status)
        status = latchpipe_job_write(job, &output, error);
    latchpipe_job_close(job);
    return status;
}

/* Sets the capture's stamp, which also finds a missing input or mask. */
static latchpipe_status stamp(lp_capture *capture, const latchpipe_job_settings *settings,
                              latchpipe_error *error) {
    lp_source source;
    lp_mask_list masks = {0};
    lp_job_header header = {0};
    latchpipe_status status = lp_source_open(settings, &source, error);
    if (!status && settings->masks_folder)
        status = lp_mask_list_make(settings->masks_folder, &source, &masks, error);
    if (!status)
        status = lp_job_header_gather(&(lp_output_plan){.settings = settings, &source, masks.state}, &header,
                                      error);
    capture->stamp = header.stamp ^ header.header.arrangement;
    for (int i = 0; i < header.header.property_count; i++)
        capture->stamp = lp_fold(capture->stamp, header.values[i], strlen(header.values[i]) + 1);
    for (int i = 0; !status && i < source.file_count; i++) {
        char real[PATH_MAX]; /* the folders decide the photographs' names */
        if (!capture->is_video && realpath(source.files[i], real))
            capture->stamp = lp_fold(capture->stamp, real, strlen(real));
    }
    if (!status) {
        av_strlcpy(capture->source, source.files[0], sizeof capture->source);
        capture->expected_frames = lp_source_expected_frames(&source);
    }
    lp_mask_list_free(&masks);
    lp_source_close(&source);
    return status;
}

/* Goes up from the first photograph, as many folders as its name has parts. */
static latchpipe_status find_photographs_folder(lp_capture *capture, const latchpipe_file *survey,
                                                latchpipe_error *error) {
    char folder[PATH_MAX];
    latchpipe_frame first;
    latchpipe_status status = latchpipe_file_read(survey, 0, &first, error);
    if (status)
        return status;
    if (!realpath(dirname(capture->source), folder))
        return lp_cannot_read(capture->source, errno, error);
    for (const char *slash = first.name; slash && (slash = strchr(slash + 1, '/'));)
        (void)dirname(folder);
    av_strlcpy(capture->source, folder, sizeof capture->source);
    return LATCHPIPE_OK;
}

static int count_keyframes(const lp_project *self, const lp_capture *capture) {
    int asked = self->request->keyframes;
    if (capture->is_video)
        return asked ? asked : LATCHPIPE_KEYFRAMES_AUTO;
    bool has_video = self->captures[self->capture_count - 1].is_video;
    return has_video ? 0 : asked;
}

static latchpipe_status survey(lp_project *self, int index, uint64_t mask_hash, latchpipe_error *error) {
    lp_capture *capture = &self->captures[index];
    extraction job = {0};
    prepare(self, capture, &job);
    job.settings.features.max_keypoints = SURVEY_KEYPOINTS;
    job.settings.features.max_size = SURVEY_SIZE;
    if (capture->is_video)
        job.settings.every = (int)FFMIN(capture->expected_frames / SURVEY_FRAMES + 1, LONGEST_SURVEY_STEP);
    capture->stamp ^= mask_hash;
    lp_product product = {lp_path_of(self, LP_WORK "%s.survey", capture->name), .make = extract, &job};
    (void)snprintf(product.recipe, sizeof product.recipe, "%" PRIx64, capture->stamp);
    latchpipe_status status = lp_ensure(self, &product, &capture->file_hash, error);
    if (!status)
        status = latchpipe_file_open(product.path.text, &self->files[index], error);
    return status || capture->is_video ? status : find_photographs_folder(capture, self->files[index], error);
}

static int64_t count_frames(const lp_project *self, int file_count) {
    int64_t frames = 0;
    for (int i = 0; i < file_count; i++)
        frames += self->files[i]->info.totals.frames;
    return frames;
}

static latchpipe_status match(lp_project *self, const lp_product *product, latchpipe_error *error) {
    const latchpipe_reconstruction *request = self->request;
    latchpipe_match_job job = *(const latchpipe_match_job *)product->argument;
    job.files = (const latchpipe_file *const *)self->files;
    job.file_count = self->capture_count;
    job.destination = (latchpipe_destination){product->path.text, .force = true};
    job.verify = true;
    job.camera_options = &request->camera;
    job.threads = request->threads;
    job.user = self;
    job.on_progress = lp_project_progress;
    job.should_stop = lp_project_should_stop;
    latchpipe_default_match_settings(&job.settings);
    job.settings.device = request->device;
    job.settings.device_index = request->device_index;
    return latchpipe_match_files(&job, NULL, error);
}

/* Matches the files that are open. */
static latchpipe_status ensure_matches(lp_project *self, const char *name, latchpipe_match_job pairing,
                                       latchpipe_error *error) {
    const latchpipe_camera_options *camera = &self->request->camera;
    uint64_t files = 0;
    for (const lp_capture *capture = self->captures; capture < self->captures + self->capture_count;
         capture++)
        files = lp_fold(files, &capture->file_hash, sizeof files);
    lp_product product = {lp_path_of(self, LP_WORK "%s", name), .make = match, &pairing};
    (void)snprintf(product.recipe, sizeof product.recipe, "%" PRIx64 " pairs %d %d %d camera %a %s %s", files,
                   pairing.pairing, pairing.window, pairing.similar, camera->focal_length,
                   camera->model ? camera->model : "", camera->params ? camera->params : "");
    return lp_ensure(self, &product, &self->matches_hash, error);
}

/* Also gives the places of the pair's frames among all. */
static latchpipe_status measure_roll(const lp_project *self, const latchpipe_pair *pair, int64_t places[2],
                                     double *degrees, latchpipe_error *error) {
    latchpipe_frame frames[2];
    for (int side = 0; side < 2; side++) {
        int file = side ? pair->second_file : pair->first_file;
        latchpipe_status status = latchpipe_file_find(
            self->files[file], side ? pair->second_frame : pair->first_frame, &places[side], error);
        if (!status)
            status = latchpipe_file_read(self->files[file], places[side], &frames[side], error);
        if (status)
            return status;
        places[side] += count_frames(self, file);
    }
    double cosines = 0, sines = 0;
    for (const latchpipe_match *one = pair->matches; one < pair->matches + pair->count; one++) {
        double turn =
            (frames[1].keypoints[one->second].angle - frames[0].keypoints[one->first].angle) * M_PI / 180;
        cosines += cos(turn);
        sines += sin(turn);
    }
    *degrees = fabs(atan2(sines, cosines)) * 180 / M_PI;
    return LATCHPIPE_OK;
}

/* Upright features match better, but only between views of about the same roll. They are taken if few of the
 * survey's pairs are rolled, and if the level pairs alone join the frames of each of those. */
static latchpipe_status judge_roll(lp_project *self, const latchpipe_matches *matches,
                                   latchpipe_error *error) {
    int64_t pairs = latchpipe_matches_get_info(matches)->pairs, rolled_count = 0;
    int64_t *sets = lp_sets_make(count_frames(self, self->capture_count));
    int64_t(*rolled)[2] = calloc((size_t)pairs + 1, sizeof *rolled);
    latchpipe_status status = sets && rolled ? LATCHPIPE_OK : lp_out_of_memory(error);
    for (int64_t i = 0; !status && i < pairs; i++) {
        latchpipe_pair pair;
        int64_t *places = rolled[rolled_count];
        double degrees = 0;
        status = latchpipe_matches_read(matches, i, &pair, error);
        if (!status)
            status = measure_roll(self, &pair, places, &degrees, error);
        if (degrees > LEVEL_DEGREES)
            rolled_count++;
        else if (!status)
            lp_sets_join(sets, places[0], places[1]);
    }
    self->summary.upright = 100 * rolled_count < ROLLED_PERCENT * pairs;
    for (int64_t i = 0; !status && i < rolled_count; i++)
        self->summary.upright &= lp_set_of(sets, rolled[i][0]) == lp_set_of(sets, rolled[i][1]);
    free(sets);
    free(rolled);
    return status;
}

latchpipe_status lp_survey_captures(lp_project *self, latchpipe_error *error) {
    lp_file_facts mask = {0};
    self->files = (latchpipe_file **)calloc((size_t)self->capture_count, sizeof(void *));
    latchpipe_status status = self->files ? LATCHPIPE_OK : lp_out_of_memory(error);
    if (!status && self->request->mask_path)
        status = lp_hash_file(self->request->mask_path, &mask, error);
    for (int i = 0; !status && i < self->capture_count; i++) {
        extraction job;
        prepare(self, &self->captures[i], &job);
        status = stamp(&self->captures[i], &job.settings, error);
    }
    for (int i = 0; !status && i < self->capture_count; i++)
        status = survey(self, i, mask.hash, error);
    if (!status)
        status =
            ensure_matches(self, "survey-matches", (latchpipe_match_job){.window = 1, .similar = 2}, error);
    latchpipe_matches *matches = NULL;
    if (!status)
        status = latchpipe_matches_open(lp_path_of(self, LP_WORK "survey-matches").text, &matches, error);
    if (!status)
        status = judge_roll(self, matches, error);
    latchpipe_matches_close(matches);
    return status;
}

static latchpipe_status choose_budget(const lp_capture *capture, const latchpipe_file *survey, int *budget,
                                      latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    int wanted = 0;
    for (int64_t i = 0; !status && i < survey->info.totals.frames; i++) {
        latchpipe_frame frame = {0};
        status = latchpipe_file_read(survey, i, &frame, error);
        wanted = FFMAX(wanted, frame.width * frame.height / PIXELS_PER_KEYPOINT);
    }
    *budget = av_clip(wanted, LEAST_KEYPOINTS, capture->is_video ? MOST_OF_FRAME : MOST_OF_PHOTOGRAPH);
    return status;
}

static latchpipe_status extract_capture(lp_project *self, int index, latchpipe_error *error) {
    lp_capture *capture = &self->captures[index];
    extraction job = {.keyframes = count_keyframes(self, capture)};
    latchpipe_settings *features = &job.settings.features;
    latchpipe_status status = LATCHPIPE_OK;
    prepare(self, capture, &job);
    job.settings.on_fault = on_fault;
    job.settings.on_notice = on_notice;
    features->upright = self->summary.upright;
    features->max_size = DETECTION_SIZE;
    features->max_keypoints = self->request->max_keypoints;
    if (!features->max_keypoints)
        status = choose_budget(capture, self->files[index], &features->max_keypoints, error);
    lp_product product = {lp_path_of(self, LP_WORK "%s.bin", capture->name), .make = extract, &job};
    (void)snprintf(product.recipe, sizeof product.recipe, "%" PRIx64 " keyframes %d upright %d keypoints %d",
                   capture->stamp, job.keyframes, features->upright, features->max_keypoints);
    if (!status)
        status = lp_ensure(self, &product, &capture->file_hash, error);
    latchpipe_file_close(self->files[index]);
    self->files[index] = NULL;
    if (!status)
        status = latchpipe_file_open(product.path.text, &self->files[index], error);
    if (status)
        return status;
    const latchpipe_totals *totals = &self->files[index]->info.totals;
    self->summary.damaged |= totals->damaged_frames > 0 || totals->lost_frames;
    return LATCHPIPE_OK;
}

latchpipe_status lp_extract_captures(lp_project *self, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < self->capture_count; i++)
        status = extract_capture(self, i, error);
    return status;
}

latchpipe_status lp_match_captures(lp_project *self, latchpipe_error *error) {
    latchpipe_match_job pairing = {.window = WINDOW, .similar = SIMILAR};
    if (count_frames(self, self->capture_count) <= ALL_PAIRS_UP_TO)
        pairing = (latchpipe_match_job){.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE};
    return ensure_matches(self, "matches", pairing, error);
}
