/* A place index: frames go in as they come, and a query gives the earlier frames that show the same place,
 * with verified matches. docs/places.md says how, and what it costs.
 *
 * It works on the calling thread, and one thread at a time may use it. Its answers depend on the calls so far
 * alone: every instruction set gives the same, and so does an index that was saved and loaded meanwhile. */
#ifndef LATCHPIPE_PLACES_H
#define LATCHPIPE_PLACES_H

#include "match.h"

enum { LATCHPIPE_MAX_LOOPS = 64, LATCHPIPE_MIN_PLACE_SAMPLE = 4096 };

/* Which descriptors an index takes. Start it from zero. */
typedef struct latchpipe_places_settings {
    int bits;
    uint64_t arrangement; /* the hash from latchpipe_check_settings, or from a file's header */
    /* Typical descriptors, of many different pictures, from which the index learns how to tell places apart.
     * The built-in arrangement needs none; any other needs LATCHPIPE_MIN_PLACE_SAMPLE or more. */
    const uint8_t *sample;
    int sample_count;
    uint64_t reserved[4];
} latchpipe_places_settings;

typedef struct latchpipe_place_query {
    /* How many of the newest frames to leave out; 30 by default. Unless it is 0, a loop also needs a return:
     * a frame is left out if the camera has stood still since, or has kept its place in view. 0 searches all,
     * as for relocalization after tracking was lost. */
    int recent;
    const int64_t *excluded; /* the ids of more frames to leave out, such as those that share map points */
    int excluded_count;
    int max_loops;   /* how many frames are verified, from 1 (the default) to LATCHPIPE_MAX_LOOPS */
    int min_matches; /* of a loop: 20 by default, and at most 256. Verification itself needs 15 */
    uint64_t reserved[4];
} latchpipe_place_query;

/* A frame of the index that shows the query's place. The query is the first view, and this the second. */
typedef struct latchpipe_loop {
    int64_t id;
    double score; /* the share that matched of the query's keypoints that were tried (up to 256): 0 to 1 */
    int count;
    const latchpipe_match *matches; /* rows of the two frames as they were given, in the order of `first` */
    const latchpipe_point_pair *points; /* the keypoints of each match */
    latchpipe_geometry geometry;        /* a pose needs both frames' cameras */
    uint64_t reserved[4];
} latchpipe_loop;

typedef struct latchpipe_places latchpipe_places;

LATCHPIPE_API void latchpipe_default_place_query(latchpipe_place_query *query);

/* Makes an empty index. */
LATCHPIPE_API latchpipe_status latchpipe_places_open(const latchpipe_places_settings *settings,
                                                     latchpipe_places **places, latchpipe_error *error);

/* Reads a saved index into memory. It fails unless the file is whole, and is for the settings' bits and
 * arrangement. It needs no sample. */
LATCHPIPE_API latchpipe_status latchpipe_places_load(const char *path,
                                                     const latchpipe_places_settings *settings,
                                                     latchpipe_places **places, latchpipe_error *error);

/* Keeps a copy of what it needs of the frame's size, keypoints and descriptors. `id` is any number that no
 * frame of the index has. `camera` is NULL if it is unknown. */
LATCHPIPE_API latchpipe_status latchpipe_places_add(latchpipe_places *places, int64_t id,
                                                    const latchpipe_frame *frame,
                                                    const latchpipe_camera *camera, latchpipe_error *error);

LATCHPIPE_API latchpipe_status latchpipe_places_remove(latchpipe_places *places, int64_t id,
                                                       latchpipe_error *error);

/* Finds loops for a frame, and does not add it. `camera` may be NULL, and so may `query`, for its defaults.
 * The loop with the most matches comes first. They last until the next query. */
LATCHPIPE_API latchpipe_status latchpipe_places_query(latchpipe_places *places, const latchpipe_frame *frame,
                                                      const latchpipe_camera *camera,
                                                      const latchpipe_place_query *query,
                                                      const latchpipe_loop **loops, int *count,
                                                      latchpipe_error *error);

/* The frames' ids, in the order in which they were added. They last until the index changes. */
LATCHPIPE_API const int64_t *latchpipe_places_get_ids(const latchpipe_places *places, int *count);

LATCHPIPE_API latchpipe_status latchpipe_places_save(const latchpipe_places *places,
                                                     const latchpipe_destination *destination,
                                                     latchpipe_error *error);

/* NULL is allowed. */
LATCHPIPE_API void latchpipe_places_close(latchpipe_places *places);

#endif
