/* Exports a COLMAP project. The database takes its name last, so a project that has one is whole. */
#include "io/colmap_database.h"
#include "io/colmap_images.h"
#include "io/match_file.h"
#include "io/origin.h"
#include "pipeline/originals.h"

#include <libavutil/avstring.h>
#include <libgen.h>
#include <pthread.h>
#include <stdlib.h>

enum { LEAST_DIGITS = 6 };

static const lp_file_kind list_kind = {.noun = "list of pairs",
                                       .signature = "# The pairs that latchpipe matched\n"};

/* An image's id is its place in `frames` plus one, and a camera's likewise. */
typedef struct project {
    const latchpipe_colmap_export *request;
    const char *inputs[2];
    char database_path[PATH_MAX], images_path[PATH_MAX], list_path[PATH_MAX], sparse_path[PATH_MAX];
    lp_colmap_database database;
    lp_outfile list;

    latchpipe_frame *frames; /* those that have a picture */
    char **names;
    int *camera_ids;
    lp_colmap_camera *cameras;
    int camera_count;
    int digits;
    latchpipe_colmap_summary summary;

    pthread_mutex_t progress_lock;
    int64_t saved;
} project;

static latchpipe_status assign_camera(project *self, const latchpipe_frame *frame, int *id,
                                      latchpipe_error *error) {
    lp_colmap_camera camera;
    latchpipe_status status = lp_colmap_camera_of(self->request, frame, &camera, error);
    if (status)
        return status;
    for (*id = self->camera_count; *id > 0; --*id)
        if (lp_colmap_cameras_equal(&self->cameras[*id - 1], &camera))
            return LATCHPIPE_OK;
    if (self->camera_count &&
        (self->request->camera_parameters ||
         (self->request->focal_length > 0 &&
          FFMAX(camera.width, camera.height) != FFMAX(self->cameras->width, self->cameras->height))))
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_ARGUMENT,
            "there are frames of %dx%d and of %dx%d, and the intrinsics cannot hold for both",
            self->cameras->width, self->cameras->height, camera.width, camera.height);
    if (!av_dynarray2_add((void **)&self->cameras, &self->camera_count, sizeof camera,
                          (const uint8_t *)&camera))
        return lp_out_of_memory(error);
    *id = self->camera_count;
    return LATCHPIPE_OK;
}

static latchpipe_status read_frames(project *self, latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(self->request->file);
    self->frames = calloc((size_t)info->totals.frames + 1, sizeof *self->frames);
    self->names = calloc((size_t)info->totals.frames + 1, sizeof(char *));
    self->camera_ids = calloc((size_t)info->totals.frames + 1, sizeof *self->camera_ids);
    if (!self->frames || !self->names || !self->camera_ids)
        return lp_out_of_memory(error);
    latchpipe_status status = LATCHPIPE_OK;
    for (int64_t i = 0; !status && i < info->totals.frames; i++) {
        latchpipe_frame *frame = &self->frames[self->summary.images];
        status = latchpipe_file_read(self->request->file, i, frame, error);
        if (!status && frame->width > 0)
            status = assign_camera(self, frame, &self->camera_ids[self->summary.images++], error);
        self->digits = FFMAX(LEAST_DIGITS, snprintf(NULL, 0, "%" PRId64, frame->index));
    }
    if (!status && self->summary.images == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: has no readable frames", info->path);
    return status;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* COLMAP knows an image by its name. That is the record's until the image is saved, which may extend it. */
static latchpipe_status check_names(const project *self, latchpipe_error *error) {
    const char **names = (const char **)calloc((size_t)self->summary.images + 1, sizeof *names);
    if (!names)
        return lp_out_of_memory(error);
    size_t count = 0;
    for (int64_t i = 0; i < self->summary.images; i++)
        if (self->frames[i].name)
            names[count++] = self->names[i] ? self->names[i] : self->frames[i].name;
    qsort((void *)names, count, sizeof *names, compare_names);
    latchpipe_status status = LATCHPIPE_OK;
    for (size_t i = 1; !status && i < count; i++)
        if (strcmp(names[i - 1], names[i]) == 0)
            status =
                latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                               "%s: has the image '%s' more than once, and COLMAP takes each name only once",
                               self->inputs[0], names[i]);
    free((void *)names);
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
        status =
            lp_outfile_create(&self->list, &(latchpipe_destination){self->list_path, .force = folder->force},
                              &list_kind, self->inputs, FF_ARRAY_ELEMS(self->inputs), error);
    return status;
}

static bool lies_in(const char *real_folder, const char *folder, const char *name) {
    char path[PATH_MAX], real[PATH_MAX];
    const char *rest = NULL;
    return join(path, folder, name) && realpath(dirname(path), real) &&
           av_strstart(real, real_folder, &rest) && (*rest == '/' || !*rest);
}

/* Forced, one image could be saved over the original of another. Where the folder of images is the source
 * itself, each meets only its own original, which saving spares. */
static latchpipe_status spare_stills(const project *self, const char *origin, latchpipe_error *error) {
    char images[PATH_MAX], other[PATH_MAX];
    if (!self->request->folder.force || !self->frames->name || !realpath(self->images_path, images) ||
        (realpath(origin, other) && strcmp(images, other) == 0))
        return LATCHPIPE_OK;
    for (const latchpipe_frame *frame = self->frames; frame < self->frames + self->summary.images; frame++)
        if (frame->name && (lies_in(images, origin, frame->name) ||
                            (lp_origin_find(self->request->file, frame, NULL, other, NULL) == LATCHPIPE_OK &&
                             lies_in(images, other, frame->name))))
            return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                                  "%s: holds '%s', which is an input; choose another output",
                                  self->images_path, frame->name);
    return LATCHPIPE_OK;
}

static latchpipe_status save_image(void *user, const lp_original *original, latchpipe_error *error) {
    project *self = user;
    const latchpipe_colmap_export *request = self->request;
    latchpipe_status status =
        lp_colmap_save_image(&(latchpipe_destination){self->images_path, .force = request->folder.force},
                             &self->frames[original->place], self->digits, original->path, original->decoded,
                             &self->names[original->place], error);
    pthread_mutex_lock(&self->progress_lock);
    if (request->on_progress)
        request->on_progress(request->user, ++self->saved, self->summary.images);
    pthread_mutex_unlock(&self->progress_lock);
    return status;
}

static latchpipe_status add_images(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    const lp_originals originals = {request->file,    request->source, self->frames, self->summary.images,
                                    request->threads, save_image,      self};
    latchpipe_status status = lp_originals_visit(&originals, error);
    if (!status)
        status = check_names(self, error);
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
        status = lp_outfile_write_parts(&self->list, line, FF_ARRAY_ELEMS(line), error);
    return status ? status
                  : lp_colmap_add_matches(&self->database, first - self->frames + 1,
                                          second - self->frames + 1, pair, error);
}

static latchpipe_status add_pairs(project *self, latchpipe_error *error) {
    const latchpipe_matches *matches = self->request->matches;
    latchpipe_status status =
        lp_outfile_write(&self->list, list_kind.signature, strlen(list_kind.signature), error);
    for (int64_t i = 0; !status && i < matches->info.pairs; i++) {
        latchpipe_pair pair;
        status = latchpipe_matches_read(matches, i, &pair, error);
        if (!status)
            status = add_pair(self, &pair, error);
    }
    return !status && self->summary.pairs_listed ? lp_outfile_commit(&self->list, error) : status;
}

static latchpipe_status export_project(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    char origin[PATH_MAX];
    latchpipe_status status = latchpipe_matches_check_source(request->matches, request->file, NULL, error);
    if (!status)
        status = read_frames(self, error);
    if (!status)
        status = check_names(self, error);
    if (!status) /* before any folder is made */
        status = lp_origin_find(request->file, self->frames, request->source, origin, error);
    if (!status)
        status = open_outputs(self, error);
    if (!status)
        status = spare_stills(self, origin, error);
    if (!status)
        status = add_images(self, error);
    if (!status)
        status = add_pairs(self, error);
    if (!status)
        status = lp_make_folders_for(self->sparse_path, error);
    return status ? status : lp_colmap_database_finish(&self->database, error);
}

latchpipe_status latchpipe_export_colmap(const latchpipe_colmap_export *request,
                                         latchpipe_colmap_summary *summary, latchpipe_error *error) {
    if (!request->matches)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a COLMAP export needs matches");
    project self = {.request = request,
                    .inputs = {latchpipe_file_get_info(request->file)->path, request->matches->info.path},
                    .progress_lock = PTHREAD_MUTEX_INITIALIZER};
    latchpipe_status status = export_project(&self, error);
    if (summary)
        *summary = self.summary;
    lp_colmap_database_close(&self.database);
    lp_outfile_close(&self.list, false);
    for (int64_t i = 0; i < self.summary.images; i++)
        av_free(self.names[i]);
    free((void *)self.names);
    free(self.frames);
    free(self.camera_ids);
    av_free(self.cameras);
    return status;
}
