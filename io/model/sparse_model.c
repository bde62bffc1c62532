/* Each file is a count, then that many records. Numbers are little-endian, as on every supported machine. */
#include "io/model/sparse_model.h"

#include "common/errors.h"
#include "io/export/colmap_camera.h"
#include "io/files/paths.h"

#include <libavutil/avstring.h>
#include <math.h>
#include <stdlib.h>

typedef enum outcome { SOUND, DAMAGED, OUT_OF_MEMORY } outcome;

typedef struct reader {
    FILE *file;
    uint64_t size; /* of the file, which no count can exceed */
    outcome outcome;
} reader;

/* Gives zeros after a failure. */
static void take(reader *from, void *to, size_t size) {
    if (from->outcome == SOUND && size && fread(to, size, 1, from->file) != 1)
        from->outcome = DAMAGED;
    if (from->outcome != SOUND)
        memset(to, 0, size);
}

/* Takes a number of 4 or 8 bytes, which must be from `least` to `most`. Gives `least` after a failure. */
static int64_t take_number(reader *from, size_t size, uint64_t least, uint64_t most) {
    uint64_t number = 0;
    take(from, &number, size);
    if (from->outcome == SOUND && (number < least || number > most))
        from->outcome = DAMAGED;
    return (int64_t)(from->outcome == SOUND ? number : least);
}

static int64_t take_place(reader *from, const lp_sparse_model *model) {
    return take_number(from, 4, 1, (uint64_t)model->size) - 1;
}

static void *allocate(reader *from, int64_t count, size_t size) {
    void *items = calloc((size_t)count + 1, size);
    if (!items)
        from->outcome = OUT_OF_MEMORY;
    return items;
}

static lp_model_lens lens_of(const lp_colmap_camera_model *model) {
    if (model->lens == LATCHPIPE_LENS_EQUIRECTANGULAR)
        return LP_PANORAMA;
    if (av_match_name(model->name, "SIMPLE_PINHOLE,PINHOLE,SIMPLE_RADIAL,RADIAL,OPENCV"))
        return LP_PERSPECTIVE;
    if (av_match_name(model->name,
                      "SIMPLE_FISHEYE,FISHEYE,SIMPLE_RADIAL_FISHEYE,RADIAL_FISHEYE,OPENCV_FISHEYE"))
        return LP_FISHEYE;
    return LP_OTHER_LENS;
}

static void read_camera(reader *from, lp_sparse_model *model) {
    lp_model_camera *camera = &model->cameras[take_place(from, model)];
    const lp_colmap_camera_model *layout = lp_colmap_camera_model_of(take_number(from, 4, 0, INT_MAX));
    if (!layout) {
        from->outcome = DAMAGED;
        return;
    }
    camera->lens = lens_of(layout);
    camera->width = (int)take_number(from, 8, 1, INT_MAX);
    camera->height = (int)take_number(from, 8, 1, INT_MAX);
    take(from, camera->focal_lengths, layout->focal_lengths * sizeof(double));
    take(from, camera->centre, sizeof camera->centre);
    take(from, camera->distortion, layout->distortions * sizeof(double));
    if (camera->lens == LP_PANORAMA) {
        camera->focal_lengths[0] = camera->centre[0] = camera->width / 2.0;
        camera->focal_lengths[1] = camera->height;
        camera->centre[1] = camera->height / 2.0;
    }
    if (layout->focal_lengths == 1)
        camera->focal_lengths[1] = camera->focal_lengths[0];
}

/* The pose is a unit quaternion w, x, y, z and a translation, which take the world to the camera. */
static void place_image(lp_model_image *image, const double pose[7]) {
    const double w = pose[0], *v = pose + 1, *translation = pose + 4;
    const double cross[3][3] = {{0, -v[2], v[1]}, {v[2], 0, -v[0]}, {-v[1], v[0], 0}};
    for (int row = 0; row < 3; row++)
        for (int column = 0; column < 3; column++) {
            double entry =
                2 * (v[row] * v[column] + w * cross[row][column]) + (row == column) * (2 * w * w - 1);
            image->axes[row][column] = entry;
            image->centre[column] -= entry * translation[row];
        }
}

static void read_image(reader *from, lp_sparse_model *model) {
    lp_model_image *image = &model->images[take_place(from, model)];
    double pose[7];
    take(from, pose, sizeof pose);
    lp_model_camera *camera = &model->cameras[take_place(from, model)];
    if (image->camera || !camera->width || getdelim(&image->name, &(size_t){0}, 0, from->file) < 0) {
        from->outcome = DAMAGED;
        return;
    }
    place_image(image, pose);
    image->camera = camera;
    camera->image_count++;
    model->registered++;
    image->keypoint_count = (int)take_number(from, 8, 0, from->size < INT_MAX ? from->size : INT_MAX);
    image->points = allocate(from, image->keypoint_count, sizeof *image->points);
    for (int i = 0; from->outcome == SOUND && i < image->keypoint_count; i++) {
        uint64_t x_y_point[3];
        take(from, x_y_point, sizeof x_y_point);
        image->points[i] = x_y_point[2];
    }
}

static void read_point(reader *from, lp_sparse_model *model) {
    lp_model_point *point = &model->points[model->point_count++];
    double position[3], error = 0, first[3] = {0}, least_cosine = 1;
    take(from, &(uint64_t){0}, 8); /* its id */
    take(from, position, sizeof position);
    take(from, point->colour, sizeof point->colour);
    take(from, &error, sizeof error);
    int64_t length = take_number(from, 8, 0, from->size);
    for (int64_t i = 0; from->outcome == SOUND && i < length; i++) {
        const double *centre = model->images[take_place(from, model)].centre;
        take(from, &(uint32_t){0}, 4); /* the keypoint */
        const double ray[3] = {position[0] - centre[0], position[1] - centre[1], position[2] - centre[2]};
        if (i == 0)
            memcpy(first, ray, sizeof first);
        least_cosine =
            fmin(least_cosine, lp_dot3(first, ray) / sqrt(lp_dot3(first, first) * lp_dot3(ray, ray)));
    }
    for (int i = 0; i < 3; i++)
        point->position[i] = (float)position[i];
    point->error = (float)error;
    point->parallax = (float)acos(fmax(least_cosine, -1));
}

static latchpipe_status read_records(const char *folder, const char *name,
                                     void (*read)(reader *from, lp_sparse_model *model),
                                     lp_sparse_model *model, latchpipe_error *error) {
    char path[PATH_MAX];
    struct stat facts;
    latchpipe_status status = lp_path_in(folder, name, path, error);
    if (status)
        return status;
    reader from = {.file = stat(path, &facts) == 0 ? fopen(path, "rbe") : NULL};
    if (!from.file)
        return lp_cannot_read(path, errno, error);
    from.size = (uint64_t)facts.st_size;
    int64_t count = take_number(&from, 8, 0, from.size);
    if (read == read_point)
        model->points = allocate(&from, count, sizeof *model->points);
    for (int64_t i = 0; from.outcome == SOUND && i < count; i++)
        read(&from, model);
    (void)fclose(from.file);
    if (from.outcome == DAMAGED)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is damaged, or not of this database", path);
    return from.outcome == OUT_OF_MEMORY ? lp_out_of_memory(error) : LATCHPIPE_OK;
}

latchpipe_status lp_sparse_model_read(const char *folder, int image_count, lp_sparse_model *model,
                                      latchpipe_error *error) {
    *model = (lp_sparse_model){image_count, calloc((size_t)image_count + 1, sizeof *model->images),
                               .cameras = calloc((size_t)image_count + 1, sizeof *model->cameras)};
    latchpipe_status status = model->images && model->cameras ? LATCHPIPE_OK : lp_out_of_memory(error);
    if (!status)
        status = read_records(folder, "cameras.bin", read_camera, model, error);
    if (!status)
        status = read_records(folder, "images.bin", read_image, model, error);
    if (!status)
        status = read_records(folder, "points3D.bin", read_point, model, error);
    if (status)
        lp_sparse_model_free(model);
    return status;
}

void lp_sparse_model_free(lp_sparse_model *model) {
    for (int i = 0; model->images && i < model->size; i++) {
        free(model->images[i].name);
        free(model->images[i].points);
    }
    free(model->images);
    free(model->cameras);
    free(model->points);
    *model = (lp_sparse_model){0};
}
