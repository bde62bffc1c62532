#include "io/files/read_file.h"

#include "common/errors.h"

#include <fcntl.h>
#include <libavutil/mem.h>
#include <sys/stat.h>
#include <unistd.h>

static latchpipe_status read_whole(FILE *file, const char *path, size_t limit, uint8_t **bytes,
                                   unsigned *capacity, size_t *size, latchpipe_error *error) {
    struct stat facts;
    if (fstat(fileno(file), &facts) != 0)
        return lp_cannot_read(path, errno, error);
    /* A pipe has no size, and is read up to the limit. */
    size_t room = S_ISREG(facts.st_mode) ? (size_t)facts.st_size : limit;
    if (room > limit)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: past the limit of %zu bytes", path, limit);
    av_fast_malloc(bytes, capacity, room + 1);
    if (!*bytes)
        return lp_out_of_memory(error);
    *size = fread(*bytes, 1, room, file);
    (*bytes)[*size] = 0;
    return ferror(file) ? lp_cannot_read(path, errno, error) : LATCHPIPE_OK;
}

latchpipe_status lp_read_file(const char *path, size_t limit, uint8_t **bytes, unsigned *capacity,
                              size_t *size, latchpipe_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return lp_cannot_read(path, errno, error);
    latchpipe_status status = read_whole(file, path, limit, bytes, capacity, size, error);
    (void)fclose(file);
    return status;
}

ssize_t lp_read_part(const char *path, off_t offset, void *bytes, size_t size) {
    int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t count = pread(fd, bytes, size, offset);
    close(fd); /* which leaves errno alone */
    return count;
}
