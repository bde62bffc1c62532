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

/* A black map has a bit for each pixel of the upright frame, in rows of the frame's pitch. */
LP_SHARED size_t lp_black_size(const lp_layout *layout) {
    return (size_t)layout->frame.pitch * layout->frame.height / 8;
}

/* Sets the bits of the mask's black, and clears the rest. The mask has the size of the layout's frame. */
void lp_find_black(const lp_layout *layout, const uint8_t *mask, size_t stride, uint64_t *black);

/* Sets the bits on and near the black, and clears the rest. */
void lp_fill_blocked(const lp_layout *layout, const uint64_t *black, uint64_t *map);

#endif
