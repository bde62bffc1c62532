/* A pair's geometry in COLMAP's terms. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_GEOMETRY_H
#define LATCHPIPE_IO_EXPORT_COLMAP_GEOMETRY_H

#include <latchpipe/geometry.h>

/* A pair's id is its first image's times this, plus its second's. */
#define LP_PAIR_ID_FACTOR INT64_C(2147483647)

typedef struct lp_colmap_geometry {
    int configuration;
    double fundamental[9],
        homography[9]; /* row by row, for pixels that are measured from the frame's corner */
    bool has_pose;
    double essential[9], quaternion[4], translation[3]; /* the quaternion is w, x, y, z */
} lp_colmap_geometry;

lp_colmap_geometry lp_colmap_geometry_of(const latchpipe_geometry *geometry);
latchpipe_pair_kind lp_kind_of_configuration(int configuration);

#endif
