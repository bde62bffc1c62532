/* From the user's mask to the pixels of each octave that may hold no keypoint. */
#ifndef LATCHPIPE_DETECT_MASK_H
#define LATCHPIPE_DETECT_MASK_H

#include "detect/layout.h"

/* A blocked map has a bit for each element of the layout, so every row starts a word. */
enum { LP_MASK_WORD = 64 };

LP_SHARED size_t lp_blocked_size(const lp_layout *layout) {
    return layout->elements / 8;
}

LP_SHARED bool lp_is_blocked(const uint64_t *map, unsigned index) {
    return map[index / LP_MASK_WORD] >> index % LP_MASK_WORD & 1;
}

/* Sets the bits on and near the mask's black, and clears the rest. `mask` has the size of the layout's frame.
 */
void lp_fill_blocked(const lp_layout *layout, const uint8_t *mask, size_t stride, uint64_t *map);

#endif
