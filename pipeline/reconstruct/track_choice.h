/* Chooses what the mapper is given: few, long, well-spread tracks, and the pair to start from. */
#ifndef LATCHPIPE_PIPELINE_RECONSTRUCT_TRACK_CHOICE_H
#define LATCHPIPE_PIPELINE_RECONSTRUCT_TRACK_CHOICE_H

#include "io/model/match_graph.h"

typedef struct lp_track_choice {
    bool *kept;                      /* for each of the graph's keypoints; to be freed, even on failure */
    const lp_graph_pair *first_pair; /* NULL if the camera only turns */
    int connected; /* the images of the largest group that matches join, which has that pair */
} lp_track_choice;

/* `density` is how many tracks each cell of a grid over each image should have. */
latchpipe_status lp_choose_tracks(const lp_match_graph *graph, int density, lp_track_choice *choice,
                                  latchpipe_error *error);

/* Marks those of the choice's keypoints that are in the first pair, or in a few images that have its cameras
 * and the most matches with it. The result is to be freed, or NULL if memory is short. */
bool *lp_choose_seed(const lp_match_graph *graph, const lp_track_choice *choice);

#endif
