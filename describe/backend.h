/* What an extractor needs of a device. Arguments have been checked, and no slot is sent to twice before it is
 * received. */
#ifndef LATCHPIPE_DESCRIBE_BACKEND_H
#define LATCHPIPE_DESCRIBE_BACKEND_H

#include "describe/colour.h"
#include "describe/config.h"

/* The caller's own keypoints have a slot to themselves, so that describing and detecting can alternate with
 * nothing set up again. */
enum { LP_USER_SLOT = LATCHPIPE_MAX_IN_FLIGHT, LP_SLOTS };

/* A back end's own structure starts with this one. */
typedef struct lp_backend lp_backend;
struct lp_backend {
    latchpipe_device device;
    const char *name;
    latchpipe_status (*send)(lp_backend *backend, int slot, const latchpipe_image *image,
                             const lp_layout *layout, latchpipe_error *error);
    /* To LP_USER_SLOT. `keypoints` may lie in any slot's results. */
    latchpipe_status (*send_keypoints)(lp_backend *backend, const latchpipe_image *image,
                                       const lp_layout *layout, const latchpipe_keypoint *keypoints,
                                       int count, latchpipe_error *error);
    latchpipe_status (*receive)(lp_backend *backend, int slot, latchpipe_features *features,
                                latchpipe_error *error);
    /* Of planes on the GPU: three weighted sums for each keypoint, which last until the next such call.
     * NULL in the CPU's back end. */
    latchpipe_status (*fetch_colours)(lp_backend *backend, const lp_colour_planes *planes,
                                      const latchpipe_keypoint *keypoints, int count, const uint32_t **sums,
                                      latchpipe_error *error);
    void (*close)(lp_backend *backend);
    const int64_t *ids; /* in a tracker, those of the frame that was last received */
};

/* `config` outlasts the back end. Of `settings`, only those that decide where and how fast are read. */
typedef latchpipe_status lp_backend_opener(const lp_config *config, const latchpipe_settings *settings,
                                           lp_backend **backend, latchpipe_error *error);

#endif
