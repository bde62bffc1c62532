#include "pipeline/track/held_pictures.h"

#include "pipeline/job/extractor_worker.h"
#include "pipeline/job/pixels.h"
#include "pipeline/job/preparation.h"

static void release(void *opaque, uint8_t *data) {
    lp_picture_holder *holder = opaque;
    lp_held_picture *held = (lp_held_picture *)data;
    if (held->image.memory == LATCHPIPE_MEMORY_CUDA)
        lp_frame_store_release(&holder->store, held->image.pixels);
    lp_picture_free(&held->decoded);
    free((void *)held->pixels.pixels);
    free(held);
}

/* Gives the picture's result a blank lp_held_picture. NULL if memory is short. */
static lp_held_picture *attach(lp_picture_holder *holder, lp_result *result) {
    lp_held_picture *held = calloc(1, sizeof *held);
    result->picture = held ? av_buffer_create((uint8_t *)held, sizeof *held, release, holder, 0) : NULL;
    if (result->picture)
        return held;
    free(held);
    return NULL;
}

/* Tells the scheduler the largest result so far, from which it works out how many may wait. */
static void limit_results(lp_picture_holder *holder, const lp_held_picture *held, size_t other_bytes) {
    size_t bytes = held->pixels.stride * held->pixels.height + other_bytes, largest = holder->largest;
    while (largest < bytes && !atomic_compare_exchange_weak(&holder->largest, &largest, bytes))
        continue;
    lp_scheduler_set_result_bytes(holder->context->scheduler, FFMAX(largest, bytes));
}

static const lp_job_input *input_of(const lp_pending_picture *picture) {
    return (const lp_job_input *)picture->input;
}

static latchpipe_status make_pixels(const lp_decode_context *context, lp_pending_picture *picture,
                                    lp_held_picture *held, latchpipe_error *error) {
    if (!input_of(picture)->pixels || input_of(picture)->live)
        return LATCHPIPE_OK;
    lp_take_core(context->cores);
    latchpipe_status status =
        lp_make_pixels(&picture->decoded, &picture->image, input_of(picture)->pixels, &held->pixels, error);
    lp_give_core(context->cores);
    if (!context->samples_colours)
        av_frame_free(&picture->decoded.colours);
    return status;
}

void lp_hold_pixels(lp_picture_holder *holder, lp_pending_picture *picture, size_t feature_bytes) {
    if (!input_of(picture)->pixels)
        return;
    lp_held_picture *held = attach(holder, picture->result);
    latchpipe_error error;
    latchpipe_status status =
        held ? make_pixels(holder->context, picture, held, &error) : lp_out_of_memory(&error);
    if (status == LATCHPIPE_OK)
        limit_results(holder, held, feature_bytes);
    else
        lp_queue_fail(picture->input->queue, status, &error);
}

/* Frees NVDEC's surface, of which a session has few. Colours are sampled later, from the whole picture. A
 * live job's pictures stay on the host, since they may be dropped. */
static latchpipe_status move_out(lp_picture_holder *holder, lp_pending_picture *picture,
                                 const lp_held_picture *held, latchpipe_error *error) {
    bool to_gpu = holder->context->pinner && !holder->context->samples_colours && !input_of(picture)->live;
    bool on_gpu = to_gpu && lp_frame_store_put(&holder->store, &picture->image);
    /* On the host a picture keeps its chroma, and counts 1.5 times its luma. On a GPU it counts half, which
     * doubles the budget: its many decoders are busy only if each can be a segment ahead of the last. */
    const latchpipe_image *luma = &picture->image;
    limit_results(holder, held,
                  (size_t)luma->width * luma->height * lp_pixel_bytes(luma) * (on_gpu ? 1 : 3) / 2);
    if (on_gpu) {
        av_frame_free(&picture->decoded.frame);
        picture->decoded.session = NULL;
    }
    lp_frame_pool pool = {0};
    latchpipe_status status =
        picture->decoded.session ? lp_download_picture(picture, &pool, error) : LATCHPIPE_OK;
    lp_frame_pool_free(&pool);
    return status;
}

static void hold(void *user, lp_pending_picture *picture) {
    lp_picture_holder *holder = user;
    lp_held_picture *held = attach(holder, picture->result);
    latchpipe_error error;
    latchpipe_status status =
        held ? make_pixels(holder->context, picture, held, &error) : lp_out_of_memory(&error);
    if (status == LATCHPIPE_OK)
        status = move_out(holder, picture, held, &error);
    if (status == LATCHPIPE_OK) {
        held->decoded = picture->decoded;
        held->image = picture->image;
    } else {
        lp_picture_free(&picture->decoded);
        lp_queue_fail(picture->input->queue, status, &error);
    }
    lp_queue_complete(picture->input->queue, picture->result);
}

void lp_picture_holder_init(lp_picture_holder *holder, lp_decode_context *context, int device_index) {
    *holder = (lp_picture_holder){context, .store = {device_index, .lock = PTHREAD_MUTEX_INITIALIZER}};
    context->accept = hold;
    context->user = holder;
}

void lp_picture_holder_free(lp_picture_holder *holder) {
    lp_frame_store_free(&holder->store);
}
