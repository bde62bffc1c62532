/* Jobs: a whole input, frame by frame or into a file. */
#include "python/native/binding.h"

static const char JOB[] = "latchpipe job";

static void on_progress(void *user, const latchpipe_progress *progress) {
    lp_py_on_progress(user, progress->frames, progress->expected);
}

static int job_of(PyObject *handle, void *job) {
    return lp_py_pointer_of(handle, JOB, job);
}

static void close_job(void *job) {
    latchpipe_job_close(job);
}

/* The job needs `options->kept` and the watch until it is closed. */
static latchpipe_job *open_job(PyObject *inputs, lp_py_options *options, void *watch) {
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    const lp_py_option not_for_batches[] = {
        {"order", lp_py_read_order, .target = &settings.order},
        {"times", lp_py_read_text, .target = (void *)&settings.times},
        {"time_unit", lp_py_read_time_unit, .target = &settings.time_unit},
        {"live", lp_py_read_bool, .target = &settings.live},
        {"pixels", lp_py_read_pixels, .target = &settings.pixels},
    };
    if (!lp_py_take_job(options, &settings) ||
        !lp_py_take(options, not_for_batches, COUNT(not_for_batches)) || !lp_py_took_all(options))
        return NULL;
    settings.inputs = lp_py_paths(inputs, options->kept, &settings.input_count);
    if (!settings.inputs)
        return NULL;
    settings.user = watch;
    settings.on_progress = on_progress;
    settings.on_fault = lp_py_on_fault;
    settings.on_notice = lp_py_on_notice;
    settings.should_stop = lp_py_should_stop;
    latchpipe_job *job = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_job_open(&settings, &job, &error));
    if (lp_py_succeeded(status, &error))
        return job;
    LP_PY_UNLOCKED(latchpipe_job_close(job));
    return NULL;
}

LP_PY_FUNCTION(job_open) {
    PyObject *inputs = NULL;
    void *watch = NULL;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&OO&", lp_py_watch_of, &watch, &inputs, lp_py_options_of, &options))
        return NULL;
    latchpipe_job *job = PyList_Append(options.kept, args) == 0 ? open_job(inputs, &options, watch) : NULL;
    PyObject *result = job ? lp_py_handle(JOB, job, close_job, options.kept) : NULL;
    lp_py_options_free(&options);
    return result;
}

LP_PY_FUNCTION(job_header) {
    latchpipe_job *job = NULL;
    if (!PyArg_ParseTuple(args, "O&", job_of, &job))
        return NULL;
    latchpipe_header header;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_job_get_header(job, &header, &error));
    return status ? lp_py_raise(status, &error) : lp_py_header(&header);
}

LP_PY_FUNCTION(job_totals) {
    latchpipe_job *job = NULL;
    if (!PyArg_ParseTuple(args, "O&", job_of, &job))
        return NULL;
    latchpipe_job_summary summary;
    LP_PY_UNLOCKED(latchpipe_job_get_summary(job, &summary));
    return Py_BuildValue("NL", lp_py_totals(&summary.totals), (long long)summary.progress.dropped);
}

LP_PY_FUNCTION(job_next) {
    PyObject *handle = NULL;
    int bits = 0, has_pixels = 0;
    latchpipe_job *job = NULL;
    if (!PyArg_ParseTuple(args, "Oip", &handle, &bits, &has_pixels) || !job_of(handle, (void *)&job))
        return NULL;
    if (!lp_py_handle_is_local(handle))
        return PyErr_Format(PyExc_RuntimeError, "these frames belong to the process from which this one was "
                                                "forked; call latchpipe.frames here");
    latchpipe_frame frame;
    latchpipe_error error;
    latchpipe_status status;
    latchpipe_image image = {0};
    LP_PY_UNLOCKED(status = latchpipe_job_next(job, &frame, &error);
                   if (!status && has_pixels) status = latchpipe_job_get_image(job, &image, &error));
    if (status == LATCHPIPE_END && !PyErr_Occurred())
        Py_RETURN_NONE;
    if (!lp_py_succeeded(status, &error))
        return NULL;
    return Py_BuildValue("NN", lp_py_frame(NULL, &frame, bits), lp_py_pixels(&image));
}

static PyObject *write_and_close(latchpipe_job *job, const latchpipe_job_output *output) {
    latchpipe_job_summary summary;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_job_write(job, output, &error);
                   latchpipe_job_get_summary(job, &summary); latchpipe_job_close(job));
    if (!lp_py_succeeded(status, &error))
        return NULL;
    return Py_BuildValue("NLLO&O&O&", lp_py_totals(&summary.totals), (long long)summary.progress.dropped,
                         (long long)summary.progress.resumed_at, lp_py_text, summary.device, lp_py_text,
                         summary.decoder, lp_py_text, summary.note.message);
}

LP_PY_FUNCTION(job_write) {
    PyObject *inputs = NULL;
    void *watch = NULL;
    lp_py_options options;
    latchpipe_job_output output = {0};
    if (!PyArg_ParseTuple(args, "O&OyO&", lp_py_watch_of, &watch, &inputs, &output.destination.path,
                          lp_py_options_of, &options))
        return NULL;
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &output.destination.force},
        {"resume", lp_py_read_bool, .target = &output.resume},
        {"keyframes", lp_py_read_keyframes, .target = &output.keyframes},
    };
    latchpipe_job *job = lp_py_take(&options, table, COUNT(table)) ? open_job(inputs, &options, watch) : NULL;
    PyObject *result = job ? write_and_close(job, &output) : NULL;
    lp_py_options_free(&options);
    return result;
}

PyMethodDef lp_py_job_functions[] = {
    LP_PY_ENTRY(job_open), LP_PY_ENTRY(job_header), LP_PY_ENTRY(job_totals),
    LP_PY_ENTRY(job_next), LP_PY_ENTRY(job_write),  {0},
};
