/* COLMAP's camera models, and the camera that a frame is given. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_CAMERA_H
#define LATCHPIPE_IO_EXPORT_COLMAP_CAMERA_H

#include "io/export/scaling.h"

#include <latchpipe/export.h>

enum { LP_MAX_CAMERA_PARAMETERS = 16 };

typedef struct lp_colmap_camera {
    int model, width, height;
    int parameter_count;
    bool focal_length_known;
    double parameters[LP_MAX_CAMERA_PARAMETERS];
} lp_colmap_camera;

/* Takes the user's intrinsics if there are any, else the frame's own focal length, else COLMAP's guess. */
latchpipe_status lp_colmap_camera_of(const latchpipe_colmap_export *request, const latchpipe_frame *frame,
                                     lp_colmap_camera *camera, latchpipe_error *error);

/* A model's parameters are its focal lengths, the principal point, then its distortion. The equirectangular
 * one has just the picture's width and height. */
typedef struct lp_colmap_camera_model {
    const char *name;
    int focal_lengths, distortions;
    latchpipe_lens lens;
} lp_colmap_camera_model;

/* By COLMAP's number of the model. NULL if there is none. */
const lp_colmap_camera_model *lp_colmap_camera_model_of(int64_t number);

void lp_colmap_scale_camera(lp_colmap_camera *camera, lp_scaling scaling);

#endif
