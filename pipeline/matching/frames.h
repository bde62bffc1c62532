/* The frames of all of a match job's feature files, in one row. A task's numbers are positions in it. */
#ifndef LATCHPIPE_PIPELINE_MATCHING_FRAMES_H
#define LATCHPIPE_PIPELINE_MATCHING_FRAMES_H

#include "io/lists/pair_list.h"
#include "match/retrieval/signature.h"
#include "pipeline/matching/parallel.h"

/* Starting a GPU takes as long as one core takes for this many comparisons of two descriptors. */
#define LP_COMPARISONS_WHILE_CUDA_STARTS 4e8

typedef struct lp_job_frames {
    const latchpipe_match_job *job;
    const latchpipe_file **files;
    lp_frame_labels labels;
    int bits;
    lp_range sides[2]; /* the frames that can be a pair's first, and those that can be its second */

    /* By position. */
    lp_descriptor_set *sets;
    lp_frame_view *views;
    latchpipe_camera *cameras; /* only for verification */
    lp_signature *signatures;  /* only for a job that asks for similar frames */
} lp_job_frames;

/* Checks that the files can be matched with each other, and reads and checks every frame. The descriptors
 * stay where they are mapped. lp_job_frames_close is due whether or not this succeeds. */
latchpipe_status lp_job_frames_open(lp_job_frames *frames, const latchpipe_match_job *job,
                                    latchpipe_error *error);

static inline bool lp_has_window(const latchpipe_match_job *job) {
    return job->pairing == LATCHPIPE_PAIRING_WINDOW || job->pairing == LATCHPIPE_PAIRING_WINDOW_AND_LISTED;
}

static inline bool lp_has_list(const latchpipe_match_job *job) {
    return job->pairing == LATCHPIPE_PAIRING_LISTED || job->pairing == LATCHPIPE_PAIRING_WINDOW_AND_LISTED;
}

/* The number of the file that holds a frame. */
int lp_file_at(const lp_job_frames *frames, int64_t position);

/* The frames of one file that are at most the job's `window` from a position. */
lp_range lp_window_in_file(const lp_job_frames *frames, int file, int64_t middle);

/* The frames that the job's window, or its exhaustive pairing, gives a frame of the first side. Where both
 * sides are the same, they include the earlier ones, and always the frame itself. */
lp_range lp_neighbours_of(const lp_job_frames *frames, int64_t position);

/* Fails if one of the files has changed since it was opened, and otherwise returns `status`. */
latchpipe_status lp_job_frames_confirm(const lp_job_frames *frames, latchpipe_status status,
                                       latchpipe_error *error);

void lp_job_frames_close(lp_job_frames *frames);

#endif
