#include "pipeline/refine/store.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <fcntl.h>
#include <libavutil/common.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { ALIGNMENT = 64, MIN_CHUNK = 1 << 20, MAX_CHUNK = 64 << 20 }; /* a larger array has a chunk to itself */

typedef struct lp_store_chunk {
    struct lp_store_chunk *older;
    uint8_t *bytes;
    size_t size, used;
    bool in_file;
} chunk;

/* The disk's room is claimed at once, since a mapping could only report its lack by a signal. */
static latchpipe_status map_file(lp_store *store, chunk *added, latchpipe_error *error) {
    const char *named = getenv("TMPDIR"), *folder = named && *named ? named : "/var/tmp";
    if (!store->has_file) {
        char path[PATH_MAX];
        latchpipe_status status = lp_path_in(folder, "latchpipe-XXXXXX", path, error);
        if (status)
            return status;
        int fd = mkostemp(path, O_CLOEXEC);
        if (fd < 0)
            return lp_cannot_write(folder, errno, error);
        unlink(path);
        store->fd = fd;
        store->has_file = true;
    }
    int code = posix_fallocate(store->fd, (off_t)store->in_file, (off_t)added->size);
    if (code)
        return lp_cannot_write(folder, code, error);
    added->bytes =
        mmap(NULL, added->size, PROT_READ | PROT_WRITE, MAP_SHARED, store->fd, (off_t)store->in_file);
    if (added->bytes == MAP_FAILED)
        return lp_out_of_memory(error);
    store->in_file += added->size;
    return LATCHPIPE_OK;
}

static latchpipe_status map_memory(lp_store *store, chunk *added, latchpipe_error *error) {
    added->bytes = mmap(NULL, added->size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (added->bytes == MAP_FAILED)
        return lp_out_of_memory(error);
    (void)madvise(added->bytes, added->size, MADV_HUGEPAGE); /* page faults would cost as much as the work */
    store->in_memory += added->size;
    return LATCHPIPE_OK;
}

static latchpipe_status add_chunk(lp_store *store, size_t least, latchpipe_error *error) {
    chunk *added = calloc(1, sizeof *added);
    if (!added)
        return lp_out_of_memory(error);
    size_t usual = FFMIN(store->in_memory + store->in_file + MIN_CHUNK, MAX_CHUNK);
    added->size = FFALIGN(FFMAX(least, usual), (size_t)MIN_CHUNK);
    added->in_file = store->in_memory + added->size > store->budget;
    added->older = store->newest;
    latchpipe_status status = (added->in_file ? map_file : map_memory)(store, added, error);
    if (status)
        free(added);
    else
        store->newest = added;
    return status;
}

void *lp_store_take(lp_store *store, size_t size, latchpipe_status *status, latchpipe_error *error) {
    if (*status)
        return NULL;
    size = FFALIGN(size, (size_t)ALIGNMENT);
    void *taken = NULL;
    pthread_mutex_lock(&store->lock);
    if (!store->newest || store->newest->used + size > store->newest->size)
        *status = add_chunk(store, size, error);
    if (!*status && store->newest) {
        taken = store->newest->bytes + store->newest->used;
        store->newest->used += size;
    }
    pthread_mutex_unlock(&store->lock);
    return taken;
}

void lp_store_trim(lp_store *store) {
    pthread_mutex_lock(&store->lock);
    const chunk *newest = store->newest;
    pthread_mutex_unlock(&store->lock);
    for (const chunk *one = newest; one; one = one->older)
        if (one->in_file)
            (void)madvise(one->bytes, one->size, MADV_DONTNEED);
}

void lp_store_free(lp_store *store) {
    while (store->newest) {
        chunk *one = store->newest;
        store->newest = one->older;
        munmap(one->bytes, one->size);
        free(one);
    }
    if (store->has_file)
        close(store->fd);
}
