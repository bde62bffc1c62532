/* Each level halves the one below: pixel i is the [1 5 10 10 5 1] mean of pixels 2i - 2 to 2i + 3, in both
 * directions, rounded once. Pixels outside a level repeat its border. */
#ifndef LATCHPIPE_DETECT_PYRAMID_H
#define LATCHPIPE_DETECT_PYRAMID_H

#include "detect/arithmetic.h"

enum { LP_HALVE_TAPS = 6, LP_HALVE_BEFORE = 2 };

LP_SHARED int lp_halve_tap(int tap) {
    int from_end = lp_min(tap, LP_HALVE_TAPS - 1 - tap);
    return from_end == 0 ? 1 : 5 * from_end;
}

/* Level 1 of a frame with a narrow range is `(mean - black) * 2^bits`, so that rounding it, and the samples
 * that are taken from it and the levels above, loses less of a faint texture. Other halvings have no gain. */
typedef struct lp_gain {
    int black, bits;
} lp_gain;

/* `sum` has been filtered in both directions. */
LP_SHARED uint8_t lp_halve_round(int sum, lp_gain gain) {
    return (uint8_t)((sum + ((512 >> gain.bits) - (gain.black << 10))) >> (10 - gain.bits));
}

#endif
