/* The match file: what its blocks hold, how it is written, and the calls that only the library makes.
 *
 * The head block is an lp_match_head, then the fingerprints of any files after the second. A record is an
 * lp_pair_fields and its latchpipe_match rows. In a collection the two file numbers follow. In a verified
 * file the geometry comes next, and last the two cameras, if either is known. */
#ifndef LATCHPIPE_IO_FORMAT_MATCH_FILE_H
#define LATCHPIPE_IO_FORMAT_MATCH_FILE_H

#include "io/format/blocks.h"

#include <latchpipe/match.h>

enum { LP_SUM_MATCHES };

enum {
    LP_MATCHES_VERIFIED = 1,
    LP_MATCHES_COLLECTION = 2, /* two or more files, with pairs both within and between them */
    /* The flags from this bit on hold the largest error that verification was given, or 0. */
    LP_MAX_ERROR_SHIFT = 8,
    LP_MAX_ERROR_STEPS = 256, /* in a pixel */
};

typedef struct lp_match_head {
    uint64_t fingerprints[2]; /* of the feature files. The second is 0 if one was matched with itself */
    int32_t ratio;            /* in thousandths */
    int32_t mutual;
    int32_t max_distance;
    int32_t flags;
} lp_match_head;

static inline double lp_max_error_of(const lp_match_head *head) {
    return (double)(head->flags >> LP_MAX_ERROR_SHIFT) / LP_MAX_ERROR_STEPS;
}

typedef struct lp_pair_fields {
    int64_t first_frame, second_frame;
    int64_t count;
} lp_pair_fields;

typedef struct lp_match_writer {
    lp_block_writer blocks;
    lp_match_head head; /* the owner sets all but its fingerprints */
} lp_match_writer;

/* lp_block_writer_close is due whether or not this succeeds. */
latchpipe_status lp_match_writer_open(lp_match_writer *writer, const latchpipe_destination *destination,
                                      const latchpipe_file *const *files, int file_count,
                                      latchpipe_error *error);

/* A verified file leaves out a pair of the kind LATCHPIPE_PAIR_NONE. */
latchpipe_status lp_match_writer_add(lp_match_writer *writer, const latchpipe_pair *pair,
                                     latchpipe_error *error);

struct latchpipe_matches {
    lp_block_reader blocks;
    const lp_match_head *head;
    latchpipe_matches_info info;
};

latchpipe_status lp_matches_open_memory(lp_bytes bytes, latchpipe_matches **matches, latchpipe_error *error);

/* Replaces `pair` with the first that is not before it, by its files and frames. Returns LATCHPIPE_END if
 * there is none. */
latchpipe_status lp_matches_seek(const latchpipe_matches *matches, latchpipe_pair *pair,
                                 latchpipe_error *error);

/* The same within the first file, or between the two of a file that is no collection. */
latchpipe_status lp_matches_find(const latchpipe_matches *matches, int64_t first_frame, int64_t second_frame,
                                 latchpipe_pair *pair, latchpipe_error *error);

/* Fails unless every match of `pair` names keypoints that frames with these counts have. */
latchpipe_status lp_matches_check_rows(const latchpipe_matches *matches, const latchpipe_pair *pair,
                                       int first_count, int second_count, latchpipe_error *error);

#endif
