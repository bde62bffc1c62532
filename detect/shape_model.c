#include "detect/shape_model.h"

/* Rings are triangles in the radius, this many samples apart; the first is centred half that from the middle.
 */
#define RING_SPACING 1.75f

/* A channel is at most 361 * LP_CHANNEL_GAIN, so weights whose magnitudes add up to this cannot overflow a
 * sum. */
enum { WEIGHT_BUDGET = 1 << 19 };

typedef float site_weights[LP_CHANNEL_PAIRS][LP_SITES][2];

lp_complex lp_term_factor(int order, int term, int site) {
    int column = site % LP_PROBE_SIDE, row = (LP_FIRST_SITE + site) / LP_PROBE_SIDE, ring = term % LP_RINGS;
    float centre = (LP_PROBE_SIDE - 1) / 2.0f, x = (float)column - centre, y = (float)row - centre;
    float radius = sqrtf(x * x + y * y), middle = (float)ring + 0.5f;
    bool at_edge = column == 0 || column == LP_PROBE_SIDE - 1;
    float weight = at_edge ? 0 : lp_clampf(1 - fabsf(radius / RING_SPACING - middle), 0, 1) / sqrtf(middle);

    int power = order - term / LP_RINGS;
    lp_complex factor = {weight, 0}, unit = {x / radius, (power < 0 ? -y : y) / radius};
    for (int i = 0; i < (power < 0 ? -power : power); i++)
        factor = lp_times(factor, unit);
    return factor;
}

static void quantize(lp_shape_model *model, int reading, site_weights weights) {
    const float *flat = weights[0][0];
    float largest = 0, total = 0;
    for (size_t i = 0; i < sizeof(site_weights) / sizeof *flat; i++) {
        largest = fmaxf(largest, fabsf(flat[i]));
        total += fabsf(flat[i]);
    }
    float unit = total > 0 ? fmaxf(largest / (INT16_MAX - 1), total / WEIGHT_BUDGET) : 1;
    model->units[reading] = unit;
    for (int pair = 0; pair < LP_CHANNEL_PAIRS; pair++)
        for (int site = 0; site < LP_SITES; site++)
            model->weights[reading][pair][site] =
                lp_pair_of(lp_round(weights[pair][site][0] / unit), lp_round(weights[pair][site][1] / unit));
}

/* A reading of order 0 is real. The others take two places: the real part, then the imaginary. */
static void spread(lp_shape_model *model, int reading, int order, const int *coefficients) {
    site_weights real = {{{0}}}, imaginary = {{{0}}};
    for (int term = 0; term < LP_TERMS; term++) {
        int pair = term / LP_RINGS;
        float coefficient = (float)coefficients[term] / LP_COEFFICIENT_UNIT;
        for (int site = 0; site < LP_SITES; site++) {
            lp_complex factor = lp_term_factor(order, term, site);
            real[pair][site][0] += coefficient * factor.re;
            real[pair][site][1] -= coefficient * factor.im;
            imaginary[pair][site][0] += coefficient * factor.im;
            imaginary[pair][site][1] += coefficient * factor.re;
        }
    }
    quantize(model, reading, real);
    if (order > 0)
        quantize(model, reading + 1, imaginary);
}

void lp_shape_model_init(lp_shape_model *model, const lp_shape_coefficients *coefficients) {
    int contrast[LP_TERMS] = {0};
    for (int ring = 0; ring < LP_RINGS; ring++)
        contrast[ring] = LP_COEFFICIENT_UNIT;
    spread(model, LP_READ_CONTRAST, 0, contrast);
    spread(model, LP_READ_SCALE, 0, coefficients->scale);
    spread(model, LP_READ_STRETCH, 2, coefficients->stretch);
    float squares = 0;
    for (int k = 0; k < LP_HARMONICS; k++) {
        spread(model, LP_READ_HARMONICS + 2 * k, k + 1, coefficients->harmonics[k]);
        for (int term = 0; term < LP_TERMS; term++)
            squares += (float)coefficients->harmonics[k][term] * (float)coefficients->harmonics[k][term];
    }
    model->harmonic_norm = sqrtf(squares) / LP_COEFFICIENT_UNIT;
    model->scale_bias = (float)coefficients->scale_bias / LP_COEFFICIENT_UNIT;

    int half = 1 << (LP_POINT_BITS - 1);
    for (int i = 0; i < LP_PROBE_SAMPLES; i++)
        model->probe[i] = lp_pair_of((2 * (i % LP_PROBE_SIDE) + 1 - LP_PROBE_SIDE) * half,
                                     (2 * (i / LP_PROBE_SIDE) + 1 - LP_PROBE_SIDE) * half);
    for (int i = 0; i < LP_DIRECTIONS; i++)
        model->directions[i] = lp_direction((float)i / LP_DIRECTIONS);
}
