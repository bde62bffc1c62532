/* Finds what libavformat loses without an error: the end of a file that is cut short, and the corrupt
 * stretches that its Matroska demuxer skips. */
#ifndef LATCHPIPE_IO_VIDEO_TRUNCATION_H
#define LATCHPIPE_IO_VIDEO_TRUNCATION_H

#include "io/video/byte_source.h"

#include <libavformat/avformat.h>

typedef struct lp_loss_watch {
    AVFormatContext *format;
    AVStream *stream;
    const lp_byte_source *bytes;
    bool needs_every_stream;      /* in Matroska, where a loss shows as a gap between blocks */
    int64_t read_up_to;           /* the end of the last block, in bytes */
    int64_t last_start, last_end; /* of the last packet that had a position */
} lp_loss_watch;

lp_loss_watch lp_watch_losses(AVFormatContext *format, AVStream *stream, const lp_byte_source *bytes);

/* Takes note of each packet that is read, and says whether the demuxer passed over bytes to reach it. */
bool lp_follows_gap(lp_loss_watch *watch, const AVPacket *packet);

/* Call it after the last packet. */
bool lp_is_cut_short(const lp_loss_watch *watch);

/* The first or last sample in the index of an MP4's stream; NULL for other containers. */
const AVIndexEntry *lp_mp4_sample(const AVFormatContext *format, AVStream *stream, bool last);

#endif
