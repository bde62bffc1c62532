#include "pipeline/job/extractor_pool.h"

#include "pipeline/job/extractor_worker.h"
#include "pipeline/track/held_pictures.h"

enum { MAX_WAITING = 16 };

/* The cores decode small stills faster than a GPU can take them one by one, or threads can wake for each. So
 * many more of those are in flight, and enough wait to bridge the milliseconds for which the GPU's threads
 * can be without a core. */
enum { SMALL_PIXELS = 150000, MAX_STILLS = 2048, MAX_STILL_BYTES = 32 << 20 };

/* There is room for the pictures that a failed GPU gives back. */
enum { CAPACITY = MAX_STILLS + LP_MAX_GPU_EXTRACTORS * LATCHPIPE_MAX_IN_FLIGHT };

/* A core takes up to 4 ms for such a picture, which the results after it can wait for. */
enum { MAX_SHARED_PIXELS = 500000 };

enum { CPU, GPU };

typedef struct pool_thread {
    lp_extractor_pool *pool;
    pthread_t thread;
    int kind;
    lp_extractor_worker worker;
    lp_pending_picture room[2][LATCHPIPE_MAX_IN_FLIGHT]; /* of its rings */
} pool_thread;

struct lp_extractor_pool {
    const lp_decode_context *context;
    latchpipe_settings settings;
    lp_picture_holder holder; /* of the pixels that a caller wants */
    pthread_mutex_t lock;
    pthread_cond_t has_picture[2], has_room;
    lp_picture_ring waiting;
    lp_size newest_size;
    int alike;   /* how many of the newest pictures are small stills of that size, up to CAPACITY */
    int blocked; /* decoders that wait for room */
    int active;  /* CPU or GPU: the kind of worker that takes pictures */
    bool stopping;
    latchpipe_error gpu_failure;
    char names[2][LP_DEVICE_NAME_SIZE]; /* of the devices that have worked */
    int counts[2], count;
    int gpu_failures;
    lp_pending_picture room[CAPACITY]; /* of `waiting` */
    pool_thread threads[];
};

static bool is_small_still(const lp_pending_picture *picture) {
    return !lp_is_video(picture->input->source) &&
           (int64_t)picture->image.width * picture->image.height <= SMALL_PIXELS;
}

static bool has_room_for(const lp_extractor_pool *pool, const lp_pending_picture *picture) {
    const lp_picture_ring *waiting = &pool->waiting;
    if (pool->active == CPU)
        return waiting->count < FFMIN(pool->context->cores->count, MAX_WAITING);
    return waiting->count < MAX_WAITING || (!lp_is_video(picture->input->source) &&
                                            waiting->count < MAX_STILLS && waiting->bytes < MAX_STILL_BYTES);
}

/* Decoders of stills are woken once they can go on for a while. */
static bool runs_low(const lp_picture_ring *waiting) {
    return waiting->count < MAX_WAITING ||
           (waiting->count < MAX_STILLS / 2 && waiting->bytes < MAX_STILL_BYTES / 2);
}

/* A GPU falls behind where sizes keep changing. Decoders then wait, so their cores take small pictures.
 * Stills of one size are left to the GPU, whose threads would only lose their cores. */
static bool is_turn_of(lp_extractor_pool *pool, int kind) {
    if (pool->waiting.count == 0)
        return false;
    if (pool->active == kind)
        return true;
    const lp_pending_picture *next = lp_ring_front(&pool->waiting);
    return kind == CPU && pool->blocked > 0 && pool->alike < pool->waiting.count && !next->decoded.session &&
           (int64_t)next->image.width * next->image.height <= MAX_SHARED_PIXELS;
}

static void note_size(lp_extractor_pool *pool, const lp_pending_picture *picture) {
    const lp_size size = {picture->image.width, picture->image.height};
    bool same = size.width == pool->newest_size.width && size.height == pool->newest_size.height;
    pool->alike = is_small_still(picture) ? FFMIN((same ? pool->alike : 0) + 1, CAPACITY) : 0;
    pool->newest_size = size;
}

static void accept_picture(void *user, lp_pending_picture *picture) {
    lp_extractor_pool *pool = user;
    size_t keypoint_bytes = sizeof(latchpipe_keypoint) + (size_t)pool->settings.bits / 8 + LP_CHANNELS;
    lp_hold_pixels(&pool->holder, picture, pool->settings.max_keypoints * keypoint_bytes);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && !has_room_for(pool, picture)) {
        pool->blocked++;
        if (pool->active == GPU && is_turn_of(pool, CPU))
            pthread_cond_signal(&pool->has_picture[CPU]);
        pthread_cond_wait(&pool->has_room, &pool->lock);
        pool->blocked--;
    }
    note_size(pool, picture);
    lp_ring_push(&pool->waiting, picture);
    if (pool->stopping)
        lp_ring_drop(&pool->waiting);
    pthread_cond_signal(&pool->has_picture[pool->active]);
    pthread_mutex_unlock(&pool->lock);
}

/* Takes the next picture, or the next small stills that there is room for. A worker with frames in flight
 * does not wait for one. */
static void take_pictures(pool_thread *self) {
    lp_extractor_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && self->worker.in_flight.count == 0 && !is_turn_of(pool, self->kind))
        pthread_cond_wait(&pool->has_picture[self->kind], &pool->lock);
    for (bool more = !pool->stopping; more && is_turn_of(pool, self->kind);) {
        more = self->kind == GPU && is_small_still(lp_ring_front(&pool->waiting));
        self->worker.depth = more ? LATCHPIPE_MAX_IN_FLIGHT : LP_GPU_IN_FLIGHT;
        if (self->worker.in_flight.count + self->worker.taken.count >= self->worker.depth)
            break;
        lp_ring_move_oldest(&pool->waiting, &self->worker.taken);
    }
    for (int i = 0; i < self->worker.taken.count && runs_low(&pool->waiting); i++)
        pthread_cond_signal(&pool->has_room);
    pthread_mutex_unlock(&pool->lock);
}

void lp_extractor_pool_note_device(lp_extractor_pool *pool, const latchpipe_extractor *extractor) {
    const char *name = "";
    int kind = latchpipe_extractor_get_device(extractor, &name) == LATCHPIPE_DEVICE_CUDA ? GPU : CPU;
    pthread_mutex_lock(&pool->lock);
    (void)snprintf(pool->names[kind], sizeof pool->names[0], "%s", name);
    pthread_mutex_unlock(&pool->lock);
}

static void activate(lp_extractor_pool *pool, int kind) {
    pool->active = kind;
    pthread_cond_broadcast(&pool->has_picture[kind]);
    pthread_cond_broadcast(&pool->has_room);
}

typedef enum recovery { OTHERS_GO_ON, TRY_ALONE, GIVE_UP } recovery;

/* GPU workers can run out of memory that one alone would not. So each that fails leaves its pictures to the
 * others, and the last has a second try. After that the CPU takes over, unless the GPU was demanded. */
static recovery hand_back(pool_thread *self) {
    lp_extractor_pool *pool = self->pool;
    pthread_mutex_lock(&pool->lock);
    while (self->worker.in_flight.count > 0)
        lp_ring_move_oldest(&self->worker.in_flight, &pool->waiting);
    while (self->worker.taken.count > 0)
        lp_ring_move_oldest(&self->worker.taken, &pool->waiting);
    int left = pool->counts[GPU] - ++pool->gpu_failures;
    recovery next = left > 0 ? OTHERS_GO_ON : GIVE_UP;
    if (left == 0 && pool->counts[GPU] > 1)
        next = TRY_ALONE;
    if (next == GIVE_UP && pool->settings.device == LATCHPIPE_DEVICE_AUTO) {
        pool->gpu_failure = self->worker.error;
        pool->active = CPU;
        next = OTHERS_GO_ON;
    }
    if (pool->stopping)
        lp_ring_drop(&pool->waiting);
    activate(pool, pool->active);
    pthread_mutex_unlock(&pool->lock);
    return next;
}

static latchpipe_status extract_until_stopped(pool_thread *self) {
    latchpipe_status status = LATCHPIPE_OK;
    while (status == LATCHPIPE_OK) {
        take_pictures(self);
        bool has_pictures = self->worker.taken.count + self->worker.in_flight.count > 0;
        status = has_pictures ? lp_worker_step(&self->worker) : LATCHPIPE_END;
    }
    lp_worker_close_extractors(&self->worker);
    return status;
}

static void *extract(void *argument) {
    pool_thread *self = argument;
    latchpipe_status status;
    recovery next;
    do {
        status = extract_until_stopped(self);
        next = status == LATCHPIPE_ERROR_DEVICE && self->kind == GPU ? hand_back(self) : GIVE_UP;
    } while (next == TRY_ALONE);
    if (next == GIVE_UP && status != LATCHPIPE_END)
        lp_extractor_pool_fail(self->pool, status, &self->worker.error);
    lp_ring_drop(&self->worker.in_flight);
    lp_frame_pool_free(&self->worker.downloads);
    return NULL;
}

static latchpipe_status add_worker(lp_extractor_pool *pool, int kind, latchpipe_error *error) {
    pool_thread *added = &pool->threads[pool->count];
    *added =
        (pool_thread){.pool = pool,
                      .kind = kind,
                      .worker = {pool->context, &pool->settings, kind == GPU, .rank = pool->counts[kind]}};
    added->worker.taken = (lp_picture_ring){added->room[0], .capacity = LATCHPIPE_MAX_IN_FLIGHT};
    added->worker.in_flight = (lp_picture_ring){added->room[1], .capacity = LATCHPIPE_MAX_IN_FLIGHT};
    latchpipe_status status = kind == GPU ? lp_worker_open_extractor(&added->worker, error) : LATCHPIPE_OK;
    pthread_mutex_lock(&pool->lock); /* a worker that fails counts the others */
    if (status == LATCHPIPE_OK)
        status = lp_start_thread(&added->thread, extract, added, error);
    pool->counts[kind] += status == LATCHPIPE_OK;
    pool->count += status == LATCHPIPE_OK;
    pthread_mutex_unlock(&pool->lock);
    if (status != LATCHPIPE_OK)
        lp_worker_close_extractors(&added->worker);
    return status;
}

latchpipe_status lp_extractor_pool_open(lp_decode_context *context, const latchpipe_settings *settings,
                                        lp_extractor_pool **result, latchpipe_error *error) {
    int cpu_workers = settings->device == LATCHPIPE_DEVICE_CUDA ? 0 : context->cores->count;
    lp_extractor_pool *pool = *result =
        calloc(1, sizeof *pool + (size_t)(cpu_workers + LP_MAX_GPU_EXTRACTORS) * sizeof(pool_thread));
    if (!pool)
        return lp_out_of_memory(error);
    pool->context = pool->holder.context = context;
    pool->settings = *settings;
    pool->waiting = (lp_picture_ring){pool->room, .capacity = CAPACITY};
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->has_picture[CPU], NULL);
    pthread_cond_init(&pool->has_picture[GPU], NULL);
    pthread_cond_init(&pool->has_room, NULL);
    context->accept = accept_picture;
    context->user = pool;
    latchpipe_status status = LATCHPIPE_OK;
    while (status == LATCHPIPE_OK && pool->count < cpu_workers)
        status = add_worker(pool, CPU, error);
    return status;
}

latchpipe_status lp_extractor_pool_add_gpu(lp_extractor_pool *pool, latchpipe_error *error) {
    latchpipe_status status = add_worker(pool, GPU, error);
    pthread_mutex_lock(&pool->lock);
    if (status == LATCHPIPE_OK && !pool->gpu_failure.message[0])
        activate(pool, GPU);
    pthread_mutex_unlock(&pool->lock);
    return status;
}

void lp_extractor_pool_fail(lp_extractor_pool *pool, latchpipe_status status, const latchpipe_error *error) {
    lp_scheduler_fail(pool->context->scheduler, status, error);
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    lp_ring_drop(&pool->waiting);
    activate(pool, CPU);
    activate(pool, GPU);
    pthread_mutex_unlock(&pool->lock);
}

void lp_extractor_pool_tally(lp_extractor_pool *pool, lp_device_summary *devices) {
    pthread_mutex_lock(&pool->lock);
    for (const pool_thread *each = pool->threads; each < pool->threads + pool->count; each++)
        if (each->worker.has_worked)
            memcpy(pool->names[each->kind], each->worker.device, sizeof pool->names[0]);
    if (*pool->names[CPU])
        memcpy(devices->cpu, pool->names[CPU], sizeof devices->cpu);
    if (*pool->names[GPU]) {
        memcpy(devices->gpu, pool->names[GPU], sizeof devices->gpu);
        devices->gpus++;
    }
    if (pool->gpu_failure.message[0])
        devices->note = pool->gpu_failure;
    pthread_mutex_unlock(&pool->lock);
}

void lp_extractor_pool_close(lp_extractor_pool *pool) {
    if (!pool)
        return;
    lp_extractor_pool_fail(pool, LATCHPIPE_ERROR_STOPPED, NULL);
    for (int i = 0; i < pool->count; i++)
        pthread_join(pool->threads[i].thread, NULL);
    pthread_cond_destroy(&pool->has_room);
    pthread_cond_destroy(&pool->has_picture[CPU]);
    pthread_cond_destroy(&pool->has_picture[GPU]);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}
