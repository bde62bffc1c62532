/* Reads a list of pairs as people write them: on each line two frame numbers or image names, apart by spaces,
 * tabs, a comma or a semicolon, with or without quotes. Empty lines and those that begin with '#' are
 * skipped. Names may hold the separators themselves, as long as the line can be split in only one way. */
#ifndef LATCHPIPE_IO_LISTS_PAIR_LIST_H
#define LATCHPIPE_IO_LISTS_PAIR_LIST_H

#include <latchpipe/common.h>

/* A frame of a feature file, by which the list may name it. */
typedef struct lp_frame_label {
    int64_t index;
    const char *name; /* may be NULL */
} lp_frame_label;

typedef struct lp_frame_labels {
    const lp_frame_label *frames; /* by rising index */
    int64_t count;
} lp_frame_labels;

typedef struct lp_position_pair {
    int64_t positions[2];
} lp_position_pair;

typedef struct lp_pair_list {
    lp_position_pair *pairs; /* sorted, with none twice; to be freed with av_free */
    int count;
} lp_pair_list;

/* `text` is changed in the process, and `path` is for messages. If both sides have the same frames, each
 * pair is put in rising order, and a frame that is paired with itself is left out. */
latchpipe_status lp_pair_list_parse(char *text, const char *path, const lp_frame_labels sides[2],
                                    lp_pair_list *list, latchpipe_error *error);

#endif
