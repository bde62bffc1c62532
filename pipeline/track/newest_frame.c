#include "pipeline/track/newest_frame.h"

#include "common/threads.h"

struct lp_newest_frame {
    lp_input *input;
    pthread_t thread;
    bool started;

    pthread_mutex_t lock; /* guards the fields from here to `end_error` */
    pthread_cond_t changed;
    lp_result waiting; /* it is `ready` until the reader takes it */
    int64_t dropped;
    int64_t last_taken;                  /* an index; -1 before the first */
    int64_t first_damaged, last_damaged; /* the damaged stretch that ends in the newest frame, or -1 */
    latchpipe_error first_fault;         /* of those that the reader has not taken */
    int64_t faults;
    latchpipe_status end; /* what follows them, unless it is LATCHPIPE_OK */
    latchpipe_error end_error;

    /* The reader's own. */
    lp_result given;
    latchpipe_error given_fault;
    int64_t dropped_before_given;
};

static void add_fault(lp_newest_frame *self, const char *message) {
    if (self->faults++ == 0)
        latchpipe_fail(&self->first_fault, LATCHPIPE_OK, "%s", message);
}

/* The job reports a damaged stretch if it gets any frame of it. One that is dropped whole becomes a fault. */
static void watch_damage(lp_newest_frame *self, const latchpipe_frame *frame) {
    if (frame->damaged) {
        self->first_damaged = self->first_damaged < 0 ? frame->index : self->first_damaged;
        self->last_damaged = frame->index;
        return;
    }
    if (self->first_damaged > self->last_taken) {
        latchpipe_error fault;
        latchpipe_fail(&fault, LATCHPIPE_OK,
                       "%s: frames %" PRId64 " to %" PRId64 " were damaged, and dropped",
                       self->input->source->name, self->first_damaged, self->last_damaged);
        add_fault(self, fault.message);
    }
    self->first_damaged = -1;
}

static latchpipe_status keep(lp_newest_frame *self, const lp_result *result, latchpipe_error *error) {
    if (result->fault) {
        add_fault(self, result->fault);
        return LATCHPIPE_OK;
    }
    watch_damage(self, &result->frame);
    if (av_buffer_replace(&self->waiting.picture, result->picture) < 0)
        return lp_out_of_memory(error);
    self->dropped += self->waiting.ready;
    self->waiting.frame = result->frame;
    self->waiting.ready = true;
    return LATCHPIPE_OK;
}

static void *read_input(void *argument) {
    lp_newest_frame *self = argument;
    for (latchpipe_status status = LATCHPIPE_OK; status == LATCHPIPE_OK;) {
        const lp_result *result = NULL;
        latchpipe_error error;
        status = lp_queue_next(self->input->queue, &result, &error);
        pthread_mutex_lock(&self->lock);
        if (status == LATCHPIPE_OK && result)
            status = keep(self, result, &error);
        if (status != LATCHPIPE_OK && status != LATCHPIPE_END)
            self->end_error = error;
        self->end = status;
        pthread_cond_signal(&self->changed);
        pthread_mutex_unlock(&self->lock);
    }
    return NULL;
}

latchpipe_status lp_newest_frame_open(lp_input *input, lp_newest_frame **newest, latchpipe_error *error) {
    lp_newest_frame *self = *newest = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->input = input;
    self->last_taken = self->first_damaged = -1;
    pthread_mutex_init(&self->lock, NULL);
    lp_cond_init(&self->changed);
    latchpipe_status status = lp_start_thread(&self->thread, read_input, self, error);
    self->started = status == LATCHPIPE_OK;
    return status;
}

/* Moves what waits to `given`, which stays blank if nothing does. The lock is held. */
static latchpipe_status take(lp_newest_frame *self, latchpipe_error *error) {
    if (self->faults > 0) {
        self->given_fault = self->first_fault;
        if (self->faults > 1)
            latchpipe_fail(&self->given_fault, LATCHPIPE_OK, "%.900s; %" PRId64 " more fault%s followed",
                           self->first_fault.message, self->faults - 1, self->faults > 2 ? "s" : "");
        self->given = (lp_result){.fault = self->given_fault.message, .ready = true};
        self->faults = 0;
        return LATCHPIPE_OK;
    }
    if (!self->waiting.ready)
        return self->end == LATCHPIPE_OK ? LATCHPIPE_OK : lp_pass_on(self->end, &self->end_error, error);
    self->given = self->waiting;
    self->waiting = (lp_result){0};
    self->last_taken = self->given.frame.index;
    self->dropped_before_given = self->dropped;
    return LATCHPIPE_OK;
}

latchpipe_status lp_newest_frame_next(lp_newest_frame *self, const latchpipe_job_settings *settings,
                                      const lp_result **result, latchpipe_error *error) {
    av_buffer_unref(&self->given.picture);
    self->given = (lp_result){0};
    *result = &self->given;
    latchpipe_status status = LATCHPIPE_OK;
    while (status == LATCHPIPE_OK && !self->given.ready) {
        if (settings->should_stop && settings->should_stop(settings->user)) {
            lp_queue_fail(self->input->queue, LATCHPIPE_ERROR_STOPPED, NULL);
            return lp_stopped(error);
        }
        struct timespec deadline = lp_next_check();
        pthread_mutex_lock(&self->lock);
        if (self->faults == 0 && !self->waiting.ready && self->end == LATCHPIPE_OK)
            pthread_cond_timedwait(&self->changed, &self->lock, &deadline);
        status = take(self, error);
        pthread_mutex_unlock(&self->lock);
    }
    return status;
}

int64_t lp_newest_frame_dropped(const lp_newest_frame *self) {
    return self->dropped_before_given;
}

void lp_newest_frame_close(lp_newest_frame *self) {
    if (!self)
        return;
    lp_queue_fail(self->input->queue, LATCHPIPE_ERROR_STOPPED, NULL);
    if (self->started)
        pthread_join(self->thread, NULL);
    av_buffer_unref(&self->waiting.picture);
    av_buffer_unref(&self->given.picture);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}
