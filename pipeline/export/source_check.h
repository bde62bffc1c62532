/* Tells whether a video or a still is the one that a feature file was made from.
 *
 * Where the file holds no fingerprint, as from a pipe or an early release, these pass. The source is then
 * known by the size of its frames, and a video also by its size in bytes. */
#ifndef LATCHPIPE_PIPELINE_EXPORT_SOURCE_CHECK_H
#define LATCHPIPE_PIPELINE_EXPORT_SOURCE_CHECK_H

#include <latchpipe/file.h>

latchpipe_status lp_check_source_video(const latchpipe_file *file, const char *path, latchpipe_error *error);

latchpipe_status lp_check_source_image(const latchpipe_file *file, const latchpipe_frame *frame,
                                       const char *path, latchpipe_error *error);

/* The failure for a source that is another. */
latchpipe_status lp_not_the_source(const latchpipe_file *file, const char *path, latchpipe_error *error);

#endif
