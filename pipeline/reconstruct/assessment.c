/* Judges the model, and finds the likely reason for each image that it lacks. */
#include "io/format/feature_file.h"
#include "pipeline/reconstruct/disjoint_sets.h"
#include "pipeline/reconstruct/project.h"

#include <math.h>

enum {
    LEAST_REGISTERED_PERCENT = 80,
    LEAST_GROUP = 3,   /* images that could have a model of their own */
    GROUP_PERCENT = 5, /* of all images. A smaller group that is left out does not split the model */
    FEW_KEYPOINTS = 100,
    TURN_PERCENT = 80, /* of an image's matches are in pure turns, if that is the cause */
    LEAST_POINTS = 30,
    LEAST_JUDGED_MATCHES = 50, /* of a pair that can speak against the model */
    CONTRADICTED_PERCENT = 15, /* of such pairs. Repeated structure gives a few wrong ones in any capture */
};

/* The mean reprojection error that is too much, in pixels: a share of the longer side, within bounds. COLMAP
 * drops what is beyond 4 pixels, so even a wrong model seldom has more than 2. */
static const double ERROR_SHARE = 1.0 / 640, ERROR_BOUNDS[] = {1.25, 2};
/* A right model's error is about twice that of the matches in their own pairs. Wrong cameras add to the first
 * alone. Below half a pixel, that does no harm. */
static const double MOST_ERROR_RATIO = 5, HARMLESS_ERROR = 0.5;
static const double BLUR = 0.6; /* of the capture's mean sharpness */
static const double LEAST_PARALLAX_DEGREES =
    5; /* of a tenth of the points; a rolling shutter feigns 2 to 4 */
static const double FOCAL_LENGTHS[] = {0.1, 50}; /* of the longer side */

typedef struct image_facts {
    int64_t matches, turn_matches;
    int group_size;     /* at the first image of a group of unregistered ones */
    bool group_travels; /* likewise */
} image_facts;

static bool is_registered(const lp_project *self, int64_t image) {
    return self->model.registered > 0 && self->model.images[image].camera;
}

static void gather_facts(const lp_project *self, image_facts *facts, int64_t *groups) {
    const lp_graph_pair *end = self->graph.pairs + self->graph.pair_count;
    for (const lp_graph_pair *pair = self->graph.pairs; pair < end; pair++) {
        for (int side = 0; side < 2; side++) {
            facts[pair->images[side]].matches += pair->count;
            facts[pair->images[side]].turn_matches +=
                pair->kind == LATCHPIPE_PAIR_PURE_TURN ? pair->count : 0;
        }
        if (!is_registered(self, pair->images[0]) && !is_registered(self, pair->images[1]))
            lp_sets_join(groups, pair->images[0], pair->images[1]);
    }
    for (int i = 0; i < self->graph.image_count; i++) {
        image_facts *group = &facts[lp_set_of(groups, i)];
        group->group_size++;
        group->group_travels |= 100 * facts[i].turn_matches < TURN_PERCENT * facts[i].matches;
    }
}

static lp_cause find_cause(const lp_project *self, const latchpipe_frame *frame, double mean_sharpness,
                           const image_facts *own, const image_facts *group) {
    if (own->matches > 0 && 100 * own->turn_matches >= TURN_PERCENT * own->matches)
        return LP_CAUSE_PURE_TURN;
    if (self->model.registered > 0 && group->group_size >= LEAST_GROUP && group->group_travels)
        return LP_CAUSE_SEPARATE;
    if (frame->sharpness < BLUR * mean_sharpness && frame->count > 0)
        return LP_CAUSE_BLUR;
    return frame->count < FEW_KEYPOINTS ? LP_CAUSE_NO_TEXTURE : LP_CAUSE_OVERLAP;
}

/* The database has the readable frames of each file in turn. `*image` moves past this file's. */
static latchpipe_status find_causes_in(lp_project *self, const latchpipe_file *file, int *image,
                                       const image_facts *facts, int64_t *groups, latchpipe_error *error) {
    int64_t count = file->info.totals.frames;
    double mean_sharpness = 0;
    latchpipe_frame frame = {0};
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = 0; !status && i < count; i++) {
        status = latchpipe_file_read(file, i, &frame, error);
        mean_sharpness += frame.sharpness / (double)count;
    }
    for (int64_t i = 0; !status && i < count && *image < self->graph.image_count; i++) {
        status = latchpipe_file_read(file, i, &frame, error);
        if (!is_registered(self, *image))
            self->causes[*image] =
                find_cause(self, &frame, mean_sharpness, &facts[*image], &facts[lp_set_of(groups, *image)]);
        *image += frame.width > 0;
    }
    return status;
}

/* Whether most of the pair's matches that have a 3D point have it in one image only, or have two. */
static bool contradicts(const lp_sparse_model *model, const lp_graph_pair *pair, bool *judged) {
    const lp_model_image *first = &model->images[pair->images[0]], *second = &model->images[pair->images[1]];
    int with_point = 0, agreeing = 0;
    for (int i = 0; i < pair->count; i++) {
        if (pair->rows[i][0] >= (uint32_t)first->keypoint_count ||
            pair->rows[i][1] >= (uint32_t)second->keypoint_count)
            continue; /* an image is not registered */
        uint64_t a = first->points[pair->rows[i][0]], b = second->points[pair->rows[i][1]];
        with_point += a != LP_NO_POINT || b != LP_NO_POINT;
        agreeing += a != LP_NO_POINT && a == b;
    }
    *judged = with_point >= LEAST_JUDGED_MATCHES;
    return *judged && 4 * agreeing < with_point;
}

static bool has_impossible_lens(const lp_sparse_model *model) {
    for (const lp_model_camera *camera = model->cameras; camera < model->cameras + model->size; camera++) {
        double focal_length = camera->focal_lengths[0] / FFMAX3(camera->width, camera->height, 1);
        if (camera->image_count && !(focal_length > FOCAL_LENGTHS[0] && focal_length < FOCAL_LENGTHS[1]))
            return true;
    }
    return false;
}

/* The matches' mean Sampson distance from their pairs' fundamental matrices, in pixels. */
static double mean_pair_error(const lp_match_graph *graph) {
    double sum = 0, count = 0;
    for (const lp_graph_pair *pair = graph->pairs; pair < graph->pairs + graph->pair_count; pair++)
        for (int i = 0; i < pair->count; i++) {
            const double *f = pair->fundamental;
            const float *p = graph->keypoints[lp_matched_keypoint(graph, pair, i, 0)];
            const float *q = graph->keypoints[lp_matched_keypoint(graph, pair, i, 1)];
            double line[3], slopes = 0;
            for (int k = 0; k < 3; k++)
                line[k] = f[3 * k] * p[0] + f[3 * k + 1] * p[1] + f[3 * k + 2];
            for (int k = 0; k < 2; k++)
                slopes += pow(line[k], 2) + pow(f[k] * q[0] + f[3 + k] * q[1] + f[6 + k], 2);
            sum += slopes > 0 ? fabs(lp_dot3(line, (double[3]){q[0], q[1], 1})) / sqrt(slopes) : 0;
            count += slopes > 0;
        }
    return sum / count;
}

static bool fits_badly(const lp_project *self) {
    int longest_side = 0;
    for (int i = 0; i < self->model.size; i++)
        longest_side = FFMAX3(longest_side, self->model.cameras[i].width, self->model.cameras[i].height);
    double error = self->summary.reprojection_error;
    return !(error < av_clipd(ERROR_SHARE * longest_side, ERROR_BOUNDS[0], ERROR_BOUNDS[1])) ||
           (error > HARMLESS_ERROR && error > MOST_ERROR_RATIO * mean_pair_error(&self->graph));
}

/* NULL for a plausible model. */
static const char *find_implausibility(const lp_project *self) {
    const lp_sparse_model *model = &self->model;
    int64_t deep = 0, judged = 0, contradicting = 0;
    for (int64_t i = 0; i < model->point_count; i++)
        deep += model->points[i].parallax > LEAST_PARALLAX_DEGREES * M_PI / 180;
    for (int64_t i = 0; i < self->graph.pair_count; i++) {
        bool counts = false;
        contradicting += contradicts(model, &self->graph.pairs[i], &counts);
        judged += counts;
    }
    if (deep < LEAST_POINTS || 10 * deep < model->point_count)
        return "it has hardly any depth, so the camera must travel further";
    if (has_impossible_lens(model))
        return "it has a focal length that no lens has; give the true one with --focal-length";
    if (fits_badly(self))
        return "its points fit the images badly; try other --cameras, or another --camera-model";
    if (100 * contradicting > CONTRADICTED_PERCENT * judged)
        return "it contradicts many verified pairs, as when the scene repeats itself or moves";
    return NULL;
}

static void give_verdict(lp_project *self, int largest_missing_group) {
    latchpipe_reconstruction_summary *summary = &self->summary;
    const char *implausibility = summary->registered ? find_implausibility(self) : NULL;
    int turns = 0;
    for (int i = 0; i < self->graph.image_count; i++)
        turns += self->causes[i] == LP_CAUSE_PURE_TURN;
    summary->verdict = LATCHPIPE_VERDICT_SOUND;
    if (!summary->registered) {
        summary->verdict = LATCHPIPE_VERDICT_NO_MODEL;
        latchpipe_fail(&self->flaw, LATCHPIPE_OK, "no model: %s",
                       2 * turns > summary->images
                           ? "the camera must travel, not only turn or stand still"
                           : "too few images show the same things from different places");
    } else if (implausibility) {
        summary->verdict = LATCHPIPE_VERDICT_IMPLAUSIBLE;
        latchpipe_fail(&self->flaw, LATCHPIPE_OK, "the model is implausible: %s", implausibility);
    } else if (100 * summary->registered < LEAST_REGISTERED_PERCENT * summary->images ||
               100 * (int64_t)largest_missing_group >= GROUP_PERCENT * summary->images) {
        summary->verdict = LATCHPIPE_VERDICT_SPLIT;
        latchpipe_fail(&self->flaw, LATCHPIPE_OK,
                       "the capture is split: the model has only %" PRId64 " of its %" PRId64 " images",
                       summary->registered, summary->images);
    }
}

latchpipe_status lp_assess(lp_project *self, latchpipe_error *error) {
    const lp_sparse_model *model = &self->model;
    self->summary.registered = model->registered;
    self->summary.points = model->point_count;
    for (int i = 0; i < model->size; i++)
        self->summary.cameras += model->cameras[i].image_count > 0;
    for (int64_t i = 0; i < model->point_count; i++)
        self->summary.reprojection_error += model->points[i].error / (double)model->point_count;

    int count = self->graph.image_count, largest_missing_group = 0;
    image_facts *facts = calloc((size_t)count, sizeof *facts);
    int64_t *groups = lp_sets_make(count);
    self->causes = calloc((size_t)count, sizeof *self->causes);
    latchpipe_status status = facts && groups && self->causes ? LATCHPIPE_OK : lp_out_of_memory(error);
    if (!status)
        gather_facts(self, facts, groups);
    for (int i = 0, image = 0; !status && i < self->capture_count; i++)
        status = find_causes_in(self, self->files[i], &image, facts, groups, error);
    for (int i = 0; !status && i < count; i++)
        if (facts[i].group_size >= LEAST_GROUP)
            largest_missing_group = FFMAX(largest_missing_group, facts[i].group_size);
    if (!status)
        give_verdict(self, largest_missing_group);
    free(facts);
    free(groups);
    return status;
}
