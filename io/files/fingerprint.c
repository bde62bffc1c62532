#include "io/files/fingerprint.h"

#include "common/errors.h"

#include <fcntl.h>
#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mem.h>
#include <libavutil/murmur3.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLES = 3, SAMPLE_BYTES = 16384, DIGEST_SIZE = 16, NANOSECONDS_PER_SECOND = 1000000000 };

bool lp_hash(const void *bytes, size_t size, uint64_t seed, uint64_t *hash) {
    struct AVMurMur3 *state = av_murmur3_alloc();
    if (!state)
        return false;
    uint8_t digest[DIGEST_SIZE];
    av_murmur3_init_seeded(state, seed);
    av_murmur3_update(state, bytes, size);
    av_murmur3_final(state, digest);
    av_free(state);
    *hash = AV_RL64(digest);
    return true;
}

static latchpipe_status sample(int fd, const char *path, lp_file_fingerprint *glance,
                               latchpipe_error *error) {
    struct stat facts;
    if (fstat(fd, &facts) != 0)
        return lp_cannot_read(path, errno, error);
    if (!S_ISREG(facts.st_mode))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is %s, not a file", path,
                              S_ISDIR(facts.st_mode) ? "a folder" : "a pipe or a device");
    glance->contents = (uint64_t)facts.st_size;
    glance->modified =
        (int64_t)((uint64_t)facts.st_mtim.tv_sec * NANOSECONDS_PER_SECOND + facts.st_mtim.tv_nsec);
    (void)posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    for (int i = 0; i < SAMPLES; i++) {
        uint8_t bytes[SAMPLE_BYTES];
        ssize_t size =
            pread(fd, bytes, sizeof bytes, FFMAX(facts.st_size - SAMPLE_BYTES, 0) * i / (SAMPLES - 1));
        if (size < 0)
            return lp_cannot_read(path, errno, error);
        if (!lp_hash(bytes, (size_t)size, glance->contents, &glance->contents))
            return lp_out_of_memory(error);
    }
    return LATCHPIPE_OK;
}

latchpipe_status lp_fingerprint_file(const char *path, lp_file_fingerprint *glance, latchpipe_error *error) {
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return lp_cannot_read(path, errno, error);
    latchpipe_status status = sample(fd, path, glance, error);
    close(fd);
    return status;
}
