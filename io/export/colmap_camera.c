#include "io/export/colmap_camera.h"

#include "common/errors.h"

#include <latchpipe/names.h>
#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <libavutil/eval.h>
#include <string.h>

static const double GUESSED_FOCAL_LENGTH = 1.2; /* times the longer side */

/* Distortion starts at zero, but for the FOV model's omega: its derivative is zero there, so bundle
 * adjustment would never move it. */
static const double FIRST_OMEGA = 0.01;

/* A model's parameters are its focal lengths, the principal point, then its distortion. Its number is its
 * place here. */
static const struct model {
    const char *name;
    int focal_lengths, distortions;
    latchpipe_lens lens;
} MODELS[] = {
    {"SIMPLE_PINHOLE", 1, 0, LATCHPIPE_LENS_PERSPECTIVE},
    {"PINHOLE", 2, 0, LATCHPIPE_LENS_PERSPECTIVE},
    {"SIMPLE_RADIAL", 1, 1, LATCHPIPE_LENS_PERSPECTIVE},
    {"RADIAL", 1, 2, LATCHPIPE_LENS_PERSPECTIVE},
    {"OPENCV", 2, 4, LATCHPIPE_LENS_PERSPECTIVE},
    {"OPENCV_FISHEYE", 2, 4, LATCHPIPE_LENS_FISHEYE},
    {"FULL_OPENCV", 2, 8, LATCHPIPE_LENS_PERSPECTIVE},
    {"FOV", 2, 1, LATCHPIPE_LENS_FOV},
    {"SIMPLE_RADIAL_FISHEYE", 1, 1, LATCHPIPE_LENS_FISHEYE},
    {"RADIAL_FISHEYE", 1, 2, LATCHPIPE_LENS_FISHEYE},
    {"THIN_PRISM_FISHEYE", 2, 8, LATCHPIPE_LENS_FISHEYE},
};

static latchpipe_status find_model(const char *name, int *model, latchpipe_error *error) {
    char names[sizeof error->message / 2] = "";
    for (*model = 0; *model < (int)FF_ARRAY_ELEMS(MODELS); ++*model) {
        if (av_strcasecmp(name, MODELS[*model].name) == 0)
            return LATCHPIPE_OK;
        av_strlcatf(names, sizeof names, " %s", MODELS[*model].name);
    }
    return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no camera model '%s'; there are%s", name,
                          names);
}

static latchpipe_status parse_parameters(const char *text, lp_colmap_camera *camera, latchpipe_error *error) {
    const struct model *model = &MODELS[camera->model];
    const char *at = text;
    bool valid = true;
    for (int i = 0; valid && i < camera->parameter_count; i++) {
        char *end = NULL;
        double value = camera->parameters[i] = av_strtod(at, &end);
        valid = end != at && isfinite(value) && (value > 0 || i >= model->focal_lengths);
        at = end + strspn(end, ", ");
    }
    if (!valid || *at)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a %s camera takes %d numbers (%s, cx, cy and %d of distortion), not '%s'",
                              model->name, camera->parameter_count,
                              model->focal_lengths == 1 ? "f" : "fx, fy", model->distortions, text);
    return LATCHPIPE_OK;
}

static latchpipe_status choose(const latchpipe_camera_options *options, const latchpipe_frame *frame,
                               lp_colmap_camera *camera, latchpipe_error *error) {
    if (!(options->focal_length >= 0) || (options->focal_length > 0 && options->params))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "give either a positive focal length or all of the camera's parameters");
    const char *usual = frame->pixel_aspect == 1 ? "SIMPLE_RADIAL" : "OPENCV";
    double focal_length = options->focal_length > 0 ? options->focal_length : frame->focal_length;
    *camera = (lp_colmap_camera){.width = frame->width,
                                 .height = frame->height,
                                 .focal_length_known = focal_length > 0 || options->params};
    latchpipe_status status = find_model(options->model ? options->model : usual, &camera->model, error);
    if (status)
        return status;
    const struct model *model = &MODELS[camera->model];
    camera->parameter_count = model->focal_lengths + 2 + model->distortions;
    if (options->params)
        return parse_parameters(options->params, camera, error);
    if (model->focal_lengths == 1 && frame->pixel_aspect != 1)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "the pixels are not square, so %s cannot describe them; OPENCV or PINHOLE can",
                              model->name);
    if (!camera->focal_length_known)
        focal_length = GUESSED_FOCAL_LENGTH * fmax(frame->width, frame->height / (double)frame->pixel_aspect);
    double *parameter = camera->parameters;
    *parameter++ = focal_length;
    if (model->focal_lengths == 2)
        *parameter++ = focal_length * frame->pixel_aspect;
    *parameter++ = frame->width / 2.0;
    *parameter++ = frame->height / 2.0;
    if (strcmp(model->name, "FOV") == 0)
        *parameter = FIRST_OMEGA;
    return LATCHPIPE_OK;
}

latchpipe_status lp_colmap_camera_of(const latchpipe_colmap_export *request, const latchpipe_frame *frame,
                                     lp_colmap_camera *camera, latchpipe_error *error) {
    const latchpipe_camera_options options = {request->focal_length, request->camera_model,
                                              .params = request->camera_params};
    return choose(&options, frame, camera, error);
}

static latchpipe_camera convert(const lp_colmap_camera *from) {
    const struct model *model = &MODELS[from->model];
    const double *centre = from->parameters + model->focal_lengths;
    latchpipe_camera camera = {model->lens, from->parameters[0], centre[-1], .cx = centre[0] - 0.5,
                               .cy = centre[1] - 0.5};
    memcpy(camera.distortion, centre + 2, model->distortions * sizeof *centre);
    if (strcmp(model->name, "THIN_PRISM_FISHEYE") == 0) /* COLMAP has p1 and p2 before k3 and k4 */
        for (int i = 2; i < 4; i++)
            FFSWAP(double, camera.distortion[i], camera.distortion[i + 2]);
    return camera;
}

latchpipe_status latchpipe_choose_camera(const latchpipe_camera_options *options,
                                         const latchpipe_frame *frame, latchpipe_camera *camera,
                                         latchpipe_error *error) {
    static const latchpipe_camera_options none;
    options = options ? options : &none;
    LP_REQUIRE_STRUCT(options);
    LP_REQUIRE(frame && camera);
    latchpipe_frame optics = *frame;
    if (optics.pixel_aspect == 0)
        optics.pixel_aspect = 1;
    lp_colmap_camera chosen;
    latchpipe_status status = choose(options, &optics, &chosen, error);
    *camera = !status && chosen.focal_length_known ? convert(&chosen) : (latchpipe_camera){0};
    return status;
}

int lp_colmap_compare_cameras(const void *first, const void *second) {
    const lp_colmap_camera *a = first, *b = second;
    const int shapes[2][3] = {{a->model, a->width, a->height}, {b->model, b->width, b->height}};
    int order = memcmp(shapes[0], shapes[1], sizeof *shapes);
    for (int i = 0; order == 0 && i < a->parameter_count; i++)
        order = FFDIFFSIGN(a->parameters[i], b->parameters[i]);
    return order;
}
