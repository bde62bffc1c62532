/* The image formats. Each has a probe and a decoder, and a row in read.c's table.
 *
 * A probe may be shown only the start of a file. A decoder fills `picture->frame`, which the caller frees
 * even on failure, and whatever else the format tells. A picture of which a part is wrong is marked
 * `damaged`. */
#ifndef LATCHPIPE_IO_IMAGE_FORMATS_FORMATS_H
#define LATCHPIPE_IO_IMAGE_FORMATS_FORMATS_H

#include "io/image/span.h"
#include "io/picture.h"

typedef struct lp_image_file {
    const char *path; /* for messages */
    lp_span bytes;
    bool colour; /* otherwise the decoder may give luma alone */
    bool chroma; /* with that luma, it should give the chroma if it can; otherwise it sets `lacks_colour` */
    bool alpha;  /* otherwise it may drop transparency, and must leave `picture->alpha` NULL */
    lp_frame_pool *pool;
    bool metadata; /* is wanted; a decoder fills it only for a format that lp_metadata_read does not know */
} lp_image_file;

typedef latchpipe_status lp_image_decoder(const lp_image_file *file, lp_picture *picture,
                                          latchpipe_error *error);

bool lp_is_jpeg(lp_span file);
lp_image_decoder lp_jpeg_decode;

bool lp_is_png(lp_span file);
lp_image_decoder lp_png_decode;
/* A shortcut for plain grey. NULL for any other PNG, for a damaged one, and if memory is short. */
AVFrame *lp_grey_png_decode(const lp_image_file *file);
/* The data of the first chunk of that name. */
lp_span lp_png_chunk(lp_span file, const char *name);

bool lp_is_pnm(lp_span file);
lp_image_decoder lp_pnm_decode;

bool lp_is_camera_raw(lp_span file);
lp_image_decoder lp_camera_raw_refuse;

/* Its probe is in ifd.h. */
lp_image_decoder lp_tiff_decode;

bool lp_is_heif(lp_span file);
lp_image_decoder lp_heif_decode;

/* Whether FFmpeg knows the bytes as an image. Its decoder takes any file, and explains what it cannot read.
 */
bool lp_is_ffmpeg_image(lp_span file);
lp_image_decoder lp_ffmpeg_decode;

#define LP_NOT_ONE_IMAGE "an animation or a video, which cannot stand for one image; name it alone"

static inline latchpipe_status lp_refuse_image(const lp_image_file *file, const char *cause,
                                               latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: %s", file->path, cause);
}

#endif
