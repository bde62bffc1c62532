/* With the right calibration K, the matrix K' F K is essential: its two singular values are equal (Mendonca
 * and Cipolla, 1999). A camera that does not turn gives equal values with any focal length, and keeps its
 * guess. */
#include "pipeline/reconstruct/self_calibration.h"

#include "geometry/matrix.h"

enum { CANDIDATES = 100, LEAST_PAIRS = 3 };
static const double LEAST_FACTOR = 0.2,
                    STEP = 1.035;       /* so the candidates are from 0.2 to 6 times the guess */
static const double MOST_MISFIT = 0.03; /* a pair with a wrong F costs no more than this */
static const double CLEAR_GAIN = 0.85;  /* of the cost at the guess, and at either end of the range */

static double misfit(const lp_graph_camera *camera, const lp_graph_pair *pair, double factor) {
    const double *k = camera->parameters, *centre = k + camera->focal_lengths;
    const lp_matrix calibration = {{factor * k[0], 0, centre[0], 0, factor * centre[-1], centre[1], 0, 0, 1}};
    lp_matrix fundamental;
    memcpy(&fundamental, pair->fundamental, sizeof fundamental);
    lp_matrix essential = lp_product(lp_product(lp_transpose(calibration), fundamental), calibration);
    lp_matrix square = lp_product(essential, lp_transpose(essential));
    double trace = lp_inner(&essential, &essential);
    /* Near 0, this is the singular values' difference over their sum. */
    return fmin(sqrt(fabs(2 * lp_inner(&square, &square) / (trace * trace) - 1)) / 2, MOST_MISFIT);
}

static void calibrate(const lp_match_graph *graph, lp_graph_camera *camera) {
    double costs[CANDIDATES] = {0}, cost_of_guess = 0;
    int pairs = 0, best = 0;
    for (const lp_graph_pair *pair = graph->pairs; pair < graph->pairs + graph->pair_count; pair++) {
        if (pair->kind != LATCHPIPE_PAIR_GENERAL || graph->images[pair->images[0]].camera != camera ||
            graph->images[pair->images[1]].camera != camera)
            continue;
        pairs++;
        cost_of_guess += pair->count * misfit(camera, pair, 1);
        for (int i = 0; i < CANDIDATES; i++)
            costs[i] += pair->count * misfit(camera, pair, LEAST_FACTOR * pow(STEP, i));
    }
    for (int i = 0; i < CANDIDATES; i++)
        best = costs[i] < costs[best] ? i : best;
    if (pairs < LEAST_PAIRS ||
        !(costs[best] < CLEAR_GAIN * fmin(cost_of_guess, fmin(costs[0], costs[CANDIDATES - 1]))))
        return;
    for (int i = 0; i < camera->focal_lengths; i++)
        camera->parameters[i] *= LEAST_FACTOR * pow(STEP, best);
}

void lp_calibrate_cameras(lp_match_graph *graph) {
    for (lp_graph_camera *camera = graph->cameras; camera < graph->cameras + graph->camera_count; camera++)
        if (camera->guessed)
            calibrate(graph, camera);
}
