#include "io/image/overlay.h"

#include "common/errors.h"

#include <libavutil/common.h>
#include <stdlib.h>
#include <string.h>

enum { DIMMED_PERCENT = 60, MAX_LINES = 60, RING_SIDES = 20, PIXELS_PER_PEN_WIDTH = 1400 };
static const float RING_SHARE_OF_SIZE = 0.125F, DOT_WIDTHS = 3;

static const uint8_t PALETTE[][3] = {{70, 255, 110},  {255, 235, 60}, {60, 225, 255},
                                     {255, 110, 240}, {255, 150, 50}, {255, 255, 255}};

typedef struct point {
    float x, y;
} point;

typedef struct pen {
    const lp_rgb *picture;
    const uint8_t *colour;
    float width;
} pen;

static pen pen_for(const lp_rgb *picture, uint32_t colour) {
    float width = (float)FFMAX(picture->width, picture->height) / PIXELS_PER_PEN_WIDTH;
    return (pen){picture, PALETTE[colour % FF_ARRAY_ELEMS(PALETTE)], fmaxf(1, width)};
}

static float distance_to_segment(point at, point a, point b) {
    point along = {b.x - a.x, b.y - a.y};
    float share = ((at.x - a.x) * along.x + (at.y - a.y) * along.y) / (along.x * along.x + along.y * along.y);
    share = fminf(fmaxf(share, 0), 1); /* also for the 0 / 0 of a segment that is a point */
    return hypotf(a.x + share * along.x - at.x, a.y + share * along.y - at.y);
}

/* The nearest pixel, for any value, even one that is not a number. */
static int pixel_at(float position, int size) {
    return (int)fminf(fmaxf(position, 0), (float)size - 1);
}

static void draw_short_line(pen with, point a, point b) {
    const lp_rgb *picture = with.picture;
    float reach = with.width / 2 + 1;
    int left = pixel_at(fminf(a.x, b.x) - reach, picture->width);
    int right = pixel_at(fmaxf(a.x, b.x) + reach, picture->width);
    int bottom = pixel_at(fmaxf(a.y, b.y) + reach, picture->height);
    for (int y = pixel_at(fminf(a.y, b.y) - reach, picture->height); y <= bottom; y++)
        for (int x = left; x <= right; x++) {
            float cover = (with.width + 1) / 2 - distance_to_segment((point){(float)x, (float)y}, a, b);
            uint8_t *pixel = picture->pixels + y * picture->stride + 3 * x;
            for (int i = 0; i < 3 && cover > 0; i++)
                pixel[i] =
                    (uint8_t)lrintf((float)pixel[i] + fminf(cover, 1) * (float)(with.colour[i] - pixel[i]));
        }
}

/* In pieces, so that the work follows the line's length and not the area of its box. */
static void draw_line(pen with, point a, point b) {
    enum { PIECE_HEIGHT = 16 };
    int pieces = 1 + pixel_at(fabsf(b.y - a.y), with.picture->height) / PIECE_HEIGHT;
    point step = {(b.x - a.x) / (float)pieces, (b.y - a.y) / (float)pieces};
    for (int i = 0; i < pieces; i++, a = (point){a.x + step.x, a.y + step.y})
        draw_short_line(with, a, (point){a.x + step.x, a.y + step.y});
}

/* Marks stand out on any picture once it is darker. */
static void dim(const lp_rgb *picture) {
    for (uint8_t *value = picture->pixels; value < picture->pixels + picture->stride * picture->height;
         value++)
        *value = (uint8_t)(*value * DIMMED_PERCENT / 100);
}

static point on_ring(const latchpipe_keypoint *keypoint, int side) {
    float radius = keypoint->size * RING_SHARE_OF_SIZE / 2;
    float radians = (keypoint->angle / 360 + (float)side / RING_SIDES) * 2 * (float)M_PI;
    return (point){keypoint->x + radius * cosf(radians), keypoint->y + radius * sinf(radians)};
}

void lp_overlay_keypoints(const lp_rgb *picture, const latchpipe_frame *frame) {
    dim(picture);
    for (int i = 0; i < frame->count; i++) {
        const latchpipe_keypoint *keypoint = &frame->keypoints[i];
        pen with = pen_for(picture, (uint32_t)keypoint->octave);
        draw_line(with, (point){keypoint->x, keypoint->y}, on_ring(keypoint, 0));
        for (int side = 0; side < RING_SIDES; side++)
            draw_line(with, on_ring(keypoint, side), on_ring(keypoint, side + 1));
    }
}

/* A track, and how far back its line has got. */
typedef struct trail {
    int64_t id;
    point end;
} trail;

static int by_id(const void *first, const void *second) {
    return FFDIFFSIGN(((const trail *)first)->id, ((const trail *)second)->id);
}

static trail trail_at(const latchpipe_frame *frame, int row) {
    return (trail){frame->track_ids[row], {frame->keypoints[row].x, frame->keypoints[row].y}};
}

latchpipe_status lp_overlay_trails(const lp_rgb *picture, const latchpipe_frame *frames, int count,
                                   latchpipe_error *error) {
    trail *trails = calloc((size_t)frames->count + 1, sizeof *trails);
    if (!trails)
        return lp_out_of_memory(error);
    dim(picture);
    for (int row = 0; row < frames->count; row++) {
        trails[row] = trail_at(frames, row);
        pen with = pen_for(picture, (uint32_t)trails[row].id);
        with.width *= DOT_WIDTHS;
        draw_short_line(with, trails[row].end, trails[row].end);
    }
    qsort(trails, (size_t)frames->count, sizeof *trails, by_id);
    for (const latchpipe_frame *frame = frames + 1; frame < frames + count; frame++)
        for (int row = 0; row < frame->count; row++) {
            trail earlier = trail_at(frame, row);
            trail *known = bsearch(&earlier, trails, (size_t)frames->count, sizeof *trails, by_id);
            if (!known)
                continue;
            draw_line(pen_for(picture, (uint32_t)known->id), known->end, earlier.end);
            *known = earlier;
        }
    free(trails);
    return LATCHPIPE_OK;
}

latchpipe_status lp_overlay_matches(const lp_rgb pictures[2], const latchpipe_frame frames[2],
                                    const latchpipe_pair *pair, lp_rgb *result, latchpipe_error *error) {
    int offset = pictures[0].width;
    latchpipe_status status =
        lp_rgb_make(result, offset + pictures[1].width, FFMAX(pictures[0].height, pictures[1].height), error);
    if (status)
        return status;
    for (int side = 0; side < 2; side++)
        for (int y = 0; y < pictures[side].height; y++)
            memcpy(result->pixels + y * result->stride + 3 * side * offset,
                   pictures[side].pixels + y * pictures[side].stride, 3 * (size_t)pictures[side].width);
    dim(result);
    for (int i = 0; i < pair->count; i++) {
        const latchpipe_keypoint *first = &frames[0].keypoints[pair->matches[i].first];
        const latchpipe_keypoint *second = &frames[1].keypoints[pair->matches[i].second];
        const point ends[] = {{first->x, first->y}, {second->x + (float)offset, second->y}};
        int stride = 1 + pair->count / MAX_LINES;
        pen with = pen_for(result, (uint32_t)(i / stride));
        if (i % stride == 0)
            draw_line(with, ends[0], ends[1]);
        with.width *= DOT_WIDTHS;
        for (int side = 0; side < 2; side++)
            draw_short_line(with, ends[side], ends[side]);
    }
    return LATCHPIPE_OK;
}
