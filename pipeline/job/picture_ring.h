/* A first-in, first-out list of decoded pictures that await their features. */
#ifndef LATCHPIPE_PIPELINE_JOB_PICTURE_RING_H
#define LATCHPIPE_PIPELINE_JOB_PICTURE_RING_H

#include "pipeline/decode/decode_thread.h"

typedef struct lp_picture_ring {
    lp_pending_picture *pictures; /* the owner's array */
    int capacity, first, count;
    size_t bytes; /* of those pictures */
} lp_picture_ring;

static inline void lp_ring_push(lp_picture_ring *ring, const lp_pending_picture *picture) {
    ring->pictures[(ring->first + ring->count++) % ring->capacity] = *picture;
    ring->bytes += picture->bytes;
}

static inline lp_pending_picture *lp_ring_front(lp_picture_ring *ring) {
    return &ring->pictures[ring->first];
}

static inline lp_pending_picture lp_ring_pop(lp_picture_ring *ring) {
    lp_pending_picture picture = *lp_ring_front(ring);
    ring->first = (ring->first + 1) % ring->capacity;
    ring->count--;
    ring->bytes -= picture.bytes;
    return picture;
}

static inline void lp_ring_move_oldest(lp_picture_ring *from, lp_picture_ring *to) {
    lp_pending_picture picture = lp_ring_pop(from);
    lp_ring_push(to, &picture);
}

/* Gives the picture's result to its reader. Unless that was filled, the picture's input must have failed. */
static inline void lp_finish_picture(lp_pending_picture *picture) {
    lp_picture_free(&picture->decoded);
    lp_queue_complete(picture->input->queue, picture->result);
}

static inline void lp_ring_drop(lp_picture_ring *ring) {
    while (ring->count > 0) {
        lp_pending_picture picture = lp_ring_pop(ring);
        lp_finish_picture(&picture);
    }
}

#endif
