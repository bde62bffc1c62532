/* Finds the video or the images that a feature file was made from.
 *
 * The file's bytes hold no path, so that they are the same everywhere. The place is noted beside them, in an
 * extended attribute. Where that is lost, the source is sought by its name. */
#ifndef LATCHPIPE_IO_FILES_FIND_SOURCE_H
#define LATCHPIPE_IO_FILES_FIND_SOURCE_H

#include <latchpipe/file.h>
#include <limits.h>

/* Notes on the open feature file where its video, or its first image, is. Failure does no harm. */
void lp_remember_source(int fd, const char *path, bool is_image);

/* Gives the path of the video, or of the folder in which `frame`'s name leads to its image. `named` is where
 * the user says that it is, or NULL. The error has a system error only if the search itself failed. */
latchpipe_status lp_find_source(const latchpipe_file *file, const latchpipe_frame *frame, const char *named,
                                char path[PATH_MAX], latchpipe_error *error);

#endif
