#include "detect/mask.h"

#include "detect/ingest.h"
#include "detect/response.h"

#include <stdlib.h>

/* A response is made from the pixels this near, so the edge of what is masked cannot cause a keypoint. */
enum { REACH = LP_BLUR_RADIUS + 2 };

/* A pixel of level 0 is blocked if any of its area is black. */
static void mark_black(const lp_level *frame, const uint8_t *mask, size_t stride, lp_plane to) {
    for (int y = 0; y < to.height; y++) {
        for (int old_y = lp_area_first(y, frame->height, to.height);
             old_y < lp_area_end(y, frame->height, to.height); old_y++) {
            for (int x = 0; x < to.width; x++) {
                int first = lp_area_first(x, frame->width, to.width);
                int count = lp_area_end(x, frame->width, to.width) - first;
                to.pixels[y * to.pitch + x] |= memchr(mask + old_y * stride + first, 0, count) != NULL;
            }
        }
    }
}

static void halve(lp_plane from, lp_plane to) {
    for (int y = 0; y < from.height; y++)
        for (int x = 0; x < from.width; x++)
            to.pixels[y / 2 * to.pitch + x / 2] |= from.pixels[y * from.pitch + x];
}

/* Widens what is blocked by REACH, along a line of `count` pixels that are `step` apart. */
static void widen(uint8_t *line, int count, ptrdiff_t step) {
    int last = -2 * REACH - 1;
    for (int ahead = 0; ahead < count + REACH; ahead++) {
        if (ahead < count && line[ahead * step])
            last = ahead;
        if (ahead >= REACH)
            line[(ahead - REACH) * step] = ahead - last <= 2 * REACH;
    }
}

uint8_t *lp_blocked_map(const lp_layout *layout, const uint8_t *mask, size_t stride) {
    uint8_t *map = calloc(layout->elements, 1);
    if (!map)
        return NULL;
    mark_black(&layout->frame, mask, stride, lp_plane_of(map, &layout->level[0]));
    for (int octave = 0; octave < layout->octaves; octave++) {
        lp_plane plane = lp_plane_of(map, &layout->level[octave]);
        halve(plane, lp_plane_of(map, &layout->level[octave + 1]));
        for (int y = 0; y < plane.height; y++)
            widen(plane.pixels + y * plane.pitch, plane.width, 1);
        for (int x = 0; x < plane.width; x++)
            widen(plane.pixels + x, plane.height, plane.pitch);
    }
    return map;
}
