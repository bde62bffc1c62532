/* Matching arrays and files, and reading match files. */
#include "python/native/binding.h"

static const char MATCHER[] = "latchpipe matcher";
static const char MATCHES[] = "latchpipe match file";

static void close_matcher(void *matcher) {
    latchpipe_matcher_close(matcher);
}

static void close_matches(void *matches) {
    latchpipe_matches_close(matches);
}

int lp_py_matcher_of(PyObject *handle, void *matcher) {
    return lp_py_pointer_of(handle, MATCHER, matcher);
}

int lp_py_matches_of(PyObject *handle, void *matches) {
    return lp_py_pointer_of(handle, MATCHES, matches);
}

int lp_py_files_of(PyObject *list, void *files) {
    lp_py_files *self = files;
    if (list) { /* NULL asks to clean up, after a later argument was refused */
        self->count = (int)PyList_Size(list);
        self->files = self->count < 0 ? NULL : calloc((size_t)self->count + 1, sizeof(latchpipe_file *));
        if (self->count >= 0 && !self->files)
            PyErr_NoMemory();
        bool converted = self->files;
        for (int i = 0; converted && i < self->count; i++)
            converted = lp_py_file_of(PyList_GetItem(list, i), (void *)&self->files[i]);
        if (converted)
            return Py_CLEANUP_SUPPORTED;
    }
    free((void *)self->files);
    return 0;
}

static bool take_settings(lp_py_options *options, latchpipe_match_settings *settings) {
    const lp_py_option table[] = {
        {"ratio", lp_py_read_double, .target = &settings->ratio},
        {"mutual", lp_py_read_bool, .target = &settings->mutual},
        {"max_distance", lp_py_read_int, .target = &settings->max_distance},
        {"max_error", lp_py_read_double, .target = &settings->max_error},
        {"device", lp_py_read_device, &settings->device, &settings->device_index},
    };
    latchpipe_default_match_settings(settings);
    return lp_py_take(options, table, COUNT(table)) && lp_py_took_all(options);
}

LP_PY_FUNCTION(matcher_open) {
    int bits = 0;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "iO&", &bits, lp_py_options_of, &options))
        return NULL;
    latchpipe_match_settings settings;
    bool taken = take_settings(&options, &settings);
    lp_py_options_free(&options);
    if (!taken)
        return NULL;
    latchpipe_matcher *matcher = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matcher_open(&settings, bits, &matcher, &error));
    return status ? lp_py_raise(status, &error) : lp_py_handle(MATCHER, matcher, close_matcher, NULL);
}

LP_PY_FUNCTION(matcher_match) {
    latchpipe_matcher *matcher = NULL;
    Py_buffer first, second;
    int bits = 0, count = 0;
    if (!PyArg_ParseTuple(args, "O&iy*y*", lp_py_matcher_of, &matcher, &bits, &first, &second))
        return NULL;
    const latchpipe_match *matches = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status =
                       latchpipe_matcher_match(matcher, first.buf, lp_py_rows(&first, bits / 8), second.buf,
                                               lp_py_rows(&second, bits / 8), &matches, &count, &error));
    PyBuffer_Release(&first);
    PyBuffer_Release(&second);
    return status ? lp_py_raise(status, &error) : lp_py_matches(NULL, matches, count);
}

void lp_py_features_free(lp_py_features *features) {
    PyBuffer_Release(&features->keypoints);
    PyBuffer_Release(&features->descriptors);
}

int lp_py_features_of(PyObject *fields, void *features) {
    lp_py_features *self = features;
    if (!fields) { /* a later argument was refused */
        lp_py_features_free(self);
        return 0;
    }
    latchpipe_frame *frame = &self->frame;
    *frame = (latchpipe_frame){0};
    if (!PyArg_ParseTuple(fields, "iiy*y*", &frame->width, &frame->height, &self->keypoints,
                          &self->descriptors))
        return 0;
    frame->count = lp_py_rows(&self->keypoints, sizeof *frame->keypoints);
    frame->keypoints = self->keypoints.buf;
    frame->descriptors = self->descriptors.buf;
    return Py_CLEANUP_SUPPORTED;
}

LP_PY_FUNCTION(matcher_verify) {
    latchpipe_matcher *matcher = NULL;
    lp_py_features first, second;
    latchpipe_camera cameras[2];
    if (!PyArg_ParseTuple(args, "O&O&O&O&", lp_py_matcher_of, &matcher, lp_py_features_of, &first,
                          lp_py_features_of, &second, lp_py_cameras_of, cameras))
        return NULL;
    latchpipe_pair pair;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(
        status = latchpipe_matcher_verify(matcher, &first.frame, &second.frame, cameras, &pair, &error));
    lp_py_features_free(&first);
    lp_py_features_free(&second);
    if (status)
        return lp_py_raise(status, &error);
    return Py_BuildValue("NN", lp_py_matches(NULL, pair.matches, pair.count), lp_py_geometry(pair.geometry));
}

/* The arguments that match_files and find_similar begin with, and what the job points into. */
typedef struct job_arguments {
    latchpipe_match_job job;
    latchpipe_camera_options camera;
    lp_py_files inputs;
    int between;
    lp_py_options options;
} job_arguments;

static bool take_job(job_arguments *self) {
    latchpipe_match_job *job = &self->job;
    latchpipe_camera_options *camera = &self->camera;
    bool exhaustive = false;
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &job->destination.force},
        {"window", lp_py_read_int, .target = &job->window},
        {"similar", lp_py_read_int, .target = &job->similar},
        {"exhaustive", lp_py_read_bool, .target = &exhaustive},
        {"pairs", lp_py_read_text, .target = (void *)&job->pairs_path},
        {"verify", lp_py_read_bool, .target = &job->verify},
        {"focal_length", lp_py_read_double, .target = &camera->focal_length},
        {"camera_model", lp_py_read_text, .target = (void *)&camera->model},
        {"camera_params", lp_py_read_text, .target = (void *)&camera->params},
        {"threads", lp_py_read_int, .target = &job->threads},
    };
    job->window = LATCHPIPE_NO_WINDOW;
    job->on_progress = lp_py_on_progress;
    job->should_stop = lp_py_should_stop;
    if (self->between) {
        job->file = self->inputs.files[0];
        job->other = self->inputs.files[1];
    } else {
        job->files = self->inputs.files;
        job->file_count = self->inputs.count;
    }
    if (!lp_py_take(&self->options, table, COUNT(table)) || !take_settings(&self->options, &job->settings))
        return false;
    if (camera->focal_length != 0 || camera->model || camera->params)
        job->camera_options = camera;
    latchpipe_error error;
    return lp_py_succeeded(latchpipe_choose_pairing(job, exhaustive, self->between, &error), &error);
}

/* Returns whether the job succeeded. */
static bool end_job(job_arguments *self, latchpipe_status status, const latchpipe_error *error) {
    free((void *)self->inputs.files);
    lp_py_options_free(&self->options);
    return lp_py_succeeded(status, error);
}

LP_PY_FUNCTION(match_files) {
    job_arguments given = {0};
    latchpipe_match_job *job = &given.job;
    Py_ssize_t pairs_size = 0, cameras_size = 0;
    if (!PyArg_ParseTuple(args, "O&O&pO&yz#z#", lp_py_watch_of, &job->user, lp_py_files_of, &given.inputs,
                          &given.between, lp_py_options_of, &given.options, &job->destination.path,
                          &job->pairs, &pairs_size, &job->cameras, &cameras_size))
        return NULL;
    job->pair_count = lp_py_rows(&(Py_buffer){.len = pairs_size}, sizeof *job->pairs);
    latchpipe_match_summary summary = {0};
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_OK;
    if (take_job(&given))
        LP_PY_UNLOCKED(status = latchpipe_match_files(job, &summary, &error));
    if (!end_job(&given, status, &error))
        return NULL;
    return Py_BuildValue("LLO&O&L", (long long)summary.pairs, (long long)summary.matches, lp_py_text,
                         summary.device, lp_py_text, summary.note.message, (long long)summary.verified_pairs);
}

LP_PY_FUNCTION(find_similar) {
    job_arguments given = {0};
    Py_buffer pairs;
    if (!PyArg_ParseTuple(args, "O&O&pO&w*", lp_py_watch_of, &given.job.user, lp_py_files_of, &given.inputs,
                          &given.between, lp_py_options_of, &given.options, &pairs))
        return NULL;
    int64_t count = 0;
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_OK;
    if (take_job(&given))
        LP_PY_UNLOCKED(status = latchpipe_find_similar(&given.job, pairs.buf, &count, &error));
    PyBuffer_Release(&pairs);
    return end_job(&given, status, &error) ? PyLong_FromLongLong(count) : NULL;
}

LP_PY_FUNCTION(matches_open) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    latchpipe_matches *matches = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matches_open(path, &matches, &error));
    return status ? lp_py_raise(status, &error) : lp_py_handle(MATCHES, matches, close_matches, NULL);
}

LP_PY_FUNCTION(matches_info) {
    const latchpipe_matches *matches = NULL;
    if (!PyArg_ParseTuple(args, "O&", lp_py_matches_of, &matches))
        return NULL;
    const latchpipe_matches_info *info = latchpipe_matches_get_info(matches);
    return Py_BuildValue("LLiNNdNiz", (long long)info->pairs, (long long)info->matches, info->file_count,
                         PyBool_FromLong(info->two_files), PyBool_FromLong(info->verified), info->ratio,
                         PyBool_FromLong(info->mutual), info->max_distance, info->problem);
}

LP_PY_FUNCTION(matches_read) {
    const latchpipe_matches *matches = NULL;
    long long position = 0;
    if (!PyArg_ParseTuple(args, "O&L", lp_py_matches_of, &matches, &position))
        return NULL;
    latchpipe_pair pair;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matches_read(matches, position, &pair, &error));
    if (status)
        return lp_py_raise(status, &error);
    return Py_BuildValue("LLNiiNy#", (long long)pair.first_frame, (long long)pair.second_frame,
                         lp_py_matches(PyTuple_GetItem(args, 0), pair.matches, pair.count), pair.first_file,
                         pair.second_file, lp_py_geometry(pair.geometry), pair.cameras,
                         (Py_ssize_t)(2 * sizeof *pair.cameras));
}

LP_PY_FUNCTION(matches_verify) {
    const latchpipe_matches *matches = NULL;
    if (!PyArg_ParseTuple(args, "O&", lp_py_matches_of, &matches))
        return NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matches_verify(matches, &error));
    return lp_py_none(status, &error);
}

LP_PY_FUNCTION(matches_check_sources) {
    const latchpipe_matches *matches = NULL;
    lp_py_files inputs;
    if (!PyArg_ParseTuple(args, "O&O&", lp_py_matches_of, &matches, lp_py_files_of, &inputs))
        return NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matches_check_sources(matches, inputs.files, inputs.count, &error));
    free((void *)inputs.files);
    return lp_py_none(status, &error);
}

PyMethodDef lp_py_match_functions[] = {
    LP_PY_ENTRY(matcher_open),
    LP_PY_ENTRY(matcher_match),
    LP_PY_ENTRY(matcher_verify),
    LP_PY_ENTRY(match_files),
    LP_PY_ENTRY(find_similar),
    LP_PY_ENTRY(matches_open),
    LP_PY_ENTRY(matches_info),
    LP_PY_ENTRY(matches_read),
    LP_PY_ENTRY(matches_verify),
    LP_PY_ENTRY(matches_check_sources),
    {0},
};
