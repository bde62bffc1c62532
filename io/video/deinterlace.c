/* The two fields of a frame were taken at different times. Where something has moved between them, the bottom
 * field's rows are replaced by the mean of their neighbours. Elsewhere they stay, so a still scene keeps its
 * full resolution, and so does the progressive video that many cameras store as interlaced. */
#include "io/video/deinterlace.h"

#include "io/picture.h"

#include <libavutil/imgutils.h>
#include <libavutil/pixdesc.h>

enum {
    BLOCK_SIDE = 64,
    COMB_WEIGHT = 4, /* progressive video passes this in about one block in fifty, and a pan in nearly all */
};

typedef struct block {
    uint8_t *pixels; /* the first row is of the top field */
    ptrdiff_t stride;
    int width, height;
} block;

/* Compares how far the bottom field lies outside its neighbours with how much those differ. */
static inline bool is_combed(block area, bool wide) {
    int outside = 0, between = 0;
    for (ptrdiff_t y = 1; y + 1 < area.height; y += 2) {
        const uint8_t *row = area.pixels + y * area.stride;
        for (int x = 0; x < area.width; x++) {
            int above = lp_sample_at(row - area.stride, x, wide),
                below = lp_sample_at(row + area.stride, x, wide);
            int own = lp_sample_at(row, x, wide);
            between += abs(above - below);
            outside += abs(own - above) + abs(own - below) - abs(above - below);
        }
    }
    return COMB_WEIGHT * outside > 2 * between; /* `outside` has each distance twice */
}

static inline void interpolate(block area, bool wide, int low_bits) {
    for (ptrdiff_t y = 1; y < area.height; y += 2) {
        uint8_t *row = area.pixels + y * area.stride;
        const uint8_t *above = row - area.stride, *below = y + 1 < area.height ? row + area.stride : above;
        for (int x = 0; x < area.width; x++) {
            int sum = (lp_sample_at(above, x, wide) + lp_sample_at(below, x, wide)) >> low_bits;
            if (wide)
                ((uint16_t *)row)[x] = (uint16_t)((sum + 1) >> 1 << low_bits);
            else
                row[x] = (uint8_t)((sum + 1) >> 1);
        }
    }
}

static inline void filter_plane(block plane, bool wide, int low_bits) {
    for (int y = 0; y < plane.height; y += BLOCK_SIDE) {
        for (int x = 0; x < plane.width; x += BLOCK_SIDE) {
            block area = {plane.pixels + y * plane.stride + (x << wide), plane.stride,
                          FFMIN(BLOCK_SIDE, plane.width - x), FFMIN(BLOCK_SIDE + 1, plane.height - y)};
            if (is_combed(area, wide))
                interpolate(area, wide, low_bits);
        }
    }
}

bool lp_deinterlace(AVFrame *frame, int low_bits) {
    const AVPixFmtDescriptor *layout = av_pix_fmt_desc_get(frame->format);
    if (!lp_has_plain_samples(layout))
        return true;
    if (av_frame_make_writable(frame) < 0)
        return false;
    bool wide = layout->comp[0].depth > 8;
    for (int i = 0; i < av_pix_fmt_count_planes(frame->format); i++) {
        bool is_chroma = i == 1 || i == 2;
        block plane = {frame->data[i], frame->linesize[i],
                       av_image_get_linesize(frame->format, frame->width, i) >> wide,
                       AV_CEIL_RSHIFT(frame->height, is_chroma ? layout->log2_chroma_h : 0)};
        if (wide)
            filter_plane(plane, true, low_bits);
        else
            filter_plane(plane, false, 0);
    }
    return true;
}
