/* A hash table from tracks to the rows that they have in one view. */
#ifndef LATCHPIPE_REFINE_TRACK_INDEX_H
#define LATCHPIPE_REFINE_TRACK_INDEX_H

#include "refine/view.h"

#include <stdlib.h>

typedef struct lp_track_entry {
    int32_t track, row;
} lp_track_entry;

typedef struct lp_track_index {
    lp_track_entry *entries; /* the owner frees them */
    int bits;
} lp_track_index;

static inline int lp_track_index_bits(int capacity) {
    int bits = 1;
    while (1 << bits <= 2 * capacity)
        bits++;
    return bits;
}

/* Makes an empty index for up to `capacity` tracks. Its `entries` are NULL if memory is short. */
static inline lp_track_index lp_track_index_make(int capacity) {
    int bits = lp_track_index_bits(capacity);
    lp_track_index index = {malloc(sizeof *index.entries << bits), bits};
    if (index.entries)
        memset(index.entries, -1, sizeof *index.entries << bits); /* LP_NO_TRACK and LP_NO_ROW */
    return index;
}

/* The track's entry; or, if it has none, the empty one that is to take it. */
static inline lp_track_entry *lp_track_entry_of(lp_track_index index, int32_t track) {
    const uint32_t golden_ratio = 0x9E3779B9;
    uint32_t place = (uint32_t)track * golden_ratio >> (32 - index.bits);
    while (index.entries[place].track != track && index.entries[place].track != LP_NO_TRACK)
        place = (place + 1) & ((1U << index.bits) - 1);
    return &index.entries[place];
}

#endif
