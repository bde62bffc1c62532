/* Masks from image files, and from a picture's own transparency.
 *
 * A mask is an upright 8-bit grey frame, which is 0 where no keypoints are wanted and 255 elsewhere. */
#ifndef LATCHPIPE_IO_IMAGE_MASK_H
#define LATCHPIPE_IO_IMAGE_MASK_H

#include "io/image/read.h"

/* What one thread keeps between masks. Start it at zero. */
typedef struct lp_mask_reader {
    lp_image_reader files;
    lp_luma_converter converter;
    lp_frame_pool masks, black_maps;
} lp_mask_reader;

/* Masks what is black or transparent in the file. The caller frees `*mask`, even on failure. */
latchpipe_status lp_mask_read(lp_mask_reader *reader, const char *path, AVFrame **mask,
                              latchpipe_error *error);

/* Adds the picture's transparent pixels to `picture->mask`, which is made if there is none and one is needed.
 * Call it before lp_luma_of, which drops the alpha. */
latchpipe_status lp_mask_transparency(lp_mask_reader *reader, lp_picture *picture, latchpipe_error *error);

bool lp_mask_leaves_nothing(const AVFrame *mask);

/* A job packs each picture's mask into the extractor's own form, a black map (detect/mask.h), while it is
 * still in the decoder's cache. Such a frame has this format, and its image LP_DEPTH_BLACK_MAP. */
#define LP_FORMAT_BLACK_MAP AV_PIX_FMT_MONOWHITE

static inline latchpipe_image lp_mask_as_image(const AVFrame *mask) {
    return (latchpipe_image){mask->data[0], mask->width, mask->height, .stride = (size_t)mask->linesize[0],
                             .depth = mask->format == LP_FORMAT_BLACK_MAP ? LP_DEPTH_BLACK_MAP : 0};
}

/* Masks that are still in use stay valid. */
void lp_mask_reader_free(lp_mask_reader *reader);

#endif
