#include "io/files/fingerprint.h"

#include "common/errors.h"
#include "io/files/paths.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mem.h>
#include <libavutil/murmur3.h>
#include <unistd.h>

enum {
    DIGEST_SIZE = 16,
    LEAST_READ = 4096, /* a page costs no more than a few bytes do, and often serves the next call too */
    VIDEO_SAMPLES = 8,
    VIDEO_SAMPLE_BYTES = 32768,
    VIDEO_HEADER_BYTES = 65536,
};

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

void lp_sampler_open(lp_sampler *sampler, const char *path, latchpipe_error *error) {
    memset(sampler, 0, offsetof(lp_sampler, buffer));
    sampler->path = path;
    sampler->error = error;
    sampler->fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (sampler->fd < 0 || fstat(sampler->fd, &sampler->facts) != 0)
        sampler->status = lp_cannot_read(path, errno, error);
    else if (!S_ISREG(sampler->facts.st_mode))
        sampler->status = latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is %s, not a file", path,
                                         S_ISDIR(sampler->facts.st_mode) ? "a folder" : "a pipe or a device");
    else
        (void)posix_fadvise(sampler->fd, 0, 0, POSIX_FADV_RANDOM);
}

const uint8_t *lp_sampler_read(lp_sampler *sampler, int64_t offset, int64_t size) {
    if (sampler->status || offset < 0 || offset > sampler->facts.st_size - size)
        return NULL;
    if (offset < sampler->buffer_start || offset + size > sampler->buffer_end)
        sampler->buffer_start = sampler->buffer_end = offset;
    while (sampler->buffer_end < offset + size) {
        int64_t filled = sampler->buffer_end - offset;
        ssize_t length = pread(sampler->fd, sampler->buffer + filled,
                               (size_t)(FFMAX(size, LEAST_READ) - filled), sampler->buffer_end);
        if (length <= 0) {
            sampler->status = length ? lp_cannot_read(sampler->path, errno, sampler->error)
                                     : lp_changed_while_read(sampler->path, sampler->error);
            return NULL;
        }
        sampler->buffer_end += length;
    }
    return sampler->buffer + (offset - sampler->buffer_start);
}

void lp_sampler_add(lp_sampler *sampler, const void *bytes, size_t size) {
    if (!sampler->status && !lp_hash(bytes, size, sampler->hash, &sampler->hash))
        sampler->status = lp_out_of_memory(sampler->error);
}

void lp_sampler_add_range(lp_sampler *sampler, int64_t start, int64_t size, int count, int64_t piece) {
    start = av_clip64(start, 0, sampler->facts.st_size);
    size = av_clip64(size, 0, sampler->facts.st_size - start);
    bool whole = size <= count * piece;
    for (int i = 0; i < count && i * piece < size; i++) {
        int64_t at = whole ? i * piece : (size - piece) * i / FFMAX(count - 1, 1);
        int64_t length = FFMIN(piece, size - at);
        lp_sampler_add(sampler, lp_sampler_read(sampler, start + at, length), (size_t)length);
    }
}

latchpipe_status lp_sampler_close(lp_sampler *sampler) {
    if (sampler->fd >= 0)
        close(sampler->fd);
    return sampler->status;
}

/* The fingerprint that the file would have if it ended after `size` bytes. */
static lp_video_fingerprint fingerprint_prefix(lp_sampler *sampler, int64_t size) {
    int64_t header = FFMIN(size / 2, VIDEO_HEADER_BYTES);
    const int64_t edges[] = {0, header, size};
    lp_video_fingerprint fingerprint;
    for (size_t part = 0; part < 2; part++) {
        sampler->hash = (uint64_t)size;
        lp_sampler_add_range(sampler, edges[part], edges[part + 1] - edges[part], VIDEO_SAMPLES,
                             VIDEO_SAMPLE_BYTES);
        (void)snprintf(fingerprint.text + part * LP_FINGERPRINT_DIGITS / 2, LP_FINGERPRINT_DIGITS / 2 + 1,
                       "%016" PRIx64, sampler->hash);
    }
    return fingerprint;
}

latchpipe_status lp_fingerprint_video(const char *path, lp_video_fingerprint *fingerprint, struct stat *facts,
                                      latchpipe_error *error) {
    lp_sampler sampler;
    lp_sampler_open(&sampler, path, error);
    *facts = sampler.facts;
    *fingerprint = fingerprint_prefix(&sampler, facts->st_size);
    return lp_sampler_close(&sampler);
}

latchpipe_status lp_video_continues(const char *path, int64_t size, const char *text, bool *continues,
                                    latchpipe_error *error) {
    enum { REST = LP_FINGERPRINT_DIGITS / 2 };
    lp_sampler sampler;
    lp_sampler_open(&sampler, path, error);
    *continues = size > 0 && size <= sampler.facts.st_size && strlen(text) == LP_FINGERPRINT_DIGITS &&
                 strcmp(fingerprint_prefix(&sampler, size).text + REST, text + REST) == 0;
    return lp_sampler_close(&sampler);
}
