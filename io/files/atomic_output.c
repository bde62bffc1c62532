#include "io/files/atomic_output.h"

#include "common/errors.h"

#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <libgen.h>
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
};

static bool is_standard_stream(const char *path) {
    return strcmp(path, "-") == 0;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* `standard` is the descriptor that "-" stands for. */
static bool look_up(const char *path, int standard, struct stat *facts) {
    return (is_standard_stream(path) ? fstat(standard, facts) : stat(path, facts)) == 0;
}

/* The name that a rename must replace, so that a link to the output stays a link. NULL if memory is short. */
static char *follow_links(const char *path, const char *suffix) {
    char *resolved = realpath(path, NULL);
    char *name = NULL;
    if (asprintf(&name, "%s%s", resolved ? resolved : path, suffix) < 0)
        name = NULL;
    free(resolved);
    return name;
}

static latchpipe_status spare_inputs_from(const char *path, const char *const *inputs, int64_t count,
                                          latchpipe_error *error) {
    struct stat output;
    struct stat input;
    if (!look_up(path, STDOUT_FILENO, &output) || !S_ISREG(output.st_mode))
        return LATCHPIPE_OK;
    for (int64_t i = 0; i < count; i++)
        if (look_up(inputs[i], STDIN_FILENO, &input) && is_same_file(&input, &output))
            return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                                  "%s: is an input, and will not be overwritten; choose another output",
                                  path);
    return LATCHPIPE_OK;
}

latchpipe_status lp_refuse_if_input(const char *path, const char *const *inputs, int64_t count,
                                    latchpipe_error *error) {
    latchpipe_status status = spare_inputs_from(path, inputs, count, error);
    if (status || lp_atomic_output_is_direct(path))
        return status;
    char *partial = follow_links(path, LP_PARTIAL_SUFFIX);
    status = partial ? spare_inputs_from(partial, inputs, count, error) : lp_cannot_write(path, errno, error);
    free(partial);
    return status;
}

/* The one name of a file that need not exist yet. False if its folder does not exist either. */
static bool resolve(const char *path, char name[PATH_MAX]) {
    char copy[PATH_MAX], folder[PATH_MAX];
    const char *slash = strrchr(path, '/');
    (void)snprintf(copy, sizeof copy, "%s", path);
    return realpath(path, name) ||
           (realpath(dirname(copy), folder) &&
            snprintf(name, PATH_MAX, "%s/%s", folder, slash ? slash + 1 : path) < PATH_MAX);
}

static bool is_own_or_partial(const char *name, const char *output) {
    size_t length = strlen(output);
    return strncmp(name, output, length) == 0 &&
           (!name[length] || (name[length] == '.' && fnmatch("*" LP_PARTIAL_SUFFIX, name + length, 0) == 0));
}

bool lp_outputs_clash(const char *path, const char *other) {
    struct stat facts, other_facts;
    char name[PATH_MAX], other_name[PATH_MAX];
    if (look_up(path, STDOUT_FILENO, &facts) && look_up(other, STDOUT_FILENO, &other_facts) &&
        is_same_file(&facts, &other_facts))
        return !S_ISCHR(facts.st_mode) || is_standard_stream(path); /* /dev/null may take both */
    return !is_standard_stream(path) && !is_standard_stream(other) && resolve(path, name) &&
           resolve(other, other_name) &&
           (is_own_or_partial(name, other_name) || is_own_or_partial(other_name, name));
}

bool lp_atomic_output_is_direct(const char *path) {
    struct stat existing;
    return is_standard_stream(path) ||
           (stat(path, &existing) == 0 && !S_ISREG(existing.st_mode) && !S_ISDIR(existing.st_mode));
}

/* An empty file passes, and so does the start of a signature that a kill cut short. */
static bool is_of_kind(int fd, int64_t size, const lp_file_kind *kind) {
    char found[MAX_SIGNATURE];
    ssize_t length = pread(fd, found, strlen(kind->signature), kind->signature_offset);
    return size == 0 || (length > 0 && memcmp(found, kind->signature, (size_t)length) == 0);
}

static latchpipe_status refuse_foreign(const char *path, const lp_file_kind *kind, latchpipe_error *error) {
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
    bool replaceable = destination->force || is_of_kind(fd, existing.st_size, kind);
    close(fd);
    return replaceable ? LATCHPIPE_OK : refuse_foreign(path, kind, error);
}

static latchpipe_status claim_partial(lp_atomic_output *file, bool force, const lp_file_kind *kind,
                                      latchpipe_error *error) {
    struct stat opened;
    struct stat named;
    file->fd = open(file->partial, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (file->fd < 0)
        return lp_cannot_write(errno == ENOENT || errno == EACCES ? file->name : file->partial, errno, error);
    /* Some network file systems have no locks; that is no reason to refuse them. */
    bool busy = flock(file->fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK;
    if (fstat(file->fd, &opened) != 0)
        return lp_cannot_write(file->partial, errno, error);
    if (busy || stat(file->partial, &named) != 0 || !is_same_file(&opened, &named))
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: another run is writing it", file->name);
    if (!force && !is_of_kind(file->fd, opened.st_size, kind))
        return refuse_foreign(file->partial, kind, error);
    file->size = opened.st_size;
    if (stat(file->target, &named) == 0)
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
    file->name = strdup(is_standard_stream(path) ? "standard output" : path);
    if (!file->name)
        return lp_cannot_write(path, errno, error);
    if (lp_atomic_output_is_direct(path)) {
        file->fd = is_standard_stream(path) ? fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0)
                                            : open(path, O_WRONLY | O_CLOEXEC);
        return file->fd < 0 ? lp_cannot_write(file->name, errno, error) : LATCHPIPE_OK;
    }
    file->target = follow_links(path, "");
    file->partial = follow_links(path, suffix);
    status = file->target && file->partial ? claim_partial(file, destination->force, kind, error)
                                           : lp_cannot_write(path, errno, error);
    if (status)
        lp_atomic_output_close(file, true); /* the partial file is someone else's */
    return status;
}

latchpipe_status lp_atomic_output_create(lp_atomic_output *file, const latchpipe_destination *destination,
                                         const lp_file_kind *kind, const char *const *inputs,
                                         int64_t input_count, latchpipe_error *error) {
    *file = (lp_atomic_output){.fd = -1};
    latchpipe_status status = LATCHPIPE_OK;
    if (destination->path)
        status = lp_refuse_if_input(destination->path, inputs, input_count, error);
    if (!status)
        status = lp_atomic_output_open(file, destination, kind, LP_PARTIAL_SUFFIX, error);
    return status ? status : lp_atomic_output_truncate(file, 0, error);
}

latchpipe_status lp_atomic_output_truncate(lp_atomic_output *file, int64_t size, latchpipe_error *error) {
    if (file->partial && (ftruncate(file->fd, size) != 0 || lseek(file->fd, size, SEEK_SET) < 0))
        return lp_cannot_write(file->name, errno, error);
    file->size = file->flushing = size;
    return LATCHPIPE_OK;
}

latchpipe_status lp_atomic_output_write_parts(lp_atomic_output *file, struct iovec *parts, int count,
                                              latchpipe_error *error) {
    if (file->broken)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: an earlier write failed", file->name);
    while (count > 0) {
        ssize_t written = writev(file->fd, parts, count);
        if (written < 0 && errno == EINTR && file->partial)
            continue;
        file->broken = written < 0;
        if (file->broken && errno == EINTR)
            return lp_stopped(error);
        if (file->broken)
            return lp_cannot_write(file->name, errno, error);
        file->size += written;
        for (; count > 0 && (size_t)written >= parts->iov_len; parts++, count--)
            written -= (ssize_t)parts->iov_len;
        if (count > 0)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - (size_t)written};
    }
    if (file->partial && file->size - file->flushing >= FLUSH_STEP) {
        (void)sync_file_range(file->fd, file->flushing, file->size - file->flushing, SYNC_FILE_RANGE_WRITE);
        file->flushing = file->size;
    }
    return LATCHPIPE_OK;
}

latchpipe_status lp_atomic_output_write(lp_atomic_output *file, const void *data, size_t size,
                                        latchpipe_error *error) {
    return lp_atomic_output_write_parts(file, &(struct iovec){(void *)data, size}, 1, error);
}

latchpipe_status lp_atomic_output_patch(lp_atomic_output *file, int64_t offset, const void *data, size_t size,
                                        latchpipe_error *error) {
    if (fdatasync(file->fd) != 0 || pwrite(file->fd, data, size, offset) != (ssize_t)size)
        return lp_cannot_write(file->name, errno, error);
    return LATCHPIPE_OK;
}

latchpipe_status lp_atomic_output_commit(lp_atomic_output *file, latchpipe_error *error) {
    if (file->partial && (fdatasync(file->fd) != 0 || rename(file->partial, file->target) != 0))
        return lp_cannot_write(file->name, errno, error);
    free(file->partial);
    file->partial = NULL;
    return LATCHPIPE_OK;
}

void lp_atomic_output_close(lp_atomic_output *file, bool keep_partial) {
    if (file->partial && !keep_partial)
        (void)unlink(file->partial);
    if (file->name && file->fd >= 0)
        close(file->fd);
    free(file->name);
    free(file->target);
    free(file->partial);
    *file = (lp_atomic_output){.fd = -1};
}
