/* A watch is the state that a long call shares with Python: its progress, its messages and a stop flag. */
#include "python/native/binding.h"

#include <stdatomic.h>
#include <time.h>

static const char WATCH[] = "latchpipe watch";

/* Taking the GIL can cost milliseconds while another thread runs Python, so it is not done for each frame. */
static const double SECONDS_BETWEEN_SIGNAL_CHECKS = 0.05;

typedef struct watch {
    atomic_bool stopped;
    _Atomic int64_t done, total;
    _Atomic double next_check;
    PyObject *faults, *notices; /* lists of messages, which the handle keeps */
} watch;

int lp_py_watch_of(PyObject *handle, void *user) {
    return lp_py_pointer_of(handle, WATCH, user);
}

/* Runs the handlers of pending signals. What one raises stays set, until the call returns and passes it on.
 */
static void check_signals(watch *self) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    double now = (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
    if (now < self->next_check)
        return;
    self->next_check = now + SECONDS_BETWEEN_SIGNAL_CHECKS;
    PyGILState_STATE state = PyGILState_Ensure();
    if (PyErr_CheckSignals() < 0)
        self->stopped = true;
    PyGILState_Release(state);
}

bool lp_py_should_stop(void *user) {
    watch *self = user;
    if (!self->stopped && PyGILState_GetThisThreadState())
        check_signals(self);
    return self->stopped;
}

void lp_py_on_progress(void *user, int64_t done, int64_t total) {
    watch *self = user;
    self->total = total;
    self->done = done;
}

static void append_message(watch *self, PyObject *list, const char *message) {
    if (self->stopped)
        return;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *text = lp_py_text(message);
    if (!text || PyList_Append(list, text) < 0)
        self->stopped = true;
    Py_XDECREF(text);
    PyGILState_Release(state);
}

void lp_py_on_fault(void *user, const char *message) {
    append_message(user, ((watch *)user)->faults, message);
}

void lp_py_on_notice(void *user, const char *message) {
    append_message(user, ((watch *)user)->notices, message);
}

LP_PY_FUNCTION(watch_open) {
    PyObject *faults = NULL, *notices = NULL;
    if (!PyArg_ParseTuple(args, "O!O!", &PyList_Type, &faults, &PyList_Type, &notices))
        return NULL;
    watch *self = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    self->faults = faults;
    self->notices = notices;
    return lp_py_handle(WATCH, self, free, args);
}

LP_PY_FUNCTION(watch_stop) {
    watch *self = NULL;
    if (!PyArg_ParseTuple(args, "O&", lp_py_watch_of, &self))
        return NULL;
    self->stopped = true;
    Py_RETURN_NONE;
}

LP_PY_FUNCTION(watch_progress) {
    watch *self = NULL;
    if (!PyArg_ParseTuple(args, "O&", lp_py_watch_of, &self))
        return NULL;
    long long done = self->done;
    return Py_BuildValue("LL", done, (long long)self->total);
}

PyMethodDef lp_py_watch_functions[] = {
    LP_PY_ENTRY(watch_open),
    LP_PY_ENTRY(watch_stop),
    LP_PY_ENTRY(watch_progress),
    {0},
};
