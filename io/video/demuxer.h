/* Opens a container with libavformat and reads the packets of one video stream.
 *
 * The file is opened here and lent to libavformat, so a name is never taken for a protocol or a pattern,
 * and nothing else is opened on the file's behalf. */
#ifndef LATCHPIPE_IO_VIDEO_DEMUXER_H
#define LATCHPIPE_IO_VIDEO_DEMUXER_H

#include <latchpipe/common.h>
#include <libavcodec/avcodec.h>

/* Facts about the stream. They do not change once it is open, so any thread may read them. */
typedef struct lp_video_info {
    const char *name; /* for messages */
    int stream;
    const AVCodec *codec;
    AVCodecParameters *parameters;
    AVRational time_base;
    int64_t first_timestamp;     /* of the beginning of the video */
    int64_t frame_duration;      /* the nominal one, at least 1 */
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
    bool still;       /* an image file: only its first picture will be read */
    lp_interrupt interrupt;
} lp_demuxer_request;

typedef struct lp_demuxer lp_demuxer;

latchpipe_status lp_demuxer_open(const lp_demuxer_request *request, lp_demuxer **video,
                                 latchpipe_error *error);

/* Whether a file is an animation or a video of more than one frame. False if it cannot be read. */
bool lp_video_moves(const char *path);

/* The same for a still that is open, once its first packet has been read. */
bool lp_demuxer_goes_on(lp_demuxer *video);

const lp_video_info *lp_demuxer_get_info(const lp_demuxer *video);

void lp_demuxer_set_interrupt(lp_demuxer *video, lp_interrupt interrupt);

/* Reads the next packet. Returns LATCHPIPE_END after the last. LATCHPIPE_ERROR_INPUT means that a part of
 * the file is lost, and the caller may read on, unless `error` has a `system_error`. */
latchpipe_status lp_demuxer_read(lp_demuxer *video, AVPacket *packet, latchpipe_error *error);

/* NULL is allowed. */
void lp_demuxer_close(lp_demuxer *video);

#endif
