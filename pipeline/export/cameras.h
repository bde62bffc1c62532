/* Decides which images of an export share a camera, and where they were taken.
 *
 * Images share one only if they have the same size. A picture that was turned upright by a quarter has
 * another size than its siblings, and COLMAP has no way to tie the two cameras together. */
#ifndef LATCHPIPE_PIPELINE_EXPORT_CAMERAS_H
#define LATCHPIPE_PIPELINE_EXPORT_CAMERAS_H

#include "io/export/colmap_database.h"

/* What tells one image's camera from another's. */
typedef struct lp_image_origin {
    const latchpipe_frame *frame;
    int file;        /* the feature file's number */
    int zoom;        /* changes where the matches show that the focal length does */
    uint64_t optics; /* as in lp_metadata */
    lp_colmap_camera camera;
} lp_image_origin;

/* Each array has an entry for each image. */
typedef struct lp_cameras {
    latchpipe_camera_sharing sharing;
    bool focal_length_given; /* then only their files tell cameras apart by default */
    int max_size;
    int64_t count;
    lp_image_origin *origins;
    lp_position *positions;
    int *ids; /* from 1, once they are written */
} lp_cameras;

/* Reads what the matches and the videos' subtitles tell, so the sources must have been found, and the
 * keypoints must still be those that were matched. Fails if the request's intrinsics cannot hold for every
 * frame. `names` must outlast `cameras`, and lp_cameras_close is due even after a failure. */
latchpipe_status lp_cameras_open(lp_cameras *cameras, const latchpipe_colmap_export *request,
                                 const lp_image_names *names, latchpipe_error *error);

/* Takes a still's metadata. Any thread may call it. */
void lp_cameras_add_picture(lp_cameras *cameras, int64_t place, const lp_picture *decoded);

/* Sets the ids, adds the cameras to the database, and gives their number. */
latchpipe_status lp_cameras_write(lp_cameras *cameras, lp_colmap_database *database, int64_t *count,
                                  latchpipe_error *error);

void lp_cameras_close(lp_cameras *cameras);

#endif
