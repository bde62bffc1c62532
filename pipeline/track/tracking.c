#include "pipeline/track/tracking.h"

#include "pipeline/extractor/colours.h"
#include "pipeline/track/held_pictures.h"

enum { GPU_IN_FLIGHT = 4 };

struct lp_tracking {
    lp_input *input;
    lp_cores *cores; /* NULL if a GPU tracks */
    latchpipe_tracker *tracker;
    latchpipe_extractor *extractor; /* the tracker's */
    int64_t first_index;

    /* Copies of the input's results, from the oldest. Those with a picture are in flight. */
    lp_result ahead[GPU_IN_FLIGHT];
    int oldest, count, depth;
    latchpipe_status end; /* what comes after them, unless it is LATCHPIPE_OK */
    latchpipe_error end_error;

    lp_result given;
    uint8_t *colours;
    unsigned colour_capacity;
};

latchpipe_status lp_tracking_open(lp_input *input, lp_workers *workers, int64_t first_index,
                                  lp_tracking **tracking, latchpipe_error *error) {
    lp_tracking *self = *tracking = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    latchpipe_status status = lp_workers_open_tracker(workers, GPU_IN_FLIGHT, &self->tracker, error);
    if (status != LATCHPIPE_OK)
        return status;
    self->input = input;
    self->first_index = first_index;
    self->extractor = (latchpipe_extractor *)latchpipe_tracker_get_extractor(self->tracker);
    bool on_gpu = latchpipe_extractor_get_device(self->extractor, NULL) == LATCHPIPE_DEVICE_CUDA;
    self->cores = on_gpu ? NULL : lp_workers_cores(workers);
    self->depth =
        on_gpu && !input->source->live ? GPU_IN_FLIGHT : 1; /* a live frame waits for no later one */
    return LATCHPIPE_OK;
}

static void clear(lp_result *result) {
    av_buffer_unref(&result->picture);
    av_freep((void *)&result->fault);
}

static latchpipe_status send_picture(lp_tracking *self, const lp_result *result, latchpipe_error *error) {
    const lp_held_picture *held = (const lp_held_picture *)result->picture->data;
    latchpipe_image image = held->image, mask;
    if (held->decoded.mask) {
        mask = lp_mask_as_image(held->decoded.mask);
        image.mask = &mask;
    }
    latchpipe_error cause;
    if (self->cores)
        lp_take_core(self->cores);
    latchpipe_status status = latchpipe_tracker_send(self->tracker, &image, NULL, &cause);
    if (self->cores)
        lp_give_core(self->cores);
    if (status == LATCHPIPE_OK)
        return status;
    return latchpipe_fail(error, status, "%s: %s",
                          result->frame.name ? result->frame.name : self->input->source->name, cause.message);
}

static latchpipe_status read_ahead(lp_tracking *self, const latchpipe_job_settings *settings,
                                   latchpipe_error *error) {
    const lp_result *result = NULL;
    latchpipe_status status = lp_input_next(self->input, settings, &result, error);
    if (status != LATCHPIPE_OK)
        return status;
    lp_result *copy = &self->ahead[(self->oldest + self->count) % GPU_IN_FLIGHT];
    *copy = (lp_result){result->frame, av_strdup(result->fault),
                        .picture = result->picture ? av_buffer_ref(result->picture) : NULL};
    if (!copy->fault != !result->fault || !copy->picture != !result->picture)
        status = lp_out_of_memory(error);
    if (status == LATCHPIPE_OK && copy->picture)
        status = send_picture(self, copy, error);
    if (status == LATCHPIPE_OK)
        self->count++;
    else
        clear(copy);
    return status;
}

/* Fills the frame that is being given out. */
static latchpipe_status receive_tracks(lp_tracking *self, latchpipe_error *error) {
    static const int64_t no_ids[1];
    latchpipe_frame *frame = &self->given.frame;
    frame->track_ids = no_ids; /* every record has the column */
    if (!self->given.picture)
        return LATCHPIPE_OK;
    latchpipe_tracks tracks;
    latchpipe_status status = latchpipe_tracker_receive(self->tracker, &tracks, error);
    if (status != LATCHPIPE_OK || tracks.features.count == 0)
        return status;
    frame->count = tracks.features.count;
    frame->keypoints = tracks.features.keypoints;
    frame->descriptors = tracks.features.descriptors;
    frame->track_ids = tracks.ids;
    const lp_held_picture *held = (const lp_held_picture *)self->given.picture->data;
    if (!held->decoded.colours)
        return LATCHPIPE_OK;
    av_fast_malloc((void *)&self->colours, &self->colour_capacity, (size_t)frame->count * LP_CHANNELS);
    frame->colours = self->colours;
    if (!self->colours)
        return lp_out_of_memory(error);
    lp_colour_source source = lp_colour_source_of(&held->decoded, &held->image);
    return lp_sample_colours(lp_extractor_backend(self->extractor), &source, frame->keypoints, frame->count,
                             self->colours, error);
}

latchpipe_status lp_tracking_next(lp_tracking *self, const latchpipe_job_settings *settings,
                                  const lp_result **result, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    *result = &self->given;
    do {
        clear(&self->given);
        while (self->count < self->depth && self->end == LATCHPIPE_OK)
            self->end = read_ahead(self, settings, &self->end_error);
        if (self->count == 0)
            return lp_pass_on(self->end, &self->end_error, error);
        self->given = self->ahead[self->oldest];
        self->oldest = (self->oldest + 1) % GPU_IN_FLIGHT;
        self->count--;
        if (self->given.fault)
            return LATCHPIPE_OK;
        status = receive_tracks(self, error);
    } while (status == LATCHPIPE_OK && self->given.frame.index < self->first_index);
    return status;
}

void lp_tracking_close(lp_tracking *self) {
    if (!self)
        return;
    latchpipe_tracker_close(self->tracker);
    for (int i = 0; i < self->count; i++)
        clear(&self->ahead[(self->oldest + i) % GPU_IN_FLIGHT]);
    clear(&self->given);
    av_free(self->colours);
    free(self);
}
