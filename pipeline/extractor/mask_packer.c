#include "pipeline/extractor/mask_packer.h"

#include <sched.h>

enum {
    LARGE_PIXELS = 800000, /* a smaller mask is read in about the time that a thread takes to wake */
    BANDS = 16,
};

/* A thread that wakes late finds no band left, or helps with the next mask. */
static void pack_bands(lp_mask_packer *self) {
    for (int band; (band = atomic_fetch_add(&self->next_band, 1)) < BANDS; self->bands_done++) {
        latchpipe_image part = *self->mask;
        size_t top = (size_t)band * part.height / BANDS;
        part.height = (band + 1) * part.height / BANDS - (int)top;
        part.pixels = (const uint8_t *)part.pixels + top * part.stride;
        self->find_black(&part, self->black + top * lp_divide_up(part.width, LP_MASK_WORD));
    }
}

static void *help(void *argument) {
    lp_mask_packer *self = argument;
    while (sem_wait(&self->wake) != 0 || !self->closing)
        pack_bands(self);
    return NULL;
}

/* The caller does the work of any thread that cannot start. */
static void start_helpers(lp_mask_packer *self) {
    int wanted = lp_min(lp_count_cores(0) - 1, LP_MAX_PACKING_HELPERS);
    self->next_band = BANDS;
    sem_init(&self->wake, 0, 0);
    while (self->helper_count < wanted &&
           lp_start_thread(&self->helpers[self->helper_count], help, self, NULL) == LATCHPIPE_OK)
        self->helper_count++;
}

void lp_mask_packer_pack(lp_mask_packer *packer, const latchpipe_image *mask, uint64_t *black) {
    bool is_large = packer->may_use_threads && mask->width * mask->height >= LARGE_PIXELS;
    if (is_large && packer->large_masks < 2 && ++packer->large_masks == 2) /* the first may be the only one */
        start_helpers(packer);
    if (!is_large || packer->helper_count == 0) {
        packer->find_black(mask, black);
        return;
    }
    packer->mask = mask;
    packer->black = black;
    packer->bands_done = 0;
    packer->next_band = 0;
    for (int i = 0; i < packer->helper_count; i++)
        sem_post(&packer->wake);
    pack_bands(packer);
    while (packer->bands_done < BANDS) /* for less than the time of one band */
        sched_yield();
}

void lp_mask_packer_free(lp_mask_packer *packer) {
    packer->closing = true;
    for (int i = 0; i < packer->helper_count; i++)
        sem_post(&packer->wake);
    for (int i = 0; i < packer->helper_count; i++)
        pthread_join(packer->helpers[i], NULL);
    if (packer->large_masks == 2)
        sem_destroy(&packer->wake);
}
