/* A random view of a photograph: turned, slanted, zoomed out, relit, blurred, noisy and compressed. */
#ifndef LATCHPIPE_TRAIN_VIEW_H
#define LATCHPIPE_TRAIN_VIEW_H

#include "detect/layout.h"
#include "train/numbers.h"

/* Takes the point z, as a complex number, to `turn * z + skew * conjugate(z) + shift`. */
typedef struct affine {
    lp_complex turn, skew, shift;
} affine;

/* The most of each that a view has. */
typedef struct view_limits {
    float slant; /* the ratio of the axes that a circle gets */
    float zoom;
    float blur; /* sigma, in pixels */
} view_limits;

/* `map` receives where the photograph's points went. The caller frees the view's pixels. */
lp_plane make_view(lp_plane photograph, view_limits limits, uint64_t *random, affine *map);

void pass_through_jpeg(lp_plane view, int quality);

static inline lp_complex map_direction(affine map, lp_complex z) {
    return plus(lp_times(map.turn, z), lp_times(map.skew, conjugate(z)));
}

static inline lp_complex map_point(affine map, lp_complex z) {
    return plus(map_direction(map, z), map.shift);
}

static inline float map_zoom(affine map) {
    return sqrtf(squared_length(map.turn) - squared_length(map.skew));
}

affine inverse_map(affine map);

/* `first`, then `second`. */
affine compose_maps(affine first, affine second);

#endif
