/* Reading and writing feature files. docs/formats.md gives their layout.
 *
 * A reader maps the file, so any frame is reached in constant time and nothing is copied. Any number of
 * threads may read from one latchpipe_file at once.
 *
 * If another program overwrites an open file or cuts it short, every later call on it fails, and frames that
 * were read earlier hold the new bytes or zeros. For that, opening a file installs a handler for SIGBUS,
 * which passes on every signal that does not come from such a file. */
#ifndef LATCHPIPE_FILE_H
#define LATCHPIPE_FILE_H

#include "extractor.h"

/* One frame's record. */
typedef struct latchpipe_frame {
    int64_t index;      /* its number in the source, from 0; rises through a file, perhaps with gaps */
    int64_t timestamp;  /* in units of the file's time base */
    double time;        /* the same in seconds. Readers fill it; writers ignore it */
    const char *name;   /* a still image's file name; NULL for a frame of video */
    bool damaged;       /* the decoder concealed errors in it, or could not read it at all */
    int width, height;  /* of the upright frame; 0 if it could not be read */
    float pixel_aspect; /* an upright pixel's width over its height. Writers take 0 for 1 */
    float focal_length; /* in pixels, from the source's metadata; 0 if unknown */
    float sharpness;    /* comparable between neighbouring frames; larger is sharper */
    int count;
    const latchpipe_keypoint *keypoints;
    const uint8_t *descriptors; /* `count` rows of `bits / 8` bytes */
    uint64_t fingerprint;       /* of a still's file, by which exports know it again; 0 if there is none */
    const uint8_t *colours;     /* `count` rows of red, green and blue; NULL if the record has none */
    const int64_t *track_ids;   /* for each keypoint, as in tracker.h; NULL if the record has none */
    uint64_t reserved[1];
} latchpipe_frame;

typedef struct latchpipe_property {
    const char *name, *value;
} latchpipe_property;

/* What holds for every frame of a file. */
typedef struct latchpipe_header {
    int bits;
    uint64_t arrangement;                           /* the hash from latchpipe_check_settings */
    int time_base_numerator, time_base_denominator; /* seconds in one unit of a timestamp */
    int property_count;
    const latchpipe_property *properties; /* the source's name and the options, as text */
    uint64_t reserved[4];
} latchpipe_header;

typedef struct latchpipe_totals {
    int64_t frames, keypoints, damaged_frames;
    bool lost_frames; /* some of the source could not be read, as when it is cut short */
    uint64_t reserved[4];
} latchpipe_totals;

typedef struct latchpipe_file_info {
    const char *path;
    int version;
    latchpipe_header header;
    latchpipe_totals totals;
    bool complete;       /* if not, the file holds the frames before the first that is not whole */
    const char *problem; /* why not: "cut short" or "damaged". NULL for a complete file */
} latchpipe_file_info;

typedef struct latchpipe_file latchpipe_file;

/* Opens a feature file. "-" is standard input, which is read to its end first. */
LATCHPIPE_API latchpipe_status latchpipe_file_open(const char *path, latchpipe_file **file,
                                                   latchpipe_error *error);

/* This, and every pointer in a frame, lasts until the file is closed. */
LATCHPIPE_API const latchpipe_file_info *latchpipe_file_get_info(const latchpipe_file *file);

/* The value of a property, or NULL if the header has none of that name. */
LATCHPIPE_API const char *latchpipe_header_property(const latchpipe_header *header, const char *name);

/* Reads the record at `position`, from 0 to `totals.frames - 1`, and checks its checksum. */
LATCHPIPE_API latchpipe_status latchpipe_file_read(const latchpipe_file *file, int64_t position,
                                                   latchpipe_frame *frame, latchpipe_error *error);

/* Finds the position of the frame whose `index` is given. */
LATCHPIPE_API latchpipe_status latchpipe_file_find(const latchpipe_file *file, int64_t index,
                                                   int64_t *position, latchpipe_error *error);

/* Succeeds only if the file is complete and every byte of it is sound. */
LATCHPIPE_API latchpipe_status latchpipe_file_verify(const latchpipe_file *file, latchpipe_error *error);

/* Fails if the file has changed since it was opened. Call it after using frames that were read long before.
 */
LATCHPIPE_API latchpipe_status latchpipe_file_check_unchanged(const latchpipe_file *file,
                                                              latchpipe_error *error);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_file_close(latchpipe_file *file);

/* Where a result goes. It is written to `path` + ".partial" and takes its name only when whole. An existing
 * file is replaced only if latchpipe wrote it as the same kind of result, or if `force` is set; an input
 * never is. "-" is standard output. Pipes and devices are written directly. */
typedef struct latchpipe_destination {
    const char *path;
    bool force;
    uint64_t reserved[2];
} latchpipe_destination;

typedef struct latchpipe_writer latchpipe_writer;

LATCHPIPE_API latchpipe_status latchpipe_writer_open(const latchpipe_destination *destination,
                                                     const latchpipe_header *header,
                                                     latchpipe_writer **writer, latchpipe_error *error);

/* Appends a frame, whose index must be larger than the one before. All keypoints have colours, or none; and
 * so with track ids. */
LATCHPIPE_API latchpipe_status latchpipe_writer_add(latchpipe_writer *writer, const latchpipe_frame *frame,
                                                    latchpipe_error *error);

/* Sets `totals.lost_frames` in the file, as a copy of one that has the mark should. */
LATCHPIPE_API latchpipe_status latchpipe_writer_mark_lost_frames(latchpipe_writer *writer,
                                                                 latchpipe_error *error);

/* Completes the file and gives it its name. */
LATCHPIPE_API latchpipe_status latchpipe_writer_finish(latchpipe_writer *writer, latchpipe_error *error);

/* Frees the writer. If it was not finished, the partial file stays, unless it has no frames. */
LATCHPIPE_API void latchpipe_writer_close(latchpipe_writer *writer);

#endif
