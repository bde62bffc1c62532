/* Patches, the pictures that they come from, and the affine maps that place one in the other. */
#ifndef LATCHPIPE_REFINE_WARP_H
#define LATCHPIPE_REFINE_WARP_H

#include "detect/layout.h"

/* A patch here is the template of an alignment, and not one of a descriptor's. */
enum { LP_TEMPLATE_SIDE = 16, LP_TEMPLATE_SAMPLES = LP_TEMPLATE_SIDE * LP_TEMPLATE_SIDE };

/* A picture as patches are taken from it: a pyramid, stretched to the whole range of a byte. */
typedef struct lp_patch_picture {
    lp_layout layout;
    uint8_t *levels; /* `layout.elements` bytes */
} lp_patch_picture;

typedef struct lp_patch {
    uint8_t samples[LP_TEMPLATE_SAMPLES]; /* row by row */
} lp_patch;

typedef struct lp_matrix2 {
    float xu, xv, yu, yv;
} lp_matrix2;

/* Where a patch lies in a picture: the sample that is (u, v) from its centre is at (x, y) + axes (u, v). */
typedef struct lp_warp {
    float x, y;
    lp_matrix2 axes;
} lp_warp;

typedef struct lp_alignment {
    lp_warp warp;      /* the first guess going in, and the result coming out */
    float correlation; /* of the patch with the picture there; 0 if the alignment failed */
    float uncertainty; /* of the position along its worst direction, in samples */
} lp_alignment;

LP_SHARED float lp_determinant2(lp_matrix2 m) {
    return m.xu * m.yv - m.xv * m.yu;
}

LP_SHARED lp_matrix2 lp_product2(lp_matrix2 a, lp_matrix2 b) {
    lp_matrix2 product = {a.xu * b.xu + a.xv * b.yu, a.xu * b.xv + a.xv * b.yv, a.yu * b.xu + a.yv * b.yu,
                          a.yu * b.xv + a.yv * b.yv};
    return product;
}

LP_SHARED lp_matrix2 lp_inverse2(lp_matrix2 m) {
    float scale = 1 / lp_determinant2(m);
    lp_matrix2 inverse = {m.yv * scale, -m.xv * scale, -m.yu * scale, m.xu * scale};
    return inverse;
}

/* The mean distance between samples, in pixels. */
LP_SHARED float lp_spacing_of(const lp_warp *warp) {
    return sqrtf(fabsf(lp_determinant2(warp->axes)));
}

/* Moves a patch by (u, v) samples. */
LP_SHARED lp_warp lp_shifted(lp_warp warp, float u, float v) {
    warp.x += warp.axes.xu * u + warp.axes.xv * v;
    warp.y += warp.axes.yu * u + warp.axes.yv * v;
    return warp;
}

/* The (u, v) of a place in the picture. */
LP_SHARED lp_complex lp_offset_to(const lp_warp *warp, float x, float y) {
    lp_matrix2 back = lp_inverse2(warp->axes);
    lp_complex offset = {back.xu * (x - warp->x) + back.xv * (y - warp->y),
                         back.yu * (x - warp->x) + back.yv * (y - warp->y)};
    return offset;
}

#endif
