/* Two cameras that look at random points, with all the answers known. */
#ifndef LATCHPIPE_TESTS_GEOMETRY_TWO_VIEWS_H
#define LATCHPIPE_TESTS_GEOMETRY_TWO_VIEWS_H

#include "geometry/matrix.h"
#include "tests/support/support.h"

enum { WIDTH = 1280, HEIGHT = 960 };

typedef struct two_views {
    latchpipe_camera cameras[2];
    lp_matrix rotation;
    lp_vector translation; /* points are 4 to 12 away */
    double noise;          /* the largest error of a coordinate, in pixels */
    uint64_t seed;
} two_views;

double uniform(uint64_t *seed, double low, double high);

/* Ordinary pinhole cameras, a turn of up to 15 degrees, and a step of `baseline` in any direction. */
two_views random_views(uint64_t seed, double baseline);

/* Returns whether both cameras see a point, which is in the first one's frame. If so, it gives the noisy
 * pixels. */
bool see_point(two_views *views, lp_vector point, latchpipe_point_pair *match);

/* A point that both cameras see. All that are `on_plane` lie on one slanted wall. */
latchpipe_point_pair random_match(two_views *views, bool on_plane);

latchpipe_point_pair random_mismatch(two_views *views);

#endif
