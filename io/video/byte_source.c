#include "io/video/byte_source.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { BUFFER_BYTES = 1 << 16, POLL_MILLISECONDS = 50 };

static bool await_bytes(lp_byte_source *source) {
    struct pollfd request = {.fd = source->descriptor, .events = POLLIN};
    while (!source->interrupted) {
        source->interrupted =
            source->interrupt.requested && source->interrupt.requested(source->interrupt.context);
        if (!source->interrupted && poll(&request, 1, POLL_MILLISECONDS) > 0)
            return true;
    }
    return false;
}

static int note_bytes(lp_byte_source *source, const uint8_t *bytes, size_t count) {
    size_t kept =
        source->is_pipe || !source->head_size ? FFMIN(count, sizeof source->head - source->head_size) : 0;
    memcpy(source->head + source->head_size, bytes, kept);
    source->head_size += kept;
    source->size += source->is_pipe ? (int64_t)count : 0;
    source->has_size |= count == 0;
    return count > 0 ? (int)count : AVERROR_EOF;
}

static bool has_shrunk(const lp_byte_source *source) {
    struct stat facts;
    return fstat(source->descriptor, &facts) == 0 && facts.st_size < source->size;
}

static int read_bytes(void *opaque, uint8_t *buffer, int size) {
    lp_byte_source *source = opaque;
    for (;;) {
        if (source->is_pipe && !await_bytes(source))
            return AVERROR_EXIT;
        ssize_t count = read(source->descriptor, buffer, (size_t)size);
        if (count == 0 && !source->is_pipe && has_shrunk(source)) {
            source->changed = true;
            return AVERROR(EIO);
        }
        if (count >= 0)
            return note_bytes(source, buffer, (size_t)count);
        if (errno != EINTR && errno != EAGAIN) {
            source->read_error = errno;
            return AVERROR(errno);
        }
    }
}

static int64_t seek_bytes(void *opaque, int64_t offset, int whence) {
    const lp_byte_source *source = opaque;
    if (whence & AVSEEK_SIZE)
        return source->size;
    off_t position = lseek(source->descriptor, offset, whence & ~AVSEEK_FORCE);
    return position < 0 ? AVERROR(errno) : position;
}

latchpipe_status lp_byte_source_open(lp_byte_source *source, const char *path, lp_interrupt interrupt,
                                     latchpipe_error *error) {
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer beyond the reach of the interrupt. */
    int descriptor = lp_is_standard_stream(path) ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                                 : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    *source = (lp_byte_source){.descriptor = descriptor, .interrupt = interrupt};
    struct stat facts;
    if (descriptor < 0 || fstat(descriptor, &facts) != 0)
        return lp_cannot_read(path, errno, error);
    source->has_size = S_ISREG(facts.st_mode);
    source->is_pipe = !source->has_size;
    source->size = source->has_size ? facts.st_size : 0;

    uint8_t *buffer = av_malloc(BUFFER_BYTES);
    if (buffer)
        source->context = avio_alloc_context(buffer, BUFFER_BYTES, 0, source, read_bytes, NULL,
                                             source->is_pipe ? NULL : seek_bytes);
    if (source->context)
        return LATCHPIPE_OK;
    av_free(buffer);
    return lp_out_of_memory(error);
}

size_t lp_byte_source_peek(lp_byte_source *source, int64_t position, void *bytes, size_t size) {
    ssize_t count = source->is_pipe ? 0 : pread(source->descriptor, bytes, size, position);
    if (count < 0)
        source->read_error = errno;
    return (size_t)FFMAX(count, 0);
}

latchpipe_status lp_byte_source_check(const lp_byte_source *source, const char *name,
                                      latchpipe_error *error) {
    if (source->interrupted)
        return lp_stopped(error);
    if (source->read_error)
        return lp_cannot_read(name, source->read_error, error);
    if (source->changed)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: was shortened or overwritten while it was read", name);
    return LATCHPIPE_OK;
}

void lp_byte_source_look_for_change(lp_byte_source *source) {
    uint8_t head[sizeof source->head];
    if (!source->is_pipe)
        source->changed |= has_shrunk(source) ||
                           lp_byte_source_peek(source, 0, head, source->head_size) != source->head_size ||
                           memcmp(head, source->head, source->head_size) != 0;
}

void lp_byte_source_close(lp_byte_source *source) {
    if (source->context)
        av_free(source->context->buffer);
    avio_context_free(&source->context);
    if (source->descriptor >= 0)
        close(source->descriptor);
}
