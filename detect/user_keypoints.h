/* From a keypoint that the caller gives to a peak and a shape: the reverse of lp_keypoint_of.
 *
 * A lattice depends on the octave and the scale only through their product, so `size` alone decides it, and
 * other detectors may mean what they like by `octave`. The stretch is not in a keypoint. It is read from
 * the same probe as in detection, so the detector's own keypoints get their descriptors again. */
#ifndef LATCHPIPE_DETECT_USER_KEYPOINTS_H
#define LATCHPIPE_DETECT_USER_KEYPOINTS_H

#include "detect/shape.h"

enum {
    LP_NO_ANGLE = -1,
    LP_LEAST_SIZE = 16, /* a smaller one, such as the 7 of FAST, is not the size of a region to describe */
    LP_FARTHEST = 8192, /* pixels of level 0 outside the frame; no window reaches back from there */
};

LP_SHARED int lp_user_position(float position, float zoom, int side) {
    double pixels =
        fmin(fmax(((double)position + 0.5) / zoom, -(double)LP_FARTHEST), (double)(side + LP_FARTHEST));
    return (int)floor(pixels * (1 << LP_POSITION_BITS) + 0.5);
}

/* Its octave is 0, and the shape's scale is as large as it needs to be. */
LP_SHARED lp_peak lp_user_peak(const lp_layout *layout, latchpipe_keypoint keypoint) {
    lp_peak peak = {lp_user_position(keypoint.x, lp_zoom_x(layout), layout->level[0].width),
                    lp_user_position(keypoint.y, lp_zoom_y(layout), layout->level[0].height), 0, 0, 0};
    return peak;
}

/* A size is kept within those that the detector could give. Without one the scale is 1, since the probe
 * that reads a blob's scale makes corners match worse. */
LP_SHARED float lp_user_scale(const lp_layout *layout, latchpipe_keypoint keypoint) {
    float scale = keypoint.size >= LP_LEAST_SIZE ? keypoint.size / (LP_DIAMETER * lp_zoom_x(layout)) : 1;
    return lp_clampf(scale, 0.5f, (float)(1 << layout->octaves));
}

/* Takes the shape that was read from the image. The caller's angle replaces the shape's; where the keypoint
 * has no angle or size, it gets the shape's. */
LP_SHARED void lp_complete_user_keypoint(const lp_layout *layout, bool upright, latchpipe_keypoint *keypoint,
                                         lp_shape *shape) {
    if (keypoint->size <= 0)
        keypoint->size = shape->scale * LP_DIAMETER * lp_zoom_x(layout);
    if (upright || keypoint->angle == LP_NO_ANGLE)
        keypoint->angle = shape->turns * 360;
    else
        shape->turns = lp_whole_steps(fmodf(keypoint->angle, 360) / 360);
}

#endif
