/* The few learned numbers behind a shape model, and how they spread over a probe.
 *
 * A reading of order k turns k times as fast as the image does. The channel of order a, g^a / |g|^(a - 1), at
 * a site in direction phi from the centre, does so once it is multiplied by e^(i (k - a) phi). A term is the
 * sum of that product over one ring of sites, and a reading is a sum of terms with real coefficients. */
#ifndef LATCHPIPE_DETECT_SHAPE_MODEL_H
#define LATCHPIPE_DETECT_SHAPE_MODEL_H

#include "detect/shape.h"

enum {
    LP_RINGS = 4,
    LP_TERMS = LP_CHANNEL_PAIRS * LP_RINGS, /* term a * LP_RINGS + ring */
    LP_COEFFICIENT_UNIT = 1000,
};

/* In thousandths. */
typedef struct lp_shape_coefficients {
    int scale_bias;
    int scale[LP_TERMS];   /* order 0 */
    int stretch[LP_TERMS]; /* order 2 */
    int harmonics[LP_HARMONICS][LP_TERMS];
} lp_shape_coefficients;

/* What multiplies the term's channel at a site, in a reading of that order. */
lp_complex lp_term_factor(int order, int term, int site);

void lp_shape_model_init(lp_shape_model *model, const lp_shape_coefficients *coefficients);

#endif
