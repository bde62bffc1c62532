/* Trackers: images in, in their order; features with ids out. */
#include "python/native/binding.h"

static const char TRACKER[] = "latchpipe tracker";

typedef struct tracker {
    latchpipe_tracker *library;
    int bits;
    int gpu; /* -1 on the CPU */
} tracker;

static int tracker_of(PyObject *handle, void *self) {
    if (!lp_py_pointer_of(handle, TRACKER, self))
        return 0;
    return lp_py_handle_is_local(handle) || lp_py_refuse("a tracker cannot be used after a fork");
}

static void close_tracker(void *self) {
    latchpipe_tracker_close(((tracker *)self)->library);
    free(self);
}

static PyObject *open_tracker(const latchpipe_tracker_settings *settings) {
    tracker *self = calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    uint64_t arrangement = 0;
    latchpipe_error error;
    latchpipe_status status = latchpipe_check_settings(&settings->features, &arrangement, &error);
    if (!status)
        LP_PY_UNLOCKED(status = latchpipe_tracker_open(settings, &self->library, &error));
    if (status) {
        free(self);
        return lp_py_raise(status, &error);
    }
    const char *name = NULL;
    latchpipe_device device =
        latchpipe_extractor_get_device(latchpipe_tracker_get_extractor(self->library), &name);
    self->gpu = device == LATCHPIPE_DEVICE_CUDA ? settings->features.device_index : -1;
    self->bits = settings->features.bits;
    PyObject *text = lp_py_text(name);
    return Py_BuildValue("NNiK", lp_py_handle(TRACKER, self, close_tracker, NULL), text,
                         settings->features.bits, (unsigned long long)arrangement);
}

LP_PY_FUNCTION(tracker_open) {
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&", lp_py_options_of, &options))
        return NULL;
    latchpipe_tracker_settings settings;
    latchpipe_default_tracker_settings(&settings);
    const lp_py_option table[] = {
        {"arrangement", lp_py_read_text, .target = (void *)&settings.features.arrangement},
        {"min_distance", lp_py_read_double, .target = &settings.min_distance},
    };
    bool taken = lp_py_take_features(&options, &settings.features) &&
                 lp_py_take(&options, table, COUNT(table)) && lp_py_took_all(&options);
    PyObject *result = taken ? open_tracker(&settings) : NULL;
    lp_py_options_free(&options);
    return result;
}

/* The caller has made sure that a prediction has nine doubles. */
LP_PY_FUNCTION(tracker_track) {
    tracker *self = NULL;
    const lp_py_image *image = NULL;
    Py_buffer prediction;
    if (!PyArg_ParseTuple(args, "O&O&z*", tracker_of, &self, lp_py_image_of, &image, &prediction))
        return NULL;
    latchpipe_tracks tracks;
    latchpipe_error error;
    latchpipe_status status = lp_py_check_device(self->gpu, image, "tracker", &error);
    if (!status)
        LP_PY_UNLOCKED(
            status = latchpipe_tracker_track(self->library, &image->image, prediction.buf, &tracks, &error));
    PyBuffer_Release(&prediction);
    if (status)
        return lp_py_raise(status, &error);
    const latchpipe_features *features = &tracks.features;
    return Py_BuildValue("(iiNN)N", features->width, features->height,
                         lp_py_keypoints(NULL, features->keypoints, features->count),
                         lp_py_descriptors(NULL, features->descriptors, features->count, self->bits),
                         lp_py_track_ids(NULL, tracks.ids, features->count));
}

LP_PY_FUNCTION(tracker_set_mask) {
    tracker *self = NULL;
    const lp_py_image *mask = NULL;
    if (!PyArg_ParseTuple(args, "O&O&", tracker_of, &self, lp_py_image_of, &mask))
        return NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_tracker_set_mask(self->library, mask ? &mask->image : NULL, &error));
    return lp_py_none(status, &error);
}

PyMethodDef lp_py_tracker_functions[] = {
    LP_PY_ENTRY(tracker_open),
    LP_PY_ENTRY(tracker_track),
    LP_PY_ENTRY(tracker_set_mask),
    {0},
};
