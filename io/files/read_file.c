#include "io/files/read_file.h"

#include "common/errors.h"

#include <fcntl.h>
#include <libavutil/common.h>
#include <libavutil/mem.h>
#include <sys/stat.h>
#include <unistd.h>

latchpipe_status lp_read_stream(FILE *file, const char *path, size_t limit, uint8_t **bytes,
                                unsigned *capacity, size_t *size, latchpipe_error *error) {
    struct stat facts;
    if (fstat(fileno(file), &facts) != 0)
        return lp_cannot_read(path, errno, error);
    *size = 0;
    /* A read that comes short has met the end. A pipe has no size, so its buffer grows. */
    for (size_t room = (size_t)facts.st_size + 1; room <= limit + 1 && *size <= limit;
         room = FFMIN(2 * room + BUFSIZ, limit + 1)) {
        uint8_t *grown = av_fast_realloc(*bytes, capacity, room + 1);
        if (!grown)
            return lp_out_of_memory(error);
        *bytes = grown;
        *size += fread(grown + *size, 1, room - *size, file);
        grown[*size] = 0;
        if (*size < room)
            return ferror(file) ? lp_cannot_read(path, errno, error) : LATCHPIPE_OK;
    }
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: past the limit of %zu bytes", path, limit);
}

latchpipe_status lp_read_file(const char *path, size_t limit, uint8_t **bytes, unsigned *capacity,
                              size_t *size, latchpipe_error *error) {
    FILE *file = fopen(path, "rbe");
    if (!file)
        return lp_cannot_read(path, errno, error);
    latchpipe_status status = lp_read_stream(file, path, limit, bytes, capacity, size, error);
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
