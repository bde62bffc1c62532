/* Writes a COLMAP database in the schema of version 3.8, which later versions open and extend.
 *
 * Its table of descriptors stays empty: COLMAP would take binary descriptors for SIFT's. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_DATABASE_H
#define LATCHPIPE_IO_EXPORT_COLMAP_DATABASE_H

#include "io/export/colmap_camera.h"
#include "io/files/atomic_output.h"

enum { LP_COLMAP_TABLES = 4 };

typedef struct lp_colmap_database {
    lp_atomic_output file;
    struct sqlite3 *connection;
    struct sqlite3_stmt *inserts[LP_COLMAP_TABLES];
    void *blob;
    unsigned blob_capacity;
} lp_colmap_database;

/* The path must not begin with "file:". lp_colmap_database_close is due whether or not this succeeds. */
latchpipe_status lp_colmap_database_open(lp_colmap_database *database,
                                         const latchpipe_destination *destination, const char *const *inputs,
                                         int input_count, latchpipe_error *error);

/* Ids count from 1. */
latchpipe_status lp_colmap_add_camera(lp_colmap_database *database, int64_t id,
                                      const lp_colmap_camera *camera, latchpipe_error *error);
latchpipe_status lp_colmap_add_image(lp_colmap_database *database, int64_t id, const char *name,
                                     int64_t camera_id, const latchpipe_frame *frame, latchpipe_error *error);
/* `first_id` must be the smaller. */
latchpipe_status lp_colmap_add_matches(lp_colmap_database *database, int64_t first_id, int64_t second_id,
                                       const latchpipe_pair *pair, latchpipe_error *error);

latchpipe_status lp_colmap_database_finish(lp_colmap_database *database, latchpipe_error *error);
void lp_colmap_database_close(lp_colmap_database *database);

#endif
