/* Room in a GPU's memory for frames that wait for their turn. Any thread may call these. */
#ifndef LATCHPIPE_KERNELS_TRACK_FRAME_STORE_H
#define LATCHPIPE_KERNELS_TRACK_FRAME_STORE_H

#include <latchpipe/extractor.h>
#include <pthread.h>

/* Set the first two fields, and zero the rest. */
typedef struct lp_frame_store {
    int device_index;
    pthread_mutex_t lock;
    struct lp_frame_slab *slabs;
} lp_frame_store;

#ifdef __cplusplus
extern "C" {
#endif

/* Copies the pixels, from any memory, and makes `image` that of the copy. Returns false, and changes nothing,
 * if the GPU has no room or fails. */
bool lp_frame_store_put(lp_frame_store *store, latchpipe_image *image);

void lp_frame_store_release(lp_frame_store *store, const void *pixels);

void lp_frame_store_free(lp_frame_store *store);

#ifdef __cplusplus
}
#endif

#endif
