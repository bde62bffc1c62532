/* Refining the matches of two images in memory, and the options that the exports share with that. */
#include "python/native/binding.h"

static const char REFINER[] = "latchpipe refiner";

bool lp_py_take_refinement(lp_py_options *options, latchpipe_refine_settings *settings,
                           const latchpipe_refine_settings **chosen) {
    bool wanted = false;
    *settings = (latchpipe_refine_settings){0};
    const lp_py_option table[] = {
        {"refine", lp_py_read_bool, .target = &wanted},
        {"max_error", lp_py_read_double, .target = &settings->max_error},
        {"device", lp_py_read_device, &settings->device, &settings->device_index},
    };
    if (!lp_py_take(options, table, COUNT(table)))
        return false;
    *chosen = wanted ? settings : NULL;
    return wanted || settings->max_error == 0 || lp_py_refuse("max_error is only for refine=True");
}

static void close_refiner(void *refiner) {
    latchpipe_refiner_close(refiner);
}

static int refiner_of(PyObject *handle, void *refiner) {
    return lp_py_pointer_of(handle, REFINER, refiner);
}

LP_PY_FUNCTION(refiner_open) {
    int bits = 0;
    lp_py_options options;
    if (!PyArg_ParseTuple(args, "iO&", &bits, lp_py_options_of, &options))
        return NULL;
    latchpipe_refine_settings settings;
    const latchpipe_refine_settings *chosen = NULL;
    bool taken = lp_py_take_refinement(&options, &settings, &chosen) && lp_py_took_all(&options);
    lp_py_options_free(&options);
    if (!taken)
        return NULL;
    latchpipe_refiner *refiner = NULL;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_refiner_open(chosen, bits, &refiner, &error));
    return status ? lp_py_raise(status, &error) : lp_py_handle(REFINER, refiner, close_refiner, NULL);
}

LP_PY_FUNCTION(refiner_refine) {
    latchpipe_refiner *refiner = NULL;
    const lp_py_image *views[2] = {0};
    latchpipe_frame frames[2] = {{.index = 0}, {.index = 1}};
    latchpipe_camera cameras[2];
    Py_buffer keypoints[2], descriptors[2];
    int bits = 0;
    if (!PyArg_ParseTuple(args, "O&iO&O&iiy*y*O&iiy*y*", refiner_of, &refiner, &bits, lp_py_cameras_of,
                          cameras, lp_py_image_of, &views[0], &frames[0].width, &frames[0].height,
                          &keypoints[0], &descriptors[0], lp_py_image_of, &views[1], &frames[1].width,
                          &frames[1].height, &keypoints[1], &descriptors[1]))
        return NULL;
    bool even = true;
    for (int i = 0; i < 2; i++) {
        frames[i].count = lp_py_rows(&keypoints[i], sizeof(latchpipe_keypoint));
        frames[i].keypoints = keypoints[i].buf;
        frames[i].descriptors = descriptors[i].buf;
        even &= descriptors[i].len == (Py_ssize_t)frames[i].count * (bits / 8);
    }
    const latchpipe_image images[2] = {views[0]->image, views[1]->image};
    latchpipe_refined_pair pair = {0};
    latchpipe_error error;
    latchpipe_status status = LATCHPIPE_ERROR_ARGUMENT;
    if (even)
        LP_PY_UNLOCKED(status = latchpipe_refiner_refine(refiner, images, frames, cameras, &pair, &error));
    else
        latchpipe_fail(&error, status, "each keypoint needs a descriptor, and all need the same length");
    for (int i = 0; i < 2; i++) {
        PyBuffer_Release(&keypoints[i]);
        PyBuffer_Release(&descriptors[i]);
    }
    if (status)
        return lp_py_raise(status, &error);
    Py_ssize_t size = pair.count * (Py_ssize_t)sizeof *pair.points;
    return Py_BuildValue("NNN", PyBytes_FromStringAndSize((const char *)pair.points, size),
                         lp_py_matches(NULL, pair.matches, pair.count), lp_py_geometry(&pair.geometry));
}

PyMethodDef lp_py_refine_functions[] = {LP_PY_ENTRY(refiner_open), LP_PY_ENTRY(refiner_refine), {0}};
