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
    lp_picture_ring kept;
    lp_pending_picture room[MAX_PICTURES];
};

/* The lock is held, except while the picture is accepted, which may wait. */
static void pass_on_oldest(lp_early_pictures *early) {
    lp_pending_picture oldest = lp_ring_pop(&early->kept);
    pthread_mutex_unlock(&early->lock);
    early->accept(early->user, &oldest);
    pthread_mutex_lock(&early->lock);
}

static void keep(void *user, lp_pending_picture *picture) {
    lp_early_pictures *early = user;
    pthread_mutex_lock(&early->lock);
    while (!early->released && early->kept.count > 0 &&
           (early->kept.count == MAX_PICTURES || early->kept.bytes + picture->bytes > early->budget))
        pass_on_oldest(early);
    bool kept = !early->released;
    if (kept)
        lp_ring_push(&early->kept, picture);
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
