/* Learns the coefficients of detect/shape_model.h. No keypoint has a true shape, so the goal is that the
 * shapes in two views differ by just what the map between the views does. */
#include "train/learn.h"
#include "train/work.h"

#include <stdlib.h>

enum {
    ORDERS = LP_HARMONICS + 1,
    SHARE_OF_PAIRS = 4, /* a shape has few coefficients, and needs only one in this many of the pairs */
    REWEIGHTINGS = 6,
    STEPS = 1500,
    BATCH = 512,
};

#define OUTLIER_RESIDUAL 0.2f
#define RIDGE 1e-4
/* The views are flat, and real scenes are not: there the full stretch costs more matches than it wins. */
#define STRETCH_SHARE 0.7f
#define ANGLE_TOLERANCE 0.4f /* radians */
#define HOPELESS 0.1f        /* a pair that agrees much less than this stops pulling */
#define LEARNING_RATE 0.6f

/* A probe's terms for each order, over its contrast. */
typedef struct probe_terms {
    lp_complex of[ORDERS][LP_TERMS];
} probe_terms;

typedef struct probe_pair {
    probe_terms terms[2];
    affine map;
    float octave_ratio; /* the first keypoint's pixels over the second's */
} probe_pair;

typedef lp_complex factor_table[LP_SITES][LP_CHANNEL_PAIRS][ORDERS][LP_RINGS];

static void terms_of(const int32_t *channels, int lanes, factor_table factors, probe_terms *terms) {
    lp_complex sums[LP_CHANNEL_PAIRS][ORDERS][LP_RINGS] = {0};
    for (int site = 0; site < LP_SITES; site++) {
        for (int pair = 0; pair < LP_CHANNEL_PAIRS; pair++) {
            lp_pair channel = {.word = channels[(pair * LP_SITES + site) * lanes]};
            for (int order = 0; order < ORDERS; order++)
                for (int ring = 0; ring < LP_RINGS; ring++)
                    sums[pair][order][ring] =
                        plus(sums[pair][order][ring],
                             lp_times((lp_complex){channel.u, channel.v}, factors[site][pair][order][ring]));
        }
    }
    float contrast = 1;
    for (int ring = 0; ring < LP_RINGS; ring++)
        contrast += sums[0][0][ring].re;
    for (int order = 0; order < ORDERS; order++)
        for (int term = 0; term < LP_TERMS; term++)
            terms->of[order][term] = scaled(sums[term / LP_RINGS][order][term % LP_RINGS], 1 / contrast);
}

static void record_probes(const view_pair *views, void *records) {
    probe_pair *pairs = records;
    factor_table factors;
    for (int site = 0; site < LP_SITES; site++)
        for (int order = 0; order < ORDERS; order++)
            for (int term = 0; term < LP_TERMS; term++)
                factors[site][term / LP_RINGS][order][term % LP_RINGS] = lp_term_factor(order, term, site);

    _Alignas(LP_VECTOR_ALIGNMENT) int32_t channels[LP_CHANNEL_PAIRS * LP_SITES * LP_MAX_LANES];
    for (int side = 0; side < 2; side++) {
        const lp_cpu_frame *frame = &views->frames[side];
        int lanes = frame->functions->lanes;
        for (int i = 0; i < frame->count; i++) {
            if (i % lanes == 0)
                frame->functions->probe(&frame->maps.layout, frame->stacked, &frame->config->model.shape,
                                        frame->peaks + i, frame->shapes + i, channels);
            terms_of(channels + i % lanes, lanes, factors, &pairs[i].terms[side]);
            pairs[i].map = views->map;
            pairs[i].octave_ratio =
                (float)(1 << views->frames[0].peaks[i].octave) / (float)(1 << frame->peaks[i].octave);
        }
    }
}

static probe_pair *collect_probes(training *self, int *count) {
    *count = self->pairs / SHARE_OF_PAIRS;
    return collect_pairs(self, &(pair_kind){sizeof(probe_pair), false, record_probes}, count);
}

/* The terms times the coefficients should give the target. */
typedef struct equation {
    lp_complex terms[LP_TERMS], target;
} equation;

static lp_complex combine(const lp_complex *terms, const float *coefficients) {
    lp_complex sum = {0, 0};
    for (int term = 0; term < LP_TERMS; term++)
        sum = plus(sum, scaled(terms[term], coefficients[term]));
    return sum;
}

/* Gauss-Jordan. The ridge makes the matrix positive definite, so no pivot needs choosing. */
static void solve(double matrix[LP_TERMS][LP_TERMS + 1], float *solution) {
    double trace = 1e-9;
    for (int i = 0; i < LP_TERMS; i++)
        trace += matrix[i][i];
    for (int i = 0; i < LP_TERMS; i++)
        matrix[i][i] += RIDGE * trace / LP_TERMS;
    for (int pivot = 0; pivot < LP_TERMS; pivot++) {
        for (int row = 0; row < LP_TERMS; row++) {
            double factor = row == pivot ? 0 : matrix[row][pivot] / matrix[pivot][pivot];
            for (int column = 0; column <= LP_TERMS; column++)
                matrix[row][column] -= factor * matrix[pivot][column];
        }
    }
    for (int i = 0; i < LP_TERMS; i++)
        solution[i] = (float)(matrix[i][LP_TERMS] / matrix[i][i]);
}

/* Least squares, reweighted for a Cauchy loss. `coefficients` start at zero. */
static void fit(const equation *equations, int count, float *coefficients) {
    for (int round = 0; round < REWEIGHTINGS; round++) {
        double matrix[LP_TERMS][LP_TERMS + 1] = {{0}};
        for (const equation *next = equations; next < equations + count; next++) {
            float residual = squared_length(minus(combine(next->terms, coefficients), next->target));
            float weight = 1 / (1 + residual / (OUTLIER_RESIDUAL * OUTLIER_RESIDUAL));
            for (int i = 0; i < LP_TERMS; i++)
                for (int j = 0; j <= LP_TERMS; j++)
                    matrix[i][j] +=
                        weight *
                        lp_times(conjugate(next->terms[i]), j < LP_TERMS ? next->terms[j] : next->target).re;
        }
        solve(matrix, coefficients);
    }
}

static int in_thousandths(float coefficient) {
    return lp_round(lp_clampf(coefficient * LP_COEFFICIENT_UNIT, -LP_MAX_COEFFICIENT, LP_MAX_COEFFICIENT));
}

static void store(const float *coefficients, float share, int *stored) {
    for (int term = 0; term < LP_TERMS; term++)
        stored[term] = in_thousandths(coefficients[term] * share);
}

void learn_scale(training *self) {
    int count;
    probe_pair *pairs = collect_probes(self, &count);
    equation *equations = allocate(count, sizeof *equations);
    for (int i = 0; i < count; i++) {
        for (int term = 0; term < LP_TERMS; term++)
            equations[i].terms[term].re = pairs[i].terms[1].of[0][term].re - pairs[i].terms[0].of[0][term].re;
        equations[i].target.re = logarithm(map_zoom(pairs[i].map) * pairs[i].octave_ratio);
    }
    float coefficients[LP_TERMS] = {0};
    fit(equations, count, coefficients);
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += combine(pairs[i].terms[0].of[0], coefficients).re;
    store(coefficients, 1, self->arrangement.shape.scale);
    self->arrangement.shape.scale_bias = in_thousandths((float)(-sum / count));
    free(equations);
    free(pairs);
}

/* Turns the second view's terms back by the map's rotation, so that they can be compared with the first's. */
static void turn_back(probe_pair *pair) {
    lp_complex back = scaled(conjugate(pair->map.turn), 1 / sqrtf(squared_length(pair->map.turn))),
               power = back;
    for (int order = 1; order < ORDERS; order++, power = lp_times(power, back))
        for (int term = 0; term < LP_TERMS; term++)
            pair->terms[1].of[order][term] = lp_times(pair->terms[1].of[order][term], power);
}

static void fit_stretch(const probe_pair *pairs, int count, int *stored) {
    equation *equations = allocate(count, sizeof *equations);
    for (int i = 0; i < count; i++) {
        for (int term = 0; term < LP_TERMS; term++)
            equations[i].terms[term] = minus(pairs[i].terms[1].of[2][term], pairs[i].terms[0].of[2][term]);
        affine map = pairs[i].map;
        equations[i].target = scaled(lp_times(map.skew, conjugate(map.turn)), 1 / squared_length(map.turn));
    }
    float coefficients[LP_TERMS] = {0};
    fit(equations, count, coefficients);
    store(coefficients, STRETCH_SHARE, stored);
    free(equations);
}

/* The angle is the best of a keypoint's directions. For learning, that choice is softened into odds. */
typedef struct angle_learner {
    lp_shape_model model;          /* for its directions */
    float nearness[LP_DIRECTIONS]; /* how well two directions that far apart agree */
    float coefficients[LP_HARMONICS][LP_TERMS], gradient[LP_HARMONICS][LP_TERMS];
} angle_learner;

static void odds_of(const angle_learner *self, const probe_terms *terms, float *odds) {
    lp_complex harmonics[LP_HARMONICS];
    for (int k = 0; k < LP_HARMONICS; k++)
        harmonics[k] = combine(terms->of[k + 1], self->coefficients[k]);
    float top = -INFINITY, total = 0;
    for (int d = 0; d < LP_DIRECTIONS; d++) {
        odds[d] = lp_direction_score(&self->model, harmonics, d);
        top = odds[d] > top ? odds[d] : top;
    }
    for (int d = 0; d < LP_DIRECTIONS; d++)
        total += odds[d] = exponential(odds[d] - top);
    for (int d = 0; d < LP_DIRECTIONS; d++)
        odds[d] /= total;
}

/* Adds the gradient of log(HOPELESS + the expected agreement of the two views), through one of them. */
static void add_gradient(angle_learner *self, const probe_terms *terms, const float *odds,
                         const float *other_odds) {
    float support[LP_DIRECTIONS] = {0}, agreement = 0;
    for (int d = 0; d < LP_DIRECTIONS; d++) {
        for (int other = 0; other < LP_DIRECTIONS; other++)
            support[d] += other_odds[other] * self->nearness[(other - d) & (LP_DIRECTIONS - 1)];
        agreement += odds[d] * support[d];
    }
    for (int k = 0; k < LP_HARMONICS; k++) {
        lp_complex pull = {0, 0};
        for (int d = 0; d < LP_DIRECTIONS; d++)
            pull = plus(pull, scaled(self->model.directions[(k + 1) * d % LP_DIRECTIONS],
                                     odds[d] * (support[d] - agreement)));
        for (int term = 0; term < LP_TERMS; term++)
            self->gradient[k][term] +=
                lp_times(terms->of[k + 1][term], conjugate(pull)).re / (HOPELESS + agreement);
    }
}

/* Adam, from the mean gradient's direction. */
static void fit_angle(const probe_pair *pairs, int count, uint64_t *random, lp_shape_coefficients *shape) {
    angle_learner *self = allocate(1, sizeof *self);
    lp_shape_model_init(&self->model, shape);
    for (int d = 0; d < LP_DIRECTIONS; d++) {
        float apart = (float)lp_min(d, LP_DIRECTIONS - d) * (2 * LP_PI / LP_DIRECTIONS) / ANGLE_TOLERANCE;
        self->nearness[d] = exponential(-apart * apart / 2);
    }
    for (int ring = 0; ring < LP_RINGS; ring++)
        self->coefficients[0][LP_RINGS + ring] = 20, self->coefficients[1][2 * LP_RINGS + ring] = 12;

    float mean[LP_HARMONICS][LP_TERMS] = {{0}}, square[LP_HARMONICS][LP_TERMS] = {{0}}, seen = 0;
    for (int step = 0; step < STEPS; step++) {
        memset(self->gradient, 0, sizeof self->gradient);
        for (int i = 0; i < lp_min(BATCH, count / 16); i++) {
            const probe_terms *terms = pairs[random_index(random, count)].terms;
            float odds[2][LP_DIRECTIONS];
            for (int side = 0; side < 2; side++)
                odds_of(self, &terms[side], odds[side]);
            for (int side = 0; side < 2; side++)
                add_gradient(self, &terms[side], odds[side], odds[1 - side]);
        }
        float rate = LEARNING_RATE * (1 - (float)step / STEPS);
        seen += (1 - seen) / 100;
        for (int k = 0; k < LP_HARMONICS; k++) {
            for (int term = 0; term < LP_TERMS; term++) {
                float gradient = self->gradient[k][term];
                mean[k][term] += (gradient - mean[k][term]) / 10;
                square[k][term] += (gradient * gradient - square[k][term]) / 100;
                self->coefficients[k][term] += rate * mean[k][term] / sqrtf(square[k][term] / seen + 1e-12f);
            }
        }
    }
    for (int k = 0; k < LP_HARMONICS; k++)
        store(self->coefficients[k], 1, shape->harmonics[k]);
    free(self);
}

void learn_stretch_and_angle(training *self) {
    int count;
    probe_pair *pairs = collect_probes(self, &count);
    for (int i = 0; i < count; i++)
        turn_back(&pairs[i]);
    fit_stretch(pairs, count, self->arrangement.shape.stretch);
    fit_angle(pairs, count, &self->random, &self->arrangement.shape);
    free(pairs);
}
