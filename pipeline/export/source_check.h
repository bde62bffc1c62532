/* Tells whether a picture is the one on which a record's keypoints were found.
 *
 * A keypoint holds the detector's response at its place. That depends on the pixels and `max_size` alone, not
 * on the mask or the budget, so it can be computed again and compared. */
#ifndef LATCHPIPE_PIPELINE_EXPORT_SOURCE_CHECK_H
#define LATCHPIPE_PIPELINE_EXPORT_SOURCE_CHECK_H

#include "io/picture.h"

#include <latchpipe/file.h>

/* `decoded` has the record's upright size, and is left as it is. */
latchpipe_status lp_is_alike(const lp_picture *decoded, const latchpipe_frame *record, int max_size,
                             bool *alike, latchpipe_error *error);

#endif
