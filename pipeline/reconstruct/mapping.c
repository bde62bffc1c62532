/* COLMAP's steps, and all of their settings.
 *
 * The mapper's time goes with its tracks, and few of them fix the cameras as well as all do. So it works on a
 * reduced copy of the database, and the other tracks are triangulated once the cameras stand. Newer versions
 * rewrite a database that they open, so none is given the project's own. */
#include "common/threads.h"
#include "pipeline/reconstruct/colmap_program.h"
#include "pipeline/reconstruct/self_calibration.h"
#include "pipeline/reconstruct/track_choice.h"
#include "pipeline/reconstruct/work_folder.h"

#include <libavutil/avstring.h>
#include <libavutil/mem.h>
#include <math.h>
#include <unistd.h>

#define SCRATCH LP_WORK "scratch"
#define DATABASE SCRATCH "/database.db"
#define MODELS SCRATCH "/models"
#define CAMERAS LP_WORK "cameras" /* the mapper's best model */

enum {
    /* Tracks in each cell of an image. Few images can afford more, and their links are weaker. */
    DENSITY_TIMES_IMAGES = 150,
    LEAST_DENSITY = 2,
    MOST_DENSITY = 8,
    ENOUGH_PERCENT = 90,        /* of the connected images. With fewer registered, the next attempt is made */
    LEAST_IMAGES_OF_CAMERA = 5, /* for a free principal point */
};

/* A principal point trades against the cameras' rotations, unless they look in different directions. It is
 * within a few percent of the centre in any real camera, so a larger shift is noise, and so is a large change
 * of the focal length that comes with it. A shift that hardly lowers the error is noise too. */
static const double LEAST_SPREAD_DEGREES = 20, MOST_SHIFT = 0.02, MOST_FOCAL_CHANGE = 0.03, LEAST_GAIN = 0.01;

static const lp_colmap_option INCREMENTAL[] = {
    {"Mapper.extract_colors", "0"},
    {"Mapper.random_seed", "0"},
    {"Mapper.min_model_size", "3"},
    {"Mapper.init_num_trials", "20"},
    /* A global adjustment each time that the model has grown by half, and none to the last digit. */
    {"Mapper.ba_global_images_ratio", "1.5"},
    {"Mapper.ba_global_frames_ratio", "1.5"},
    {"Mapper.ba_global_points_ratio", "1.5"},
    {"Mapper.ba_global_max_refinements", "2"},
    {"Mapper.ba_global_function_tolerance", "1e-4"},
    {"Mapper.ba_global_max_num_iterations", "15"},
    {"Mapper.ba_local_max_refinements", "1"},
    {"Mapper.ba_local_function_tolerance", "1e-3"},
    {0},
};

static const lp_colmap_option ONE_MODEL[] = {{"Mapper.multiple_models", "0"}, {0}};
static const lp_colmap_option ANY_FIRST_PAIR[] = {
    {"Mapper.init_min_tri_angle", "4"}, {"Mapper.init_max_forward_motion", "1"}, {0}};

static const lp_colmap_option FREE_PRINCIPAL_POINT[] = {{"BundleAdjustment.refine_principal_point", "1"},
                                                        {0}};
static const lp_colmap_option ADJUSTMENT[] = {
    {"BundleAdjustment.function_tolerance", "1e-6"},
    {"BundleAdjustmentCeres.function_tolerance", "1e-6"},
    {0},
};

static const lp_colmap_option TRIANGULATION[] = {
    {"Mapper.random_seed", "0"},
    /* A distant track that is refused is tried again, at length, from each of its images. So it is accepted,
     * and the filter at the end removes it. */
    {"Mapper.tri_min_angle", "0.1"},
    {"Mapper.ba_global_max_refinements", "1"},
    {"Mapper.ba_global_max_num_iterations", "2"},
    {0},
};

typedef enum attempt { OWN_FIRST_PAIR, COLMAPS_FIRST_PAIR, STRAIGHT_AHEAD, ATTEMPTS } attempt;

typedef struct number {
    char text[16];
} number;

static number number_of(int value) {
    number result;
    (void)snprintf(result.text, sizeof result.text, "%d", value);
    return result;
}

static const char *mapper_command(const lp_project *self) {
    return self->request->mapper == LATCHPIPE_MAPPER_GLOBAL ? "global_mapper" : "mapper";
}

/* A mapper aborts on a camera model that it does not know, and would do so only after all other steps. */
static latchpipe_status check_camera_model(lp_project *self, latchpipe_error *error) {
    static const struct {
        const char *models;
        int major, minor;
    } newer[] = {{"RAD_TAN_THIN_PRISM_FISHEYE", 3, 11},
                 {"SIMPLE_DIVISION,DIVISION,SIMPLE_FISHEYE,FISHEYE", 4, 0},
                 {"EUCM,EQUIRECTANGULAR", 4, 1}};
    const char *model = self->request->camera.model;
    size_t row = 0;
    while (row < FF_ARRAY_ELEMS(newer) && !av_match_name(model, newer[row].models))
        row++;
    if (row == FF_ARRAY_ELEMS(newer))
        return LATCHPIPE_OK;
    char *help = NULL, *rest = NULL;
    latchpipe_status status = lp_read_colmap_help(self, "help", &help, error);
    const char *version = help ? strstr(help, "COLMAP ") : NULL;
    long major = version ? strtol(version + strlen("COLMAP "), &rest, 10) : 0;
    long minor = major > 0 && *rest == '.' ? strtol(rest + 1, NULL, 10) : 0;
    if (major > 0 && (major < newer[row].major || (major == newer[row].major && minor < newer[row].minor)))
        status = latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                                "the camera model %s needs COLMAP %d.%d, and this is %ld.%ld", model,
                                newer[row].major, newer[row].minor, major, minor);
    av_free(help);
    return status;
}

latchpipe_status lp_find_colmap(lp_project *self, latchpipe_error *error) {
    latchpipe_status status = lp_read_colmap_help(self, mapper_command(self), &self->mapper_help, error);
    if (status)
        return status;
    if (self->mapper_help)
        return check_camera_model(self, error);
    if (self->request->mapper == LATCHPIPE_MAPPER_GLOBAL)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_INPUT,
            "the global mapper needs COLMAP 4 or later; see https://colmap.github.io/install.html");
    if (*self->colmap_last_line)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "COLMAP does not start: %s",
                              self->colmap_last_line);
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_INPUT,
        "%s: cannot run COLMAP, whose mapper finds the cameras. Install it, as with 'apt install colmap' or "
        "'conda install conda-forge::colmap', or stop at its database with --no-mapper",
        self->request->colmap ? *self->request->colmap : "colmap");
}

/* Runs a command with the paths, and with those of the settings that it has. `input` may be NULL. */
static latchpipe_status run_on(lp_project *self, const char *images, const char *command, const char *input,
                               const char *output, const lp_colmap_option *settings,
                               const lp_colmap_option *more, latchpipe_error *error) {
    const lp_path database = lp_path_of(self, DATABASE);
    const number threads = number_of(lp_count_cores(self->request->threads));
    const lp_colmap_option common[] = {{"database_path", database.text},
                                       {"image_path", images},
                                       {"output_path", output},
                                       {"log_to_stderr", "1"},
                                       {"log_level", "0"},
                                       {"log_target", "stderr"},
                                       {"num_threads", threads.text},
                                       {"Mapper.num_threads", threads.text},
                                       {"GlobalMapper.num_threads", threads.text},
                                       {input ? "input_path" : NULL, input},
                                       {0}};
    char *help = NULL;
    bool is_mapper = strcmp(command, mapper_command(self)) == 0;
    latchpipe_status status = lp_make_empty_folder(output, error);
    if (!status && !is_mapper)
        status = lp_read_colmap_help(self, command, &help, error);
    if (!status)
        status = lp_run_colmap(
            self, &(lp_colmap_call){command, is_mapper ? self->mapper_help : help, {common, settings, more}},
            error);
    av_free(help);
    return status;
}

/* The same, on the project's images. */
static latchpipe_status run(lp_project *self, const char *command, const char *input, const char *output,
                            const lp_colmap_option *settings, const lp_colmap_option *more,
                            latchpipe_error *error) {
    return run_on(self, lp_path_of(self, "images").text, command, input, output, settings, more, error);
}

static latchpipe_status copy_database(const lp_project *self, latchpipe_error *error) {
    latchpipe_status status = lp_make_empty_folder(lp_path_of(self, SCRATCH).text, error);
    return status
               ? status
               : lp_copy_file(lp_path_of(self, "database.db").text, lp_path_of(self, DATABASE).text, error);
}

static latchpipe_status reduce_database(const lp_project *self, const bool *kept, latchpipe_error *error) {
    return lp_match_graph_reduce(&self->graph, kept, lp_path_of(self, DATABASE).text, error);
}

static bool has_model(const lp_path *folder) {
    char path[PATH_MAX];
    return !lp_path_in(folder->text, "points3D.bin", path, NULL) && access(path, F_OK) == 0;
}

/* Two views cannot decide a focal length and a distortion, and the mapper registers no image by a camera that
 * has gone astray. So it first makes a seed of a few images with the intrinsics fixed, and goes on from that.
 */
static latchpipe_status map_from_seed(lp_project *self, const lp_track_choice *choice,
                                      latchpipe_error *error) {
    const int *first = choice->first_pair->images;
    const number ids[] = {number_of(first[0] + 1), number_of(first[1] + 1)};
    const lp_colmap_option start[] = {{"Mapper.init_image_id1", ids[0].text},
                                      {"Mapper.init_image_id2", ids[1].text},
                                      {"Mapper.init_min_num_inliers", "30"},
                                      {"Mapper.init_min_tri_angle", "1"},
                                      {"Mapper.init_max_forward_motion", "1"},
                                      {"Mapper.ba_refine_focal_length", "0"},
                                      {"Mapper.ba_refine_extra_params", "0"},
                                      {"Mapper.multiple_models", "0"},
                                      {0}};
    const lp_path seed = lp_path_of(self, SCRATCH "/seed/0"), output = lp_path_of(self, MODELS "/0");
    bool *kept = lp_choose_seed(&self->graph, choice);
    latchpipe_status status = kept ? reduce_database(self, kept, error) : lp_out_of_memory(error);
    free(kept);
    if (!status)
        status = run(self, "mapper", NULL, lp_path_of(self, SCRATCH "/seed").text, INCREMENTAL, start, error);
    if (status || !has_model(&seed))
        return status;
    status = reduce_database(self, choice->kept, error);
    if (!status)
        status = lp_make_folders_for(output.text, error);
    return status ? status : run(self, "mapper", seed.text, output.text, INCREMENTAL, ONE_MODEL, error);
}

/* Leaves its models, if any, in numbered folders. */
static latchpipe_status make_attempt(lp_project *self, attempt which, const lp_track_choice *choice,
                                     latchpipe_error *error) {
    const lp_path output = lp_path_of(self, MODELS);
    bool global = self->request->mapper == LATCHPIPE_MAPPER_GLOBAL;
    latchpipe_status status = copy_database(self, error);
    if (!status && !global && which == OWN_FIRST_PAIR)
        return map_from_seed(self, choice, error);
    if (!status)
        status = reduce_database(self, choice->kept, error);
    if (!status && global) /* that mapper needs the focal lengths from the start */
        status = run(self, "view_graph_calibrator", NULL, output.text, NULL, NULL, error);
    if (status)
        return status;
    if (global)
        return run(self, "global_mapper", NULL, output.text, NULL, NULL, error);
    return run(self, "mapper", NULL, output.text, INCREMENTAL,
               which == STRAIGHT_AHEAD ? ANY_FIRST_PAIR : NULL, error);
}

/* Keeps whichever of the mapper's models has more images than the best so far. */
static latchpipe_status keep_best(const lp_project *self, int *most_registered, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status; i++) {
        const lp_path folder = lp_path_of(self, MODELS "/%d", i), best = lp_path_of(self, CAMERAS);
        if (!has_model(&folder))
            break;
        lp_sparse_model model;
        status = lp_sparse_model_read(folder.text, self->graph.image_count, &model, error);
        if (model.registered > *most_registered && model.point_count > 0) {
            *most_registered = model.registered;
            status = lp_remove_tree(best.text, error);
            if (!status)
                status = lp_move(folder.text, best.text, error);
        }
        lp_sparse_model_free(&model);
    }
    return status;
}

static latchpipe_status find_cameras(lp_project *self, const lp_product *product, latchpipe_error *error) {
    (void)product;
    int density = av_clip(DENSITY_TIMES_IMAGES / self->graph.image_count, LEAST_DENSITY, MOST_DENSITY);
    int attempts = self->request->mapper == LATCHPIPE_MAPPER_GLOBAL ? 1 : ATTEMPTS, registered = 0;
    latchpipe_status status = lp_remove_tree(lp_path_of(self, CAMERAS).text, error);
    if (!status)
        status = lp_remove_tree(lp_path_of(self, LP_WORK "colmap.log").text, error);
    lp_calibrate_cameras(&self->graph);
    bool finished = false;
    for (int which = 0; !status && !finished && which < attempts; which++) {
        lp_track_choice choice;
        status =
            lp_choose_tracks(&self->graph, which == OWN_FIRST_PAIR ? density : 2 * density, &choice, error);
        if (!status && choice.first_pair)
            status = make_attempt(self, (attempt)which, &choice, error);
        if (!status && choice.first_pair)
            status = keep_best(self, &registered, error);
        finished = 100 * registered >= ENOUGH_PERCENT * choice.connected;
        free(choice.kept);
    }
    return status;
}

/* Whether each camera has enough images, of which two look in different directions. */
static bool constrains_principal_points(const lp_sparse_model *model) {
    const lp_model_image *end = model->images + model->size;
    for (const lp_model_camera *camera = model->cameras; camera < model->cameras + model->size; camera++) {
        bool spread = false;
        for (const lp_model_image *a = model->images; camera->image_count && !spread && a < end; a++)
            for (const lp_model_image *b = a; a->camera == camera && b < end; b++)
                spread |= b->camera == camera &&
                          lp_dot3(a->axes[2], b->axes[2]) < cos(LEAST_SPREAD_DEGREES * M_PI / 180);
        if (camera->image_count && (!spread || camera->image_count < LEAST_IMAGES_OF_CAMERA))
            return false;
    }
    return true;
}

static bool has_moved_little(const lp_sparse_model *before, const lp_sparse_model *after) {
    bool little = after->registered == before->registered;
    for (int i = 0; i < before->size; i++) {
        const lp_model_camera *a = &before->cameras[i], *b = &after->cameras[i];
        double shift = hypot(b->centre[0] - a->centre[0], b->centre[1] - a->centre[1]);
        if (a->image_count)
            little &= shift < MOST_SHIFT * FFMAX(a->width, a->height) &&
                      fabs(b->focal_lengths[0] / a->focal_lengths[0] - 1) < MOST_FOCAL_CHANGE;
    }
    return little;
}

/* Changes `folder` to that of an adjusted model, if that is to be trusted. */
static latchpipe_status free_principal_point(lp_project *self, lp_path *folder, latchpipe_error *error) {
    const lp_path adjusted = lp_path_of(self, SCRATCH "/adjusted");
    lp_sparse_model before, after = {0};
    latchpipe_status status = lp_sparse_model_read(folder->text, self->graph.image_count, &before, error);
    if (!status && !self->request->camera.params && constrains_principal_points(&before)) {
        status = run(self, "bundle_adjuster", folder->text, adjusted.text, ADJUSTMENT, FREE_PRINCIPAL_POINT,
                     error);
        if (!status)
            status = lp_sparse_model_read(adjusted.text, self->graph.image_count, &after, error);
        if (!status && self->adjustment_gain > LEAST_GAIN && has_moved_little(&before, &after))
            *folder = adjusted;
    }
    lp_sparse_model_free(&before);
    lp_sparse_model_free(&after);
    return status;
}

static latchpipe_status find_points(lp_project *self, const lp_product *product, latchpipe_error *error) {
    (void)product;
    lp_path cameras = lp_path_of(self, SCRATCH "/converged");
    latchpipe_status status = copy_database(self, error);
    if (!status)
        status = run(self, "bundle_adjuster", lp_path_of(self, CAMERAS).text, cameras.text, ADJUSTMENT, NULL,
                     error);
    if (!status)
        status = free_principal_point(self, &cameras, error);
    return status ? status
                  : run(self, "point_triangulator", cameras.text, lp_path_of(self, LP_WORK "model").text,
                        TRIANGULATION, NULL, error);
}

latchpipe_status lp_map(lp_project *self, latchpipe_error *error) {
    /* The help's first lines may hold the time. Its options tell one version from another. */
    const char *options = strstr(self->mapper_help, "--database_path");
    uint64_t version = options ? lp_fold(0, options, strlen(options)) : 0, hash = 0;
    lp_product cameras = {lp_path_of(self, CAMERAS "/images.bin"), .make = find_cameras, .name = "mapper"};
    lp_product points = {lp_path_of(self, LP_WORK "model/points3D.bin"), .make = find_points,
                         .name = "points"};
    (void)snprintf(cameras.recipe, sizeof cameras.recipe, "%" PRIx64 " %s %" PRIx64, self->database_hash,
                   mapper_command(self), version);
    latchpipe_status status = lp_ensure(self, &cameras, &hash, error);
    if (!status && hash) {
        lp_begin_step(self, LATCHPIPE_STEP_POINTS);
        (void)snprintf(points.recipe, sizeof points.recipe, "%" PRIx64 " %" PRIx64, self->database_hash,
                       hash);
        status = lp_ensure(self, &points, &hash, error);
        if (!status)
            status = lp_sparse_model_read(lp_path_of(self, LP_WORK "model").text, self->graph.image_count,
                                          &self->model, error);
    }
    latchpipe_status removal = lp_remove_tree(lp_path_of(self, SCRATCH).text, status ? NULL : error);
    return status ? status : removal;
}

latchpipe_status lp_undistort_into(lp_project *self, const char *images, const char *folder,
                                   latchpipe_error *error) {
    return run_on(self, images, "image_undistorter", lp_path_of(self, LP_WORK "model").text, folder, NULL,
                  NULL, error);
}
