/* Each frame's most similar frames, by their signatures. */
#ifndef LATCHPIPE_PIPELINE_MATCHING_SIMILAR_H
#define LATCHPIPE_PIPELINE_MATCHING_SIMILAR_H

#include "pipeline/matching/frames.h"

enum { LP_NO_FRAME = -1 };

/* Gives a row of `job->similar` positions for each frame of the first side, the most similar first. A row
 * ends in LP_NO_FRAME where too few frames have keypoints and are not its neighbours. The caller frees
 * `*rows` in any case. `note` says so if a GPU failed and the CPU took over. */
latchpipe_status lp_find_similar(const lp_job_frames *frames, int64_t **rows, latchpipe_error *note,
                                 latchpipe_error *error);

#endif
