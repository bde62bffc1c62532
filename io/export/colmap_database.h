/* Writes a COLMAP database in the schema of version 3.8, which later versions open and extend.
 *
 * Its table of descriptors stays empty: COLMAP would take binary descriptors for SIFT's. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_DATABASE_H
#define LATCHPIPE_IO_EXPORT_COLMAP_DATABASE_H

#include "io/export/colmap_camera.h"
#include "io/export/image_names.h"
#include "io/files/atomic_output.h"
#include "io/position.h"

enum { LP_COLMAP_TABLES = 5 };

typedef struct lp_colmap_database {
    lp_atomic_output file;
    struct sqlite3 *connection;
    struct sqlite3_stmt *inserts[LP_COLMAP_TABLES];
    void *blob;
    unsigned blob_capacity;
} lp_colmap_database;

/* Paths must not begin with "file:". The next two functions read an earlier export's database. They see no
 * images where there is no such file, and pass over those that COLMAP has added. */

latchpipe_status lp_colmap_database_list_images(const char *path,
                                                latchpipe_status (*visit)(void *user, const char *name,
                                                                          latchpipe_error *error),
                                                void *user, latchpipe_error *error);

/* Whether it has just these images, with the same ids and keypoints. A model of the one then suits the other.
 */
latchpipe_status lp_colmap_database_has_images(const char *path, const lp_image_names *names, bool *same,
                                               latchpipe_error *error);

/* lp_colmap_database_close is due whether or not this succeeds. */
latchpipe_status lp_colmap_database_open(lp_colmap_database *database,
                                         const latchpipe_destination *destination, const char *const *inputs,
                                         int input_count, latchpipe_error *error);

/* Ids count from 1. */
latchpipe_status lp_colmap_add_camera(lp_colmap_database *database, int64_t id,
                                      const lp_colmap_camera *camera, latchpipe_error *error);
latchpipe_status lp_colmap_add_image(lp_colmap_database *database, int64_t id, const char *name,
                                     int64_t camera_id, const latchpipe_frame *frame, latchpipe_error *error);
/* Call it once, after the images are added, with a position for each. */
latchpipe_status lp_colmap_add_priors(lp_colmap_database *database, const lp_position *positions,
                                      int64_t count, latchpipe_error *error);
/* `first_id` must be the smaller. A verified pair also gets its two-view geometry. */
latchpipe_status lp_colmap_add_matches(lp_colmap_database *database, int64_t first_id, int64_t second_id,
                                       const latchpipe_pair *pair, latchpipe_error *error);

/* Completes the partial file. lp_colmap_database_commit then gives it its name. */
latchpipe_status lp_colmap_database_finish(lp_colmap_database *database, latchpipe_error *error);
latchpipe_status lp_colmap_database_commit(lp_colmap_database *database, latchpipe_error *error);
void lp_colmap_database_close(lp_colmap_database *database);

#endif
