/* The positions that a drone writes as subtitles: in a stream of the video, or in a .SRT file beside it. */
#ifndef LATCHPIPE_IO_VIDEO_SUBTITLES_H
#define LATCHPIPE_IO_VIDEO_SUBTITLES_H

#include "io/position.h"

#include <latchpipe/file.h>

/* The position in one subtitle's text, which need not end in a zero. */
lp_position lp_position_in_subtitle(const char *text, size_t size);

/* Gives a position for each frame, which is unknown unless the subtitles have one near its time. Subtitles
 * that are missing, damaged or about something else are no failure. */
latchpipe_status lp_locate_frames(const char *video, const latchpipe_frame *frames, int64_t count,
                                  lp_position *positions, latchpipe_error *error);

#endif
