/* The COLMAP export, the table of matches, and the images alone. */
#include "python/native/binding.h"

/* From None, or from a list in which the package has checked that there is a path for each file. */
static const char *const *sources_of(PyObject *sources, const lp_py_options *options) {
    return sources == Py_None ? NULL : lp_py_paths(sources, options->kept, &(int){0});
}

static bool read_paths(const lp_py_option *self, PyObject *value, PyObject *kept) {
    const char *const *paths = *(const char *const **)self->target = lp_py_paths(value, kept, &(int){0});
    return paths != NULL;
}

LP_PY_FUNCTION(export_colmap) {
    latchpipe_image_options images = {0};
    latchpipe_colmap_export request = {
        .on_progress = lp_py_on_progress, .should_stop = lp_py_should_stop, .images = &images};
    lp_py_files inputs;
    PyObject *sources = NULL;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&O&OO&yO&", lp_py_watch_of, &request.user, lp_py_files_of, &inputs,
                          &sources, lp_py_matches_of, &request.matches, &request.folder.path,
                          lp_py_options_of, &options))
        return NULL;
    request.files = inputs.files;
    request.file_count = inputs.count;
    request.sources = sources_of(sources, &options);
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &request.folder.force},
        {"threads", lp_py_read_int, .target = &request.threads},
        {"focal_length", lp_py_read_double, .target = &request.focal_length},
        {"camera_model", lp_py_read_text, .target = (void *)&request.camera_model},
        {"camera_params", lp_py_read_text, .target = (void *)&request.camera_params},
        {"cameras", lp_py_read_cameras, .target = &images.cameras},
        {"image_format", lp_py_read_image_format, .target = &images.format},
        {"image_size", lp_py_read_int, .target = &images.max_size},
        {"mask", lp_py_read_text, .target = (void *)&images.mask_path},
        {"masks", read_paths, .target = (void *)&images.masks_folders}, /* one for each file, as above */
    };
    latchpipe_colmap_summary summary = {0};
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_OK;
    latchpipe_refine_settings refinement;
    if (!PyErr_Occurred() && lp_py_take(&options, table, COUNT(table)) &&
        lp_py_take_refinement(&options, &refinement, &request.refine) && lp_py_took_all(&options)) {
        images.device = refinement.device;
        images.device_index = refinement.device_index;
        LP_PY_UNLOCKED(status = latchpipe_export_colmap(&request, &summary, &error));
    }
    lp_py_options_free(&options);
    free((void *)inputs.files);
    if (!lp_py_succeeded(status, &error))
        return NULL;
    return Py_BuildValue("LLLN", (long long)summary.images, (long long)summary.cameras,
                         (long long)summary.pairs, PyBool_FromLong(summary.pairs_listed));
}

LP_PY_FUNCTION(export_matches) {
    latchpipe_match_export request = {.on_progress = lp_py_on_progress, .should_stop = lp_py_should_stop};
    lp_py_files inputs;
    PyObject *sources = NULL;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&O&OO&yO&", lp_py_watch_of, &request.user, lp_py_files_of, &inputs,
                          &sources, lp_py_matches_of, &request.matches, &request.destination.path,
                          lp_py_options_of, &options))
        return NULL;
    request.files = inputs.files;
    request.file_count = inputs.count;
    const lp_py_option table[] = {
        {"force", lp_py_read_bool, .target = &request.destination.force},
        {"threads", lp_py_read_int, .target = &request.threads},
    };
    request.sources = sources_of(sources, &options);
    latchpipe_refine_settings refinement;
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_OK;
    if (!PyErr_Occurred() && lp_py_take(&options, table, COUNT(table)) &&
        lp_py_take_refinement(&options, &refinement, &request.refine) && lp_py_took_all(&options))
        LP_PY_UNLOCKED(status = latchpipe_export_matches(&request, &error));
    lp_py_options_free(&options);
    free((void *)inputs.files);
    return lp_py_none(status, &error);
}

typedef struct image_callbacks {
    void *watch;
    PyObject *images; /* a list, which gets a tuple for each */
    bool failed;      /* to append one */
} image_callbacks;

static void on_image(void *user, int64_t frame, const char *name, const char *original, bool saved) {
    image_callbacks *self = user;
    PyGILState_STATE state = PyGILState_Ensure();
    PyObject *image = Py_BuildValue("LO&O&N", (long long)frame, lp_py_text, name, lp_py_text, original,
                                    PyBool_FromLong(saved));
    self->failed |= !image || PyList_Append(self->images, image) < 0;
    Py_XDECREF(image);
    PyGILState_Release(state);
}

static bool should_stop(void *user) {
    return lp_py_should_stop(((image_callbacks *)user)->watch);
}

LP_PY_FUNCTION(export_images) {
    image_callbacks callbacks = {0};
    latchpipe_image_options images = {0};
    latchpipe_image_export request = {
        .user = &callbacks, .on_image = on_image, .should_stop = should_stop, .images = &images};
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "O&O&yO!O&", lp_py_watch_of, &callbacks.watch, lp_py_file_of, &request.file,
                          &request.folder, &PyList_Type, &callbacks.images, lp_py_options_of, &options))
        return NULL;
    const lp_py_option table[] = {
        {"source", lp_py_read_text, .target = (void *)&request.source},
        {"threads", lp_py_read_int, .target = &request.threads},
        {"image_format", lp_py_read_image_format, .target = &images.format},
        {"image_size", lp_py_read_int, .target = &images.max_size},
        {"device", lp_py_read_device, &images.device, &images.device_index},
        {"only_changed", lp_py_read_bool, .target = &request.source_optional}, /* for hloc */
    };
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_OK;
    bool parsed = lp_py_take(&options, table, COUNT(table)) && lp_py_took_all(&options);
    request.copy_originals = !request.source_optional;
    if (parsed)
        LP_PY_UNLOCKED(status = latchpipe_export_images(&request, &error));
    lp_py_options_free(&options);
    return callbacks.failed ? PyErr_NoMemory() : lp_py_none(status, &error);
}

PyMethodDef lp_py_export_functions[] = {
    LP_PY_ENTRY(export_colmap), LP_PY_ENTRY(export_matches), LP_PY_ENTRY(export_images), {0}};
