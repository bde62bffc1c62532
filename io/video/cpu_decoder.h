/* A long-lived libavcodec decoder, which takes one segment of packets after another. */
#ifndef LATCHPIPE_IO_VIDEO_CPU_DECODER_H
#define LATCHPIPE_IO_VIDEO_CPU_DECODER_H

#include "io/picture.h"
#include "io/video/demuxer.h"

typedef struct lp_cpu_decoder lp_cpu_decoder;

/* How many of the `available` threads one decoder of this stream should use. */
int lp_cpu_decoder_threads(const lp_video_info *info, int available);

/* `info` must outlast the decoder. */
latchpipe_status lp_cpu_decoder_open(const lp_video_info *info, int threads, lp_cpu_decoder **decoder,
                                     latchpipe_error *error);

/* Whether earlier segments have left nothing that would change a later one. */
bool lp_cpu_decoder_is_reusable(const lp_cpu_decoder *decoder);

/* Forgets the last segment. */
void lp_cpu_decoder_restart(lp_cpu_decoder *decoder);

/* Decodes a packet, or ends the segment if it is NULL. Each picture carries its packet's `pts`. Damage is no
 * failure: a picture is marked if it has errors of its own, and a packet that is refused is noted. */
latchpipe_status lp_cpu_decoder_decode(lp_cpu_decoder *decoder, const AVPacket *packet, lp_frame_sink sink,
                                       latchpipe_error *error);

/* The `pts` of the packet at which it last refused one; INT64_MAX if that was at the segment's end, and -1 if
 * it has refused none of this segment. With several threads, the refused packet may be a little earlier. */
int64_t lp_cpu_decoder_last_failure(const lp_cpu_decoder *decoder);

/* NULL is allowed. */
void lp_cpu_decoder_close(lp_cpu_decoder *decoder);

#endif
