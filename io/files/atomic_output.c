#include "io/files/atomic_output.h"

#include "common/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_SIGNATURE = 64,
    /* Writing back in steps of this size overlaps the disk with the work, and keeps the last wait short. */
    FLUSH_STEP = 32 << 20,
    LARGE_FILE = 8 << 20, /* a smaller one does not repay a thread and its buffers */
};

bool lp_atomic_output_is_direct(const char *path) {
    struct stat existing;
    return lp_is_standard_stream(path) ||
           (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode) && !S_ISDIR(existing.st_mode));
}

/* An empty file passes, and so does the start of a signature that a kill cut short. */
static latchpipe_status check_kind(int fd, const char *path, int64_t size, const lp_file_kind *kind,
                                   latchpipe_error *error) {
    if (size == 0)
        return LATCHPIPE_OK;
    char found[MAX_SIGNATURE];
    ssize_t length = pread(fd, found, strlen(kind->signature), kind->signature_offset);
    if (length < 0)
        return lp_cannot_read(path, errno, error);
    if (length > 0 && memcmp(found, kind->signature, (size_t)length) == 0)
        return LATCHPIPE_OK;
    return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                          "%s: exists and is not a latchpipe %s; --force replaces it", path, kind->noun);
}

latchpipe_status lp_atomic_output_check(const latchpipe_destination *destination, const lp_file_kind *kind,
                                        latchpipe_error *error) {
    LP_REQUIRE_STRUCT(destination);
    const char *path = destination->path;
    struct stat existing;
    if (!path || !*path)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "the output has no name");
    if (lp_atomic_output_is_direct(path))
        return LATCHPIPE_OK;
    if (stat(path, &existing) != 0)
        return errno == ENOENT ? LATCHPIPE_OK : lp_cannot_write(path, errno, error);
    /* A rename would replace even a write-protected file, so ask for the right to write. */
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return lp_cannot_write(path, errno, error);
    latchpipe_status status =
        destination->force ? LATCHPIPE_OK : check_kind(fd, path, existing.st_size, kind, error);
    close(fd);
    return status;
}

/* After a failure, `is_ours` says that the partial file is empty and no other run's, and so may be deleted.
 */
static latchpipe_status claim_partial(lp_atomic_output *file, bool force, const lp_file_kind *kind,
                                      bool *is_ours, latchpipe_error *error) {
    struct stat opened;
    struct stat named;
    file->fd = open(file->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (file->fd < 0)
        return lp_cannot_write(errno == ENOENT || errno == EACCES ? file->name : file->partial, errno, error);
    /* Some network file systems have no locks; that is no reason to refuse them. */
    bool busy = flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    *is_ours = !busy && lseek(file->fd, 0, SEEK_END) == 0;
    bool found = fstat(file->fd, &opened) == 0 && stat(file->partial, &named) == 0;
    if (!found && errno != ENOENT)
        return lp_cannot_write(file->partial, errno, error);
    if (busy || !found || !lp_same_file(&opened, &named)) {
        *is_ours = false;
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: another run is writing it", file->name);
    }
    latchpipe_status status =
        force ? LATCHPIPE_OK : check_kind(file->fd, file->partial, opened.st_size, kind, error);
    if (status)
        return status;
    file->size = opened.st_size;
    if (stat(file->target, &named) != 0)
        return errno == ENOENT ? LATCHPIPE_OK : lp_cannot_write(file->name, errno, error);
    (void)fchmod(file->fd, named.st_mode & ACCESSPERMS); /* a private file stays private */
    return LATCHPIPE_OK;
}

latchpipe_status lp_atomic_output_open(lp_atomic_output *file, const latchpipe_destination *destination,
                                       const lp_file_kind *kind, const char *suffix, latchpipe_error *error) {
    const char *path = destination->path;
    *file = (lp_atomic_output){.fd = -1};
    latchpipe_status status = lp_atomic_output_check(destination, kind, error);
    if (status)
        return status;
    file->name = strdup(lp_is_standard_stream(path) ? "standard output" : path);
    if (!file->name)
        return lp_cannot_write(path, errno, error);
    if (lp_atomic_output_is_direct(path)) {
        file->fd = lp_is_standard_stream(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                               : open(path, O_WRONLY | O_CLOEXEC);
        return file->fd < 0 ? lp_cannot_write(file->name, errno, error) : LATCHPIPE_OK;
    }
    char name[PATH_MAX]; /* with links followed, so that a link to the output stays a link */
    file->target = lp_follow_links(path, "", name) ? strdup(name) : NULL;
    file->partial = file->target && lp_follow_links(path, suffix, name) ? strdup(name) : NULL;
    bool is_ours = false;
    status = file->partial ? claim_partial(file, destination->force, kind, &is_ours, error)
                           : lp_cannot_write(path, errno, error);
    if (status)
        lp_atomic_output_close(file, !is_ours);
    return status;
}

latchpipe_status lp_atomic_output_truncate(lp_atomic_output *file, int64_t size, latchpipe_error *error) {
    if (file->partial && (ftruncate(file->fd, size) != 0 || lseek(file->fd, size, SEEK_SET) < 0))
        return lp_cannot_write(file->name, errno, error);
    file->size = file->written = file->flushing = size;
    return LATCHPIPE_OK;
}

static int write_now(void *user, struct iovec *parts, int count) {
    lp_atomic_output *file = user;
    while (count > 0) {
        ssize_t written = writev(file->fd, parts, count);
        if (written < 0 && errno == EINTR && file->partial)
            continue;
        if (written < 0)
            return errno;
        file->written += written;
        for (; count > 0 && (size_t)written >= parts->iov_len; parts++, count--)
            written -= (ssize_t)parts->iov_len;
        if (count > 0)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - (size_t)written};
    }
    if (file->partial && file->written - file->flushing >= FLUSH_STEP) {
        (void)sync_file_range(file->fd, file->flushing, file->written - file->flushing,
                              SYNC_FILE_RANGE_WRITE);
        file->flushing = file->written;
    }
    return 0;
}

/* `failure` is an errno, or 0. */
static latchpipe_status check_write(lp_atomic_output *file, int failure, latchpipe_error *error) {
    if (!failure)
        return LATCHPIPE_OK;
    file->broken = true;
    return failure == EINTR ? lp_stopped(error) : lp_cannot_write(file->name, failure, error);
}

/* Waits until the system has every byte. */
static latchpipe_status catch_up(lp_atomic_output *file, latchpipe_error *error) {
    int failure = lp_write_behind_close(file->behind);
    file->behind = NULL;
    return check_write(file, failure, error);
}

latchpipe_status lp_atomic_output_write_parts(lp_atomic_output *file, struct iovec *parts, int count,
                                              latchpipe_error *error) {
    if (file->broken)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: an earlier write failed", file->name);
    if (file->writes_behind && !file->behind && file->partial && file->size >= LARGE_FILE) {
        latchpipe_status status = lp_write_behind_open(write_now, file, &file->behind, error);
        if (status)
            return status;
    }
    for (int i = 0; i < count; i++)
        file->size += (int64_t)parts[i].iov_len;
    return check_write(
        file, file->behind ? lp_write_behind_add(file->behind, parts, count) : write_now(file, parts, count),
        error);
}

latchpipe_status lp_atomic_output_write(lp_atomic_output *file, const void *data, size_t size,
                                        latchpipe_error *error) {
    return lp_atomic_output_write_parts(file, &(struct iovec){(void *)data, size}, 1, error);
}

latchpipe_status lp_atomic_output_patch(lp_atomic_output *file, int64_t offset, const void *data, size_t size,
                                        latchpipe_error *error) {
    latchpipe_status status = catch_up(file, error);
    if (status)
        return status;
    if (fdatasync(file->fd) != 0 || pwrite(file->fd, data, size, offset) != (ssize_t)size)
        return lp_cannot_write(file->name, errno, error);
    return LATCHPIPE_OK;
}

latchpipe_status lp_atomic_output_commit(lp_atomic_output *file, latchpipe_error *error) {
    latchpipe_status status = catch_up(file, error);
    if (status)
        return status;
    if (file->partial && (fdatasync(file->fd) != 0 || rename(file->partial, file->target) != 0))
        return lp_cannot_write(file->name, errno, error);
    free(file->partial);
    file->partial = NULL;
    return LATCHPIPE_OK;
}

void lp_atomic_output_close(lp_atomic_output *file, bool keep_partial) {
    (void)catch_up(file, NULL);
    if (file->partial && !keep_partial)
        (void)unlink(file->partial);
    if (file->name && file->fd >= 0)
        close(file->fd);
    free(file->name);
    free(file->target);
    free(file->partial);
    *file = (lp_atomic_output){.fd = -1};
}
