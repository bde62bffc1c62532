/* Guided search. The Python side has checked that arrays which belong together are of one length. */
#include "python/native/binding.h"

LP_PY_FUNCTION(matcher_match_regions) {
    latchpipe_matcher *matcher = NULL;
    lp_py_features target;
    Py_buffer descriptors, regions;
    if (!PyArg_ParseTuple(args, "O&y*y*O&", lp_py_matcher_of, &matcher, &descriptors, &regions,
                          lp_py_features_of, &target))
        return NULL;
    const latchpipe_match *matches = NULL;
    int count = 0, queries = lp_py_rows(&regions, sizeof(latchpipe_region));
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matcher_match_regions(matcher, descriptors.buf, regions.buf, queries,
                                                            &target.frame, &matches, &count, &error));
    PyBuffer_Release(&descriptors);
    PyBuffer_Release(&regions);
    lp_py_features_free(&target);
    return status ? lp_py_raise(status, &error) : lp_py_matches(NULL, matches, count);
}

LP_PY_FUNCTION(matcher_match_epipolar) {
    latchpipe_matcher *matcher = NULL;
    lp_py_features first, second;
    double f[9], radius = 0;
    if (!PyArg_ParseTuple(args, "O&O&O&(ddddddddd)d", lp_py_matcher_of, &matcher, lp_py_features_of, &first,
                          lp_py_features_of, &second, f, f + 1, f + 2, f + 3, f + 4, f + 5, f + 6, f + 7,
                          f + 8, &radius))
        return NULL;
    const latchpipe_match *matches = NULL;
    int count = 0;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matcher_match_epipolar(matcher, &first.frame, &second.frame, f, radius,
                                                             &matches, &count, &error));
    lp_py_features_free(&first);
    lp_py_features_free(&second);
    return status ? lp_py_raise(status, &error) : lp_py_matches(NULL, matches, count);
}

LP_PY_FUNCTION(matcher_match_stereo) {
    latchpipe_matcher *matcher = NULL;
    const lp_py_image *views[2] = {0};
    lp_py_features left, right;
    latchpipe_stereo_limits limits = {0};
    if (!PyArg_ParseTuple(args, "O&O&O&O&O&ddd", lp_py_matcher_of, &matcher, lp_py_image_of, &views[0],
                          lp_py_image_of, &views[1], lp_py_features_of, &left, lp_py_features_of, &right,
                          &limits.min_disparity, &limits.max_disparity, &limits.row_error))
        return NULL;
    const latchpipe_image images[2] = {views[0]->image, views[1]->image};
    const latchpipe_frame frames[2] = {left.frame, right.frame};
    latchpipe_stereo_matches found;
    latchpipe_error error;
    latchpipe_status status;
    LP_PY_UNLOCKED(status = latchpipe_matcher_match_stereo(matcher, images, frames, &limits, &found, &error));
    lp_py_features_free(&left);
    lp_py_features_free(&right);
    if (status)
        return lp_py_raise(status, &error);
    Py_ssize_t size = found.count * (Py_ssize_t)sizeof *found.disparities;
    return Py_BuildValue("NN", lp_py_matches(NULL, found.matches, found.count),
                         PyByteArray_FromStringAndSize((const char *)found.disparities, size));
}

PyMethodDef lp_py_guided_functions[] = {LP_PY_ENTRY(matcher_match_regions),
                                        LP_PY_ENTRY(matcher_match_epipolar),
                                        LP_PY_ENTRY(matcher_match_stereo),
                                        {0}};
