/* Level 0 of a picture for patches. Its range is stretched to that of a byte, so that rounding the samples
 * and the higher levels costs a dark or hazy picture no detail. It is not smoothed: fine detail places a
 * patch best. */
#include "refine/loops.h"

enum { GAIN_BITS = 8 };

static void find_range(lp_plane picture, uint8_t *black, uint8_t *white) {
    uint8_t low = UINT8_MAX, high = 0;
    for (int y = 0; y < picture.height; y++) {
        const uint8_t *row = picture.pixels + y * picture.pitch;
        for (int x = 0; x < picture.width; x++) {
            low = row[x] < low ? row[x] : low;
            high = row[x] > high ? row[x] : high;
        }
    }
    *black = low;
    *white = high;
}

void LP_ISA(lp_stretch_plane)(lp_plane from, lp_plane to) {
    uint8_t black = 0, white = 0;
    find_range(from, &black, &white);
    uint16_t gain = (uint16_t)((UINT8_MAX << GAIN_BITS) / lp_max(white - black, 1));
    for (int y = 0; y < from.height; y++) {
        const uint8_t *row = from.pixels + y * from.pitch;
        uint8_t *out = to.pixels + y * to.pitch;
        for (int x = 0; x < from.width; x++)
            out[x] =
                (uint8_t)((uint16_t)((uint8_t)(row[x] - black) * gain + (1 << (GAIN_BITS - 1))) >> GAIN_BITS);
    }
}
