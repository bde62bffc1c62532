#include "match/path_length.h"

#include <math.h>
#include <string.h>

enum { GRID_SIDE = 8, CELLS = GRID_SIDE * GRID_SIDE, PER_CELL = LP_LANDMARKS / CELLS, LEAST_MATCHES = 10 };
static const lp_match_rules RULES = {.ratio = 750, .max_distance = LP_LANDMARK_BITS / 4};
static const double SHIFT_WEIGHT = 0.1;  /* a pan needs frames to cover it, but gives no depth */
static const double ANCHOR_STEP = 0.006; /* short, since the nearest points are matched the least far */
static const double FADED = 0.6;         /* the share of an anchor's matches below which it is replaced */
static const double LEAST_GUESSED_STEP = 0.001;
static const float JITTER = 0.001F; /* of a keypoint that stays in place */

static float diagonal_of(const latchpipe_frame *frame) {
    return sqrtf((float)(frame->width * frame->width + frame->height * frame->height));
}

static int grid_line(float lines) {
    return lp_min(lp_max((int)lines, 0), GRID_SIDE - 1);
}

/* Each cell of a grid gives as many, so that crisp lettering counts for no more than its area. */
static void pick_landmarks(const latchpipe_frame *frame, int bits, lp_landmarks *picked) {
    struct {
        float response;
        int row;
    } best[CELLS][PER_CELL] = {0}; /* strongest first */
    float across = GRID_SIDE / (float)frame->width, down = GRID_SIDE / (float)frame->height;
    for (int row = 0; row < frame->count; row++) {
        const latchpipe_keypoint *keypoint = &frame->keypoints[row];
        int cell = grid_line(keypoint->y * down) * GRID_SIDE + grid_line(keypoint->x * across);
        int rank = PER_CELL - 1;
        if (keypoint->response <= best[cell][rank].response)
            continue;
        for (; rank > 0 && keypoint->response > best[cell][rank - 1].response; rank--)
            best[cell][rank] = best[cell][rank - 1];
        best[cell][rank].response = keypoint->response;
        best[cell][rank].row = row;
    }
    float diagonal = diagonal_of(frame);
    for (int cell = 0; cell < CELLS; cell++)
        for (int rank = 0; rank < PER_CELL && best[cell][rank].response > 0; rank++) {
            size_t row = (size_t)best[cell][rank].row;
            picked->x[picked->count] = (frame->keypoints[row].x - (float)frame->width / 2) / diagonal;
            picked->y[picked->count] = (frame->keypoints[row].y - (float)frame->height / 2) / diagonal;
            memcpy(picked->descriptors[picked->count++], frame->descriptors + row * bits / 8,
                   sizeof *picked->descriptors);
        }
}

/* The value that `quarters` quarters of all lie below. Counting has no branches, and so beats sorting here.
 */
static float quantile(const float *values, int count, int quarters) {
    float low = -INFINITY, high = INFINITY;
    for (int i = 0; i < count; i++) {
        if (values[i] <= low || values[i] >= high)
            continue;
        int below = 0;
        for (int j = 0; j < count; j++)
            below += values[j] < values[i];
        *(below <= count * quarters / 4 ? &low : &high) = values[i];
    }
    return low;
}

/* Where matched landmarks are, and how far they have moved. */
typedef struct motions {
    int count;
    int in_middle; /* of the picture: half as wide and half as high */
    float x[LP_LANDMARKS], y[LP_LANDMARKS], dx[LP_LANDMARKS], dy[LP_LANDMARKS];
} motions;

typedef struct comparison {
    lp_pair_matcher matcher;
    float middle_x, middle_y; /* how far the middle reaches from the centre */
} comparison;

static bool is_in_middle(const comparison *self, float x, float y) {
    return fabsf(x) < self->middle_x && fabsf(y) < self->middle_y;
}

static void find_motions(const comparison *self, const lp_landmarks *from, const lp_landmarks *to,
                         motions *fixed, motions *moving) {
    latchpipe_match matches[LP_LANDMARKS];
    int count =
        lp_match_pair(&self->matcher, (lp_descriptor_set){(const uint8_t *)from->descriptors, from->count},
                      (lp_descriptor_set){(const uint8_t *)to->descriptors, to->count}, matches);
    fixed->count = fixed->in_middle = moving->count = moving->in_middle = 0;
    for (const latchpipe_match *match = matches; match < matches + count; match++) {
        float x = from->x[match->first], dx = to->x[match->second] - x;
        float y = from->y[match->first], dy = to->y[match->second] - y;
        motions *kind = dx * dx + dy * dy < JITTER * JITTER ? fixed : moving;
        int i = kind->count++;
        kind->x[i] = x, kind->y[i] = y, kind->dx[i] = dx, kind->dy[i] = dy;
        kind->in_middle += is_in_middle(self, x, y);
    }
}

/* People aim a camera, so it stands still if the middle of the picture does. Where the middle is bare, the
 * whole picture decides. */
static bool stands_still(const comparison *self, const lp_landmarks *from, const motions *fixed,
                         const motions *moving) {
    int in_middle = 0;
    for (int i = 0; i < from->count; i++)
        in_middle += is_in_middle(self, from->x[i], from->y[i]);
    if (in_middle < LEAST_MATCHES)
        return fixed->count > 2 * moving->count && 4 * fixed->count > from->count;
    return fixed->in_middle > 2 * moving->in_middle && 5 * fixed->in_middle > in_middle &&
           fixed->count > moving->count;
}

/* Mostly parallax: movement beside the picture's common shift and roll. It takes the upper quartile, because
 * little moves when the camera circles its subject, or has a distant background. */
static double length_of_step(motions *moved, double shift_weight) {
    float *x = moved->x, *y = moved->y, *dx = moved->dx, *dy = moved->dy, values[LP_LANDMARKS];
    int count = moved->count;
    float shift_x = quantile(dx, count, 2), shift_y = quantile(dy, count, 2);
    float centre_x = quantile(x, count, 2), centre_y = quantile(y, count, 2);
    for (int i = 0; i < count; i++) {
        x[i] -= centre_x, y[i] -= centre_y, dx[i] -= shift_x, dy[i] -= shift_y;
        values[i] = (x[i] * dy[i] - y[i] * dx[i]) / (x[i] * x[i] + y[i] * y[i] + JITTER * JITTER);
    }
    float roll = quantile(values, count, 2);
    for (int i = 0; i < count; i++) {
        float across = dx[i] + roll * y[i], down = dy[i] - roll * x[i];
        values[i] = across * across + down * down;
    }
    return sqrtf(quantile(values, count, 3)) + shift_weight * sqrtf(shift_x * shift_x + shift_y * shift_y);
}

/* Puts `to` as far beyond `from` as their matches show, and returns their number, or 0 if it is too small. */
static int place(const comparison *self, const lp_landmarks *from, lp_landmarks *to) {
    motions fixed, moving;
    if (from->count == 0)
        return 0;
    find_motions(self, from, to, &fixed, &moving);
    to->position = from->position;
    if (fixed.count >= LEAST_MATCHES && stands_still(self, from, &fixed, &moving))
        return fixed.in_middle + moving.count;
    if (moving.count < LEAST_MATCHES)
        return 0;
    /* Before a background that fills half of the picture and stands still, a shift is parallax too. */
    double background = (double)fixed.count / (fixed.count + moving.count);
    to->position += length_of_step(&moving, fmin(fmax(4 * background - 1, SHIFT_WEIGHT), 1));
    return fixed.in_middle + moving.count;
}

/* Takes a measured position. Measuring costs about as long as a GPU needs for a frame's features, so once
 * that adds up, only every second or third frame of a slow camera is measured. */
static void move_to(lp_odometer *odometer, double position, bool placed) {
    const int64_t short_video = 1000;
    const int most_skips = 2;
    const double longest_step = 2 * ANCHOR_STEP;
    double before = odometer->position - odometer->skipped * odometer->pace;
    odometer->pace = (position - before) / (odometer->skipped + 1);
    odometer->position = position;
    odometer->skips = odometer->skipped = 0;
    while (placed && odometer->frames > short_video && odometer->skips < most_skips &&
           fabs(odometer->pace) * (odometer->skips + 2) < longest_step)
        odometer->skips++;
}

void lp_odometer_advance(lp_odometer *odometer, const latchpipe_frame *frame, int bits,
                         lp_search_function *search, void *workspace) {
    odometer->frames++;
    if (frame->count == 0)
        return;
    if (odometer->skipped < odometer->skips) {
        odometer->skipped++;
        odometer->position += odometer->pace;
        return;
    }
    float diagonal = diagonal_of(frame);
    const comparison self = {{search, RULES, LP_LANDMARK_BITS, workspace, NULL},
                             (float)frame->width / (4 * diagonal),
                             (float)frame->height / (4 * diagonal)};
    lp_landmarks now = {0}, *anchor = &odometer->anchor;
    pick_landmarks(frame, bits, &now);
    int matches = place(&self, anchor, &now);
    bool placed = matches || place(&self, &odometer->last, &now);
    if (!placed) {
        /* Through blur or a cut, the camera is taken to go on at its usual pace. */
        now.position =
            odometer->position + fmax(odometer->position / (double)odometer->frames, LEAST_GUESSED_STEP);
        odometer->guesses++;
    }
    anchor->most_matches = lp_max(matches, anchor->most_matches);
    /* What moves most is lost first, so a fading anchor would understate the way. */
    bool is_spent =
        !matches || matches < anchor->most_matches * FADED || now.position - anchor->position > ANCHOR_STEP;
    odometer->last = now;
    if (placed && is_spent) {
        *anchor = now;
        odometer->last.count = 0;
    }
    move_to(odometer, now.position, placed);
}
