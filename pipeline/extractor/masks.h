/* An extractor's masks: the standing one, and each frame's own. Their union goes into the config. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTOR_MASKS_H
#define LATCHPIPE_PIPELINE_EXTRACTOR_MASKS_H

#include "describe/config.h"
#include "detect/cpu/functions.h"

typedef struct lp_bit_map {
    uint64_t *words;
    unsigned capacity; /* in bytes */
} lp_bit_map;

/* Start from zeros, with `find_black` set. Memory is allocated only for a larger mask. */
typedef struct lp_masks {
    lp_black_function *find_black;
    lp_bit_map standing, own; /* black maps, as in detect/mask.h. The second includes the first */
    lp_bit_map blocked;
    int width, height; /* of the standing mask; 0 if there is none */
    bool is_in_config; /* the config has the standing mask, and no other */
} lp_masks;

/* Masks have been checked, but for their sizes, and may be NULL. */

latchpipe_status lp_masks_set(lp_masks *masks, const latchpipe_image *standing, latchpipe_error *error);

/* Updates `config` for a frame of that layout. */
latchpipe_status lp_masks_apply(lp_masks *masks, const latchpipe_image *own, const lp_layout *layout,
                                latchpipe_device device, lp_config *config, latchpipe_error *error);

void lp_masks_free(lp_masks *masks);

#endif
