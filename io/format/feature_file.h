/* The feature file: what its blocks hold, and the calls on it that only the library makes.
 *
 * The head block is an lp_feature_head, then each property's name and value as C strings. io/format/columns.h
 * has the records. */
#ifndef LATCHPIPE_IO_FORMAT_FEATURE_FILE_H
#define LATCHPIPE_IO_FORMAT_FEATURE_FILE_H

#include "io/format/columns.h"

enum { LP_SUM_KEYPOINTS, LP_SUM_DAMAGED_FRAMES };

typedef struct lp_feature_head {
    uint64_t arrangement;
    int32_t bits;
    int32_t time_base_numerator, time_base_denominator;
    int32_t property_count;
} lp_feature_head;

extern const lp_file_kind lp_feature_kind;

/* The rules that writers and readers both hold a file to. */
bool lp_header_is_valid(const latchpipe_header *header);

struct latchpipe_file {
    lp_block_reader blocks;
    latchpipe_file_info info;
    latchpipe_property *properties;
};

latchpipe_status lp_file_open_memory(lp_bytes bytes, latchpipe_file **file, latchpipe_error *error);

/* Opens what an earlier run may have left. If there is no file, or it has no whole header and so holds no
 * features, this succeeds and gives NULL. A fault of the machine is a failure. */
latchpipe_status lp_file_open_earlier(const char *path, latchpipe_file **file, latchpipe_error *error);

/* A property as a number, or `absent` if the header has none of that name. */
int64_t lp_header_number(const latchpipe_header *header, const char *name, int64_t absent);

/* Like latchpipe_file_read, and also gives the record's note, which is empty if it has none. */
latchpipe_status lp_file_read_noted(const latchpipe_file *file, int64_t position, latchpipe_frame *frame,
                                    lp_bytes *note, latchpipe_error *error);

/* Like latchpipe_file_read, without its system call that looks for a change of the file. End a loop of these
 * with lp_block_reader_confirm. */
latchpipe_status lp_file_read_unconfirmed(const latchpipe_file *file, int64_t position,
                                          latchpipe_frame *frame, latchpipe_error *error);

/* Reads the frame that has this index. */
latchpipe_status lp_file_read_index(const latchpipe_file *file, int64_t index, latchpipe_frame *frame,
                                    latchpipe_error *error);

typedef struct lp_writer_options {
    const char *suffix; /* of the partial file */
    uint64_t stamp;     /* stands for the state of the inputs; 0 for a file that is never resumed */
    bool resume;        /* keep the partial file's frames, or say why they belong to another job */
    /* The job's stills by their indices, to be compared with the frames that are kept. */
    lp_path_list images;
} lp_writer_options;

struct latchpipe_writer {
    lp_block_writer blocks;
    int bits;
    int64_t next_index;
    bool has_keypoints, has_colours, has_tracks; /* in the frames added so far */
    bool keep_partial;
    bool finished; /* or failed to */
};

latchpipe_status lp_writer_open(const latchpipe_destination *destination, const latchpipe_header *header,
                                const lp_writer_options *options, latchpipe_writer **writer,
                                latchpipe_error *error);

/* Opens the frames that `writer` has put in its partial file, as lp_block_reader_open_written does. Of the
 * file's info, only the header is filled. It must be closed whether or not this succeeds. */
latchpipe_status lp_file_open_written(const latchpipe_writer *writer, latchpipe_file **file,
                                      latchpipe_error *error);

/* Like latchpipe_writer_add, and stores the caller's own bytes with the frame. */
latchpipe_status lp_writer_add_noted(latchpipe_writer *writer, const latchpipe_frame *frame, lp_bytes note,
                                     latchpipe_error *error);

#endif
