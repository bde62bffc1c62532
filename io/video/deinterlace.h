/* Takes the combing out of an interlaced frame. */
#ifndef LATCHPIPE_IO_VIDEO_DEINTERLACE_H
#define LATCHPIPE_IO_VIDEO_DEINTERLACE_H

#include <libavutil/frame.h>
#include <stdbool.h>

/* What libavcodec says of a frame that it has decoded. */
static inline bool lp_is_interlaced(const AVFrame *frame) {
#ifdef AV_FRAME_FLAG_INTERLACED
    return frame->flags & AV_FRAME_FLAG_INTERLACED;
#else
    return frame->interlaced_frame;
#endif
}

/* The frame is in host memory, and gets a copy of its pixels if they are shared. `low_bits` of each sample
 * are padding, and stay zero. False if memory is short. */
bool lp_deinterlace(AVFrame *frame, int low_bits);

#endif
