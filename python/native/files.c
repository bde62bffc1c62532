/* Reading and writing feature files. */
#include "python/native/binding.h"

static const char FILE_HANDLE[] = "latchpipe feature file";

int lp_py_file_of(PyObject *handle, void *file) {
    return lp_py_pointer_of(handle, FILE_HANDLE, file);
}

static void close_file(void *file) {
    latchpipe_file_close(file);
}

PyObject *lp_py_totals(const latchpipe_totals *totals) {
    return Py_BuildValue("LLLN", (long long)totals->frames, (long long)totals->keypoints,
                         (long long)totals->damaged_frames, PyBool_FromLong(totals->lost_frames));
}

PyObject *lp_py_frame(PyObject *owner, const latchpipe_frame *frame, int bits) {
    return Py_BuildValue("iiNNLLdO&NfffKNN", frame->width, frame->height,
                         lp_py_keypoints(owner, frame->keypoints, frame->count),
                         lp_py_descriptors(owner, frame->descriptors, frame->count, bits),
                         (long long)frame->index, (long long)frame->timestamp, frame->time, lp_py_text,
                         frame->name, PyBool_FromLong(frame->damaged), frame->pixel_aspect,
                         frame->focal_length, frame->sharpness, (unsigned long long)frame->fingerprint,
                         lp_py_colours(owner, frame->colours, frame->count),
                         lp_py_track_ids(owner, frame->track_ids, frame->count));
}

static PyObject *properties_of(const latchpipe_header *header) {
    PyObject *list = PyList_New(header->property_count);
    for (int i = 0; list && i < header->property_count; i++) {
        const latchpipe_property *property = &header->properties[i];
        PyObject *pair = Py_BuildValue("O&O&", lp_py_text, property->name, lp_py_text, property->value);
        if (!pair || PyList_SetItem(list, i, pair) < 0)
            Py_CLEAR(list);
    }
    return list;
}

PyObject *lp_py_header(const latchpipe_header *header) {
    return Py_BuildValue("iKiiN", header->bits, (unsigned long long)header->arrangement,
                         header->time_base_numerator, header->time_base_denominator, properties_of(header));
}

LP_PY_FUNCTION(file_open) {
    const char *path = NULL;
    if (!PyArg_ParseTuple(args, "y", &path))
        return NULL;
    latchpipe_file *file = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_file_open(path, &file, &error));
    return status ? lp_py_raise(status, &error) : lp_py_handle(FILE_HANDLE, file, close_file, NULL);
}

LP_PY_FUNCTION(file_info) {
    const latchpipe_file *file = NULL;
    if (!PyArg_ParseTuple(args, "O&", lp_py_file_of, &file))
        return NULL;
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    return Py_BuildValue("NNz", lp_py_header(&info->header), lp_py_totals(&info->totals), info->problem);
}

LP_PY_FUNCTION(file_read) {
    const latchpipe_file *file = NULL;
    long long position = 0;
    if (!PyArg_ParseTuple(args, "O&L", lp_py_file_of, &file, &position))
        return NULL;
    latchpipe_frame frame;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_file_read(file, position, &frame, &error));
    return status ? lp_py_raise(status, &error)
                  : lp_py_frame(PyTuple_GetItem(args, 0), &frame, latchpipe_file_get_info(file)->header.bits);
}

LP_PY_FUNCTION(file_verify) {
    const latchpipe_file *file = NULL;
    if (!PyArg_ParseTuple(args, "O&", lp_py_file_of, &file))
        return NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_file_verify(file, &error));
    return lp_py_none(status, &error);
}

/* The caller has made sure that there is a descriptor of the header's size for each keypoint, and a
 * colour and a track id unless those are None. */
static bool add_frame(latchpipe_writer *writer, PyObject *fields) {
    latchpipe_frame frame = {0};
    Py_buffer keypoints, descriptors, colours, track_ids;
    long long index = 0, timestamp = 0;
    unsigned long long fingerprint = 0;
    int damaged = 0;
    if (!PyArg_ParseTuple(fields, "iiy*y*LLz#pfffKz*z*", &frame.width, &frame.height, &keypoints,
                          &descriptors, &index, &timestamp, &frame.name, &(Py_ssize_t){0}, &damaged,
                          &frame.pixel_aspect, &frame.focal_length, &frame.sharpness, &fingerprint, &colours,
                          &track_ids))
        return false;
    frame.index = index;
    frame.timestamp = timestamp;
    frame.damaged = damaged;
    frame.fingerprint = fingerprint;
    frame.count = lp_py_rows(&keypoints, sizeof *frame.keypoints);
    frame.keypoints = keypoints.buf;
    frame.descriptors = descriptors.buf;
    frame.colours = colours.buf;
    frame.track_ids = track_ids.buf;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_writer_add(writer, &frame, &error));
    PyBuffer_Release(&keypoints);
    PyBuffer_Release(&descriptors);
    PyBuffer_Release(&colours);
    PyBuffer_Release(&track_ids);
    return lp_py_succeeded(status, &error);
}

static bool mark_lost_frames(latchpipe_writer *writer) {
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_writer_mark_lost_frames(writer, &error));
    return lp_py_succeeded(status, &error);
}

/* `frames` gives each frame's fields as a tuple. An empty one says that frames were lost. */
static bool write_frames(const latchpipe_destination *destination, const latchpipe_header *header,
                         PyObject *frames) {
    latchpipe_writer *writer = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_writer_open(destination, header, &writer, &error));
    if (!lp_py_succeeded(status, &error))
        return false;
    for (PyObject *fields; !PyErr_Occurred() && (fields = PyIter_Next(frames)); Py_DECREF(fields))
        (void)(PyTuple_Size(fields) ? add_frame(writer, fields) : mark_lost_frames(writer));
    bool whole = !PyErr_Occurred();
    LP_PY_UNLOCKED(status = whole ? latchpipe_writer_finish(writer, &error) : status;
                   latchpipe_writer_close(writer));
    return whole && lp_py_succeeded(status, &error);
}

/* `texts` has each property's name and then its value, which is how an array of properties lies in memory. */
LP_PY_FUNCTION(file_write) {
    latchpipe_destination destination = {0};
    latchpipe_header header = {0};
    unsigned long long arrangement = 0;
    int force = 0, count = 0;
    PyObject *texts = NULL, *frames = NULL;
    if (!PyArg_ParseTuple(args, "yp(iKiiO)O", &destination.path, &force, &header.bits, &arrangement,
                          &header.time_base_numerator, &header.time_base_denominator, &texts, &frames))
        return NULL;
    PyObject *kept = PyList_New(0);
    header.properties = kept ? (const latchpipe_property *)lp_py_paths(texts, kept, &count) : NULL;
    header.property_count = count / 2;
    header.arrangement = arrangement;
    destination.force = force;
    bool done = header.properties && write_frames(&destination, &header, frames);
    Py_XDECREF(kept);
    return done ? Py_NewRef(Py_None) : NULL;
}

PyMethodDef lp_py_file_functions[] = {
    LP_PY_ENTRY(file_open),   LP_PY_ENTRY(file_info),  LP_PY_ENTRY(file_read),
    LP_PY_ENTRY(file_verify), LP_PY_ENTRY(file_write), {0},
};
