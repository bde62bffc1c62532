/* The library's errors, strings and objects, as Python holds them. */
#include "python/native/binding.h"

#include <unistd.h>

static const char *exception_name(latchpipe_status status) {
    switch (status) {
    case LATCHPIPE_ERROR_ARGUMENT:
        return "ArgumentError";
    case LATCHPIPE_ERROR_INPUT:
        return "InputError";
    case LATCHPIPE_ERROR_OUTPUT:
        return "OutputError";
    case LATCHPIPE_ERROR_DEVICE:
        return "DeviceError";
    case LATCHPIPE_ERROR_MEMORY:
        return "OutOfMemoryError";
    default:
        return "Error";
    }
}

PyObject *lp_py_raise(latchpipe_status status, const latchpipe_error *error) {
    if (PyErr_Occurred() || PyErr_CheckSignals() < 0)
        return NULL;
    PyObject *errors = PyImport_ImportModule("latchpipe._errors");
    PyObject *exception = errors ? PyObject_CallMethod(errors, "exception", "sO&i", exception_name(status),
                                                       lp_py_text, error->message, error->system_error)
                                 : NULL;
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    Py_XDECREF(errors);
    return NULL;
}

bool lp_py_succeeded(latchpipe_status status, const latchpipe_error *error) {
    if (status)
        lp_py_raise(status, error);
    return !status && !PyErr_Occurred();
}

PyObject *lp_py_none(latchpipe_status status, const latchpipe_error *error) {
    return lp_py_succeeded(status, error) ? Py_NewRef(Py_None) : NULL;
}

bool lp_py_refuse(const char *message) {
    latchpipe_error error;
    lp_py_raise(latchpipe_fail(&error, LATCHPIPE_ERROR_ARGUMENT, "%s", message), &error);
    return false;
}

PyObject *lp_py_text(const void *text) {
    return text ? PyUnicode_DecodeFSDefault(text) : Py_NewRef(Py_None);
}

int lp_py_pointer_of(PyObject *handle, const char *kind, void *pointer) {
    void *found = *(void **)pointer = handle == Py_None ? NULL : PyCapsule_GetPointer(handle, kind);
    return found || handle == Py_None;
}

typedef struct ownership {
    void (*close)(void *);
    PyObject *kept;
    pid_t process;
} ownership;

bool lp_py_handle_is_local(PyObject *handle) {
    return ((const ownership *)PyCapsule_GetContext(handle))->process == getpid();
}

/* A forked process does not close its parent's objects: that would wait for threads that it does not have. */
static void close_handle(PyObject *handle) {
    ownership *owned = PyCapsule_GetContext(handle);
    void *pointer = PyCapsule_GetPointer(handle, PyCapsule_GetName(handle));
    if (lp_py_handle_is_local(handle))
        LP_PY_UNLOCKED(owned->close(pointer));
    Py_XDECREF(owned->kept);
    free(owned);
}

PyObject *lp_py_handle(const char *kind, void *pointer, void (*close)(void *), PyObject *kept) {
    ownership *owned = malloc(sizeof *owned);
    PyObject *handle = owned ? PyCapsule_New(pointer, kind, close_handle) : NULL;
    if (!handle) {
        close(pointer);
        free(owned);
        return PyErr_NoMemory();
    }
    *owned = (ownership){close, Py_XNewRef(kept), getpid()};
    PyCapsule_SetContext(handle, owned);
    return handle;
}
