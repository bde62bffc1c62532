#include "io/export/scaling.h"

#include <math.h>

lp_scaling lp_scaling_of(const latchpipe_frame *frame, int max_size) {
    double side = fmax(frame->width, frame->height);
    double factor = max_size > 0 && side > max_size ? max_size / side : 1;
    lp_size size = {(int)fmax(round(frame->width * factor), 1), (int)fmax(round(frame->height * factor), 1)};
    return (lp_scaling){size,
                        factor,
                        {(size.width - 1 - factor * (frame->width - 1)) / 2,
                         (size.height - 1 - factor * (frame->height - 1)) / 2}};
}

latchpipe_keypoint lp_scale_keypoint(latchpipe_keypoint keypoint, lp_scaling scaling) {
    keypoint.x = (float)(scaling.factor * keypoint.x + scaling.shift[0]);
    keypoint.y = (float)(scaling.factor * keypoint.y + scaling.shift[1]);
    keypoint.size = (float)(scaling.factor * keypoint.size);
    return keypoint;
}

/* Makes a row or a column of a matrix take scaled points, as it took the unscaled ones. */
static void take_scaled(double *entries, int stride, lp_scaling scaling) {
    for (int axis = 0; axis < 2; axis++) {
        entries[axis * stride] /= scaling.factor;
        entries[2 * stride] -= entries[axis * stride] * scaling.shift[axis];
    }
}

latchpipe_geometry lp_scale_geometry(latchpipe_geometry geometry, lp_scaling first, lp_scaling second) {
    double *h = geometry.homography;
    for (int row = 0; row < 9; row += 3) {
        take_scaled(geometry.fundamental + row, 1, first);
        take_scaled(h + row, 1, first);
    }
    for (int column = 0; column < 3; column++) {
        take_scaled(geometry.fundamental + column, 3, second);
        for (int axis = 0; axis < 2; axis++)
            h[3 * axis + column] = second.factor * h[3 * axis + column] + second.shift[axis] * h[6 + column];
    }
    return geometry;
}
