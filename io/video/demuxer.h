/* Opens a container with libavformat and reads the packets of one video stream.
 *
 * The file is opened here and lent to libavformat, so a name is never taken for a protocol or a pattern,
 * and nothing else is opened on the file's behalf. */
#ifndef LATCHPIPE_IO_VIDEO_DEMUXER_H
#define LATCHPIPE_IO_VIDEO_DEMUXER_H

#include "io/video/timeline.h"

#include <latchpipe/common.h>
#include <libavcodec/avcodec.h>

/* Facts about the stream. They do not change once it is open, so any thread may read them. */
typedef struct lp_video_info {
    const char *name; /* for messages */
    int stream;
    int other_stream; /* one that is as much the main stream, as a second lens gives; -1 if there is none */
    const AVCodec *codec;
    AVCodecParameters *parameters;
    AVRational time_base;
    int64_t first_timestamp;     /* of the beginning of the video */
    int64_t frame_duration;      /* the nominal one, at least 1 */
    double frame_ticks;          /* the same, not rounded */
    int64_t expected_frames;     /* from the header, which may be wrong; 0 if unknown */
    AVRational container_aspect; /* of a stored pixel, overriding the codec's; 0 if there is none */
    int orientation;             /* the EXIF code of the display matrix */
    bool timed;                  /* false for a bare bitstream, which has no timestamps */
    bool live;                   /* a pipe, whose next packet may not exist yet */
} lp_video_info;

/* Asked while a pipe is awaited. True ends the wait. */
typedef struct lp_interrupt {
    bool (*requested)(void *context);
    void *context;
} lp_interrupt;

typedef struct lp_demuxer_request {
    const char *path; /* "-" is standard input */
    int stream;       /* -1 for the main one */
    lp_interrupt interrupt;
} lp_demuxer_request;

typedef struct lp_demuxer lp_demuxer;

latchpipe_status lp_demuxer_open(const lp_demuxer_request *request, lp_demuxer **video,
                                 latchpipe_error *error);

struct AVFormatContext;
typedef latchpipe_status lp_container_visitor(void *user, struct AVFormatContext *format,
                                              latchpipe_error *error);

/* Shows `visit` the file's container with its header read, if it has one. Only a fault of the machine is a
 * failure. */
latchpipe_status lp_visit_container(const char *path, lp_container_visitor *visit, void *user,
                                    latchpipe_error *error);

/* Whether a file is an animation or a video of more than one frame. Only a fault of the machine is a failure.
 */
latchpipe_status lp_video_moves(const char *path, bool *moves, latchpipe_error *error);

const lp_video_info *lp_demuxer_get_info(const lp_demuxer *video);

void lp_demuxer_set_interrupt(lp_demuxer *video, lp_interrupt interrupt);

typedef struct lp_demuxed {
    bool is_loss; /* there is no packet: a part of the file is lost here, which `error` describes */
    lp_packet_time time;
    const AVPacket *next; /* the following packet, until the next call. Empty in a pipe and at the end */
} lp_demuxed;

/* Reads the next packet, or the next loss. A packet that a loss may have reached is flagged as corrupt.
 * Returns LATCHPIPE_END after the last. It fails only for what is not the file's fault, such as an error of
 * the disk. */
latchpipe_status lp_demuxer_read(lp_demuxer *video, AVPacket *packet, lp_demuxed *found,
                                 latchpipe_error *error);

/* NULL is allowed. */
void lp_demuxer_close(lp_demuxer *video);

#endif
