#include "pipeline/export/source_pictures.h"

#include "common/threads.h"
#include "io/files/find_source.h"
#include "io/image/read.h"
#include "pipeline/decode/for_each_frame.h"
#include "pipeline/export/source_check.h"

#include <libavutil/avstring.h>
#include <stdatomic.h>

typedef struct tour {
    const lp_source_pictures *request;
    char origin[PATH_MAX];
    int64_t *indices;
    pthread_t caller;
    atomic_llong count; /* of the images taken, or the frames of video visited */
    atomic_int status;  /* the first failure among the images' threads, which alone writes `error` */
    latchpipe_error *error;
} tour;

static latchpipe_status not_the_same(const tour *self, const char *path, latchpipe_error *error) {
    return latchpipe_fail(
        error, LATCHPIPE_ERROR_INPUT,
        "%s: is not what %s was made from; name the original with --source, or extract again", path,
        latchpipe_file_get_info(self->request->file)->path);
}

static bool has_size_of(const lp_picture *decoded, const latchpipe_frame *record) {
    const AVFrame *stored = decoded->frame;
    bool transposed = lp_turn_of(decoded->orientation).transpose;
    return record->width == (transposed ? stored->height : stored->width) &&
           record->height == (transposed ? stored->width : stored->height);
}

/* A JPEG's features came from its stored luma, which its colours do not give back exactly. */
static latchpipe_status compare_pixels(const lp_source_picture *original, const latchpipe_frame *record,
                                       int max_size, bool *alike, latchpipe_error *error) {
    if (!original->decoded->lossy)
        return lp_is_alike(original->decoded, record, max_size, alike, error);
    lp_image_reader reader = {0};
    lp_picture luma;
    latchpipe_status status = lp_image_read(&reader, original->path, &luma, error);
    *alike = !status && has_size_of(&luma, record);
    if (*alike)
        status = lp_is_alike(&luma, record, max_size, alike, error);
    av_frame_free(&luma.frame);
    lp_image_reader_free(&reader);
    return status;
}

/* Only a job notes its options in the header. In damaged video, decoders conceal errors in their own ways. */
static bool can_compare(const latchpipe_file_info *info, const latchpipe_frame *record) {
    return record->count > 0 && latchpipe_header_property(&info->header, "max_keypoints") &&
           (record->name || info->totals.damaged_frames == 0);
}

/* A number among the header's properties, or `least` if it has none. */
static int number_in(const latchpipe_file_info *info, const char *name, int least, int most) {
    const char *text = latchpipe_header_property(&info->header, name);
    return text ? (int)av_clip64(strtol(text, NULL, 10), least, most) : least;
}

static latchpipe_status hand_over(const tour *self, const lp_source_picture *original,
                                  latchpipe_error *error) {
    const latchpipe_frame *record = &self->request->frames[original->place];
    const latchpipe_file_info *info = latchpipe_file_get_info(self->request->file);
    bool alike = has_size_of(original->decoded, record);
    if (alike && can_compare(info, record)) {
        int max_size = number_in(info, "max_size", 0, LATCHPIPE_MAX_SIDE);
        latchpipe_status status = compare_pixels(original, record, max_size, &alike, error);
        if (status)
            return status;
    }
    if (!alike)
        return not_the_same(self, original->path, error);
    return self->request->visit(self->request->user, original, error);
}

static bool should_stop(void *argument) {
    const tour *self = argument;
    const lp_source_pictures *request = self->request;
    return request->should_stop && pthread_equal(pthread_self(), self->caller) &&
           request->should_stop(request->user);
}

static void *visit_images(void *argument) {
    tour *self = argument;
    lp_image_reader reader = {.colour = true};
    for (int64_t place; !self->status && (place = self->count++) < self->request->count;) {
        const char *name = self->request->frames[place].name;
        char *path = av_append_path_component(self->origin, name ? name : "");
        lp_picture decoded = {0};
        latchpipe_error error;
        latchpipe_status status =
            path ? lp_image_read(&reader, path, &decoded, &error) : lp_out_of_memory(&error);
        if (!status)
            status = hand_over(self, &(lp_source_picture){place, path, &decoded}, &error);
        if (!status && should_stop(self))
            status = lp_stopped(&error);
        if (status && atomic_compare_exchange_strong(&self->status, &(int){LATCHPIPE_OK}, status) &&
            self->error)
            *self->error = error;
        av_frame_free(&decoded.frame);
        av_free(path);
    }
    lp_image_reader_free(&reader);
    return NULL;
}

static latchpipe_status tour_images(tour *self) {
    pthread_t helpers[LATCHPIPE_MAX_THREADS];
    int wanted =
        (int)FFMIN3(lp_count_cores(self->request->threads), self->request->count, LATCHPIPE_MAX_THREADS) - 1;
    int started = 0;
    while (started < wanted && lp_start_thread(&helpers[started], visit_images, self, NULL) == LATCHPIPE_OK)
        started++;
    visit_images(self);
    for (int i = 0; i < started; i++)
        pthread_join(helpers[i], NULL);
    return self->status;
}

static int compare_indices(const void *a, const void *b) {
    return FFDIFFSIGN(*(const int64_t *)a, *(const int64_t *)b);
}

static latchpipe_status visit_video_frame(void *user, lp_pending_picture *picture, latchpipe_error *error) {
    tour *self = user;
    const latchpipe_frame *frame = &picture->result->frame;
    const int64_t *found =
        bsearch(&frame->index, self->indices, (size_t)self->request->count, sizeof *found, compare_indices);
    if (!found)
        return not_the_same(self, self->origin, error);
    self->count++;
    return hand_over(self, &(lp_source_picture){found - self->indices, self->origin, &picture->decoded},
                     error);
}

static latchpipe_status tour_video(tour *self) {
    const lp_source_pictures *request = self->request;
    const latchpipe_file_info *info = latchpipe_file_get_info(request->file);
    const char *input = self->origin;
    latchpipe_job_settings settings;
    latchpipe_default_job_settings(&settings);
    settings.inputs = &input;
    settings.input_count = 1;
    settings.threads = request->threads;
    settings.should_stop = should_stop;
    settings.user = self;
    settings.stream = number_in(info, "stream", -1, INT_MAX);
    settings.every = number_in(info, "every", 1, INT_MAX);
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
                                    .visit = visit_video_frame,
                                    .user = self};
    latchpipe_status status = lp_for_each_frame(&visit, self->error);
    free(self->indices);
    return !status && self->count != request->count ? not_the_same(self, input, self->error) : status;
}

latchpipe_status lp_for_each_source_picture(const lp_source_pictures *originals, latchpipe_error *error) {
    av_log_set_level(AV_LOG_QUIET);
    tour self = {.request = originals, .caller = pthread_self(), .error = error};
    latchpipe_status status =
        lp_find_source(originals->file, originals->frames, originals->source, self.origin, error);
    if (status)
        return status;
    return originals->frames->name ? tour_images(&self) : tour_video(&self);
}
