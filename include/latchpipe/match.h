/* Matching descriptors by Hamming distance, and the files that hold matches.
 *
 * The search is exact, and ties go to the lower row, so every device gives the same matches. */
#ifndef LATCHPIPE_MATCH_H
#define LATCHPIPE_MATCH_H

#include "geometry.h"
#include "job.h"

enum { LATCHPIPE_NO_DISTANCE = 65535 };

typedef struct latchpipe_match {
    uint32_t first, second; /* a row of the first set, and the nearest row of the second */
    uint16_t distance;      /* in bits */
    uint16_t next_distance; /* to the next nearest row of the second set, or LATCHPIPE_NO_DISTANCE */
} latchpipe_match;

typedef struct latchpipe_match_settings {
    /* These decide the matches. */
    double ratio;     /* keep a match if distance < ratio * next_distance, to 3 decimals. 1 keeps all */
    bool mutual;      /* keep it only if `first` is also the nearest row to `second` */
    int max_distance; /* keep it only up to this many bits */

    /* These decide only where and how fast. */
    latchpipe_device device;
    int device_index;
    size_t device_memory; /* about how many bytes of descriptors a GPU may hold; the rest take turns */

    /* Verified matches go by this and by `max_distance`, and not by `ratio` and `mutual`. */
    double max_error; /* from the pair's model, in pixels; 0 for one that suits the frames' size */
    uint64_t reserved[3];
} latchpipe_match_settings;

LATCHPIPE_API void latchpipe_default_match_settings(latchpipe_match_settings *settings);

/* Two sets of descriptors in, matches out. One thread at a time may use a matcher. */
typedef struct latchpipe_matcher latchpipe_matcher;

LATCHPIPE_API latchpipe_status latchpipe_matcher_open(const latchpipe_match_settings *settings, int bits,
                                                      latchpipe_matcher **matcher, latchpipe_error *error);

/* The sets are rows of `bits / 8` bytes in host memory. The matches are in the order of `first`, and last
 * until the next call. */
LATCHPIPE_API latchpipe_status latchpipe_matcher_match(latchpipe_matcher *matcher, const uint8_t *first,
                                                       int first_count, const uint8_t *second,
                                                       int second_count, const latchpipe_match **matches,
                                                       int *count, latchpipe_error *error);

/* The matches of two frames. A match file's records are sorted by the first frame's file and index, then by
 * the second's. Within one file or one collection, the first frame is the earlier in that order. */
typedef struct latchpipe_pair {
    int64_t first_frame, second_frame; /* indices */
    int count;
    const latchpipe_match *matches;
    const latchpipe_geometry *geometry; /* NULL unless the matches are verified */
    int first_file, second_file;        /* from 0, in the order in which the job had the feature files */
    const latchpipe_camera *cameras;    /* in a match file, the two that `geometry` goes by; or NULL */
    uint64_t reserved[1];
} latchpipe_pair;

/* Finds the matches of two frames that agree with their neighbours and with one geometry. A pair of the kind
 * LATCHPIPE_PAIR_NONE has none. Of the frames it reads the index, the size, the keypoints and the
 * descriptors. `cameras` is NULL, or the two frames' cameras. The pair's arrays last until the next call. */
LATCHPIPE_API latchpipe_status latchpipe_matcher_verify(latchpipe_matcher *matcher,
                                                        const latchpipe_frame *first,
                                                        const latchpipe_frame *second,
                                                        const latchpipe_camera *cameras, latchpipe_pair *pair,
                                                        latchpipe_error *error);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_matcher_close(latchpipe_matcher *matcher);

/* Intrinsics as users give them: in COLMAP's models and convention, and in pixels of the upright frame. */
typedef struct latchpipe_camera_options {
    double focal_length; /* 0 for each frame's own */
    const char *model;   /* such as "OPENCV_FISHEYE"; NULL for COLMAP's usual one */
    const char *params;  /* all of that model's, separated by commas; NULL if unknown */
    uint64_t reserved[3];
} latchpipe_camera_options;

typedef enum latchpipe_pairing {
    LATCHPIPE_PAIRING_WINDOW,            /* frames that are at most `window` positions apart */
    LATCHPIPE_PAIRING_EXHAUSTIVE,        /* every pair */
    LATCHPIPE_PAIRING_LISTED,            /* the pairs in `pairs_path` */
    LATCHPIPE_PAIRING_WINDOW_AND_LISTED, /* both */
    LATCHPIPE_PAIRING_NONE,              /* only those that `similar` and `pairs` add */
} latchpipe_pairing;

/* Two frames, by their indices. The files' numbers may stay 0, except in a collection. */
typedef struct latchpipe_frame_pair {
    int64_t first_frame, second_frame;
    int64_t first_file, second_file;
} latchpipe_frame_pair;

enum { LATCHPIPE_MAX_SIMILAR = 1000 };

/* Matches frames of feature files into a match file: those of one file with each other, those of one with
 * those of a second, or those of a collection with each other. */
typedef struct latchpipe_match_job {
    const latchpipe_file *file;
    const latchpipe_file *other; /* NULL to match `file` with itself */
    latchpipe_destination destination;
    latchpipe_pairing pairing;
    int window;
    const char *pairs_path;            /* text with two frame numbers, or two image names, on each line */
    latchpipe_match_settings settings; /* start these from their defaults */
    int threads;                       /* 0 for all that the process may use */

    /* Both may be NULL. They run on the calling thread or the job's, one call at a time. */
    void *user;
    void (*on_progress)(void *user, int64_t pairs_done, int64_t pairs);
    bool (*should_stop)(void *user);

    /* A collection, in place of `file` and `other`. A window goes along each file, and other pairs go across.
     */
    const latchpipe_file *const *files;
    int file_count;

    /* These add to `pairing`. Each pair is matched once, however often it is asked for. */
    int similar; /* how many similar frames each gets, outside its window; from `other`, if there is one */
    const latchpipe_frame_pair *pairs;
    int pair_count;

    /* As latchpipe_matcher_verify does. The file then holds only the pairs for which a geometry is found. */
    bool verify;
    const latchpipe_camera *cameras; /* one for every frame, file after file; or NULL to go by the options */
    const latchpipe_camera_options *camera_options; /* NULL for each frame's own focal length, if any */
    uint64_t reserved[2];
} latchpipe_match_job;

typedef struct latchpipe_match_summary {
    int64_t pairs, matches; /* how many pairs were compared, and the matches that were kept */
    char device[320];
    latchpipe_error note; /* why an automatic choice did without a GPU that failed; otherwise empty */
    int64_t verified_pairs;
    uint64_t reserved[3];
} latchpipe_match_summary;

/* `summary` may be NULL. */
LATCHPIPE_API latchpipe_status latchpipe_match_files(const latchpipe_match_job *job,
                                                     latchpipe_match_summary *summary,
                                                     latchpipe_error *error);

/* Finds the pairs that the job's `similar` adds, and matches nothing. They come by their first frame, the
 * most similar first. `pairs` has room for `similar` for each frame that can be a pair's first. */
LATCHPIPE_API latchpipe_status latchpipe_find_similar(const latchpipe_match_job *job,
                                                      latchpipe_frame_pair *pairs, int64_t *count,
                                                      latchpipe_error *error);

typedef struct latchpipe_matches_info {
    const char *path;
    int version;
    bool two_files; /* each pair has one frame of the first file, and one of the second */
    bool verified;  /* each pair has a geometry. Those of the kind LATCHPIPE_PAIR_NONE are left out */
    double ratio;
    bool mutual;
    int max_distance;
    int64_t pairs, matches;
    bool complete;
    int file_count;      /* how many feature files the matches were made from */
    const char *problem; /* as in latchpipe_file_info */
} latchpipe_matches_info;

/* A match file, mapped for reading. The calls behave as those on a latchpipe_file do. */
typedef struct latchpipe_matches latchpipe_matches;

/* Whether `path` is a file that begins as a match file does. */
LATCHPIPE_API bool latchpipe_is_match_file(const char *path);

LATCHPIPE_API latchpipe_status latchpipe_matches_open(const char *path, latchpipe_matches **matches,
                                                      latchpipe_error *error);
LATCHPIPE_API const latchpipe_matches_info *latchpipe_matches_get_info(const latchpipe_matches *matches);
LATCHPIPE_API latchpipe_status latchpipe_matches_read(const latchpipe_matches *matches, int64_t position,
                                                      latchpipe_pair *pair, latchpipe_error *error);
LATCHPIPE_API latchpipe_status latchpipe_matches_verify(const latchpipe_matches *matches,
                                                        latchpipe_error *error);
LATCHPIPE_API latchpipe_status latchpipe_matches_check_unchanged(const latchpipe_matches *matches,
                                                                 latchpipe_error *error);

/* Succeeds only if the matches were made from these very features. `other` is NULL for one file. */
LATCHPIPE_API latchpipe_status latchpipe_matches_check_source(const latchpipe_matches *matches,
                                                              const latchpipe_file *file,
                                                              const latchpipe_file *other,
                                                              latchpipe_error *error);

/* The same for any number of files, in the order in which they were matched. A collection needs this. */
LATCHPIPE_API latchpipe_status latchpipe_matches_check_sources(const latchpipe_matches *matches,
                                                               const latchpipe_file *const *files, int count,
                                                               latchpipe_error *error);

LATCHPIPE_API void latchpipe_matches_close(latchpipe_matches *matches);

#endif
