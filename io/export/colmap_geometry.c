#include "io/export/colmap_geometry.h"

#include <math.h>
#include <string.h>

/* COLMAP's numbers for the configurations of two views. */
enum { DEGENERATE = 1, CALIBRATED = 2, UNCALIBRATED = 3, PLANAR = 4, PANORAMIC = 5 };

static const double PIXEL_CENTRE = 0.5;

static int configuration_of(const latchpipe_geometry *geometry) {
    switch (geometry->kind) {
    case LATCHPIPE_PAIR_GENERAL:
        return geometry->has_pose ? CALIBRATED : UNCALIBRATED;
    case LATCHPIPE_PAIR_PLANAR:
        return PLANAR;
    case LATCHPIPE_PAIR_PURE_TURN:
        return PANORAMIC;
    default:
        return DEGENERATE;
    }
}

latchpipe_pair_kind lp_kind_of_configuration(int configuration) {
    if (configuration == PANORAMIC)
        return LATCHPIPE_PAIR_PURE_TURN;
    return configuration == PLANAR ? LATCHPIPE_PAIR_PLANAR : LATCHPIPE_PAIR_GENERAL;
}

/* The products of the quaternion's parts are sums of the matrix's entries. Those with the largest part are
 * the most exact. */
static void find_quaternion(const double r[9], double quaternion[4]) {
    const double products[4][4] = {
        {1 + r[0] + r[4] + r[8], r[7] - r[5], r[2] - r[6], r[3] - r[1]},
        {r[7] - r[5], 1 + r[0] - r[4] - r[8], r[1] + r[3], r[2] + r[6]},
        {r[2] - r[6], r[1] + r[3], 1 - r[0] + r[4] - r[8], r[5] + r[7]},
        {r[3] - r[1], r[2] + r[6], r[5] + r[7], 1 - r[0] - r[4] + r[8]},
    };
    int largest = 0;
    for (int i = 1; i < 4; i++)
        largest = products[i][i] > products[largest][largest] ? i : largest;
    for (int i = 0; i < 4; i++)
        quaternion[i] = products[largest][i] / (2 * sqrt(products[largest][largest]));
}

/* With S for the shift to COLMAP's pixels, F becomes S^-T F S^-1, and H becomes S H S^-1. */
lp_colmap_geometry lp_colmap_geometry_of(const latchpipe_geometry *geometry) {
    lp_colmap_geometry result = {configuration_of(geometry), .has_pose = geometry->has_pose};
    double *f = memcpy(result.fundamental, geometry->fundamental, sizeof result.fundamental);
    double *h = memcpy(result.homography, geometry->homography, sizeof result.homography);
    for (int row = 0; row < 9; row += 3) {
        f[row + 2] -= PIXEL_CENTRE * (f[row] + f[row + 1]);
        h[row + 2] -= PIXEL_CENTRE * (h[row] + h[row + 1]);
    }
    for (int column = 0; column < 3; column++) {
        f[6 + column] -= PIXEL_CENTRE * (f[column] + f[3 + column]);
        h[column] += PIXEL_CENTRE * h[6 + column];
        h[3 + column] += PIXEL_CENTRE * h[6 + column];
    }
    memcpy(result.essential, geometry->essential, sizeof result.essential);
    memcpy(result.translation, geometry->translation, sizeof result.translation);
    find_quaternion(geometry->rotation, result.quaternion);
    return result;
}
