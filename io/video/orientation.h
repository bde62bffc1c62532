/* How a video's pictures are turned upright: by the container's display matrix, or by H.264's and HEVC's
 * display orientation message. Both become EXIF orientation codes, from 1 to 8. */
#ifndef LATCHPIPE_IO_VIDEO_ORIENTATION_H
#define LATCHPIPE_IO_VIDEO_ORIENTATION_H

#include "io/video/bitstream/nal.h"

#include <libavformat/avformat.h>

int lp_container_orientation(const AVStream *stream);

typedef struct lp_display_orientation {
    int code;        /* 0 if the bitstream gives none */
    bool persistent; /* it holds to the end of the coded video sequence, not for one picture alone */
} lp_display_orientation;

/* Updates `orientation` if the SEI unit has such a message. */
void lp_read_display_orientation(const lp_nal *sei, bool hevc, lp_display_orientation *orientation);

#endif
