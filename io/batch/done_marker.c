#include "io/batch/done_marker.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool find_place(const char *output, char path[PATH_MAX]) {
    const char *name = basename(output);
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%.*s.latchpipe/%s.done", (int)(name - output), output, name) < PATH_MAX;
}

bool lp_done_marker_read(const char *output, lp_done_marker *receipt) {
    char path[PATH_MAX];
    int fd = find_place(output, path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0)
        return false;
    ssize_t size = read(fd, receipt, sizeof *receipt);
    close(fd);
    return size > (ssize_t)offsetof(lp_done_marker, input_path) && ((const char *)receipt)[size - 1] == 0;
}

static bool store(const char *path, const lp_done_marker *receipt) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0)
        return false;
    size_t size = offsetof(lp_done_marker, input_path) + strlen(receipt->input_path) + 1;
    errno = ENOSPC; /* what a short write means */
    bool written = write(fd, receipt, size) == (ssize_t)size;
    return close(fd) == 0 && written;
}

latchpipe_status lp_done_marker_write(const char *output, const lp_done_marker *receipt,
                                      latchpipe_error *error) {
    char path[PATH_MAX];
    bool named = find_place(output, path);
    latchpipe_status status = named ? lp_make_folders_for(path, error) : LATCHPIPE_OK;
    if (status == LATCHPIPE_OK && !(named && store(path, receipt)))
        return lp_cannot_write(path, errno, error);
    return status;
}
