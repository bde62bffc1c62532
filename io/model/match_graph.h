/* The images and verified matches of a COLMAP database that latchpipe wrote, in memory. */
#ifndef LATCHPIPE_IO_MODEL_MATCH_GRAPH_H
#define LATCHPIPE_IO_MODEL_MATCH_GRAPH_H

#include <latchpipe/geometry.h>

typedef struct lp_graph_camera {
    int longer_side;
    bool guessed;      /* it is of a perspective model, and its focal length is not known */
    int focal_lengths; /* with which such a model's parameters begin, before the principal point */
    int parameter_count;
    double parameters[16];
} lp_graph_camera;

typedef struct lp_graph_image {
    char *name;
    const lp_graph_camera *camera;
    int64_t first_keypoint; /* in the graph's list */
    int keypoint_count;
} lp_graph_image;

typedef struct lp_graph_pair {
    int images[2]; /* places in the graph's list, which are COLMAP's ids less one */
    latchpipe_pair_kind kind;
    double fundamental[9], homography[9];
    int count;
    uint32_t (*rows)[2]; /* of each match, among the two images' own keypoints */
} lp_graph_pair;

typedef struct lp_match_graph {
    lp_graph_camera *cameras;
    int camera_count;
    lp_graph_image *images;
    int image_count;
    float (*keypoints)[2]; /* image after image */
    int64_t keypoint_count;
    lp_graph_pair *pairs;
    int64_t pair_count;
} lp_match_graph;

/* The place in the graph's list of one of a match's two keypoints. */
static inline int64_t lp_matched_keypoint(const lp_match_graph *graph, const lp_graph_pair *pair, int match,
                                          int side) {
    return graph->images[pair->images[side]].first_keypoint + pair->rows[match][side];
}

/* The graph must be freed even on failure. */
latchpipe_status lp_match_graph_read(const char *path, lp_match_graph *graph, latchpipe_error *error);

/* In a copy of the graph's database, leaves only the matches whose two keypoints are marked in `kept`, and
 * sets the cameras' parameters to the graph's. */
latchpipe_status lp_match_graph_reduce(const lp_match_graph *graph, const bool *kept, const char *copy,
                                       latchpipe_error *error);

void lp_match_graph_free(lp_match_graph *graph);

#endif
