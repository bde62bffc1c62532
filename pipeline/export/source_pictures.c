#include "pipeline/export/source_pictures.h"

#include "common/pixels.h"
#include "common/threads.h"
#include "io/files/find_source.h"
#include "io/files/fingerprint.h"
#include "io/format/feature_file.h"
#include "io/image/mask.h"
#include "pipeline/decode/for_each_frame.h"

#include <libavformat/avformat.h>
#include <libavutil/avstring.h>
#include <stdatomic.h>

/* One call's pass over a source. */
typedef struct source_pass {
    const lp_source_pictures *request;
    char source_path[PATH_MAX];
    int64_t *indices;
    pthread_t caller;
    atomic_llong count; /* of the images taken, or the frames of video visited */
    atomic_int status;  /* the first failure among the images' threads, which alone writes `error` */
    latchpipe_error *error;
} source_pass;

static latchpipe_status not_the_source(const latchpipe_file *file, const char *path, latchpipe_error *error) {
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_INPUT,
        "%s: is not what %s was made from; name the original with --source, or extract again", path,
        latchpipe_file_get_info(file)->path);
}

/* Release 0.1.0 ignored AVIF's rotation and a video's display-orientation message, and it numbered the frames
 * after damage differently. */
static bool is_of_first_release(const latchpipe_file *file) {
    const latchpipe_header *header = &latchpipe_file_get_info(file)->header;
    return latchpipe_header_property(header, "source") && !latchpipe_header_property(header, "algorithm");
}

/* Without a fingerprint, these two pass any source: only its size and that of its frames are compared. */

static latchpipe_status check_video(const latchpipe_file *file, const char *path, latchpipe_error *error) {
    const char *recorded = latchpipe_header_property(&latchpipe_file_get_info(file)->header, "fingerprint");
    if (!recorded)
        return LATCHPIPE_OK;
    lp_video_fingerprint found;
    latchpipe_status status = lp_fingerprint_video(path, &found, &(struct stat){0}, error);
    return status || strcmp(found.text, recorded) == 0 ? status : not_the_source(file, path, error);
}

static latchpipe_status check_image(const latchpipe_file *file, const latchpipe_frame *frame,
                                    const char *path, latchpipe_error *error) {
    if (!frame->fingerprint)
        return LATCHPIPE_OK;
    uint64_t found = 0;
    latchpipe_status status = lp_fingerprint_image(path, &found, error);
    return status || found == frame->fingerprint ? status : not_the_source(file, path, error);
}

/* Takes the steps that a job takes between a decoder and an extractor. */
static latchpipe_status visit_luma(const lp_source_pictures *request, lp_source_picture picture,
                                   lp_picture *decoded, latchpipe_error *error) {
    lp_mask_reader reader = {0};
    latchpipe_image luma;
    latchpipe_status status = lp_mask_transparency(&reader, decoded, error);
    picture.luma = &luma;
    picture.transparent = decoded->mask != NULL;
    av_frame_free(&decoded->mask);
    if (!status)
        status = lp_luma_of(&reader.converter, decoded, &luma, error);
    if (!status)
        status = request->visit(request->user, &picture, error);
    lp_mask_reader_free(&reader);
    return status;
}

static latchpipe_status visit_picture(const source_pass *self, int64_t place, const char *path,
                                      lp_picture *decoded, latchpipe_error *error) {
    const lp_source_pictures *request = self->request;
    const latchpipe_frame *record = &request->frames[place];
    const lp_source_picture picture = {place, path, .decoded = decoded};
    lp_size size = lp_upright_size(decoded->frame->width, decoded->frame->height, decoded->orientation);
    if (size.width != record->width || size.height != record->height)
        return not_the_source(request->file, path, error);
    latchpipe_status status = latchpipe_file_check_unchanged(request->file, error);
    if (status)
        return status;
    return request->luma ? visit_luma(request, picture, decoded, error)
                         : request->visit(request->user, &picture, error);
}

static bool should_stop(void *argument) {
    const source_pass *self = argument;
    const lp_source_pictures *request = self->request;
    return request->should_stop && pthread_equal(pthread_self(), self->caller) &&
           request->should_stop(request->user);
}

static latchpipe_status visit_image(const source_pass *self, lp_image_reader *reader, int64_t place,
                                    latchpipe_error *error) {
    const latchpipe_frame *record = &self->request->frames[place];
    char *path = av_append_path_component(self->source_path, record->name ? record->name : "");
    if (!path)
        return lp_out_of_memory(error);
    lp_picture decoded = {0};
    latchpipe_status status = lp_image_read(reader, path, &decoded, error);
    if (is_of_first_release(self->request->file) && av_match_ext(path, "avif"))
        decoded.orientation = 1;
    if (!status)
        status = check_image(self->request->file, record, path, error);
    if (!status)
        status = visit_picture(self, place, path, &decoded, error);
    lp_picture_free(&decoded);
    av_free(path);
    return status;
}

static void take_images(void *argument, int rank) {
    (void)rank;
    source_pass *self = argument;
    lp_image_reader reader = {
        .colour = !self->request->luma, .alpha = true, .metadata = !self->request->luma};
    for (int64_t place; !self->status && (place = self->count++) < self->request->count;) {
        latchpipe_error error;
        latchpipe_status status = visit_image(self, &reader, place, &error);
        if (!status && should_stop(self))
            status = lp_stopped(&error);
        if (status && atomic_compare_exchange_strong(&self->status, &(int){LATCHPIPE_OK}, status))
            lp_pass_on(status, &error, self->error);
    }
    lp_image_reader_free(&reader);
}

static latchpipe_status visit_images(source_pass *self) {
    int cores = lp_count_cores(self->request->threads);
    lp_run_workers((int)FFMIN(cores, self->request->count), take_images, self);
    return self->status;
}

static int compare_indices(const void *a, const void *b) {
    return FFDIFFSIGN(*(const int64_t *)a, *(const int64_t *)b);
}

static latchpipe_status visit_video_frame(void *user, lp_pending_picture *picture, latchpipe_error *error) {
    source_pass *self = user;
    const latchpipe_frame *frame = &picture->result->frame;
    const int64_t *found =
        bsearch(&frame->index, self->indices, (size_t)self->request->count, sizeof *found, compare_indices);
    if (!found)
        return not_the_source(self->request->file, self->source_path, error);
    if (is_of_first_release(self->request->file)) {
        picture->decoded.orientation = picture->input->source->orientation;
        if (frame->timestamp != self->request->frames[found - self->indices].timestamp)
            return latchpipe_fail(
                error, LATCHPIPE_ERROR_INPUT,
                "%s: frame %" PRId64 " has another time than in %s. Release 0.1.0 misnumbered the frames "
                "of damaged videos; extract again",
                self->source_path, frame->index, latchpipe_file_get_info(self->request->file)->path);
    }
    self->count++;
    return visit_picture(self, found - self->indices, self->source_path, &picture->decoded, error);
}

static latchpipe_status visit_video(source_pass *self) {
    const lp_source_pictures *request = self->request;
    const latchpipe_file_info *info = latchpipe_file_get_info(request->file);
    const char *input = self->source_path;
    latchpipe_status status = check_video(request->file, input, self->error);
    if (status)
        return status;
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    settings.inputs = &input;
    settings.input_count = 1;
    settings.threads = request->threads;
    settings.features.device = request->device;
    settings.features.device_index = request->device_index;
    settings.should_stop = should_stop;
    settings.user = self;
    settings.stream = (int)av_clip64(lp_header_number(&info->header, "stream", -1), -1, INT_MAX);
    settings.every = (int)av_clip64(lp_header_number(&info->header, "every", 1), 1, INT_MAX);
    self->indices = calloc((size_t)request->count, sizeof *self->indices);
    if (!self->indices)
        return lp_out_of_memory(self->error);
    for (int64_t i = 0; i < request->count; i++)
        self->indices[i] = request->frames[i].index;
    const lp_frame_visitor visit = {.settings = &settings,
                                    .indices = self->indices,
                                    .index_count = request->count,
                                    .as_extracted =
                                        info->totals.damaged_frames > 0 || info->totals.lost_frames,
                                    .colour = true,
                                    .nvdec_may_help = true,
                                    .visit = visit_video_frame,
                                    .user = self};
    status = lp_for_each_frame(&visit, self->error);
    free(self->indices);
    return !status && self->count != request->count ? not_the_source(request->file, input, self->error)
                                                    : status;
}

latchpipe_status lp_for_each_source_picture(const lp_source_pictures *request, latchpipe_error *error) {
    av_log_set_level(AV_LOG_QUIET);
    source_pass self = {.request = request, .caller = pthread_self(), .error = error};
    latchpipe_status status =
        lp_find_source(request->file, request->frames, request->source, self.source_path, error);
    if (!status)
        status = request->frames->name ? visit_images(&self) : visit_video(&self);
    return lp_block_reader_confirm(&request->file->blocks, status, error);
}
