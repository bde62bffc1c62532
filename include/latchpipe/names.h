/* Settings as users give them, so that programs and bindings read them alike. */
#ifndef LATCHPIPE_NAMES_H
#define LATCHPIPE_NAMES_H

#include "job.h"
#include "match.h"

enum { LATCHPIPE_NO_WINDOW = INT32_MIN };

/* Reads "auto", "cpu", "cuda" or "cuda:N". Only the last changes `index`. */
LATCHPIPE_API latchpipe_status latchpipe_parse_device(const char *text, latchpipe_device *device, int *index,
                                                      latchpipe_error *error);

/* Reads "auto", "numeric", "decimal" or "given". */
LATCHPIPE_API latchpipe_status latchpipe_parse_order(const char *text, latchpipe_order *order,
                                                     latchpipe_error *error);

/* Sets the fields that a preset decides, and leaves the others: "slam" has the defaults, and "sfm" suits
 * reconstruction. */
LATCHPIPE_API latchpipe_status latchpipe_apply_preset(const char *name, latchpipe_settings *settings,
                                                      latchpipe_error *error);

/* A frame's camera: by the options' parameters, or else by a focal length, theirs or the frame's own, with
 * the principal point at the centre. Without any of these it is unknown. `options` may be NULL. */
LATCHPIPE_API latchpipe_status latchpipe_choose_camera(const latchpipe_camera_options *options,
                                                       const latchpipe_frame *frame, latchpipe_camera *camera,
                                                       latchpipe_error *error);

/* Sets `pairing` to add up `exhaustive`, a `pairs_path`, and a `window` other than LATCHPIPE_NO_WINDOW. With
 * none of them, and no `similar` or `pairs` either, one file gets a window of 10, two get every pair, and a
 * collection gets that window and 10 similar frames. */
LATCHPIPE_API latchpipe_status latchpipe_choose_pairing(latchpipe_match_job *job, bool exhaustive,
                                                        bool two_files, latchpipe_error *error);

#endif
