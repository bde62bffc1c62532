/* The reconstruction. */
#include "python/native/binding.h"

static void on_progress(void *user, latchpipe_step step, int64_t done, int64_t total) {
    (void)step;
    lp_py_on_progress(user, done, total);
}

/* The words of a command, and then NULL. They are to be freed. */
static const char **command_of(PyObject *list, PyObject *kept) {
    int count = 0;
    const char *const *words = lp_py_paths(list, kept, &count);
    const char **ended = words ? (const char **)calloc((size_t)count + 1, sizeof *ended) : NULL;
    if (ended)
        memcpy((void *)ended, (const void *)words, (size_t)count * sizeof *ended);
    else if (words)
        PyErr_NoMemory();
    return ended;
}

static PyObject *seconds_of(const latchpipe_reconstruction_summary *summary) {
    PyObject *seconds = PyDict_New();
    for (int step = 0; seconds && step < LATCHPIPE_STEP_COUNT; step++) {
        PyObject *value = PyFloat_FromDouble(summary->seconds[step]);
        if (!value || PyDict_SetItemString(seconds, latchpipe_step_name((latchpipe_step)step), value) < 0)
            Py_CLEAR(seconds);
        Py_XDECREF(value);
    }
    return seconds;
}

/* A bad verdict is returned with its message, so that the exception can carry the summary. */
LP_PY_FUNCTION(reconstruct) {
    latchpipe_reconstruction request = {.on_progress = on_progress,
                                        .on_fault = lp_py_on_fault,
                                        .on_notice = lp_py_on_notice,
                                        .should_stop = lp_py_should_stop};
    PyObject *inputs = NULL, *colmap = NULL;
    int mapper = 0;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&OyiOO&", lp_py_watch_of, &request.user, &inputs, &request.folder.path,
                          &mapper, &colmap, lp_py_options_of, &options))
        return NULL;
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &request.folder.force},
        {"keyframes", lp_py_read_keyframes, .target = &request.keyframes},
        {"max_keypoints", lp_py_read_int, .target = &request.max_keypoints},
        {"mask", lp_py_read_text, .target = (void *)&request.mask_path},
        {"masks", lp_py_read_text, .target = (void *)&request.masks_folder},
        {"focal_length", lp_py_read_double, .target = &request.camera.focal_length},
        {"camera_model", lp_py_read_text, .target = (void *)&request.camera.model},
        {"camera_params", lp_py_read_text, .target = (void *)&request.camera.params},
        {"cameras", lp_py_read_cameras, .target = &request.cameras},
        {"image_format", lp_py_read_image_format, .target = &request.image_format},
        {"image_size", lp_py_read_int, .target = &request.image_size},
        {"undistort", lp_py_read_bool, .target = &request.undistort},
        {"device", lp_py_read_device, &request.device, &request.device_index},
        {"threads", lp_py_read_int, .target = &request.threads},
    };
    request.mapper = (latchpipe_mapper)mapper;
    request.inputs = lp_py_paths(inputs, options.kept, &request.input_count);
    request.colmap = request.inputs ? command_of(colmap, options.kept) : NULL;
    latchpipe_reconstruction_summary summary = {0};
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_OK;
    if (request.colmap && lp_py_take(&options, table, COUNT(table)) && lp_py_took_all(&options))
        LP_PY_UNLOCKED(status = latchpipe_reconstruct(&request, &summary, &error));
    free((void *)request.colmap);
    lp_py_options_free(&options);
    if (!lp_py_succeeded(summary.verdict ? LATCHPIPE_OK : status, &error))
        return NULL;
    return Py_BuildValue("O&i(LLLLLdNN)N", lp_py_text, status ? error.message : NULL, (int)summary.verdict,
                         (long long)summary.images, (long long)summary.pairs, (long long)summary.registered,
                         (long long)summary.cameras, (long long)summary.points, summary.reprojection_error,
                         PyBool_FromLong(summary.upright), PyBool_FromLong(summary.damaged),
                         seconds_of(&summary));
}

PyMethodDef lp_py_reconstruct_functions[] = {LP_PY_ENTRY(reconstruct), {0}};
