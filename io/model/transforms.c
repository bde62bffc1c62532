#include "common/json.h"
#include "io/model/model_formats.h"

#include <limits.h>

enum { MAX_TERMS = 4 };

/* nerfstudio's name for a lens, and for its terms of distortion. */
static const struct lens {
    const char *name, *terms[MAX_TERMS];
} LENSES[] = {
    [LP_PERSPECTIVE] = {"OPENCV", {"k1", "k2", "p1", "p2"}},
    [LP_FISHEYE] = {"OPENCV_FISHEYE", {"k1", "k2", "k3", "k4"}},
    [LP_PANORAMA] = {"EQUIRECTANGULAR", {NULL}},
};

static const lp_model_camera *first_camera(const lp_sparse_model *model) {
    const lp_model_camera *camera = model->cameras;
    while (!camera->image_count)
        camera++;
    return camera;
}

bool lp_fits_transforms(const lp_sparse_model *model) {
    lp_model_lens lens = first_camera(model)->lens;
    bool fits = lens != LP_OTHER_LENS;
    for (int i = 0; i < model->size; i++)
        fits &= !model->cameras[i].image_count || model->cameras[i].lens == lens;
    return fits;
}

/* The caller's locale may have a decimal comma. */
static void print_number(AVBPrint *text, const char *before, double number) {
    char digits[32];
    (void)snprintf(digits, sizeof digits, "%.12g", number);
    char *comma = strchr(digits, ',');
    if (comma)
        *comma = '.';
    av_bprintf(text, "%s%s", before, digits);
}

static void print_camera(AVBPrint *text, const lp_model_camera *camera) {
    const char *const *terms = LENSES[camera->lens].terms;
    av_bprintf(text, "\"w\": %d, \"h\": %d", camera->width, camera->height);
    print_number(text, ", \"fl_x\": ", camera->focal_lengths[0]);
    print_number(text, ", \"fl_y\": ", camera->focal_lengths[1]);
    print_number(text, ", \"cx\": ", camera->centre[0]);
    print_number(text, ", \"cy\": ", camera->centre[1]);
    for (int i = 0; i < MAX_TERMS && terms[i]; i++) {
        av_bprintf(text, ", \"%s\": ", terms[i]);
        print_number(text, "", camera->distortion[i]);
    }
    av_bprintf(text, ",\n");
}

static void print_path(AVBPrint *text, const char *key, const char *folder, const char *name) {
    char path[PATH_MAX + 16];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    av_bprintf(text, "\"%s\": ", key);
    lp_add_json_string(text, path);
    av_bprintf(text, ", ");
}

/* From the camera to the world. The camera's axes are OpenGL's: right, up and back. */
static void print_pose(AVBPrint *text, const lp_model_image *image) {
    av_bprintf(text, "\"transform_matrix\": [");
    for (int row = 0; row < 3; row++) {
        print_number(text, "[", image->axes[0][row]);
        print_number(text, ", ", -image->axes[1][row]);
        print_number(text, ", ", -image->axes[2][row]);
        print_number(text, ", ", image->centre[row]);
        av_bprintf(text, "], ");
    }
    av_bprintf(text, "[0, 0, 0, 1]]");
}

void lp_print_transforms(AVBPrint *text, const lp_sparse_model *model, char *const *masks,
                         const char *points) {
    const lp_model_camera *first = first_camera(model);
    bool one_camera = first->image_count == model->registered;
    av_bprintf(text, "{\"camera_model\": \"%s\", \"ply_file_path\": \"%s\",\n", LENSES[first->lens].name,
               points);
    if (one_camera)
        print_camera(text, first);
    av_bprintf(text, "\"frames\": [");
    const char *separator = "";
    for (const lp_model_image *image = model->images; image < model->images + model->size; image++) {
        if (!image->camera)
            continue;
        av_bprintf(text, "%s\n{", separator);
        print_path(text, "file_path", "images", image->name);
        if (masks)
            print_path(text, "mask_path", "masks", masks[image - model->images]);
        if (!one_camera)
            print_camera(text, image->camera);
        print_pose(text, image);
        av_bprintf(text, "}");
        separator = ",";
    }
    av_bprintf(text, "\n]}\n");
}
