/* Pictures are kept between passes if they fit the budget, and are read again otherwise. A video may decode
 * on one thread only, so a picture that has been read waits in a short queue for any worker. Its reader works
 * on it if the queue is full. */
#include "pipeline/refine/workers.h"

#include "common/errors.h"
#include "common/threads.h"

#include <stdatomic.h>
#include <stdlib.h>

enum { ITEMS_BETWEEN_TRIMS = 128 };

/* For each paired view, a GPU saves a core about half a microsecond a keypoint. It takes half a second to
 * start. */
static const double CORE_KEYPOINTS_WHILE_CUDA_STARTS = 1e6;

typedef struct lp_refine_workers {
    lp_refinement *refinement;
    int cores;
    latchpipe_device device;
    bool keeps_pictures, has_pictures;
    lp_patch_picture *pictures; /* of each view */
    lp_store kept;              /* their pixels, if they are kept; otherwise each has its own allocation */
    int64_t steps;

    /* The step in hand. */
    lp_item_step *item_step;
    lp_picture_step *picture_step;
    int64_t item_count;
    atomic_llong next_item;
    atomic_int status;
    latchpipe_error *error; /* which the first thread to fail writes */

    pthread_mutex_t lock; /* of the aligners, and of all that follows */
    pthread_cond_t changed;
    int *queue; /* of views */
    int queued;
    bool reading;
    int64_t steps_done;
} lp_refine_workers;

latchpipe_status lp_refine_workers_open(lp_refinement *refinement, int passes, latchpipe_error *error) {
    lp_refine_workers *self = refinement->workers = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    *self = (lp_refine_workers){refinement,
                                lp_count_cores(refinement->threads),
                                refinement->settings.device,
                                .kept = {.budget = SIZE_MAX, .lock = PTHREAD_MUTEX_INITIALIZER},
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER};
    double bytes = 0, keypoints = 0;
    for (const lp_view *view = refinement->views; view < refinement->views + refinement->view_count; view++) {
        self->steps += view->pair_count ? passes : 0;
        bytes += view->pair_count ? 4.0 / 3 * view->width * view->height : 0;
        keypoints += (double)view->keypoint_count * lp_min(view->pair_count, 8);
    }
    self->keeps_pictures = bytes <= (double)refinement->store.budget;
    if (self->device == LATCHPIPE_DEVICE_AUTO && keypoints < self->cores * CORE_KEYPOINTS_WHILE_CUDA_STARTS)
        self->device = LATCHPIPE_DEVICE_CPU;
    self->pictures = calloc((size_t)refinement->view_count + 1, sizeof *self->pictures);
    self->queue = calloc((size_t)self->cores, sizeof *self->queue);
    return self->pictures && self->queue ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static void record(lp_refine_workers *self, latchpipe_status status, const latchpipe_error *cause) {
    if (status && atomic_compare_exchange_strong(&self->status, &(int){LATCHPIPE_OK}, status))
        lp_pass_on(status, cause, self->error);
}

static void trim_now_and_then(lp_refinement *refinement, int64_t item) {
    if (item % ITEMS_BETWEEN_TRIMS == 0)
        lp_store_trim(&refinement->store);
}

static bool should_stop(const lp_refinement *refinement) {
    return refinement->should_stop && refinement->should_stop(refinement->user);
}

latchpipe_status lp_between_items(lp_refinement *refinement, int64_t item, latchpipe_error *error) {
    trim_now_and_then(refinement, item);
    return should_stop(refinement) ? lp_stopped(error) : LATCHPIPE_OK;
}

static void take_items(void *argument, int rank) {
    lp_refine_workers *self = argument;
    lp_refinement *refinement = self->refinement;
    for (int64_t item; !self->status && (item = self->next_item++) < self->item_count;) {
        latchpipe_error error;
        bool stop = rank == 0 && should_stop(refinement);
        record(self, stop ? lp_stopped(&error) : self->item_step(refinement, item, &error), &error);
        trim_now_and_then(refinement, item);
    }
}

latchpipe_status lp_for_each_item(lp_refinement *refinement, int64_t count, lp_item_step *step,
                                  latchpipe_error *error) {
    lp_refine_workers *self = refinement->workers;
    self->item_step = step;
    self->item_count = count;
    self->next_item = 0;
    self->error = error;
    lp_run_workers(count < self->cores ? lp_max(1, (int)count) : self->cores, take_items, self);
    return self->status;
}

static latchpipe_status take_aligner(lp_refine_workers *self, lp_aligner **aligner, latchpipe_error *error) {
    lp_aligner_pool *pool = self->refinement->aligners;
    pthread_mutex_lock(&self->lock);
    *aligner = pool->count > 0 ? pool->idle[--pool->count] : NULL;
    pthread_mutex_unlock(&self->lock);
    return *aligner ? LATCHPIPE_OK
                    : lp_aligner_open(self->device, self->refinement->settings.device_index, aligner, error);
}

/* Call it under the lock. An aligner for which there is no room is closed. */
static void give_aligner(lp_aligner_pool *pool, lp_aligner *aligner) {
    lp_aligner **idle = pool->idle;
    if (pool->count == pool->capacity)
        idle = (lp_aligner **)reallocarray((void *)idle, (size_t)pool->capacity + 1, sizeof(void *));
    if (!idle) {
        lp_aligner_close(aligner);
        return;
    }
    pool->idle = idle;
    pool->idle[pool->count++] = aligner;
    pool->capacity = lp_max(pool->capacity, pool->count);
}

void lp_aligner_pool_free(lp_aligner_pool *pool) {
    while (pool->count > 0)
        lp_aligner_close(pool->idle[--pool->count]);
    free((void *)pool->idle);
}

static void drop_picture(lp_patch_picture *picture) {
    free(picture->levels);
    picture->levels = NULL;
}

static latchpipe_status work_on_picture(lp_refinement *refinement, int64_t view, latchpipe_error *error) {
    lp_refine_workers *self = refinement->workers;
    if (!self->pictures[view].levels)
        return LATCHPIPE_OK; /* it is in no pair */
    lp_aligner *aligner = NULL;
    latchpipe_status status = take_aligner(self, &aligner, error);
    if (!status)
        status = lp_aligner_load(aligner, &self->pictures[view], error);
    if (!status)
        status = self->picture_step(refinement, &refinement->views[view], aligner, error);
    if (!self->keeps_pictures)
        drop_picture(&self->pictures[view]);
    if (status) {
        lp_aligner_close(aligner);
        return status;
    }
    pthread_mutex_lock(&self->lock);
    give_aligner(refinement->aligners, aligner);
    int64_t done = ++self->steps_done;
    if (refinement->on_progress)
        refinement->on_progress(refinement->user, done, self->steps);
    pthread_mutex_unlock(&self->lock);
    trim_now_and_then(refinement, done);
    return LATCHPIPE_OK;
}

latchpipe_status lp_refinement_add_picture(lp_refinement *refinement, int view, const latchpipe_image *image,
                                           latchpipe_error *error) {
    lp_refine_workers *self = refinement->workers;
    if (self->status)
        return lp_stopped(error); /* the caller will get the earlier failure */
    lp_patch_picture *picture = &self->pictures[view];
    latchpipe_status status = LATCHPIPE_OK;
    lp_layout_init(&picture->layout, refinement->views[view].width, refinement->views[view].height, 0);
    size_t size = (size_t)picture->layout.elements;
    picture->levels =
        self->keeps_pictures ? lp_store_take(&self->kept, size, &status, error) : calloc(size, 1);
    if (!picture->levels)
        return lp_out_of_memory(error);
    lp_patch_picture_fill(picture, image);
    pthread_mutex_lock(&self->lock);
    bool queued = self->queued < self->cores - 1;
    if (queued)
        self->queue[self->queued++] = view;
    pthread_cond_signal(&self->changed);
    pthread_mutex_unlock(&self->lock);
    return queued ? LATCHPIPE_OK : work_on_picture(refinement, view, error);
}

static void read_and_work(void *argument, int rank) {
    lp_refine_workers *self = argument;
    lp_refinement *refinement = self->refinement;
    latchpipe_error error;
    if (rank == 0)
        record(self, refinement->read_pictures(refinement->user, refinement, &error), &error);
    pthread_mutex_lock(&self->lock);
    if (rank == 0) {
        self->reading = false;
        pthread_cond_broadcast(&self->changed);
    }
    while (!self->status && (self->reading || self->queued > 0)) {
        if (self->queued == 0) {
            pthread_cond_wait(&self->changed, &self->lock);
            continue;
        }
        int view = self->queue[--self->queued];
        pthread_mutex_unlock(&self->lock);
        record(self, work_on_picture(refinement, view, &error), &error);
        pthread_mutex_lock(&self->lock);
    }
    pthread_mutex_unlock(&self->lock);
}

latchpipe_status lp_for_each_picture(lp_refinement *refinement, lp_picture_step *step,
                                     latchpipe_error *error) {
    lp_refine_workers *self = refinement->workers;
    self->picture_step = step;
    if (self->has_pictures)
        return lp_for_each_item(refinement, refinement->view_count, work_on_picture, error);
    self->error = error;
    self->reading = true;
    lp_run_workers(lp_min(self->cores, lp_max(1, refinement->view_count)), read_and_work, self);
    self->has_pictures = self->keeps_pictures;
    return self->status;
}

void lp_refine_workers_drop_pictures(lp_refinement *refinement) {
    lp_refine_workers *self = refinement->workers;
    for (int view = 0; self->pictures && !self->keeps_pictures && view < refinement->view_count; view++)
        drop_picture(&self->pictures[view]);
    lp_store_free(&self->kept);
}

void lp_refine_workers_close(lp_refinement *refinement) {
    if (!refinement->workers)
        return;
    lp_refine_workers_drop_pictures(refinement);
    free(refinement->workers->pictures);
    free(refinement->workers->queue);
    free(refinement->workers);
}
