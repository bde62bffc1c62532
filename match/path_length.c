#include "match/path_length.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    LEAST_MATCHES = 12,
    STRENGTH_SHIFT = 19, /* leaves a float's exponent and four bits more */
    STRENGTHS = 1 << (31 - STRENGTH_SHIFT),
};
static const lp_match_rules RULES = {.ratio = 750, .mutual = true, .max_distance = LP_LANDMARK_BITS / 4};
static const double SHIFT_WEIGHT = 0.1; /* a pan needs frames to cover it, but gives no depth */
static const double ANCHOR_STEP = 0.015;
static const double FADED = 0.6;
static const double LEAST_GUESSED_STEP = 0.001;

static int strength_of(const latchpipe_keypoint *keypoint) {
    uint32_t pattern = 0;
    memcpy(&pattern, &keypoint->response, sizeof pattern);
    return (int)(pattern >> STRENGTH_SHIFT) % STRENGTHS;
}

static void pick_landmarks(const latchpipe_frame *frame, int bits, lp_landmarks *picked) {
    int histogram[STRENGTHS] = {0};
    for (int i = 0; i < frame->count; i++)
        histogram[strength_of(&frame->keypoints[i])]++;
    int weakest = STRENGTHS - 1;
    int room = LP_LANDMARKS; /* for those of the weakest strength that is taken */
    for (; weakest > 0 && histogram[weakest] < room; weakest--)
        room -= histogram[weakest];
    float diagonal = sqrtf((float)(frame->width * frame->width + frame->height * frame->height));
    for (int i = 0; i < frame->count; i++) {
        int strength = strength_of(&frame->keypoints[i]);
        if (strength < weakest || (strength == weakest && room-- <= 0))
            continue;
        picked->x[picked->count] = frame->keypoints[i].x / diagonal;
        picked->y[picked->count] = frame->keypoints[i].y / diagonal;
        memcpy(picked->descriptors[picked->count++], frame->descriptors + (size_t)i * bits / 8,
               sizeof *picked->descriptors);
    }
}

static int compare_floats(const void *a, const void *b) {
    return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

static float quantile(const float *values, int count, int quarters) {
    float sorted[LP_LANDMARKS];
    memcpy(sorted, values, count * sizeof *values);
    qsort(sorted, (size_t)count, sizeof *sorted, compare_floats);
    return sorted[count * quarters / 4];
}

/* Puts `to` as far beyond `from` as their matches show, and returns their number, or 0 if it is too small.
 *
 * The way is mostly parallax: movement beside the picture's common shift. It takes the upper quartile,
 * because little moves when the camera circles its subject, or has a distant background. */
static int place(const lp_pair_matcher *matcher, const lp_landmarks *from, lp_landmarks *to) {
    latchpipe_match matches[LP_LANDMARKS];
    float dx[LP_LANDMARKS], dy[LP_LANDMARKS], squares[LP_LANDMARKS];
    int count = lp_match_pair(matcher, (lp_descriptor_set){(const uint8_t *)from->descriptors, from->count},
                              (lp_descriptor_set){(const uint8_t *)to->descriptors, to->count}, matches);
    if (count < LEAST_MATCHES)
        return 0;
    for (int i = 0; i < count; i++) {
        dx[i] = to->x[matches[i].second] - from->x[matches[i].first];
        dy[i] = to->y[matches[i].second] - from->y[matches[i].first];
    }
    float shift_x = quantile(dx, count, 2), shift_y = quantile(dy, count, 2);
    for (int i = 0; i < count; i++)
        squares[i] = (dx[i] - shift_x) * (dx[i] - shift_x) + (dy[i] - shift_y) * (dy[i] - shift_y);
    to->position = from->position + sqrtf(quantile(squares, count, 3)) +
                   SHIFT_WEIGHT * sqrtf(shift_x * shift_x + shift_y * shift_y);
    return count;
}

void lp_odometer_advance(lp_odometer *odometer, const latchpipe_frame *frame, int bits,
                         lp_search_function *search, void *workspace) {
    latchpipe_match returns[LP_LANDMARKS];
    const lp_pair_matcher matcher = {search, RULES, LP_LANDMARK_BITS, workspace, returns};
    lp_landmarks now = {0};
    odometer->frames++;
    if (frame->count == 0)
        return;
    pick_landmarks(frame, bits, &now);
    lp_landmarks *anchor = &odometer->anchor;
    int matches = place(&matcher, anchor, &now);
    if (matches || place(&matcher, &odometer->stray, &now)) {
        anchor->most_matches = matches > anchor->most_matches ? matches : anchor->most_matches;
        /* What moves most is lost first, so a fading anchor would understate the way. */
        if (matches < anchor->most_matches * FADED || !matches ||
            now.position - anchor->position > ANCHOR_STEP)
            *anchor = now;
        odometer->stray.count = 0;
    } else {
        /* Through blur or a cut, the camera is taken to go on at its usual pace. */
        now.position =
            odometer->position + fmax(odometer->position / (double)odometer->frames, LEAST_GUESSED_STEP);
        odometer->stray = now;
    }
    odometer->position = now.position;
}
