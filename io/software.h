/* A long-lived libavcodec decoder, which takes one run of packets after another. */
#ifndef LATCHPIPE_IO_SOFTWARE_H
#define LATCHPIPE_IO_SOFTWARE_H

#include "io/decoded.h"
#include "io/video.h"

typedef struct lp_software lp_software;

/* How many of the `available` threads one decoder of this stream should use. */
int lp_software_threads(const lp_video_info *info, int available);

/* `info` must outlast the decoder. */
latchpipe_status lp_software_open(const lp_video_info *info, int threads, lp_software **decoder,
                                  latchpipe_error *error);

/* Forgets the last run. Some decoders tell of damage only by giving up, which can lose good frames. With
 * `strict` they do so, and the caller decodes the run again without it. */
void lp_software_restart(lp_software *decoder, bool strict);

/* Decodes a packet, or ends the run if it is NULL. Damage is marked on frames; when strict, it may give
 * LATCHPIPE_END instead. */
latchpipe_status lp_software_decode(lp_software *decoder, const AVPacket *packet, lp_frame_sink sink,
                                    latchpipe_error *error);

/* Whether the run had an error that no frame was marked for. */
bool lp_software_lost_frames(const lp_software *decoder);

/* NULL is allowed. */
void lp_software_close(lp_software *decoder);

#endif
