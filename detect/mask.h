/* From the user's mask to the pixels of each octave that may hold no keypoint. */
#ifndef LATCHPIPE_DETECT_MASK_H
#define LATCHPIPE_DETECT_MASK_H

#include "detect/layout.h"

/* Returns a map that is not 0 on and near the mask's black, for the caller to free; NULL without memory.
 * `mask` has the size of the layout's frame. */
uint8_t *lp_blocked_map(const lp_layout *layout, const uint8_t *mask, size_t stride);

#endif
