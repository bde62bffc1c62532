/* Decodes again the pictures that frames of a feature file were made from. */
#ifndef LATCHPIPE_PIPELINE_EXPORT_SOURCE_PICTURES_H
#define LATCHPIPE_PIPELINE_EXPORT_SOURCE_PICTURES_H

#include "io/picture.h"

#include <latchpipe/job.h>

typedef struct lp_source_picture {
    int64_t place;    /* among the frames that were asked for */
    const char *path; /* of the image or the video */
    const lp_picture *decoded;
    const latchpipe_image *luma; /* as the extractor got it, if that was asked for */
    bool transparent;            /* then also, whether any of its pixels were masked for being so */
} lp_source_picture;

typedef struct lp_source_pictures {
    const latchpipe_file *file;
    const char *source;            /* where the user says the source is; NULL to look for it */
    const latchpipe_frame *frames; /* records of `file`, by rising index; at least one */
    int64_t count;
    int threads;
    latchpipe_device device; /* whose NVDEC may help to decode */
    int device_index;
    bool luma; /* is wanted, and not the colours */

    /* Runs on several threads at once, in no order. A failure ends the call. */
    latchpipe_status (*visit)(void *user, const lp_source_picture *picture, latchpipe_error *error);
    bool (*should_stop)(void *user); /* asked on the calling thread; may be NULL */
    void *user;
} lp_source_pictures;

/* Fails if a picture is missing, or is not the one that its record describes, or if the feature file changes.
 */
latchpipe_status lp_for_each_source_picture(const lp_source_pictures *request, latchpipe_error *error);

#endif
