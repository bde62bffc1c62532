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

/* A model's number is its place here. */
static const lp_colmap_camera_model MODELS[] = {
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
    {"RAD_TAN_THIN_PRISM_FISHEYE", 2, 12, LATCHPIPE_LENS_FISHEYE},
    {"SIMPLE_DIVISION", 1, 1, LATCHPIPE_LENS_FISHEYE},
    {"DIVISION", 2, 1, LATCHPIPE_LENS_FISHEYE},
    {"SIMPLE_FISHEYE", 1, 0, LATCHPIPE_LENS_FISHEYE},
    {"FISHEYE", 2, 0, LATCHPIPE_LENS_FISHEYE},
    {"EUCM", 2, 2, LATCHPIPE_LENS_FISHEYE},
    {"EQUIRECTANGULAR", 0, 0, LATCHPIPE_LENS_EQUIRECTANGULAR},
};

enum {
    FOV = 7,
    THIN_PRISM = 10,
    RAD_TAN = 11,
    SIMPLE_DIVISION = 12,
    DIVISION = 13,
    EUCM = 16,
    EQUIRECTANGULAR = 17
};

const lp_colmap_camera_model *lp_colmap_camera_model_of(int64_t number) {
    return (uint64_t)number < FF_ARRAY_ELEMS(MODELS) ? &MODELS[number] : NULL;
}

static latchpipe_status find_model(const char *name, int *model, latchpipe_error *error) {
    char names[sizeof error->message] = "";
    for (*model = 0; *model < (int)FF_ARRAY_ELEMS(MODELS); ++*model) {
        if (av_strcasecmp(name, MODELS[*model].name) == 0)
            return LATCHPIPE_OK;
        av_strlcatf(names, sizeof names, " %s", MODELS[*model].name);
    }
    return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "there is no camera model '%s'; there are%s", name,
                          names);
}

static latchpipe_status parse_parameters(const char *text, lp_colmap_camera *camera, latchpipe_error *error) {
    const lp_colmap_camera_model *model = &MODELS[camera->model];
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

static void set_panorama(lp_colmap_camera *camera) {
    camera->parameters[0] = camera->width;
    camera->parameters[1] = camera->height;
    camera->focal_length_known = true;
}

static latchpipe_status choose_panorama(const latchpipe_camera_options *options, lp_colmap_camera *camera,
                                        latchpipe_error *error) {
    set_panorama(camera);
    const double *size = camera->parameters;
    bool valid = !options->params || (parse_parameters(options->params, camera, NULL) == LATCHPIPE_OK &&
                                      size[0] > 0 && size[1] > 0);
    bool suits_frame = camera->width <= 1 /* a frame that only stands in */ ||
                       (size[0] == camera->width && size[1] == camera->height);
    if (!valid || !suits_frame || options->focal_length > 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "an EQUIRECTANGULAR camera has no focal length, and its parameters are the "
                              "frames' width and height");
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
    const lp_colmap_camera_model *model = &MODELS[camera->model];
    camera->parameter_count = model->focal_lengths + 2 + model->distortions;
    if (camera->model == EQUIRECTANGULAR)
        return choose_panorama(options, camera, error);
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
    if (camera->model == FOV)
        parameter[0] = FIRST_OMEGA;
    if (camera->model == EUCM)
        parameter[1] = 1; /* beta; with an alpha of 0, that is a pinhole */
    return LATCHPIPE_OK;
}

latchpipe_status lp_colmap_camera_of(const latchpipe_colmap_export *request, const latchpipe_frame *frame,
                                     lp_colmap_camera *camera, latchpipe_error *error) {
    const latchpipe_camera_options options = {request->focal_length, request->camera_model,
                                              .params = request->camera_params};
    return choose(&options, frame, camera, error);
}

/* How far from the principal point a ray at this angle to the axis lands, in focal lengths; or NaN. */
static double radius_at(int model, const double *k, double angle, double sine, double cosine) {
    if (model == EUCM)
        return sine / (k[0] * sqrt(k[1] * sine * sine + cosine * cosine) + (1 - k[0]) * cosine);
    if (model != RAD_TAN)
        return 2 * sine / (cosine + sqrt(cosine * cosine - 4 * k[0] * sine * sine));
    double sum = 0;
    for (int i = 5; i >= 0; i--)
        sum = (sum + k[i]) * angle * angle;
    return angle * (1 + sum);
}

/* Verification has no lens of these models' form. So it gets the fisheye whose four radial terms come nearest
 * by least squares, out to the picture's corners. */
static void fit_fisheye(const lp_colmap_camera *from, const double *distortion, latchpipe_camera *camera) {
    enum { TERMS = 4, STEPS = 128 };
    const double half_tangent = 1.0 / 128, step = 0.015624682120202222; /* twice its arctangent */
    double x = fmax(camera->cx, from->width - camera->cx) / camera->fx;
    double y = fmax(camera->cy, from->height - camera->cy) / camera->fy;
    double corner = sqrt(x * x + y * y);
    double system[TERMS][TERMS + 1] = {{0}}, sine = 0, cosine = 1, last = 0;
    for (int i = 1; i <= STEPS && last < corner; i++) {
        /* A turn by three shears rounds alike everywhere, which `sin` may not. */
        cosine -= half_tangent * sine;
        sine += 2 * half_tangent / (1 + half_tangent * half_tangent) * cosine;
        cosine -= half_tangent * sine;
        double angle = i * step, radius = radius_at(from->model, distortion, angle, sine, cosine);
        if (!(radius > last))
            break;
        double row[TERMS + 1] = {angle * angle * angle, [TERMS] = radius - angle};
        for (int k = 1; k < TERMS; k++)
            row[k] = row[k - 1] * angle * angle;
        for (int k = 0; k < TERMS; k++)
            for (int j = 0; j <= TERMS; j++)
                system[k][j] += row[k] * row[j];
        last = radius;
    }
    for (int k = 0; k < TERMS && system[k][k] > 0; k++)
        for (int i = 0; i < TERMS; i++)
            for (int j = TERMS; i != k && j >= k; j--)
                system[i][j] -= system[i][k] / system[k][k] * system[k][j];
    for (int k = 0; k < TERMS; k++)
        camera->distortion[k] = system[k][k] > 0 ? system[k][TERMS] / system[k][k] : 0;
}

static latchpipe_camera convert(const lp_colmap_camera *from) {
    const lp_colmap_camera_model *model = &MODELS[from->model];
    const double *size = from->parameters;
    if (from->model == EQUIRECTANGULAR)
        return (latchpipe_camera){model->lens, size[0] / (2 * M_PI), size[1] / M_PI, .cx = (size[0] - 1) / 2,
                                  .cy = (size[1] - 1) / 2};
    const double *centre = from->parameters + model->focal_lengths, *k = centre + 2;
    latchpipe_camera camera = {model->lens, from->parameters[0], centre[-1], .cx = centre[0] - 0.5,
                               .cy = centre[1] - 0.5};
    switch (from->model) {
    case THIN_PRISM: /* COLMAP has p1 and p2 before k3 and k4 */
        memcpy(camera.distortion, (double[]){k[0], k[1], k[4], k[5], k[2], k[3], k[6], k[7]},
               sizeof camera.distortion);
        break;
    case RAD_TAN: /* its tangential terms are in the other order, and its prism's of r^4 are left out */
        memcpy(camera.distortion, (double[]){0, 0, 0, 0, k[7], k[6], k[8], k[10]}, sizeof camera.distortion);
        fit_fisheye(from, k, &camera);
        break;
    case SIMPLE_DIVISION:
    case DIVISION:
    case EUCM:
        fit_fisheye(from, k, &camera);
        break;
    default:
        memcpy(camera.distortion, k, model->distortions * sizeof *k);
    }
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

void lp_colmap_scale_camera(lp_colmap_camera *camera, lp_scaling scaling) {
    int focal_lengths = MODELS[camera->model].focal_lengths;
    double *centre = camera->parameters + focal_lengths;
    for (int i = 0; i < focal_lengths; i++)
        camera->parameters[i] *= scaling.factor;
    camera->width = scaling.size.width;
    camera->height = scaling.size.height;
    if (camera->model == EQUIRECTANGULAR) {
        set_panorama(camera);
        return;
    }
    for (int axis = 0; scaling.factor != 1 && axis < 2; axis++)
        centre[axis] = (centre[axis] - 0.5) * scaling.factor + scaling.shift[axis] + 0.5;
}
