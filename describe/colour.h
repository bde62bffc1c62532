/* The colour at a keypoint: each channel of the stored picture is filtered bilinearly there, on the grid of
 * sixteenths of its own pixels. The weighted sums are whole numbers, so every device gives the same. */
#ifndef LATCHPIPE_DESCRIBE_COLOUR_H
#define LATCHPIPE_DESCRIBE_COLOUR_H

#include "common/colour.h"
#include "detect/sample.h"

/* In sixteenths of a pixel, from the centre of the first. */
typedef struct lp_subpixel {
    int x, y;
} lp_subpixel;

/* A keypoint outside the picture takes the nearest place in it. */
LP_SHARED lp_subpixel lp_stored_place(const lp_colour_planes *planes, latchpipe_keypoint keypoint) {
    lp_turn turn = lp_turn_of(planes->orientation);
    int right = (planes->channels[0].width - 1) * LP_SUBPIXELS;
    int bottom = (planes->channels[0].height - 1) * LP_SUBPIXELS;
    int x = lp_round(lp_clampf((turn.transpose ? keypoint.y : keypoint.x) * LP_SUBPIXELS, 0, (float)right));
    int y = lp_round(lp_clampf((turn.transpose ? keypoint.x : keypoint.y) * LP_SUBPIXELS, 0, (float)bottom));
    lp_subpixel place = {turn.mirror_x ? right - x : x, turn.mirror_y ? bottom - y : y};
    return place;
}

LP_SHARED lp_subpixel lp_place_in_channel(const lp_channel *channel, lp_subpixel place) {
    int x = place.x - channel->site_x * LP_SUBPIXELS / 2, y = place.y - channel->site_y * LP_SUBPIXELS / 2;
    lp_subpixel own = {lp_max(x + (1 << channel->shift_x) / 2, 0) >> channel->shift_x,
                       lp_max(y + (1 << channel->shift_y) / 2, 0) >> channel->shift_y};
    return own;
}

/* 256 times the sample at a place in the channel. */
LP_SHARED uint32_t lp_weighted_sum(const lp_channel *channel, bool wide, lp_subpixel place) {
    int a = place.x & (LP_SUBPIXELS - 1), b = place.y & (LP_SUBPIXELS - 1);
    uint32_t sum = 0;
    for (int down = 0; down < 2; down++) {
        for (int right = 0; right < 2; right++) {
            ptrdiff_t column = lp_min((place.x >> LP_SUBPIXEL_BITS) + right, channel->width - 1);
            ptrdiff_t row = lp_min((place.y >> LP_SUBPIXEL_BITS) + down, channel->height - 1);
            const uint8_t *pixel = channel->pixels + row * channel->stride + column * channel->step;
            sum += (uint32_t)((right ? a : LP_SUBPIXELS - a) * (down ? b : LP_SUBPIXELS - b)) *
                   lp_sample_at(pixel + channel->offset, 0, wide);
        }
    }
    return sum;
}

#endif
