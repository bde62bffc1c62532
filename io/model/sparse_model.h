/* Reads a model that COLMAP has written in its binary form, which versions 3.8 to 4 share. */
#ifndef LATCHPIPE_IO_MODEL_SPARSE_MODEL_H
#define LATCHPIPE_IO_MODEL_SPARSE_MODEL_H

#include <latchpipe/common.h>

#define LP_NO_POINT UINT64_MAX

typedef enum lp_model_lens {
    LP_PERSPECTIVE, /* whose distortion is OpenCV's k1, k2, p1, p2 */
    LP_FISHEYE,     /* OpenCV's k1, k2, k3, k4 */
    LP_PANORAMA,    /* equirectangular. Its focal lengths are the pixels of a half turn */
    LP_OTHER_LENS,
} lp_model_lens;

typedef struct lp_model_camera {
    int width, height;
    int image_count; /* 0 if the model has no such camera, or does not use it */
    lp_model_lens lens;
    double focal_lengths[2], centre[2]; /* in pixels, from the corner */
    double distortion[12];
} lp_model_camera;

typedef struct lp_model_image {
    const lp_model_camera *camera; /* NULL if the image is not registered */
    char *name;
    double centre[3];
    double axes[3][3]; /* the camera's right, down and ahead, in the world */
    int keypoint_count;
    uint64_t *points; /* for each keypoint, the id of its 3D point or LP_NO_POINT */
} lp_model_image;

typedef struct lp_model_point {
    float position[3];
    uint8_t colour[3];
    float error;    /* its mean reprojection error, in pixels */
    float parallax; /* the widest angle between its first ray and another, in radians */
} lp_model_point;

typedef struct lp_sparse_model {
    int size; /* of these two arrays, whose places are COLMAP's ids less one */
    lp_model_image *images;
    lp_model_camera *cameras;
    int registered;
    lp_model_point *points;
    int64_t point_count;
} lp_sparse_model;

/* `image_count` is the database's. A failure leaves the model empty. */
latchpipe_status lp_sparse_model_read(const char *folder, int image_count, lp_sparse_model *model,
                                      latchpipe_error *error);
void lp_sparse_model_free(lp_sparse_model *model);

static inline double lp_dot3(const double a[3], const double b[3]) {
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
}

#endif
