#include "pipeline/job/early_pictures.h"

#include "pipeline/job/picture_ring.h"

enum {
    BYTES_PER_CORE = 64 << 20, /* about what it decodes while CUDA opens */
    MAX_PICTURES = 1024,
};

struct lp_early_pictures {
    void (*accept)(void *user, lp_pending_picture *picture);
    void *user;
    size_t budget; /* in bytes */

    pthread_mutex_t lock; /* for the rest */
    bool released;
    size_t bytes;
    lp_picture_ring kept;
    lp_pending_picture room[MAX_PICTURES];
};

static size_t bytes_of(const lp_pending_picture *picture) {
    const AVFrame *frames[] = {picture->decoded.frame, picture->decoded.colours};
    size_t bytes = 0;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(frames); i++)
        for (int plane = 0; frames[i] && plane < AV_NUM_DATA_POINTERS && frames[i]->buf[plane]; plane++)
            bytes += frames[i]->buf[plane]->size;
    return bytes;
}

/* The lock is held, except while the picture is accepted, which may wait. */
static void pass_on_oldest(lp_early_pictures *early) {
    lp_pending_picture oldest = lp_ring_pop(&early->kept);
    early->bytes -= bytes_of(&oldest);
    pthread_mutex_unlock(&early->lock);
    early->accept(early->user, &oldest);
    pthread_mutex_lock(&early->lock);
}

static void keep(void *user, lp_pending_picture *picture) {
    lp_early_pictures *early = user;
    size_t bytes = bytes_of(picture);
    pthread_mutex_lock(&early->lock);
    while (!early->released && early->kept.count > 0 &&
           (early->kept.count == MAX_PICTURES || early->bytes + bytes > early->budget))
        pass_on_oldest(early);
    bool kept = !early->released;
    if (kept) {
        lp_ring_push(&early->kept, picture);
        early->bytes += bytes;
    }
    pthread_mutex_unlock(&early->lock);
    if (!kept)
        early->accept(early->user, picture);
}

lp_early_pictures *lp_early_pictures_open(lp_decode_context *context) {
    lp_early_pictures *early = calloc(1, sizeof *early);
    if (!early)
        return NULL;
    early->kept = (lp_picture_ring){early->room, .capacity = MAX_PICTURES};
    early->accept = context->accept;
    early->user = context->user;
    int cores = lp_max_budget_cores(lp_memory_mebibytes());
    early->budget = (size_t)FFMIN(context->cores->count, cores) * BYTES_PER_CORE;
    pthread_mutex_init(&early->lock, NULL);
    context->accept = keep;
    context->user = early;
    return early;
}

void lp_early_pictures_release(lp_early_pictures *early) {
    if (!early)
        return;
    pthread_mutex_lock(&early->lock);
    early->released = true;
    while (early->kept.count > 0)
        pass_on_oldest(early);
    pthread_mutex_unlock(&early->lock);
}

void lp_early_pictures_close(lp_early_pictures *early) {
    if (early)
        pthread_mutex_destroy(&early->lock);
    free(early);
}
