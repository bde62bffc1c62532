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

static int matcher_of(PyObject *handle, void *matcher) {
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
    if (!PyArg_ParseTuple(args, "O&iy*y*", matcher_of, &matcher, &bits, &first, &second))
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

static PyObject *run_match_job(latchpipe_match_job *job, lp_py_options *options) {
    bool exhaustive = false;
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &job->destination.force},
        {"window", lp_py_read_int, .target = &job->window},
        {"exhaustive", lp_py_read_bool, .target = &exhaustive},
        {"pairs", lp_py_read_text, .target = (void *)&job->pairs_path},
        {"threads", lp_py_read_int, .target = &job->threads},
    };
    job->window = LATCHPIPE_NO_WINDOW;
    if (!lp_py_take(options, table, COUNT(table)) || !take_settings(options, &job->settings))
        return NULL;
    latchpipe_match_summary summary = {0};
    latchpipe_error error;
    latchpipe_status status = latchpipe_choose_pairing(job, exhaustive, job->other, &error);
    if (!status)
        LP_PY_UNLOCKED(status = latchpipe_match_files(job, &summary, &error));
    if (!lp_py_succeeded(status, &error))
        return NULL;
    return Py_BuildValue("LLO&O&", (long long)summary.pairs, (long long)summary.matches, lp_py_text,
                         summary.device, lp_py_text, summary.note.message);
}

LP_PY_FUNCTION(match_files) {
    latchpipe_match_job job = {.on_progress = lp_py_on_progress, .should_stop = lp_py_should_stop};
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&O&O&yO&", lp_py_watch_of, &job.user, lp_py_file_of, &job.file,
                          lp_py_file_of, &job.other, &job.destination.path, lp_py_options_of, &options))
        return NULL;
    PyObject *result = run_match_job(&job, &options);
    lp_py_options_free(&options);
    return result;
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
    LP_PY_ENTRY(matcher_open),   LP_PY_ENTRY(matcher_match),         LP_PY_ENTRY(match_files),
    LP_PY_ENTRY(matches_open),   LP_PY_ENTRY(matches_info),          LP_PY_ENTRY(matches_read),
    LP_PY_ENTRY(matches_verify), LP_PY_ENTRY(matches_check_sources), {0},
};
