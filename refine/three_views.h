/* Tests matches against third views. A match with the wrong one of many equal windows fits its pair's
 * geometry, if the windows lie along the epipolar line. But it gives its point another depth than the view's
 * other pairs do. */
#ifndef LATCHPIPE_REFINE_THREE_VIEWS_H
#define LATCHPIPE_REFINE_THREE_VIEWS_H

#include "refine/view.h"

/* What is known of a match. The later ones outweigh the earlier. */
typedef enum lp_verdict { LP_UNTESTED, LP_CONFIRMED, LP_CONTRADICTED } lp_verdict;

/* Tests each of the view's pairs against some of those that come before it in the view's list, and writes
 * their `verdicts` for this view's side. Pairs of the kind LATCHPIPE_PAIR_NONE are passed over. Any views may
 * be tested at once. Returns false if memory is short. */
bool lp_test_third_views(const lp_view *view, double max_error);

static inline lp_verdict lp_verdict_on(const lp_view_pair *pair, int match) {
    return (lp_verdict)lp_max(pair->verdicts[0][match], pair->verdicts[1][match]);
}

#endif
