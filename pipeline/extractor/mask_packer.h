/* Packs a mask into a black map (detect/mask.h). One core reads a large mask more slowly than a GPU extracts
 * a frame, so there a few threads share the reading. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTOR_MASK_PACKER_H
#define LATCHPIPE_PIPELINE_EXTRACTOR_MASK_PACKER_H

#include "common/threads.h"
#include "detect/cpu/functions.h"

#include <stdatomic.h>

enum { LP_MAX_PACKING_HELPERS = 5 };

/* Start from zeros, with the first two fields set. */
typedef struct lp_mask_packer {
    lp_black_function *find_black;
    bool may_use_threads;

    int large_masks;  /* packed so far, up to 2 */
    int helper_count; /* of threads besides the caller's */
    pthread_t helpers[LP_MAX_PACKING_HELPERS];
    sem_t wake;
    atomic_bool closing;

    /* The mask in work, which is shared out in bands of rows. */
    const latchpipe_image *mask;
    uint64_t *black;
    atomic_int next_band, bands_done;
} lp_mask_packer;

void lp_mask_packer_pack(lp_mask_packer *packer, const latchpipe_image *mask, uint64_t *black);

void lp_mask_packer_free(lp_mask_packer *packer);

#endif
