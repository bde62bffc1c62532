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

/* Whether earlier runs have left nothing that would change a later one. */
bool lp_software_is_reusable(const lp_software *decoder);

/* Forgets the last run. */
void lp_software_restart(lp_software *decoder);

/* Decodes a packet, or ends the run if it is NULL. Damage is no failure: it is marked on frames. */
latchpipe_status lp_software_decode(lp_software *decoder, const AVPacket *packet, lp_frame_sink sink,
                                    latchpipe_error *error);

/* Whether the run had an error that no frame was marked for. */
bool lp_software_lost_frames(const lp_software *decoder);

/* NULL is allowed. */
void lp_software_close(lp_software *decoder);

#endif
