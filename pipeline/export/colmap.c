/* Exports a COLMAP project. Everything is prepared beside an earlier export, and then takes its place. The
 * database takes its name last, so a project that has one is whole. */
#include "common/errors.h"
#include "io/export/colmap_database.h"
#include "io/export/colmap_images.h"
#include "io/export/colmap_model.h"
#include "io/files/find_source.h"
#include "io/files/paths.h"
#include "io/format/match_file.h"
#include "pipeline/export/cameras.h"
#include "pipeline/export/masks.h"
#include "pipeline/export/source_pictures.h"
#include "pipeline/refine/files.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static const lp_file_kind list_kind = {.noun = "list of pairs",
                                       .signature = "# The pairs that latchpipe matched\n"};

/* An image's id is its place in `names.frames` plus one. */
typedef struct project {
    const latchpipe_colmap_export *request; /* has `files` */
    char database_path[PATH_MAX], list_path[PATH_MAX], sparse_path[PATH_MAX];
    lp_colmap_database database;
    lp_colmap_images images;
    lp_project_masks masks;
    lp_atomic_output list;
    lp_paths models;
    bool keeps_models; /* the folder has models, and they are of these very images and keypoints */

    lp_image_names names;
    lp_refined_files refined;
    lp_cameras cameras;
    latchpipe_colmap_summary summary;

    int64_t first_place; /* of the file whose pictures are being saved */
    pthread_mutex_t progress_lock;
    int64_t saved;
} project;

static bool should_stop(void *user) {
    const latchpipe_colmap_export *request = ((const project *)user)->request;
    return request->should_stop && request->should_stop(request->user);
}

static latchpipe_status read_file(lp_named_file *own, latchpipe_error *error) {
    const char *path = latchpipe_file_get_info(own->file)->path;
    if (own->count == 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: has no readable frames", path);
    for (size_t i = 1; i < own->still_count; i++)
        if (strcmp(own->stills[i - 1], own->stills[i]) == 0)
            return latchpipe_fail(
                error, LATCHPIPE_ERROR_INPUT,
                "%s: has the image '%s' more than once, and COLMAP takes each name only once", path,
                own->stills[i]);
    return lp_find_source(own->file, own->frames, own->source, own->origin, error);
}

static latchpipe_status read_frames(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    lp_image_names *names = &self->names;
    latchpipe_status status = lp_image_names_open_all(names, request->files, request->file_count,
                                                      request->images, should_stop, self, error);
    if (status)
        return status;
    self->summary.images = names->count;
    for (int i = 0; !status && i < names->file_count; i++) {
        names->files[i].source = request->sources ? request->sources[i] : NULL;
        status = read_file(&names->files[i], error);
    }
    return status ? status : lp_cameras_open(&self->cameras, request, names, error);
}

static latchpipe_status make_paths(project *self, latchpipe_error *error) {
    const char *folder = self->request->folder.path;
    if (!folder || !*folder || lp_is_standard_stream(folder))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "a COLMAP export needs a folder as its output");
    latchpipe_status status = lp_path_in(folder, "database.db", self->database_path, error);
    if (!status)
        status = lp_path_in(folder, "pairs.txt", self->list_path, error);
    return status ? status : lp_path_in(folder, "sparse/", self->sparse_path, error);
}

/* Gives the keypoints their last form. A model refers to them by number, so beside any others it would be
 * wrong. */
static latchpipe_status check_models(project *self, latchpipe_error *error) {
    latchpipe_status status = lp_image_names_scale_keypoints(&self->names, error);
    if (!status)
        status = lp_colmap_models_find(&self->models, self->sparse_path, error);
    if (status || self->models.count == 0)
        return status;
    status = lp_colmap_database_has_images(self->database_path, &self->names, &self->keeps_models, error);
    if (status || self->keeps_models || self->request->folder.force)
        return status;
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_OUTPUT,
        "%s: holds a model that is not of these features; choose another folder, or --force deletes it",
        self->sparse_path);
}

static latchpipe_status open_outputs(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    int count = 1 + 2 * request->file_count;
    const char **inputs = (const char **)calloc((size_t)count, sizeof *inputs);
    if (!inputs)
        return lp_out_of_memory(error);
    inputs[0] = request->matches->info.path;
    for (int i = 0; i < request->file_count; i++) {
        inputs[1 + 2 * i] = latchpipe_file_get_info(request->files[i])->path;
        inputs[2 + 2 * i] = self->names.files[i].origin;
    }
    const latchpipe_destination database = {self->database_path, .force = request->folder.force};
    const latchpipe_destination list = {self->list_path, .force = request->folder.force};
    latchpipe_status status = lp_make_folders_for(self->database_path, error);
    if (!status && !request->refine)
        status = check_models(self, error);
    if (!status)
        status = lp_colmap_database_open(&self->database, &database, inputs, count, error);
    if (!status)
        status = lp_atomic_output_create(&self->list, &list, &list_kind, inputs, count, error);
    free((void *)inputs);
    if (!status)
        status = lp_colmap_images_open(&self->images, request, &self->names, self->database_path, error);
    return status ? status : lp_project_masks_open(&self->masks, &self->images, error);
}

/* The outputs are open by now, so that a refusal of them does not come after all this work. Only the refined
 * keypoints can tell whether an earlier model is of them. */
static latchpipe_status refine(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    self->refined = (lp_refined_files){.files = request->files,
                                       .sources = request->sources,
                                       .file_count = request->file_count,
                                       .matches = request->matches,
                                       .settings = request->refine,
                                       .threads = request->threads,
                                       .user = request->user,
                                       .on_progress = request->on_progress,
                                       .should_stop = request->should_stop};
    latchpipe_status status = lp_refine_files(&self->refined, error);
    for (int file = 0; file < request->file_count; file++)
        for (int64_t i = 0; !status && i < self->names.files[file].count; i++)
            lp_use_refined_points(&self->refined, file, &self->names.files[file].frames[i]);
    return status ? status : check_models(self, error);
}

static latchpipe_status save_image(void *user, const lp_source_picture *original, latchpipe_error *error) {
    project *self = user;
    const latchpipe_colmap_export *request = self->request;
    int64_t place = self->first_place + original->place;
    lp_cameras_add_picture(&self->cameras, place, original->decoded);
    latchpipe_status status =
        lp_colmap_images_stage(&self->images, place, original->path, original->decoded, error);
    if (!status)
        status = lp_project_masks_stage(&self->masks, place, original, error);
    pthread_mutex_lock(&self->progress_lock);
    if (request->on_progress)
        request->on_progress(request->user, ++self->saved, self->summary.images);
    pthread_mutex_unlock(&self->progress_lock);
    return status;
}

static latchpipe_status save_images(project *self, const lp_named_file *own, latchpipe_error *error) {
    const latchpipe_refine_settings *refine = self->request->refine;
    const latchpipe_image_options *options = &self->names.options;
    const lp_source_pictures originals = {.file = own->file,
                                          .source = own->source,
                                          .frames = own->frames,
                                          .count = own->count,
                                          .threads = self->request->threads,
                                          .device = refine ? refine->device : options->device,
                                          .device_index =
                                              refine ? refine->device_index : options->device_index,
                                          .visit = save_image,
                                          .should_stop = should_stop,
                                          .user = self};
    self->first_place = own->frames - self->names.frames;
    return lp_for_each_source_picture(&originals, error);
}

static latchpipe_status add_images(project *self, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < self->names.file_count; i++)
        status = save_images(self, &self->names.files[i], error);
    if (!status)
        status = lp_cameras_write(&self->cameras, &self->database, &self->summary.cameras, error);
    self->summary.pairs_listed = true;
    for (int64_t i = 0; !status && i < self->summary.images; i++) {
        const char *name = self->images.entries[i].name;
        self->summary.pairs_listed &= *name != '#' && !strpbrk(name, " \t\r\n");
        status = lp_colmap_add_image(&self->database, i + 1, name, self->cameras.ids[i],
                                     &self->names.frames[i], error);
    }
    return status
               ? status
               : lp_colmap_add_priors(&self->database, self->cameras.positions, self->summary.images, error);
}

static int compare_frames(const void *index, const void *frame) {
    return FFDIFFSIGN(*(const int64_t *)index, ((const latchpipe_frame *)frame)->index);
}

static const latchpipe_frame *find_frame(const project *self, int file, int64_t index) {
    const lp_named_file *own = &self->names.files[file];
    return bsearch(&index, own->frames, (size_t)own->count, sizeof *own->frames, compare_frames);
}

static latchpipe_status add_pair(project *self, const latchpipe_pair *pair, latchpipe_error *error) {
    const latchpipe_frame *first = find_frame(self, pair->first_file, pair->first_frame);
    const latchpipe_frame *second = find_frame(self, pair->second_file, pair->second_frame);
    latchpipe_status status = lp_matches_check_rows(self->request->matches, pair, first ? first->count : 0,
                                                    second ? second->count : 0, error);
    if (status || !first || !second)
        return status;
    int64_t first_place = first - self->names.frames, second_place = second - self->names.frames;
    char *names[] = {self->images.entries[first_place].name, self->images.entries[second_place].name};
    struct iovec line[] = {{names[0], strlen(names[0])}, {" ", 1}, {names[1], strlen(names[1])}, {"\n", 1}};
    self->summary.pairs++;
    if (self->summary.pairs_listed)
        status = lp_atomic_output_write_parts(&self->list, line, FF_ARRAY_ELEMS(line), error);
    int max_size = self->names.options.max_size;
    latchpipe_pair scaled = *pair;
    latchpipe_geometry geometry;
    if (pair->geometry && max_size) {
        geometry = lp_scale_geometry(*pair->geometry, lp_scaling_of(first, max_size),
                                     lp_scaling_of(second, max_size));
        scaled.geometry = &geometry;
    }
    return status ? status
                  : lp_colmap_add_matches(&self->database, first_place + 1, second_place + 1, &scaled, error);
}

static latchpipe_status add_pairs(project *self, latchpipe_error *error) {
    const latchpipe_matches *matches = self->request->matches;
    latchpipe_status status =
        lp_atomic_output_write(&self->list, list_kind.signature, strlen(list_kind.signature), error);
    for (int64_t i = 0; !status && i < matches->info.pairs; i++) {
        latchpipe_pair pair = {0};
        status = should_stop(self) ? lp_stopped(error) : latchpipe_matches_read(matches, i, &pair, error);
        if (!status && self->request->refine)
            lp_use_refined_matches(&self->refined, i, &pair);
        if (!status)
            status = add_pair(self, &pair, error);
    }
    return status;
}

static latchpipe_status remove_file(const char *path, latchpipe_error *error) {
    return unlink(path) == 0 || errno == ENOENT ? LATCHPIPE_OK : lp_cannot_write(path, errno, error);
}

/* Replaces the earlier export. This only renames and removes files, so it needs neither memory nor room. */
static latchpipe_status commit(project *self, latchpipe_error *error) {
    latchpipe_status status = lp_make_folders_for(self->sparse_path, error);
    /* The database goes first, unless a model stays: the next export would need it to know that model. */
    if (!status && !self->keeps_models)
        status = remove_file(self->database.file.target, error);
    if (!status && !self->keeps_models)
        status = lp_colmap_models_remove(&self->models, error);
    if (!status)
        status = lp_colmap_images_commit(&self->images, error);
    if (!status)
        status = lp_project_masks_commit(&self->masks, error);
    if (!status)
        status = self->summary.pairs_listed ? lp_atomic_output_commit(&self->list, error)
                                            : remove_file(self->list_path, error);
    return status ? status : lp_colmap_database_commit(&self->database, error);
}

static latchpipe_status export_project(project *self, latchpipe_error *error) {
    const latchpipe_colmap_export *request = self->request;
    latchpipe_status status =
        latchpipe_matches_check_sources(request->matches, request->files, request->file_count, error);
    if (!status) /* this finds the sources, before any folder is made */
        status = read_frames(self, error);
    if (!status)
        status = make_paths(self, error);
    if (!status)
        status = open_outputs(self, error);
    if (!status && request->refine)
        status = refine(self, error);
    if (!status)
        status = add_images(self, error);
    if (!status)
        status = add_pairs(self, error);
    if (!status)
        status = lp_colmap_database_finish(&self->database, error);
    for (int i = 0; !status && i < request->file_count; i++)
        status = latchpipe_file_check_unchanged(request->files[i], error);
    if (!status)
        status = lp_block_reader_confirm(&request->matches->blocks, status, error);
    if (!status)
        status = lp_colmap_images_finish(&self->images, error);
    return status ? status : commit(self, error);
}

latchpipe_status latchpipe_export_colmap(const latchpipe_colmap_export *request,
                                         latchpipe_colmap_summary *summary, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(request);
    LP_REQUIRE(request->file || request->files);
    if (!request->matches)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a COLMAP export needs matches");
    latchpipe_colmap_export whole = *request;
    if (!request->files) {
        whole.files = &request->file;
        whole.sources = &request->source;
        whole.file_count = 1;
    }
    project self = {.request = &whole, .progress_lock = PTHREAD_MUTEX_INITIALIZER};
    latchpipe_status status = export_project(&self, error);
    if (summary)
        *summary = self.summary;
    lp_project_masks_close(&self.masks);
    lp_colmap_images_close(&self.images);
    lp_atomic_output_close(&self.list, false);
    lp_colmap_database_close(&self.database); /* last, as its lock keeps other exports out */
    lp_paths_free(&self.models);
    lp_image_names_close(&self.names);
    lp_refined_files_free(&self.refined);
    lp_cameras_close(&self.cameras);
    return status;
}
