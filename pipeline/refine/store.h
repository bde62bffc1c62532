/* Memory for what grows with the length of a job. Past a budget it lies in a temporary file, in $TMPDIR or
 * else /var/tmp, and only the pages that are in use stay resident. */
#ifndef LATCHPIPE_PIPELINE_REFINE_STORE_H
#define LATCHPIPE_PIPELINE_REFINE_STORE_H

#include <latchpipe/common.h>
#include <pthread.h>

/* It starts as zeros, but for the budget and the lock's initializer. */
typedef struct lp_store {
    size_t budget; /* bytes */
    pthread_mutex_t lock;
    struct lp_store_chunk *newest;
    size_t in_memory, in_file;
    bool has_file;
    int fd;
} lp_store;

/* Gives zeros that last until the store is freed; or NULL, and sets `status`. It does nothing if `status` is
 * a failure already. Any thread may call this and lp_store_trim. */
void *lp_store_take(lp_store *store, size_t size, latchpipe_status *status, latchpipe_error *error);

/* Lets go of the file's resident pages. They come back when they are used. */
void lp_store_trim(lp_store *store);

void lp_store_free(lp_store *store);

#endif
