/* Reads a list of pairs as people write them: on each line two frame numbers or image names, apart by spaces,
 * tabs, a comma or a semicolon, with or without quotes. Empty lines and those that begin with '#' are
 * skipped. Names may hold the separators themselves, as long as the line can be split in only one way.
 * FILE:FRAME names a frame that several feature files have; FILE is a file's path as given, or its last part.
 */
#ifndef LATCHPIPE_IO_LISTS_PAIR_LIST_H
#define LATCHPIPE_IO_LISTS_PAIR_LIST_H

#include <latchpipe/common.h>

/* A frame of a feature file, by which the list may name it. */
typedef struct lp_frame_label {
    int64_t index;
    const char *name; /* may be NULL */
} lp_frame_label;

/* The frames of some feature files in one row. A frame's position counts through all of them. */
typedef struct lp_frame_labels {
    lp_frame_label *frames; /* within each file, by rising index */
    const char **paths;     /* of the files */
    int64_t *starts;        /* the position of each file's first frame, and then the number of frames */
    int file_count;
    bool between; /* there are two files, and a pair has its first frame in one and its second in the other */
} lp_frame_labels;

typedef struct lp_position_pair {
    int64_t positions[2]; /* rising */
} lp_position_pair;

typedef struct lp_pair_list {
    lp_position_pair *pairs; /* to be freed with av_free */
    int count;
} lp_pair_list;

/* The position of the frame of a file that has this index, or -1. */
int64_t lp_find_frame_index(const lp_frame_labels *labels, int file, int64_t index);

/* Takes positions in either order, and leaves out a frame that is paired with itself. */
latchpipe_status lp_pair_list_add(lp_pair_list *list, int64_t first, int64_t second, latchpipe_error *error);

/* Adds the pairs of `text`, which is changed in the process. `path` is for messages. */
latchpipe_status lp_pair_list_parse(char *text, const char *path, const lp_frame_labels *labels,
                                    lp_pair_list *list, latchpipe_error *error);

/* The order of a match file, as qsort takes it. */
int lp_compare_position_pairs(const void *a, const void *b);

/* Sorts the pairs, and keeps one of each. */
void lp_pair_list_sort(lp_pair_list *list);

#endif
