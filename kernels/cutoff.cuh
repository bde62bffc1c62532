/* How one block hands out a number of places by grade: first the shortlist's, then the budget's. */
#ifndef LATCHPIPE_KERNELS_CUTOFF_CUH
#define LATCHPIPE_KERNELS_CUTOFF_CUH

#include "detect/shape.h"

#include <cub/block/block_scan.cuh>

template <int threads> using lp_scan = cub::BlockScan<int, threads, cub::BLOCK_SCAN_WARP_SCANS>;

typedef struct lp_cutoff {
    int grade;     /* at which the places run out; LP_REJECTED if they do not */
    int remainder; /* the places that the better grades leave for it */
} lp_cutoff;

/* Hands out `places` by the tallied grades, and clears those. */
template <int threads> static __device__ __forceinline__ lp_cutoff lp_find_cutoff(int *grades, int places) {
    static_assert(LP_GRADES % threads == 0, "each thread takes as many grades");
    enum { EACH = LP_GRADES / threads };
    __shared__ typename lp_scan<threads>::TempStorage scratch;
    __shared__ lp_cutoff found;
    if (threadIdx.x == 0)
        found = {LP_REJECTED, 0};
    int tally[EACH], better[EACH], top = LP_GRADES - 1 - threadIdx.x * EACH;
    for (int i = 0; i < EACH; i++)
        tally[i] = grades[top - i];
    lp_scan<threads>(scratch).ExclusiveSum(tally, better);
    __syncthreads();
    for (int i = 0; i < EACH; i++) {
        grades[top - i] = 0;
        if (better[i] < places && better[i] + tally[i] >= places)
            found = {top - i, places - better[i]};
    }
    __syncthreads();
    return found;
}

#endif
