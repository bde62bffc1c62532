#include "pipeline/export/cameras.h"

#include "io/format/match_file.h"
#include "io/image/metadata.h"
#include "io/video/subtitles.h"
#include "match/zoom.h"

#include <libavutil/log.h>
#include <stdlib.h>

static latchpipe_status check_intrinsics(const latchpipe_colmap_export *request,
                                         const lp_colmap_camera *first, const lp_colmap_camera *camera,
                                         latchpipe_error *error) {
    bool same_size = camera->width == first->width && camera->height == first->height;
    bool same_side = FFMAX(camera->width, camera->height) == FFMAX(first->width, first->height);
    if ((request->camera_params && !same_size) || (request->focal_length > 0 && !same_side))
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_ARGUMENT,
            "there are frames of %dx%d and of %dx%d, and the intrinsics cannot hold for both", first->width,
            first->height, camera->width, camera->height);
    return LATCHPIPE_OK;
}

static int compare_shapes(const lp_image_origin *a, const lp_image_origin *b) {
    const int shapes[2][3] = {{a->camera.model, a->camera.width, a->camera.height},
                              {b->camera.model, b->camera.width, b->camera.height}};
    int order = memcmp(shapes[0], shapes[1], sizeof *shapes);
    return order ? order : FFDIFFSIGN(a->frame->pixel_aspect, b->frame->pixel_aspect);
}

static size_t folder_length(const char *name) {
    const char *slash = name ? strrchr(name, '/') : NULL;
    return slash ? (size_t)(slash - name) : 0;
}

static int compare_folders(const lp_image_origin *a, const lp_image_origin *b) {
    size_t length = folder_length(a->frame->name), other_length = folder_length(b->frame->name);
    if (a->file != b->file)
        return FFDIFFSIGN(a->file, b->file);
    if (length != other_length || length == 0)
        return FFDIFFSIGN(length, other_length);
    return memcmp(a->frame->name, b->frame->name, length);
}

/* Where a still names its lens and focal length, the matches have no say. */
static int compare_lenses(const lp_image_origin *a, const lp_image_origin *b) {
    if (a->optics != b->optics)
        return FFDIFFSIGN(a->optics, b->optics);
    if (a->frame->focal_length != b->frame->focal_length)
        return FFDIFFSIGN(a->frame->focal_length, b->frame->focal_length);
    return a->optics ? 0 : FFDIFFSIGN(a->zoom, b->zoom);
}

/* Zero for images that share a camera. */
static int compare_cameras(const lp_cameras *self, const lp_image_origin *a, const lp_image_origin *b) {
    if (self->sharing == LATCHPIPE_CAMERAS_IMAGE)
        return FFDIFFSIGN(a, b);
    int order = compare_shapes(a, b);
    if (order || self->sharing == LATCHPIPE_CAMERAS_ONE)
        return order;
    if (self->sharing == LATCHPIPE_CAMERAS_AUTO && self->focal_length_given)
        return FFDIFFSIGN(a->file, b->file);
    order = compare_folders(a, b);
    return order || self->sharing == LATCHPIPE_CAMERAS_FOLDER ? order : compare_lenses(a, b);
}

static int compare_index(const void *index, const void *frame) {
    return FFDIFFSIGN(*(const int64_t *)index, ((const latchpipe_frame *)frame)->index);
}

/* Shows the finder the pairs from `*position` on whose first frame is among these, or before them. */
static latchpipe_status add_pairs(lp_zoom_finder *finder, const latchpipe_matches *matches, int64_t *position,
                                  const lp_image_origin *images, int count, latchpipe_error *error) {
    const latchpipe_frame *frames = images->frame;
    for (; *position < matches->info.pairs; ++*position) {
        latchpipe_pair pair;
        latchpipe_status status = latchpipe_matches_read(matches, *position, &pair, error);
        if (status || pair.first_file > images->file ||
            (pair.first_file == images->file && pair.first_frame > frames[count - 1].index))
            return status;
        const latchpipe_frame *first =
            bsearch(&pair.first_frame, frames, (size_t)count, sizeof *frames, compare_index);
        const latchpipe_frame *second =
            bsearch(&pair.second_frame, frames, (size_t)count, sizeof *frames, compare_index);
        if (pair.first_file != images->file || pair.second_file != images->file || !first || !second ||
            !lp_zoom_finder_wants((int)(first - frames), (int)(second - frames)))
            continue;
        status = lp_matches_check_rows(matches, &pair, first->count, second->count, error);
        if (status)
            return status;
        lp_zoom_finder_add(finder, (int)(first - frames), (int)(second - frames), &pair);
    }
    return LATCHPIPE_OK;
}

static latchpipe_status find_zoom(const latchpipe_matches *matches, int64_t *position,
                                  lp_image_origin *images, int count, latchpipe_error *error) {
    lp_zoom_finder *finder = lp_zoom_finder_open(images->frame, count);
    int *settings = calloc((size_t)count, sizeof *settings);
    latchpipe_status status = finder && settings ? add_pairs(finder, matches, position, images, count, error)
                                                 : lp_out_of_memory(error);
    if (!status)
        lp_zoom_finder_solve(finder, settings);
    for (int i = 0; !status && i < count; i++)
        images[i].zoom = settings[i];
    lp_zoom_finder_close(finder);
    free(settings);
    return status;
}

/* Each stretch of images that would share a camera of unknown focal length is examined by itself. */
static latchpipe_status find_zooms(lp_cameras *self, const latchpipe_matches *matches,
                                   latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    lp_image_origin *images = self->origins;
    for (int64_t start = 0, end, position = 0; !status && start < self->count; start = end) {
        end = start + 1;
        while (end < self->count && compare_cameras(self, &images[start], &images[end]) == 0)
            end++;
        if (!images[start].camera.focal_length_known)
            status = find_zoom(matches, &position, images + start, (int)(end - start), error);
    }
    return status;
}

static latchpipe_status add_file(lp_cameras *self, const latchpipe_colmap_export *request,
                                 const lp_image_names *names, int file, latchpipe_error *error) {
    const lp_named_file *own = &names->files[file];
    int64_t first = own->frames - names->frames;
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = 0; !status && i < own->count; i++) {
        lp_image_origin *image = &self->origins[first + i];
        *image = (lp_image_origin){&own->frames[i], .file = file};
        status = lp_colmap_camera_of(request, image->frame, &image->camera, error);
        if (!status)
            status = check_intrinsics(request, &self->origins[0].camera, &image->camera, error);
    }
    if (status || own->frames->name)
        return status;
    return lp_locate_frames(own->origin, own->frames, own->count, self->positions + first, error);
}

latchpipe_status lp_cameras_open(lp_cameras *self, const latchpipe_colmap_export *request,
                                 const lp_image_names *names, latchpipe_error *error) {
    size_t count = (size_t)names->count;
    *self = (lp_cameras){.sharing = names->options.cameras,
                         .focal_length_given = request->focal_length > 0,
                         .max_size = names->options.max_size,
                         .count = names->count,
                         .origins = calloc(count, sizeof *self->origins),
                         .positions = calloc(count, sizeof *self->positions),
                         .ids = calloc(count, sizeof *self->ids)};
    if (!self->origins || !self->positions || !self->ids)
        return lp_out_of_memory(error);
    if (self->sharing == LATCHPIPE_CAMERAS_AUTO && request->camera_params)
        self->sharing = LATCHPIPE_CAMERAS_ONE;
    av_log_set_level(AV_LOG_QUIET);
    latchpipe_status status = LATCHPIPE_OK;
    for (int file = 0; !status && file < names->file_count; file++)
        status = add_file(self, request, names, file, error);
    if (status || self->sharing != LATCHPIPE_CAMERAS_AUTO || !request->matches->info.verified)
        return status;
    return find_zooms(self, request->matches, error);
}

void lp_cameras_add_picture(lp_cameras *self, int64_t place, const lp_picture *decoded) {
    if (!decoded->metadata)
        return;
    self->origins[place].optics = decoded->metadata->optics;
    self->positions[place] = decoded->metadata->position;
}

static int compare_places(const void *first, const void *second, void *user) {
    const lp_cameras *self = user;
    int a = *(const int *)first, b = *(const int *)second;
    int order = compare_cameras(self, &self->origins[a], &self->origins[b]);
    return order ? order : FFDIFFSIGN(a, b);
}

/* Sets each image's id to the place of the first image that has its camera. */
static latchpipe_status find_first_images(lp_cameras *self, latchpipe_error *error) {
    int *places = calloc((size_t)self->count, sizeof *places);
    if (!places)
        return lp_out_of_memory(error);
    for (int i = 0; i < self->count; i++)
        places[i] = i;
    qsort_r(places, (size_t)self->count, sizeof *places, compare_places, self);
    for (int i = 0, first = places[0]; i < self->count; i++) {
        if (compare_cameras(self, &self->origins[first], &self->origins[places[i]]) != 0)
            first = places[i];
        self->ids[places[i]] = first;
    }
    free(places);
    return LATCHPIPE_OK;
}

latchpipe_status lp_cameras_write(lp_cameras *self, lp_colmap_database *database, int64_t *count,
                                  latchpipe_error *error) {
    latchpipe_status status = find_first_images(self, error);
    *count = 0;
    for (int i = 0; !status && i < self->count; i++) {
        if (self->ids[i] != i) {
            self->ids[i] = self->ids[self->ids[i]];
            continue;
        }
        self->ids[i] = (int)++*count;
        lp_colmap_camera camera = self->origins[i].camera;
        lp_colmap_scale_camera(&camera, lp_scaling_of(self->origins[i].frame, self->max_size));
        status = lp_colmap_add_camera(database, self->ids[i], &camera, error);
    }
    return status;
}

void lp_cameras_close(lp_cameras *self) {
    free(self->origins);
    free(self->positions);
    free(self->ids);
}
