/* COLMAP's camera models, and the camera that a frame is given. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_CAMERA_H
#define LATCHPIPE_IO_EXPORT_COLMAP_CAMERA_H

#include <latchpipe/export.h>

enum { LP_MAX_CAMERA_PARAMETERS = 12 };

/* Frames share a camera where these are equal. */
typedef struct lp_colmap_camera {
    int model, width, height;
    int parameter_count;
    bool focal_length_known;
    double parameters[LP_MAX_CAMERA_PARAMETERS];
} lp_colmap_camera;

/* Takes the user's intrinsics if there are any, else the frame's own focal length, else COLMAP's guess. */
latchpipe_status lp_colmap_camera_of(const latchpipe_colmap_export *request, const latchpipe_frame *frame,
                                     lp_colmap_camera *camera, latchpipe_error *error);

/* Puts cameras in some order, as tsearch needs. */
int lp_colmap_compare_cameras(const void *first, const void *second);

#endif
