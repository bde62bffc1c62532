/* A file or a pipe as an AVIOContext, with waits that can be interrupted. */
#ifndef LATCHPIPE_IO_VIDEO_BYTE_SOURCE_H
#define LATCHPIPE_IO_VIDEO_BYTE_SOURCE_H

#include "io/video/demuxer.h"

#include <libavformat/avio.h>

enum { LP_CONTAINER_HEAD_BYTES = 128 };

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
    bool changed;   /* the file is no longer the one that was opened; one that grows still is */
} lp_byte_source;

/* Opens `path`, or standard input for "-". `source` must stay where it is, and be closed even on failure. */
latchpipe_status lp_byte_source_open(lp_byte_source *source, const char *path, lp_interrupt interrupt,
                                     latchpipe_error *error);

/* Reads from a file without moving on in it, and returns how many bytes there were. A pipe gives none. */
size_t lp_byte_source_peek(lp_byte_source *source, int64_t position, void *bytes, size_t size);

/* Sets `changed` if the file has become shorter, or begins with other bytes. Call it after the last packet.
 */
void lp_byte_source_look_for_change(lp_byte_source *source);

/* Fails if reading was interrupted, was refused by the system or met a change. None of those is damage of the
 * video: another attempt may succeed. */
latchpipe_status lp_byte_source_check(const lp_byte_source *source, const char *name, latchpipe_error *error);

void lp_byte_source_close(lp_byte_source *source);

#endif
