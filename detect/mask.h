/* From the user's mask to the pixels of each octave that may hold no keypoint. */
#ifndef LATCHPIPE_DETECT_MASK_H
#define LATCHPIPE_DETECT_MASK_H

#include "detect/layout.h"
#include "detect/response.h"

/* A blocked map has a bit for each element of the layout, so every row starts a word. */
enum { LP_MASK_WORD = 64 };

/* A response is made from the pixels this near, so the edge of what is masked cannot cause a keypoint. */
enum { LP_MASK_REACH = LP_BLUR_RADIUS + 2 };

LP_SHARED size_t lp_blocked_size(const lp_layout *layout) {
    return layout->elements / 8;
}

LP_SHARED bool lp_is_blocked(const uint64_t *map, unsigned index) {
    return map[index / LP_MASK_WORD] >> index % LP_MASK_WORD & 1;
}

/* Bit i of the result is bit 2i or bit 2i + 1. */
LP_SHARED uint32_t lp_merge_pairs(uint64_t bits) {
    bits = (bits | bits >> 1) & 0x5555555555555555;
    bits = (bits | bits >> 1) & 0x3333333333333333;
    bits = (bits | bits >> 2) & 0x0f0f0f0f0f0f0f0f;
    bits = (bits | bits >> 4) & 0x00ff00ff00ff00ff;
    bits = (bits | bits >> 8) & 0x0000ffff0000ffff;
    return (uint32_t)(bits | bits >> 16);
}

/* Each bit spreads LP_MASK_REACH places up, or down. */
LP_SHARED uint64_t lp_spread_up(uint64_t bits) {
    for (int step = 1; step <= LP_MASK_REACH; step *= 2)
        bits |= bits << step;
    return bits;
}

LP_SHARED uint64_t lp_spread_down(uint64_t bits) {
    for (int step = 1; step <= LP_MASK_REACH; step *= 2)
        bits |= bits >> step;
    return bits;
}

/* A black map has a bit for each pixel of the upright frame, in rows of the frame's pitch. */
LP_SHARED size_t lp_black_size(const lp_layout *layout) {
    return (size_t)layout->frame.pitch * layout->frame.height / 8;
}

/* Sets the bits on and near the black, and clears the rest. */
void lp_fill_blocked(const lp_layout *layout, const uint64_t *black, uint64_t *map);

#endif
