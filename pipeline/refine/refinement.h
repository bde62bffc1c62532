/* Refines the verified matches of any number of views; docs/refinement.md has the method.
 *
 * A track is aligned by its anchor's patch, so no step needs two pictures at once. Three passes go over the
 * pictures, each in any order: one cuts the patches, one aligns the keypoints, and one completes the tracks.
 */
#ifndef LATCHPIPE_PIPELINE_REFINE_REFINEMENT_H
#define LATCHPIPE_PIPELINE_REFINE_REFINEMENT_H

#include "pipeline/refine/aligner.h"
#include "pipeline/refine/store.h"
#include "refine/view.h"

#include <latchpipe/refine.h>

typedef struct lp_refinement lp_refinement;

/* A view's result. Its keypoints come first, and those that are in no match are as they were. */
typedef struct lp_refined_view {
    int count;
    latchpipe_keypoint *points;
    int32_t *tracks; /* of each point; LP_NO_TRACK for one that is in none */
} lp_refined_view;

/* Aligners that no thread is using. It starts as zeros, and may serve one refinement after another. */
typedef struct lp_aligner_pool {
    lp_aligner **idle;
    int count, capacity;
} lp_aligner_pool;

void lp_aligner_pool_free(lp_aligner_pool *pool);

struct lp_refinement {
    /* The caller sets these, and leaves the rest at zero. */
    latchpipe_refine_settings settings;
    int threads; /* 0 for all that the process may use */
    lp_view *views;
    int view_count;
    lp_view_pair *pairs; /* each gets its refined matches, by rising first row, and their geometry */
    int64_t pair_count;
    lp_aligner_pool *aligners;
    void *user;
    /* Calls lp_refinement_add_picture for each view that is in a pair. It runs on the calling thread, once
     * or, if the pictures are too large to be kept, in each pass. */
    latchpipe_status (*read_pictures)(void *user, lp_refinement *refinement, latchpipe_error *error);
    void (*on_progress)(void *user, int64_t done, int64_t steps); /* may be NULL; one call at a time */
    bool (*should_stop)(void *user);                              /* may be NULL; on the calling thread */

    lp_refined_view *results; /* of each view */

    lp_store store;
    struct lp_refine_workers *workers;
    lp_view_pair **ranked;       /* the pairs, those with the most matches first */
    struct lp_track_node *nodes; /* of each keypoint */
    int32_t *lengths;            /* of each track */
    const lp_patch **patches;    /* of each track */
    struct lp_merger *mergers;
    struct lp_row_votes **votes; /* of each view */
    int32_t **row_maps;          /* of each view: what the step in hand maps its rows to */
    struct lp_pair_result *refitted;
};

/* lp_refinement_free is due whether or not this succeeds. The results last until then. */
latchpipe_status lp_refine(lp_refinement *refinement, latchpipe_error *error);

/* Any threads may call this at once. `image` is as for lp_patch_picture_fill, and of the view's size. */
latchpipe_status lp_refinement_add_picture(lp_refinement *refinement, int view, const latchpipe_image *image,
                                           latchpipe_error *error);

void lp_refinement_free(lp_refinement *refinement);

latchpipe_status lp_check_refine_settings(const latchpipe_refine_settings *settings, latchpipe_error *error);

#endif
