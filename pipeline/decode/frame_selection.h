/* Which frames of the source are wanted. */
#ifndef LATCHPIPE_PIPELINE_DECODE_FRAME_SELECTION_H
#define LATCHPIPE_PIPELINE_DECODE_FRAME_SELECTION_H

#include <stdbool.h>
#include <stdint.h>

/* A frame is wanted if it meets every condition. Ranges leave out their end. */
typedef struct lp_selection {
    int64_t first_index, end_index;
    int every;
    const int64_t *indices; /* rising; if not NULL, it stands in for the three fields above */
    int64_t index_count;
    int64_t start, end; /* timestamps */
    bool as_extracted;  /* see lp_must_decode */
} lp_selection;

static inline lp_selection lp_select_all(void) {
    return (lp_selection){.end_index = INT64_MAX, .every = 1, .start = INT64_MIN, .end = INT64_MAX};
}

/* The least wanted index from `index` on, or INT64_MAX. */
static inline int64_t lp_next_wanted(const lp_selection *selection, int64_t index) {
    if (selection->indices) {
        int64_t low = 0, high = selection->index_count;
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            if (selection->indices[middle] < index)
                low = middle + 1;
            else
                high = middle;
        }
        return low < selection->index_count ? selection->indices[low] : INT64_MAX;
    }
    int64_t from = index > selection->first_index ? index : selection->first_index;
    int64_t skip = (selection->every - from % selection->every) % selection->every;
    return from < selection->end_index - skip ? from + skip : INT64_MAX;
}

/* Whether a frame may not be passed over in a segment that is decoded. What damage does to a frame can depend
 * on which others are decoded. So the ranges have no say, and a resumed job decodes what an unbroken one
 * does; with `as_extracted`, `indices` have none either. */
static inline bool lp_must_decode(const lp_selection *selection, int64_t index) {
    return selection->indices && !selection->as_extracted ? lp_next_wanted(selection, index) == index
                                                          : index % selection->every == 0;
}

/* Whether any frame may be passed over. */
static inline bool lp_selection_is_sparse(const lp_selection *selection) {
    return (selection->indices && !selection->as_extracted) || selection->every > 1;
}

static inline bool lp_time_is_wanted(const lp_selection *selection, int64_t timestamp) {
    return timestamp >= selection->start && timestamp < selection->end;
}

#endif
