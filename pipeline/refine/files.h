/* Refines a match file, on the pictures that its feature files were made from. */
#ifndef LATCHPIPE_PIPELINE_REFINE_FILES_H
#define LATCHPIPE_PIPELINE_REFINE_FILES_H

#include "pipeline/refine/refinement.h"

typedef struct lp_refined_files {
    /* The caller sets these, and leaves the rest at zero. It has checked that the matches are of the files.
     */
    const latchpipe_file *const *files;
    const char *const *sources; /* NULL, or for each file where the user says that its source is, or NULL */
    int file_count;
    const latchpipe_matches *matches;
    const latchpipe_pair *only; /* one of its pairs, to be refined alone; or NULL for all */
    const latchpipe_refine_settings *settings;
    int threads;
    void *user;
    void (*on_progress)(void *user, int64_t done, int64_t steps); /* these are as in lp_refinement */
    bool (*should_stop)(void *user);

    /* The views are the frames that are in a pair, by file and index. The pairs are in the match file's
     * order. */
    lp_refinement refinement;
    struct lp_frame_key *keys; /* of each view */
    latchpipe_frame *frames;   /* of each view, as its file has it */
    lp_aligner_pool aligners;
} lp_refined_files;

/* lp_refined_files_free is due whether or not this succeeds. */
latchpipe_status lp_refine_files(lp_refined_files *self, latchpipe_error *error);

/* Gives a frame of one of the files its refined and added points, and no descriptors or colours. */
void lp_use_refined_points(const lp_refined_files *self, int file, latchpipe_frame *frame);

/* Gives the pair at a position of the match file, or at 0 the only one, its refined matches and geometry. */
void lp_use_refined_matches(const lp_refined_files *self, int64_t position, latchpipe_pair *pair);

void lp_refined_files_free(lp_refined_files *self);

#endif
