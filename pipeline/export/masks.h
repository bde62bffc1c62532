/* Fills a COLMAP project's masks/ with NAME.png for each image that has a mask, at the image's size.
 *
 * A mask joins the common one, the picture's own and its transparency, as a job does. New masks wait under
 * another name until lp_project_masks_commit. Only files that latchpipe encoded are replaced without force.
 */
#ifndef LATCHPIPE_PIPELINE_EXPORT_MASKS_H
#define LATCHPIPE_PIPELINE_EXPORT_MASKS_H

#include "io/export/colmap_images.h"
#include "pipeline/export/source_pictures.h"
#include "pipeline/job/mask_list.h"

typedef struct lp_project_masks {
    const lp_colmap_images *images;
    char folder[PATH_MAX];
    bool are_inputs;     /* the folder holds the user's masks, and is left as it is */
    AVFrame *common;     /* or NULL */
    lp_mask_list *lists; /* for each feature file */
    bool *staged;        /* for each image */
} lp_project_masks;

/* Starts from zeros. `images` must be open, and outlast it. lp_project_masks_close is due even after a
 * failure.
 */
latchpipe_status lp_project_masks_open(lp_project_masks *masks, const lp_colmap_images *images,
                                       latchpipe_error *error);

/* Prepares the mask of the image at `place` among all, which must have been staged. Any thread may call it.
 */
latchpipe_status lp_project_masks_stage(lp_project_masks *masks, int64_t place,
                                        const lp_source_picture *original, latchpipe_error *error);

/* Removes the earlier export's masks, and gives the new ones their names. */
latchpipe_status lp_project_masks_commit(lp_project_masks *masks, latchpipe_error *error);

void lp_project_masks_close(lp_project_masks *masks);

#endif
