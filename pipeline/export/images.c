/* Saves a feature file's pictures: all, or those that other programs cannot take from its source. */
#include "io/export/colmap_manifest.h"
#include "io/export/image_names.h"
#include "io/files/atomic_output.h"
#include "io/files/find_source.h"
#include "io/files/paths.h"
#include "pipeline/export/source_pictures.h"

#include <latchpipe/export.h>
#include <pthread.h>

typedef struct image_export {
    const latchpipe_image_export *request;
    lp_image_names names;
    pthread_mutex_t callback_lock;
} image_export;

static bool should_stop(void *user) {
    const latchpipe_image_export *request = ((const image_export *)user)->request;
    return request->should_stop && request->should_stop(request->user);
}

/* A file that is there already stays if it is the same, and is replaced only if latchpipe encoded it. */
static latchpipe_status copy(const char *original, const char *path, latchpipe_error *error) {
    lp_file_facts existing = {0}, wanted = {0};
    latchpipe_status status = lp_hash_file(path, &existing, error);
    if (!status && existing.exists)
        status = lp_hash_file(original, &wanted, error);
    if (status || (existing.regular && existing.hash == wanted.hash))
        return status;
    if (existing.exists && !existing.encoded_here)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                              "%s: exists and is another picture; choose another folder", path);
    return lp_copy_image(original, path, error);
}

static latchpipe_status save(const image_export *self, const lp_source_picture *original, const char *name,
                             bool unchanged, latchpipe_error *error) {
    char path[PATH_MAX];
    latchpipe_status status = lp_path_in(self->request->folder, name, path, error);
    if (!status && !unchanged)
        status = lp_protect_inputs(path, &(lp_protected_inputs){.lists = {{&original->path, 1}}}, error);
    if (!status)
        status = lp_make_folders_for(path, error);
    if (status)
        return status;
    if (unchanged)
        return copy(original->path, path, error);
    return lp_encode_image(&self->names, &self->names.frames[original->place], original->decoded, name, path,
                           error);
}

static latchpipe_status save_image(void *user, const lp_source_picture *original, latchpipe_error *error) {
    image_export *self = user;
    const latchpipe_image_export *request = self->request;
    const latchpipe_frame *frame = &self->names.frames[original->place];
    bool unchanged = lp_is_usable_unchanged(&self->names, frame, original->decoded);
    bool saves = !unchanged || request->copy_originals;
    char name[PATH_MAX];
    latchpipe_status status = lp_name_image(&self->names, frame, unchanged, name, error);
    if (!status && saves)
        status = save(self, original, name, unchanged, error);
    if (status || !request->on_image)
        return status;
    pthread_mutex_lock(&self->callback_lock);
    request->on_image(request->user, frame->index, name, original->path, saves);
    pthread_mutex_unlock(&self->callback_lock);
    return LATCHPIPE_OK;
}

static latchpipe_status save_images(image_export *self, latchpipe_error *error) {
    const latchpipe_image_export *request = self->request;
    char origin[PATH_MAX];
    latchpipe_error cause = {0};
    latchpipe_status status =
        lp_find_source(request->file, self->names.frames, request->source, origin, &cause);
    bool missing = status == LATCHPIPE_ERROR_INPUT && !cause.system_error;
    if (missing && request->source_optional && !request->source)
        return LATCHPIPE_OK;
    if (status)
        return lp_pass_on(status, &cause, error);
    const lp_source_pictures pictures = {.file = request->file,
                                         .source = request->source,
                                         .frames = self->names.frames,
                                         .count = self->names.count,
                                         .threads = request->threads,
                                         .device = self->names.options.device,
                                         .device_index = self->names.options.device_index,
                                         .visit = save_image,
                                         .should_stop = should_stop,
                                         .user = self};
    return lp_for_each_source_picture(&pictures, error);
}

latchpipe_status latchpipe_export_images(const latchpipe_image_export *request, latchpipe_error *error) {
    LP_REQUIRE_STRUCT(request);
    LP_REQUIRE(request->file && request->folder);
    if (!*request->folder)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the output has no name");
    image_export self = {.request = request, .callback_lock = PTHREAD_MUTEX_INITIALIZER};
    latchpipe_status status = lp_image_names_open(&self.names, request->file, request->images,
                                                  request->should_stop, request->user, error);
    if (!status && self.names.count > 0)
        status = save_images(&self, error);
    lp_image_names_close(&self.names);
    return status;
}
