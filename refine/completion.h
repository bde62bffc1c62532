/* Finds in one view the tracks that its paired views have and it lacks.
 *
 * A track is predicted from its neighbours in a paired view that are already placed in this one, and is then
 * aligned there. Each that is accepted predicts others in the next round, so the matches spread outward. The
 * caller aligns, so that a round can go to a GPU whole. */
#ifndef LATCHPIPE_REFINE_COMPLETION_H
#define LATCHPIPE_REFINE_COMPLETION_H

#include "refine/view.h"

typedef struct lp_completion lp_completion;

/* Reads the views' observations at keypoints, and their neighbours. `lengths` has the tracks' numbers of
 * keypoints. Returns NULL if memory is short; otherwise free() is due. */
lp_completion *lp_completion_open(const lp_view *view, const int32_t *lengths, double max_error);

/* The most alignments that one round can have, and the most observations that all can add. */
int lp_completion_capacity(const lp_completion *completion);

/* Writes the next round's tracks and first guesses, and returns how many there are. 0 is the end. */
int lp_completion_propose(lp_completion *completion, int32_t *tracks, lp_alignment *alignments);

/* Takes that round's results. Writes the observations that are accepted, and returns how many. */
int lp_completion_judge(lp_completion *completion, const lp_alignment *alignments, lp_observation *accepted);

/* Whether an alignment that began at `guess` has found its point, within `reach` samples of there. */
bool lp_is_aligned(const lp_view *view, const lp_warp *guess, const lp_alignment *result,
                   float min_correlation, float reach);

#endif
