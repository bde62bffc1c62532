/* Keypoints' colours. They are sampled where the picture lies, since a few thousand samples cost less than a
 * copy of it. */
#ifndef LATCHPIPE_PIPELINE_EXTRACTOR_COLOURS_H
#define LATCHPIPE_PIPELINE_EXTRACTOR_COLOURS_H

#include "describe/backend.h"
#include "pipeline/extractor/extractor.h"

/* The image has been checked, and states its depth. The result points into it. */
lp_colour_source lp_colour_source_of_image(const latchpipe_image *image);

/* Writes three bytes for each keypoint. */
latchpipe_status lp_sample_colours(lp_backend *backend, const lp_colour_source *source,
                                   const latchpipe_keypoint *keypoints, int count, uint8_t *colours,
                                   latchpipe_error *error);

#endif
