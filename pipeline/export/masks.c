#include "pipeline/export/masks.h"

#include "io/files/read_file.h"
#include "io/format/feature_file.h"
#include "io/image/mask.h"
#include "io/image/write.h"
#include "pipeline/extractor/masks.h"

#include <libavutil/avstring.h>
#include <libavutil/parseutils.h>
#include <unistd.h>

#define FINAL ".png"
#define STAGED ".png.new"

static latchpipe_status path_of(const lp_project_masks *self, const char *name, const char *ending,
                                char path[PATH_MAX], latchpipe_error *error) {
    return snprintf(path, PATH_MAX, "%s/%s%s", self->folder, name, ending) < PATH_MAX
               ? LATCHPIPE_OK
               : lp_cannot_write(name, ENAMETOOLONG, error);
}

/* The masks' numbers are read as the job read them, which depends on the time that it started at. */
static latchpipe_status list_video_masks(const lp_named_file *own, const char *folder, lp_mask_list *list,
                                         latchpipe_error *error) {
    const latchpipe_header *header = &latchpipe_file_get_info(own->file)->header;
    const char *video = own->origin, *start = latchpipe_header_property(header, "start");
    latchpipe_job_settings settings = {.inputs = &video, .input_count = 1, .every = 1};
    settings.stream = (int)av_clip64(lp_header_number(header, "stream", -1), -1, INT_MAX);
    if (start && av_parse_time(&settings.start, start, true) < 0)
        settings.start = 0;
    lp_source source;
    latchpipe_status status = lp_source_open(&settings, &source, error);
    source.selection.end_index = 0; /* a missing mask is found at its picture */
    if (!status)
        status = lp_mask_list_make(folder, &source, list, error);
    lp_source_close(&source);
    return status;
}

static latchpipe_status add_folder(lp_project_masks *self, int file, const char *folder,
                                   latchpipe_error *error) {
    const lp_image_names *names = self->images->names;
    char inner[PATH_MAX], outer[PATH_MAX];
    const char *rest = NULL;
    if (!realpath(folder, inner))
        return lp_cannot_read(folder, errno, error);
    self->are_inputs |=
        realpath(self->folder, outer) && av_strstart(inner, outer, &rest) && (!*rest || *rest == '/');
    if (self->are_inputs && names->options.max_size)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                              "%s: is an input, and smaller masks would replace it; choose another output",
                              folder);
    self->lists[file].folder = folder;
    return names->files[file].frames->name
               ? LATCHPIPE_OK
               : list_video_masks(&names->files[file], folder, &self->lists[file], error);
}

latchpipe_status lp_project_masks_open(lp_project_masks *self, const lp_colmap_images *images,
                                       latchpipe_error *error) {
    const lp_image_names *names = images->names;
    const latchpipe_image_options *options = &names->options;
    self->images = images;
    self->lists = calloc((size_t)names->file_count, sizeof *self->lists);
    self->staged = calloc((size_t)names->count, sizeof *self->staged);
    if (!self->lists || !self->staged)
        return lp_out_of_memory(error);
    latchpipe_status status = lp_path_in(images->request->folder.path, "masks", self->folder, error);
    lp_mask_reader reader = {0};
    if (!status && options->mask_path)
        status = lp_mask_read(&reader, options->mask_path, &self->common, error);
    lp_mask_reader_free(&reader);
    for (int file = 0; !status && options->masks_folders && file < names->file_count; file++)
        if (options->masks_folders[file])
            status = add_folder(self, file, options->masks_folders[file], error);
    return status;
}

static latchpipe_status check_size(const char *path, const AVFrame *mask, const latchpipe_frame *frame,
                                   latchpipe_error *error) {
    return lp_check_mask_size(path, (lp_size){mask->width, mask->height},
                              (lp_size){frame->width, frame->height}, error);
}

static latchpipe_status read_own(const lp_mask_list *list, const latchpipe_frame *frame, const char *original,
                                 lp_mask_reader *reader, AVFrame **mask, latchpipe_error *error) {
    char still_mask[PATH_MAX];
    const char *path = still_mask;
    latchpipe_status status = frame->name
                                  ? lp_find_still_mask(list->folder, original, frame->name, still_mask, error)
                                  : lp_mask_list_find(list, frame->index, &path, error);
    if (!status)
        status = lp_mask_read(reader, path, mask, error);
    return status ? status : check_size(path, *mask, frame, error);
}

static void add_common(AVFrame *mask, const AVFrame *common) {
    for (ptrdiff_t y = 0; y < mask->height; y++)
        for (int x = 0; x < mask->width; x++)
            mask->data[0][y * mask->linesize[0] + x] &= common->data[0][y * common->linesize[0] + x];
}

/* A mask that comes of transparency alone was not `asked_for`, and gives way to a file of the user's. */
static latchpipe_status save(lp_project_masks *self, int64_t place, const AVFrame *mask, bool asked_for,
                             latchpipe_error *error) {
    const lp_colmap_images *images = self->images;
    char path[PATH_MAX];
    lp_file_facts existing = {0};
    latchpipe_status status = path_of(self, images->entries[place].name, FINAL, path, error);
    if (!status)
        status = lp_protect_inputs(
            path,
            &(lp_protected_inputs){.lists = {{&images->names->options.mask_path, self->common != NULL}}},
            error);
    if (!status)
        status = lp_hash_file(path, &existing, error);
    bool is_users = existing.exists && !existing.encoded_here;
    if (status || (is_users && !asked_for))
        return status;
    if (is_users && !(existing.regular && images->request->folder.force))
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                              "%s: exists and is not a latchpipe picture; --force replaces it", path);
    status = path_of(self, images->entries[place].name, STAGED, path, error);
    if (!status)
        status = lp_make_folders_for(path, error);
    lp_size size = lp_scaling_of(&images->names->frames[place], images->names->options.max_size).size;
    if (!status)
        status = lp_mask_save(mask, size, &(latchpipe_destination){.path = path}, error);
    self->staged[place] = !status;
    return status;
}

latchpipe_status lp_project_masks_stage(lp_project_masks *self, int64_t place,
                                        const lp_source_picture *original, latchpipe_error *error) {
    if (self->are_inputs)
        return LATCHPIPE_OK;
    const lp_image_names *names = self->images->names;
    const latchpipe_frame *frame = &names->frames[place];
    const lp_mask_list *list = &self->lists[lp_file_of_image(names, frame) - names->files];
    lp_mask_reader reader = {0};
    lp_picture picture = *original->decoded; /* of which only the mask is this function's own */
    latchpipe_status status =
        self->common ? check_size(names->options.mask_path, self->common, frame, error) : LATCHPIPE_OK;
    if (!status && list->folder)
        status = read_own(list, frame, original->path, &reader, &picture.mask, error);
    if (!status)
        status = lp_mask_transparency(&reader, &picture, error);
    if (!status && picture.mask && self->common)
        add_common(picture.mask, self->common);
    const AVFrame *mask = picture.mask ? picture.mask : self->common;
    if (!status && mask)
        status = save(self, place, mask, self->common || list->folder, error);
    av_frame_free(&picture.mask);
    lp_mask_reader_free(&reader);
    return status;
}

static latchpipe_status remove_earlier(const lp_project_masks *self, const char *name,
                                       latchpipe_error *error) {
    const char *common = self->images->names->options.mask_path;
    char path[PATH_MAX];
    uint8_t head[LP_RGB_MARKED_BYTES];
    struct stat file, input;
    if (path_of(self, name, FINAL, path, NULL) || stat(path, &file) != 0 ||
        (common && stat(common, &input) == 0 && lp_same_file(&file, &input)))
        return LATCHPIPE_OK;
    ssize_t size = lp_read_part(path, 0, head, sizeof head);
    if (size > 0 && lp_rgb_is_marked(head, (size_t)size) && unlink(path) != 0)
        return lp_cannot_write(path, errno, error);
    return LATCHPIPE_OK;
}

latchpipe_status lp_project_masks_commit(lp_project_masks *self, latchpipe_error *error) {
    const lp_colmap_images *images = self->images;
    latchpipe_status status = LATCHPIPE_OK;
    for (size_t i = 0; !status && !self->are_inputs && i < images->earlier.count; i++)
        status = remove_earlier(self, images->earlier.entries[i].name, error);
    for (int64_t i = 0; !status && i < images->names->count; i++) {
        char staged[PATH_MAX], path[PATH_MAX];
        if (self->staged[i] && !path_of(self, images->entries[i].name, STAGED, staged, NULL) &&
            !path_of(self, images->entries[i].name, FINAL, path, NULL) && rename(staged, path) != 0)
            return lp_cannot_write(path, errno, error);
        self->staged[i] = false;
    }
    return status;
}

void lp_project_masks_close(lp_project_masks *self) {
    for (int64_t i = 0; self->staged && i < self->images->names->count; i++) {
        char path[PATH_MAX];
        if (self->staged[i] && !path_of(self, self->images->entries[i].name, STAGED, path, NULL))
            (void)unlink(path);
    }
    for (int i = 0; self->lists && i < self->images->names->file_count; i++)
        lp_mask_list_free(&self->lists[i]);
    av_frame_free(&self->common);
    free(self->lists);
    free(self->staged);
}
