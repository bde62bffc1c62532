/* The matching kernels, as the host sees them. */
#ifndef LATCHPIPE_KERNELS_MATCHING_HAMMING_CUH
#define LATCHPIPE_KERNELS_MATCHING_HAMMING_CUH

#include "kernels/runtime/device.cuh"
#include "match/rules.h"

/* A set on the device has a whole number of tiles of rows, and after them a key for each row. */
enum { LP_MATCH_TILE = 32 };

struct lp_device_set {
    uint32_t *rows;
    uint32_t *keys;
    latchpipe_keypoint *keypoints; /* after the keys, for verification only */
    int count;
};

struct lp_device_task {
    lp_device_set sets[2];
    int first_slot; /* where its part of each array of matches begins */
    int index;      /* its place in each array of counts */
};

struct lp_match_buffers {
    latchpipe_match *nearest;    /* results of a search */
    latchpipe_match *candidates; /* those that wait for the mutual test */
    int *candidate_counts;
    latchpipe_match *matches; /* these two are host memory */
    int *match_counts;
};

static inline int lp_padded_rows(int count) {
    return (count + LP_MATCH_TILE - 1) / LP_MATCH_TILE * LP_MATCH_TILE;
}

/* Completes a set whose rows have been copied: clears its padding and computes its keys. */
cudaError_t lp_launch_match_keys(lp_device_set set, int bits, cudaStream_t stream);

/* Fills `buffers.nearest`: for each row of the first sets or, if `returning`, for the rows that candidates
 * chose. `tasks` is device memory, and `most_rows` the size of the largest first set. */
cudaError_t lp_launch_search(const lp_device_task *tasks, int count, int most_rows, int bits,
                             lp_match_buffers buffers, bool returning, cudaStream_t stream);

/* Searches, and applies the rules. */
cudaError_t lp_launch_matching(const lp_device_task *tasks, int count, int most_rows, int bits,
                               lp_match_rules rules, lp_match_buffers buffers, cudaStream_t stream);

#endif
