#include "pipeline/track/in_order.h"

#include "pipeline/extractor/colours.h"
#include "pipeline/track/held_pictures.h"

enum { GPU_IN_FLIGHT = 4 };

struct lp_in_order {
    lp_in_order_plan plan;
    lp_cores *cores;                /* NULL unless the work takes one of them */
    latchpipe_tracker *tracker;     /* NULL unless the job tracks */
    latchpipe_extractor *extractor; /* the tracker's, if there is one */

    /* Copies of the input's results, from the oldest. Those with a picture are in flight. */
    lp_result ahead[GPU_IN_FLIGHT];
    int oldest, count;
    int depth;            /* the most that are read ahead */
    latchpipe_status end; /* what comes after them, unless it is LATCHPIPE_OK */
    latchpipe_error end_error;

    lp_result given; /* the one that the reader has, until its next call */
    uint8_t *colours;
    unsigned colour_capacity;
};

latchpipe_status lp_in_order_open(const lp_in_order_plan *plan, lp_in_order **in_order,
                                  latchpipe_error *error) {
    lp_in_order *self = *in_order = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->plan = *plan;
    int in_flight = plan->input->source->live ? 1 : GPU_IN_FLIGHT; /* a pipe's frame waits for no later one */
    latchpipe_status status =
        lp_workers_open_for_reader(plan->workers, in_flight, &self->tracker, &self->extractor, error);
    if (status != LATCHPIPE_OK)
        return status;
    bool on_gpu = latchpipe_extractor_get_device(self->extractor, NULL) == LATCHPIPE_DEVICE_CUDA;
    /* A live decoder that had to take turns for a core would fall behind its stream. */
    self->cores = on_gpu || plan->newest ? NULL : lp_workers_cores(plan->workers);
    self->depth = on_gpu ? in_flight : 1;
    return LATCHPIPE_OK;
}

static void clear(lp_result *result) {
    av_buffer_unref(&result->picture);
    av_freep((void *)&result->fault);
}

static latchpipe_status send_picture(lp_in_order *self, const lp_result *result, latchpipe_error *error) {
    const lp_held_picture *held = (const lp_held_picture *)result->picture->data;
    latchpipe_image image = held->image, mask;
    if (held->decoded.mask) {
        mask = lp_mask_as_image(held->decoded.mask);
        image.mask = &mask;
    }
    latchpipe_error cause;
    if (self->cores)
        lp_take_core(self->cores);
    latchpipe_status status = self->tracker ? latchpipe_tracker_send(self->tracker, &image, NULL, &cause)
                                            : latchpipe_extractor_send(self->extractor, &image, &cause);
    if (self->cores)
        lp_give_core(self->cores);
    if (status == LATCHPIPE_OK)
        return status;
    return latchpipe_fail(error, status, "%s: %s",
                          result->frame.name ? result->frame.name : self->plan.input->source->name,
                          cause.message);
}

static latchpipe_status read_ahead(lp_in_order *self, latchpipe_error *error) {
    const lp_in_order_plan *plan = &self->plan;
    const lp_result *result = NULL;
    latchpipe_status status = plan->newest
                                  ? lp_newest_frame_next(plan->newest, plan->settings, &result, error)
                                  : lp_input_next(plan->input, plan->settings, &result, error);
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
static latchpipe_status receive_features(lp_in_order *self, latchpipe_error *error) {
    static const int64_t no_ids[1];
    latchpipe_frame *frame = &self->given.frame;
    frame->track_ids = self->tracker ? no_ids : NULL; /* every record has the column */
    if (!self->given.picture)
        return LATCHPIPE_OK;
    latchpipe_tracks tracks = {0};
    latchpipe_status status = self->tracker
                                  ? latchpipe_tracker_receive(self->tracker, &tracks, error)
                                  : latchpipe_extractor_receive(self->extractor, &tracks.features, error);
    if (status != LATCHPIPE_OK || tracks.features.count == 0)
        return status;
    frame->count = tracks.features.count;
    frame->keypoints = tracks.features.keypoints;
    frame->descriptors = tracks.features.descriptors;
    frame->track_ids = tracks.ids;
    const lp_held_picture *held = (const lp_held_picture *)self->given.picture->data;
    if (!self->plan.settings->colour)
        return LATCHPIPE_OK;
    av_fast_malloc((void *)&self->colours, &self->colour_capacity, (size_t)frame->count * LP_CHANNELS);
    frame->colours = self->colours;
    if (!self->colours)
        return lp_out_of_memory(error);
    lp_colour_source source = lp_colour_source_of(&held->decoded, &held->image);
    return lp_sample_colours(lp_extractor_backend(self->extractor), &source, frame->keypoints, frame->count,
                             self->colours, error);
}

latchpipe_status lp_in_order_next(lp_in_order *self, const lp_result **result, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    *result = &self->given;
    do {
        clear(&self->given);
        while (self->count < self->depth && self->end == LATCHPIPE_OK)
            self->end = read_ahead(self, &self->end_error);
        if (self->count == 0)
            return lp_pass_on(self->end, &self->end_error, error);
        self->given = self->ahead[self->oldest];
        self->oldest = (self->oldest + 1) % GPU_IN_FLIGHT;
        self->count--;
        if (self->given.fault)
            return LATCHPIPE_OK;
        status = receive_features(self, error);
    } while (status == LATCHPIPE_OK && self->given.frame.index < self->plan.first_index);
    return status;
}

void lp_in_order_close(lp_in_order *self) {
    if (!self)
        return;
    if (self->tracker)
        latchpipe_tracker_close(self->tracker);
    else
        latchpipe_extractor_close(self->extractor);
    for (int i = 0; i < self->count; i++)
        clear(&self->ahead[(self->oldest + i) % GPU_IN_FLIGHT]);
    clear(&self->given);
    av_free(self->colours);
    free(self);
}
