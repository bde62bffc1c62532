/* The match file: what its blocks hold, how it is written, and the calls that only the library makes.
 *
 * The head block is an lp_match_head. A record is an lp_pair_fields, then its latchpipe_match rows. */
#ifndef LATCHPIPE_IO_FORMAT_MATCH_FILE_H
#define LATCHPIPE_IO_FORMAT_MATCH_FILE_H

#include "io/format/blocks.h"

#include <latchpipe/match.h>

enum { LP_SUM_MATCHES };

typedef struct lp_match_head {
    uint64_t fingerprints[2]; /* of the feature files. The second is 0 if one was matched with itself */
    int32_t ratio;            /* in thousandths */
    int32_t mutual;
    int32_t max_distance;
    int32_t reserved;
} lp_match_head;

typedef struct lp_pair_fields {
    int64_t first_frame, second_frame;
    int64_t count;
} lp_pair_fields;

/* Fills in the head's fingerprints. lp_block_writer_close is due whether or not this succeeds. */
latchpipe_status lp_match_writer_open(lp_block_writer *writer, const latchpipe_match_job *job,
                                      lp_match_head head, latchpipe_error *error);
latchpipe_status lp_match_writer_add(lp_block_writer *writer, const latchpipe_pair *pair,
                                     latchpipe_error *error);

struct latchpipe_matches {
    lp_block_reader blocks;
    const lp_match_head *head;
    latchpipe_matches_info info;
};

latchpipe_status lp_matches_open_memory(lp_bytes bytes, latchpipe_matches **matches, latchpipe_error *error);

/* Reads the first pair that is not before the one given. Returns LATCHPIPE_END if there is none. */
latchpipe_status lp_matches_find(const latchpipe_matches *matches, int64_t first_frame, int64_t second_frame,
                                 latchpipe_pair *pair, latchpipe_error *error);

/* Fails unless every match of `pair` names keypoints that frames with these counts have. */
latchpipe_status lp_matches_check_rows(const latchpipe_matches *matches, const latchpipe_pair *pair,
                                       int first_count, int second_count, latchpipe_error *error);

#endif
