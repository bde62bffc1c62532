/* Finds each picture's mask in a folder: by name for stills, and by number for a video's frames. */
#ifndef LATCHPIPE_PIPELINE_JOB_MASK_LIST_H
#define LATCHPIPE_PIPELINE_JOB_MASK_LIST_H

#include "io/lists/image_folder.h"
#include "pipeline/decode/source.h"

typedef struct lp_listed_mask {
    int64_t index; /* of its frame */
    const char *path;
} lp_listed_mask;

/* It starts as zeros, which stand for a job without a folder of masks. */
typedef struct lp_mask_list {
    const char *folder;
    lp_paths paths;
    lp_listed_mask *masks;  /* one for each path, by rising index */
    uint64_t state;         /* a hash of the files' names, sizes and modification times */
    latchpipe_error notice; /* says so if the numbers are taken to count from 1; otherwise empty */
} lp_mask_list;

/* Fails if a chosen picture is sure to have no mask, or if the numbers of a video's are unclear. `folder`
 * must outlast the list, which must be freed even on failure. */
latchpipe_status lp_mask_list_make(const char *folder, const lp_source *source, lp_mask_list *list,
                                   latchpipe_error *error);

/* Fails if the frame has no mask. Any thread may call it. */
latchpipe_status lp_mask_list_find(const lp_mask_list *list, int64_t index, const char **path,
                                   latchpipe_error *error);

void lp_mask_list_free(lp_mask_list *list);

/* The mask of the still at `image`, as COLMAP finds it: NAME.png, or else NAME with its extension replaced.
 */
latchpipe_status lp_find_still_mask(const char *folder, const char *image, const char *name,
                                    char path[PATH_MAX], latchpipe_error *error);

/* The folder of a batch's video: `root`/`name`, or else that without the extension. `*state` is as in a list,
 * for the images in it. */
latchpipe_status lp_find_mask_folder(const char *root, const char *name, char folder[PATH_MAX],
                                     uint64_t *state, latchpipe_error *error);

#endif
