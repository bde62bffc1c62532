/* Datasets, batches and their reports. */
#include "python/native/binding.h"

static const char BATCH[] = "latchpipe batch", REPORT[] = "latchpipe report";

static PyObject *list_tasks(const latchpipe_dataset_info *info) {
    PyObject *tasks = PyList_New(0);
    for (const latchpipe_task *task = info->tasks; tasks && task < info->tasks + info->task_count; task++) {
        PyObject *pair = Py_BuildValue("O&O&", lp_py_text, task->input, lp_py_text, task->output);
        if (!pair || PyList_Append(tasks, pair) < 0)
            Py_CLEAR(tasks);
        Py_XDECREF(pair);
    }
    return Py_BuildValue("NO&", tasks, lp_py_text, info->report_path);
}

LP_PY_FUNCTION(dataset_list) {
    PyObject *inputs = NULL, *kept = PyList_New(0), *result = NULL;
    latchpipe_dataset_settings settings = {.should_stop = lp_py_should_stop};
    if (kept && PyArg_ParseTuple(args, "O&Oyy(ii)", lp_py_watch_of, &settings.user, &inputs, &settings.folder,
                                 &settings.root, &settings.shard, &settings.shard_count))
        settings.inputs = lp_py_paths(inputs, kept, &settings.input_count);
    if (settings.inputs) {
        settings.root = *settings.root ? settings.root : NULL;
        latchpipe_dataset *dataset = NULL;
        latchpipe_error error;
        latchpipe_status status;
        LP_PY_UNLOCKED(status = latchpipe_dataset_open(&settings, &dataset, &error));
        result = lp_py_succeeded(status, &error) ? list_tasks(latchpipe_dataset_get_info(dataset)) : NULL;
        latchpipe_dataset_close(dataset);
    }
    Py_XDECREF(kept);
    return result;
}

/* A batch's callbacks are set once, so they find the current call's watch and list of outcomes here. */
typedef struct batch {
    latchpipe_batch *batch;
    void *watch;
    PyObject *outcomes;
} batch;

static bool should_stop(void *user) {
    const batch *self = user;
    return !self->outcomes || lp_py_should_stop(self->watch);
}

static void on_outcome(void *user, const latchpipe_outcome *outcome) {
    batch *self = user;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *fields =
        PyErr_Occurred()
            ? NULL
            : Py_BuildValue("LiNO&NLdO&N", (long long)outcome->position, outcome->state,
                            PyBool_FromLong(outcome->damaged), lp_py_text, outcome->message,
                            lp_py_totals(&outcome->totals), (long long)outcome->resumed_at, outcome->seconds,
                            lp_py_text, outcome->notice, PyBool_FromLong(outcome->machine_fault));
    if (!fields || PyList_Append(self->outcomes, fields) < 0)
        self->outcomes = NULL;
    Py_XDECREF(fields);
    PyGILState_Release(state);
}

static void close_batch(void *pointer) {
    batch *self = pointer;
    latchpipe_batch_close(self->batch);
    free(self);
}

static PyObject *open_batch(PyObject *folder, lp_py_options *options) {
    latchpipe_batch_settings settings;
    latchpipe_default_batch_settings(&settings);
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &settings.force},
        {"keyframes", lp_py_read_keyframes, .target = &settings.keyframes},
    };
    const lp_py_option output = {"folder", .target = (void *)&settings.output_folder};
    if (!lp_py_read_text(&output, folder, options->kept) || !lp_py_take(options, table, COUNT(table)) ||
        !lp_py_take_job(options, &settings.job) || !lp_py_took_all(options))
        return NULL;
    batch *self = settings.user = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    settings.on_outcome = on_outcome;
    settings.should_stop = should_stop;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_batch_open(&settings, &self->batch, &error));
    if (lp_py_succeeded(status, &error))
        return lp_py_handle(BATCH, self, close_batch, options->kept);
    close_batch(self);
    return NULL;
}

LP_PY_FUNCTION(batch_open) {
    PyObject *folder = NULL;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "OO&", &folder, lp_py_options_of, &options))
        return NULL;
    PyObject *handle = open_batch(folder, &options);
    lp_py_options_free(&options);
    return handle;
}

static PyObject *run_tasks(batch *self, const char *const *paths, int count) {
    latchpipe_task *tasks = calloc((size_t)count + 1, sizeof *tasks);
    if (!tasks)
        return PyErr_NoMemory();
    for (int i = 0; i < count; i++, paths += 2)
        tasks[i] = (latchpipe_task){.input = paths[0], .output = paths[1]};
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_batch_run(self->batch, tasks, count, &error));
    free(tasks);
    return lp_py_none(status, &error);
}

/* `paths` has two for each task: its input, then its output. Outcomes are appended to the list as they come.
 */
LP_PY_FUNCTION(batch_run) {
    PyObject *handle = NULL, *list = NULL, *outcomes = NULL;
    void *watch = NULL;
    if (!PyArg_ParseTuple(args, "O&OOO!", lp_py_watch_of, &watch, &handle, &list, &PyList_Type, &outcomes))
        return NULL;
    batch *self = PyCapsule_GetPointer(handle, BATCH);
    PyObject *kept = self ? PyList_New(0) : NULL, *result = NULL;
    int count = 0;
    const char *const *paths = kept ? lp_py_paths(list, kept, &count) : NULL;
    if (paths) {
        self->watch = watch;
        self->outcomes = outcomes;
        result = run_tasks(self, paths, count / 2);
    }
    Py_XDECREF(kept);
    return result;
}

static void close_report(void *report) {
    latchpipe_report_close(report);
}

LP_PY_FUNCTION(report_open) {
    latchpipe_destination destination = {0};
    int force = 0;
    if (!PyArg_ParseTuple(args, "yp", &destination.path, &force))
        return NULL;
    destination.force = force;
    latchpipe_report *report = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_report_open(&destination, &report, &error));
    return lp_py_succeeded(status, &error) ? lp_py_handle(REPORT, report, close_report, NULL) : NULL;
}

LP_PY_FUNCTION(report_add) {
    PyObject *handle = NULL;
    latchpipe_outcome outcome = {0};
    latchpipe_totals *totals = &outcome.totals;
    int damaged = 0, lost = 0;
    if (!PyArg_ParseTuple(args, "Oyyipy(LLLp)Ldy", &handle, &outcome.input, &outcome.output, &outcome.state,
                          &damaged, &outcome.message, &totals->frames, &totals->keypoints,
                          &totals->damaged_frames, &lost, &outcome.resumed_at, &outcome.seconds,
                          &outcome.notice))
        return NULL;
    latchpipe_report *report = PyCapsule_GetPointer(handle, REPORT);
    if (!report)
        return NULL;
    outcome.damaged = damaged;
    totals->lost_frames = lost;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_report_add(report, &outcome, &error));
    return lp_py_none(status, &error);
}

PyMethodDef lp_py_batch_functions[] = {
    LP_PY_ENTRY(dataset_list), LP_PY_ENTRY(batch_open), LP_PY_ENTRY(batch_run),
    LP_PY_ENTRY(report_open),  LP_PY_ENTRY(report_add), {0},
};
