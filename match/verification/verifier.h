/* What the steps of verification share: the pair, its present matches, and the memory that they work in. */
#ifndef LATCHPIPE_MATCH_VERIFICATION_VERIFIER_H
#define LATCHPIPE_MATCH_VERIFICATION_VERIFIER_H

#include "geometry/two_view.h"
#include "match/claims.h"
#include "match/motion_field.h"
#include "match/verify.h"

/* The cells in which fixed_points.h counts keypoints. */
enum { LP_FIXED_CELLS_ACROSS = 5, LP_FIXED_CELLS = LP_FIXED_CELLS_ACROSS * LP_FIXED_CELLS_ACROSS };

/* Each thread of the team has its own copy; the arrays are shared. */
typedef struct lp_verifier {
    const lp_verify_task *task;
    float pixels; /* the error that is allowed in the second frame. Other distances are multiples of it */

    latchpipe_match *matches, *next_matches; /* in the order of `first` */
    int count;
    latchpipe_match *seeds; /* the candidates that have support */
    int seed_count;
    int *keep; /* a step sets 1 for each match that stays, and 0 for the others */

    lp_motion *motions; /* one for each match */
    lp_motion_field field;
    lp_two_view fit;

    float fixed_shift; /* see fixed_points.h */
    bool *fixed_rows;  /* of the first frame */
    int *cell_counts;

    lp_ray *rays[2]; /* of each frame's keypoints */
    lp_point_grid second_grid;
    int *claims; /* for each keypoint of the second frame, the best match that wants it */
} lp_verifier;

LP_SHARED lp_verifier lp_verifier_take(lp_arena *arena, int first_count, int second_count) {
    lp_verifier verifier;
    memset(&verifier, 0, sizeof verifier);
    verifier.matches = LP_TAKE(arena, latchpipe_match, first_count);
    verifier.next_matches = LP_TAKE(arena, latchpipe_match, first_count);
    verifier.seeds = LP_TAKE(arena, latchpipe_match, first_count);
    verifier.keep = LP_TAKE(arena, int, first_count);
    verifier.motions = LP_TAKE(arena, lp_motion, first_count);
    verifier.field = lp_motion_field_take(arena, first_count);
    verifier.fit = lp_two_view_take(arena, first_count);
    verifier.fixed_rows = LP_TAKE(arena, bool, first_count);
    verifier.cell_counts = LP_TAKE(arena, int, 2 * LP_FIXED_CELLS);
    verifier.rays[0] = LP_TAKE(arena, lp_ray, first_count);
    verifier.rays[1] = LP_TAKE(arena, lp_ray, second_count);
    verifier.second_grid = lp_grid_take(arena, second_count);
    verifier.claims = LP_TAKE(arena, int, second_count);
    return verifier;
}

/* Drops the matches whose `keep` is 0. */
LP_TEAM void lp_drop_matches(lp_verifier *verifier) {
    latchpipe_match *from = verifier->matches, *to = verifier->next_matches;
    verifier->count = lp_copy_kept(from, verifier->count, verifier->keep, to);
    verifier->matches = to;
    verifier->next_matches = from;
}

/* Takes `next_matches`, which has one for each keypoint of the first frame, as the matches. Where several
 * want one keypoint of the second the nearest wins, and those of more than `limit` bits are dropped. */
LP_TEAM void lp_take_proposals(lp_verifier *verifier, int limit) {
    const lp_verify_frame *frames = verifier->task->frames;
    lp_settle_claims(verifier->next_matches, frames[0].count, limit, verifier->claims, frames[1].count,
                     verifier->keep);
    verifier->count =
        lp_copy_kept(verifier->next_matches, frames[0].count, verifier->keep, verifier->matches);
}

LP_SHARED lp_motion lp_motion_between(const latchpipe_keypoint *from, const latchpipe_keypoint *to) {
    lp_complex direction = lp_direction(lp_clampf((to->angle - from->angle) * (1.0f / 360), -1, 1));
    float zoom = from->size > 0 && to->size > 0 ? to->size / from->size : 1;
    lp_motion motion = {from->x, from->y, to->x, to->y, {zoom * direction.re, zoom * direction.im}};
    return motion;
}

/* Makes `motions` and `field` those of the present matches. */
LP_TEAM void lp_update_field(lp_verifier *verifier) {
    const lp_verify_frame *frames = verifier->task->frames;
    LP_FOR_EACH(i, verifier->count) {
        latchpipe_match match = verifier->matches[i];
        verifier->motions[i] =
            lp_motion_between(&frames[0].keypoints[match.first], &frames[1].keypoints[match.second]);
    }
    lp_motion_field_build(&verifier->field, verifier->motions, verifier->count);
}

#endif
