/* Finds what one folder holds: images, camera RAW files and subfolders. Extensions decide; hidden entries are
 * ignored. */
#ifndef LATCHPIPE_IO_LISTS_IMAGE_FOLDER_H
#define LATCHPIPE_IO_LISTS_IMAGE_FOLDER_H

#include "io/files/paths.h"

bool lp_has_image_extension(const char *path);
bool lp_has_raw_extension(const char *path);

/* Each path starts with the folder's. They are in no order. */
typedef struct lp_image_folder {
    lp_paths images, subfolders;
    lp_paths raws; /* those with no image of the same name, which would be their developed twin */
} lp_image_folder;

/* `folder` must be freed even on failure. */
latchpipe_status lp_image_folder_read(const char *path, lp_image_folder *folder, latchpipe_error *error);
void lp_image_folder_free(lp_image_folder *folder);

/* How many images a folder holds, up to `most`; 0 for anything that cannot be read as a folder. */
int lp_count_images(const char *path, int most);

/* Searches a tree until the first image. `*depth` becomes 1 if that is in the folder itself, 2 in a subfolder
 * and so on, or 0. Each entry that is read is taken from `*budget`, and the search ends when that is spent.
 */
latchpipe_status lp_find_image_below(const char *path, int *budget, int *depth, latchpipe_error *error);

#endif
