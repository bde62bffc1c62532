#include "pipeline/track/held_pictures.h"

#include "pipeline/job/extractor_pool.h"

static void release(void *opaque, uint8_t *data) {
    lp_picture_holder *holder = opaque;
    lp_held_picture *held = (lp_held_picture *)data;
    if (held->image.memory == LATCHPIPE_MEMORY_CUDA)
        lp_frame_store_release(&holder->store, held->image.pixels);
    lp_picture_free(&held->decoded);
    free(held);
}

/* On the host a picture keeps its chroma too. A GPU's memory is given twice the budget, since its many
 * decoders are busy only if each can be a segment ahead of the last. */
static void limit_results(lp_picture_holder *holder, const latchpipe_image *image, bool on_gpu) {
    size_t bytes = (size_t)image->width * image->height * lp_pixel_bytes(image), largest = holder->largest;
    while (largest < bytes && !atomic_compare_exchange_weak(&holder->largest, &largest, bytes))
        continue;
    lp_scheduler_set_result_bytes(holder->context->scheduler, FFMAX(largest, bytes) * (on_gpu ? 1 : 3) / 2);
}

/* Frees NVDEC's surface, of which a session has few. Colours are sampled later, from the whole picture. */
static latchpipe_status move_out(lp_picture_holder *holder, lp_pending_picture *picture,
                                 latchpipe_error *error) {
    bool to_gpu = holder->context->pinner && !holder->context->samples_colours;
    bool on_gpu = to_gpu && lp_frame_store_put(&holder->store, &picture->image);
    limit_results(holder, &picture->image, on_gpu);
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
    lp_held_picture *held = malloc(sizeof *held);
    AVBufferRef *buffer = held ? av_buffer_create((uint8_t *)held, sizeof *held, release, user, 0) : NULL;
    latchpipe_error error;
    latchpipe_status status = buffer ? move_out(user, picture, &error) : lp_out_of_memory(&error);
    if (status != LATCHPIPE_OK) {
        lp_picture_free(&picture->decoded);
        lp_queue_fail(picture->input->queue, status, &error);
    }
    if (buffer)
        *held = (lp_held_picture){picture->decoded, picture->image};
    else
        free(held);
    picture->result->picture = buffer;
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
