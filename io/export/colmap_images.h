/* Fills a COLMAP project's folder of images, in place of an earlier export's.
 *
 * New images wait in a hidden folder. Nothing else changes before lp_colmap_images_commit, which only renames
 * and removes files. */
#ifndef LATCHPIPE_IO_EXPORT_COLMAP_IMAGES_H
#define LATCHPIPE_IO_EXPORT_COLMAP_IMAGES_H

#include "io/export/colmap_manifest.h"
#include "io/export/image_names.h"

#include <latchpipe/export.h>

typedef struct lp_colmap_images {
    const latchpipe_colmap_export *request;
    const lp_image_names *names;
    char folder[PATH_MAX], staging[PATH_MAX];

    lp_manifest_entry *entries; /* of this export, in the order of `names->frames` */
    bool *staged;               /* for each: it waits to take its name */
    lp_manifest earlier;        /* what earlier exports left and is still there, by name */
    enum lp_image_fate *fates;  /* of each of those */
    lp_atomic_output manifest;

    struct lp_file_identity *originals; /* sorted: the source's stills, which no image may replace */
    size_t original_count;
} lp_colmap_images;

/* Starts from a zeroed `images`. `database` is the path of the project's database, whose output the caller
 * has opened, so that no other export is running. The names' files have their origins. lp_colmap_images_close
 * is due even after a failure. */
latchpipe_status lp_colmap_images_open(lp_colmap_images *images, const latchpipe_colmap_export *request,
                                       const lp_image_names *names, const char *database,
                                       latchpipe_error *error);

/* Prepares the image of `names->frames[place]`, decoded from `source`. Any thread may call it. */
latchpipe_status lp_colmap_images_stage(lp_colmap_images *images, int64_t place, const char *source,
                                        const lp_picture *decoded, latchpipe_error *error);

/* Once all are staged: checks that the earlier export's other images may go, and writes the manifest. */
latchpipe_status lp_colmap_images_finish(lp_colmap_images *images, latchpipe_error *error);

latchpipe_status lp_colmap_images_commit(lp_colmap_images *images, latchpipe_error *error);
void lp_colmap_images_close(lp_colmap_images *images);

#endif
