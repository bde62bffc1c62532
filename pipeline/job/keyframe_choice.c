#include "pipeline/job/keyframe_choice.h"

#include <latchpipe/job.h>
#include <libavutil/common.h>
#include <math.h>

enum { LEAST_AUTOMATIC = 24 /* cheap to map, and enough for a short path */ };
static const double TIME_AS_SHARE_OF_PATH = 0.02;
static const double STIFFNESS = 2; /* half a step from its place, a frame must be half as sharp again */

/* The path, with no gap between two candidates counted as longer than `longest`. */
static double capped_length(const lp_candidate *candidates, int count, double longest) {
    double length = 0;
    for (int i = 1; i < count; i++)
        length += fmin(candidates[i].position - candidates[i - 1].position, longest);
    return length;
}

/* Motion that the camera later reverses does not count as path. */
static void drop_reversals(lp_candidate *candidates, int count) {
    for (int i = count - 2; i >= 0; i--)
        candidates[i].position = fmin(candidates[i].position, candidates[i + 1].position);
}

/* Time counts a little, so that no two candidates are in the same place. */
static void add_time(lp_candidate *candidates, int count) {
    const lp_candidate last = candidates[count - 1];
    double path_per_frame = TIME_AS_SHARE_OF_PATH * last.position / (double)last.ordinal;
    for (int i = 0; i < count; i++) {
        double time = (double)candidates[i].ordinal;
        candidates[i].position =
            last.position < LP_LEAST_PATH ? time : candidates[i].position + path_per_frame * time;
    }
}

/* A cut or a leap has no room for keyframes, so it is shortened to one step. That shortens the step too. */
static void shorten_leaps(lp_candidate *candidates, int count, int wanted) {
    const int rounds = 8;
    double step = INFINITY, before = candidates[0].position;
    for (int i = 0; i < rounds; i++)
        step = capped_length(candidates, count, step) / wanted;
    for (int i = 1; i < count; i++) {
        double gap = candidates[i].position - before;
        before = candidates[i].position;
        candidates[i].position = candidates[i - 1].position + fmin(gap, step);
    }
}

/* The best from `first` to `last` within half a step of `target`, or else the nearest. */
static int best_near(const lp_candidate *candidates, int first, int last, double target, double step) {
    int best = first;
    double best_score = -INFINITY, offset = 0;
    for (int i = first; i <= last && offset <= 0.5; i++) {
        offset = (candidates[i].position - target) / step;
        double score =
            fabs(offset) <= 0.5 ? candidates[i].merit / (1 + STIFFNESS * offset * offset) : -fabs(offset);
        if (score > best_score)
            best = i, best_score = score;
    }
    return best;
}

int lp_choose_keyframes(lp_candidate *candidates, int count, int wanted, int *chosen) {
    drop_reversals(candidates, count);
    if (wanted == LATCHPIPE_KEYFRAMES_AUTO) {
        double steps = capped_length(candidates, count, LP_AUTOMATIC_STEP) / LP_AUTOMATIC_STEP;
        wanted = FFMAX(LEAST_AUTOMATIC, (int)lround(steps) + 1);
    }
    wanted = FFMIN(wanted, count);
    add_time(candidates, count);
    shorten_leaps(candidates, count, wanted);
    /* Each aims a step beyond the one before. The first and the last are half a step from the ends. */
    double end = candidates[count - 1].position;
    for (int i = 0; i < wanted; i++) {
        double from = candidates[i ? chosen[i - 1] : 0].position, ahead = i ? 1 : 0.5;
        double step = (end - from) / (wanted - i - 0.5 + ahead);
        chosen[i] =
            best_near(candidates, i ? chosen[i - 1] + 1 : 0, count - (wanted - i), from + ahead * step, step);
    }
    return wanted;
}
