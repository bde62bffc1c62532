/* A file or a pipe as an AVIOContext, with waits that can be interrupted. */
#ifndef LATCHPIPE_IO_VIDEO_BYTE_SOURCE_H
#define LATCHPIPE_IO_VIDEO_BYTE_SOURCE_H

#include "io/video/container.h"
#include "io/video/demuxer.h"

#include <libavformat/avio.h>

typedef struct lp_byte_source {
    AVIOContext *context;
    int descriptor;
    bool is_pipe;
    int64_t size;                          /* of a pipe, what has come so far */
    bool has_size;                         /* false until a pipe has ended */
    uint8_t head[LP_CONTAINER_HEAD_BYTES]; /* the first bytes */
    size_t head_size;
    lp_interrupt interrupt;
    bool interrupted;
    int read_error; /* the errno of a read that failed, or 0 */
} lp_byte_source;

/* Opens `path`, or standard input for "-". `source` must stay where it is, and be closed even on failure. */
latchpipe_status lp_byte_source_open(lp_byte_source *source, const char *path, lp_interrupt interrupt,
                                     latchpipe_error *error);

void lp_byte_source_close(lp_byte_source *source);

#endif
