/* Exports a COLMAP project. The database takes its name last, so a project that has one is whole. */
#include "common/errors.h"
#include "io/export/colmap_database.h"
#include "io/export/colmap_images.h"
#include "io/files/find_source.h"
#include "io/files/paths.h"
#include "io/format/match_file.h"
#include "pipeline/export/source_pictures.h"

#include <libavutil/avstring.h>
#include <pthread.h>
#include <search.h>
#include <stdlib.h>

static const lp_file_kind list_kind = {.noun = "list of pairs",
                                       .signature = "# The pairs that latchpipe matched\n"};

/* An image's id is its place in `frames` plus one, and a camera's likewise. */
typedef struct project {
    const latchpipe_colmap_export *request;
    const char *inputs[2];
    char database_path[PATH_MAX], images_path[PATH_MAX], list_path[PATH_MAX], sparse_path[PATH_MAX];
    lp_colmap_database database;
    lp_colmap_images images;
    lp_atomic_output list;

    latchpipe_frame *frames; /* those that have a picture */
    char **names;
    int *camera_ids;
    lp_colmap_camera *cameras;
    int camera_count;
    void *camera_tree; /* of pointers into `cameras` */
    latchpipe_colmap_summary summary;

    pthread_mutex_t progress_lock;
    int64_t saved;
} project;

static bool should_stop(void *user) {
    const latchpipe_colmap_export *request = ((const project *)user)->request;
    return request->should_stop && request->should_stop(request->user);
}

static latchpipe_status assign_camera(project *self, const latchpipe_frame *frame, int *id,
                                      latchpipe_error *error) {
    const lp_colmap_camera *first = self->cameras;
    lp_colmap_camera *camera = &self->cameras[self->camera_count];
    latchpipe_status status = lp_colmap_camera_of(self->request, frame, camera, error);
    if (status)
        return status;
    lp_colmap_camera **known =
        (lp_colmap_camera **)tsearch(camera, &self->camera_tree, lp_colmap_compare_cameras);
    if (!known)
        return lp_out_of_memory(error);
    self->camera_count += *known == camera;
    *id = (int)(*known - first) + 1;
    bool same_side = FFMAX(camera->width, camera->height) == FFMAX(first->width, first->height);
    if (*id > 1 && (self->request->camera_params || (self->request->focal_length > 0 && !same_side)))
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_ARGUMENT,
            "there are frames of %dx%d and of %dx%d, and the intrinsics cannot hold for both", first->width,
            first->height, camera->width, camera->height);
    return LATCHPIPE_OK;
}

static latchpipe_status read_frames(project *self, latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(self->request->file);
    self->frames = calloc((size_t)info->totals.frames + 1, sizeof *self->frames);
    self->names = calloc((size_t)info->totals.frames + 1, sizeof(char *));
    self->camera_ids = calloc((size_t)info->totals.frames + 1, sizeof *self->camera_ids);
    self->cameras = calloc((size_t)info->totals.frames + 1, sizeof *self->cameras);
    if (!self->frames || !self->names || !self->camera_ids || !self->cameras)
        return lp_out_of_memory(error);
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = 0; !status && i < info->totals.frames; i++) {
        latchpipe_frame *frame = &self->frames[self->summary.images];
        status =
            should_stop(self) ? lp_stopped(error) : latchpipe_file_read(self->request->file, i, frame, error);
        if (!status && frame->width > 0)
            status = assign_camera(self, frame, &self->camera_ids[self->summary.images++], error);
    }
    if (!status && self->summary.images == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: has no readable frames", info->path);
    return status;
}

/* With "./" before it, no name can be taken for a URI by SQLite. */
static bool join(char path[PATH_MAX], const char *folder, const char *name) {
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    return snprintf(path, PATH_MAX, "%s%s%s%s", av_strstart(folder, "file:", NULL) ? "./" : "", folder, slash,
                    name) < PATH_MAX;
}

static latchpipe_status open_outputs(project *self, latchpipe_error *error) {
    const latchpipe_destination *folder = &self->request->folder;
    if (!folder->path || !*folder->path || strcmp(folder->path, "-") == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a COLMAP export needs a folder as its output");
    if (!join(self->database_path, folder->path, "database.db") ||
        !join(self->images_path, folder->path, "images") ||
        !join(self->list_path, folder->path, "pairs.txt") ||
        !join(self->sparse_path, folder->path, "sparse/"))
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "the output's name is too long");
    latchpipe_status status = lp_make_folders_for(self->database_path, error);
    if (!status)
        status = lp_colmap_database_open(
            &self->database, &(latchpipe_destination){self->database_path, .force = folder->force},
            self->inputs, FF_ARRAY_ELEMS(self->inputs), error);
    if (!status)
        status = lp_atomic_output_create(&self->list,
                                         &(latchpipe_destination){self->list_path, .force = folder->force},
                                         &list_kind, self->inputs, FF_ARRAY_ELEMS(self->inputs), error);
    return status;
}

static latchpipe_status save_image(void *user, const lp_source_picture *original, latchpipe_error *error) {
    project *self = user;
    const latchpipe_colmap_export *request = self->request;
    latchpipe_status status =
        lp_colmap_save_image(&self->images, &self->frames[original->place], original->path, original->decoded,
                             &self->names[original->place], error);
    pthread_mutex_lock(&self->progress_lock);
    if (request->on_progress)
        request->on_progress(request->user, ++self->saved, self->summary.images);
    pthread_mutex_unlock(&self->progress_lock);
    return status;
}

static latchpipe_status add_images(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    const lp_source_pictures originals = {.file = request->file,
                                          .source = request->source,
                                          .frames = self->frames,
                                          .count = self->summary.images,
                                          .threads = request->threads,
                                          .visit = save_image,
                                          .should_stop = should_stop,
                                          .user = self};
    latchpipe_status status = lp_for_each_source_picture(&originals, error);
    self->summary.cameras = self->camera_count;
    self->summary.pairs_listed = true;
    for (int i = 0; !status && i < self->camera_count; i++)
        status = lp_colmap_add_camera(&self->database, i + 1, &self->cameras[i], error);
    for (int64_t i = 0; !status && i < self->summary.images; i++) {
        const char *name = self->names[i];
        self->summary.pairs_listed &= *name != '#' && !strpbrk(name, " \t\r\n");
        status =
            lp_colmap_add_image(&self->database, i + 1, name, self->camera_ids[i], &self->frames[i], error);
    }
    return status;
}

static int compare_frames(const void *index, const void *frame) {
    return FFDIFFSIGN(*(const int64_t *)index, ((const latchpipe_frame *)frame)->index);
}

static const latchpipe_frame *find_frame(const project *self, int64_t index) {
    return bsearch(&index, self->frames, (size_t)self->summary.images, sizeof *self->frames, compare_frames);
}

static latchpipe_status add_pair(project *self, const latchpipe_pair *pair, latchpipe_error *error) {
    const latchpipe_frame *first = find_frame(self, pair->first_frame);
    const latchpipe_frame *second = find_frame(self, pair->second_frame);
    latchpipe_status status = lp_matches_check_rows(self->request->matches, pair, first ? first->count : 0,
                                                    second ? second->count : 0, error);
    if (status || !first || !second)
        return status;
    char *names[] = {self->names[first - self->frames], self->names[second - self->frames]};
    struct iovec line[] = {{names[0], strlen(names[0])}, {" ", 1}, {names[1], strlen(names[1])}, {"\n", 1}};
    self->summary.pairs++;
    if (self->summary.pairs_listed)
        status = lp_atomic_output_write_parts(&self->list, line, FF_ARRAY_ELEMS(line), error);
    return status ? status
                  : lp_colmap_add_matches(&self->database, first - self->frames + 1,
                                          second - self->frames + 1, pair, error);
}

static latchpipe_status add_pairs(project *self, latchpipe_error *error) {
    const latchpipe_matches *matches = self->request->matches;
    latchpipe_status status =
        lp_atomic_output_write(&self->list, list_kind.signature, strlen(list_kind.signature), error);
    for (int64_t i = 0; !status && i < matches->info.pairs; i++) {
        latchpipe_pair pair = {0};
        status = should_stop(self) ? lp_stopped(error) : latchpipe_matches_read(matches, i, &pair, error);
        if (!status)
            status = add_pair(self, &pair, error);
    }
    return !status && self->summary.pairs_listed ? lp_atomic_output_commit(&self->list, error) : status;
}

static latchpipe_status export_project(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    char origin[PATH_MAX];
    latchpipe_status status = latchpipe_matches_check_source(request->matches, request->file, NULL, error);
    if (!status)
        status = read_frames(self, error);
    if (!status)
        status = lp_colmap_images_open(&self->images, request->file, request->source, error);
    if (!status) /* before any folder is made */
        status = lp_find_source(request->file, self->frames, request->source, origin, error);
    if (!status)
        status = open_outputs(self, error);
    if (!status)
        status = add_images(self, error);
    if (!status)
        status = add_pairs(self, error);
    if (!status)
        status = lp_make_folders_for(self->sparse_path, error);
    return status ? status : lp_colmap_database_finish(&self->database, error);
}

static void leave_camera(void *camera) {
    (void)camera;
}

latchpipe_status latchpipe_export_colmap(const latchpipe_colmap_export *request,
                                         latchpipe_colmap_summary *summary, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(request);
    LP_REQUIRE(request->file);
    if (!request->matches)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a COLMAP export needs matches");
    project self = {.request = request,
                    .inputs = {latchpipe_file_get_info(request->file)->path, request->matches->info.path},
                    .progress_lock = PTHREAD_MUTEX_INITIALIZER};
    self.images.folder = (latchpipe_destination){self.images_path, .force = request->folder.force};
    latchpipe_status status = export_project(&self, error);
    if (summary)
        *summary = self.summary;
    lp_colmap_database_close(&self.database);
    lp_colmap_images_close(&self.images);
    lp_atomic_output_close(&self.list, false);
    for (int64_t i = 0; i < self.summary.images; i++)
        av_free(self.names[i]);
    free((void *)self.names);
    free(self.frames);
    free(self.camera_ids);
    tdestroy(self.camera_tree, leave_camera);
    free(self.cameras);
    return status;
}
