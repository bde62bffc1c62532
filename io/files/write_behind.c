#include "io/files/write_behind.h"

#include "common/errors.h"
#include "common/threads.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    BUFFER_BYTES = 2 << 20,
    USUAL_WRITE = 512 << 10, /* the thread waits for this much, since waking it costs as much as 50 kB do */
};

struct lp_write_behind {
    lp_part_writer *write;
    void *user;
    pthread_t thread;

    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t has_bytes, has_room;
    uint8_t *filling; /* one of `buffers` */
    size_t filled;
    bool closing;
    int failure; /* an errno */
    uint8_t buffers[2][BUFFER_BYTES];
};

static void *write_until_closed(void *argument) {
    lp_write_behind *self = argument;
    pthread_mutex_lock(&self->lock);
    while (!self->failure && (!self->closing || self->filled > 0)) {
        const struct timespec deadline = lp_next_check();
        while (!self->closing && self->filled < USUAL_WRITE &&
               pthread_cond_timedwait(&self->has_bytes, &self->lock, &deadline) == 0)
            continue;
        struct iovec taken = {self->filling, self->filled};
        self->filling = self->buffers[self->filling == self->buffers[0]];
        self->filled = 0;
        pthread_cond_signal(&self->has_room);
        pthread_mutex_unlock(&self->lock);
        const int failure = taken.iov_len ? self->write(self->user, &taken, 1) : 0;
        pthread_mutex_lock(&self->lock);
        self->failure = failure;
    }
    pthread_cond_signal(&self->has_room);
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void destroy(lp_write_behind *self) {
    pthread_cond_destroy(&self->has_room);
    pthread_cond_destroy(&self->has_bytes);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

latchpipe_status lp_write_behind_open(lp_part_writer *write, void *user, lp_write_behind **behind,
                                      latchpipe_error *error) {
    lp_write_behind *self = calloc(1, sizeof *self);
    if (!self)
        return lp_out_of_memory(error);
    self->write = write;
    self->user = user;
    self->filling = self->buffers[0];
    pthread_mutex_init(&self->lock, NULL);
    lp_cond_init(&self->has_bytes);
    pthread_cond_init(&self->has_room, NULL);
    latchpipe_status status = lp_start_thread(&self->thread, write_until_closed, self, error);
    if (status)
        destroy(self);
    else
        *behind = self;
    return status;
}

int lp_write_behind_add(lp_write_behind *behind, const struct iovec *parts, int count) {
    pthread_mutex_lock(&behind->lock);
    for (const struct iovec *part = parts; part < parts + count; part++) {
        for (size_t done = 0; done < part->iov_len && !behind->failure;) {
            const size_t size = MIN(part->iov_len - done, BUFFER_BYTES - behind->filled);
            memcpy(behind->filling + behind->filled, (const uint8_t *)part->iov_base + done, size);
            done += size;
            behind->filled += size;
            if (behind->filled >= USUAL_WRITE)
                pthread_cond_signal(&behind->has_bytes);
            if (size == 0)
                pthread_cond_wait(&behind->has_room, &behind->lock);
        }
    }
    const int failure = behind->failure;
    pthread_mutex_unlock(&behind->lock);
    return failure;
}

int lp_write_behind_close(lp_write_behind *behind) {
    if (!behind)
        return 0;
    pthread_mutex_lock(&behind->lock);
    behind->closing = true;
    pthread_cond_signal(&behind->has_bytes);
    pthread_mutex_unlock(&behind->lock);
    pthread_join(behind->thread, NULL);
    const int failure = behind->failure;
    destroy(behind);
    return failure;
}
