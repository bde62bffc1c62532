/* Finds the corrupt stretches that libavformat's demuxers pass over without an error. */
#ifndef LATCHPIPE_IO_VIDEO_GAPS_H
#define LATCHPIPE_IO_VIDEO_GAPS_H

#include "io/video/byte_source.h"

#include <libavformat/avformat.h>

typedef struct lp_gap_watch {
    AVFormatContext *format;
    AVStream *stream;
    lp_byte_source *bytes;

    /* The container's test of the bytes that lie before a packet; NULL if it needs none. */
    bool (*is_corrupt)(struct lp_gap_watch *watch, int64_t up_to);
    bool needs_every_stream; /* the test is of what lies between one packet, of any stream, and the next */
    int64_t packet_size;     /* of a container that is made of equal packets; otherwise 0 */

    int64_t read_up_to;           /* the end of the data so far, in bytes */
    int64_t last_start, last_end; /* of the last packet that had a position */
    bool last_was_video;          /* with nothing but the frame in it */
    int64_t lost_ticks;           /* AVI: the time that the demuxer has not counted */
    bool has_index, gap_since_frame;
    int last_entry;     /* AVI: the last packet's, in the index */
    bool count_is_lost; /* AVI: time does not tell how many frames a gap has taken */
} lp_gap_watch;

/* Bytes between two Matroska blocks. Their own headers take a few dozen. */
enum { LP_MAX_MATROSKA_GAP = 1024 };

/* `header_end` and `has_index` say where the demuxer was after the file's header, and whether it had an index
 * of the stream by then. */
lp_gap_watch lp_watch_gaps(AVFormatContext *format, AVStream *stream, lp_byte_source *bytes,
                           int64_t header_end, bool has_index);

/* Takes each packet that is read, and says whether the demuxer passed over corrupt bytes to reach it. In an
 * AVI, it also puts the packet's timestamps right. */
bool lp_follows_gap(lp_gap_watch *watch, AVPacket *packet);

/* Whether a stretch of zeros, as a bad sector or an unfinished download leaves, reaches from one packet into
 * the next. Zeros at a packet's end alone may be padding. */
bool lp_share_zeroed_stretch(enum AVCodecID codec, const AVPacket *packet, const AVPacket *next);

/* Entry `number` of the demuxer's index of a stream, or the last for -1. NULL if there is none. */
const AVIndexEntry *lp_index_entry(AVStream *stream, int number);

#endif
