/* The fingerprint of a source's content, by which resuming, batches and exports all know it again.
 *
 * A few samples are read, whatever the file's size. Feature files hold fingerprints, so the way in which they
 * are computed can never change. docs/formats.md describes it. */
#ifndef LATCHPIPE_IO_FILES_FINGERPRINT_H
#define LATCHPIPE_IO_FILES_FINGERPRINT_H

#include <latchpipe/file.h>
#include <sys/stat.h>

enum { LP_FINGERPRINT_DIGITS = 32, LP_SAMPLER_BUFFER = 32768 };

/* Two hashes in hexadecimal: of the file's start, where a recorder patches its header, and of the rest. */
typedef struct lp_video_fingerprint {
    char text[LP_FINGERPRINT_DIGITS + 1];
} lp_video_fingerprint;

/* Each function here fails for anything but a regular file that can be read. */

/* Also gives what stat says of the file. */
latchpipe_status lp_fingerprint_video(const char *path, lp_video_fingerprint *fingerprint, struct stat *facts,
                                      latchpipe_error *error);

/* Whether the video begins with the `size` bytes that had the fingerprint `text`, but for a patched header.
 */
latchpipe_status lp_video_continues(const char *path, int64_t size, const char *text, bool *continues,
                                    latchpipe_error *error);

/* Of what decides a still's upright pixels, so that other metadata may change. It is never 0. */
latchpipe_status lp_fingerprint_image(const char *path, uint64_t *fingerprint, latchpipe_error *error);

/* A hash that is the same on every machine and in every release. False if memory is short. */
bool lp_hash(const void *bytes, size_t size, uint64_t seed, uint64_t *hash);

/* Reads parts of a file, and folds them into a hash. After a failure its calls do nothing. */
typedef struct lp_sampler {
    const char *path;
    int fd;
    struct stat facts;
    uint64_t hash;
    latchpipe_status status;
    latchpipe_error *error;
    int64_t buffer_start, buffer_end; /* the part of the file that `buffer` holds */
    uint8_t buffer[LP_SAMPLER_BUFFER];
} lp_sampler;

void lp_sampler_open(lp_sampler *sampler, const char *path, latchpipe_error *error);

/* Gives up to LP_SAMPLER_BUFFER bytes, until the next call. NULL if they are not all in the file. */
const uint8_t *lp_sampler_read(lp_sampler *sampler, int64_t offset, int64_t size);

void lp_sampler_add(lp_sampler *sampler, const void *bytes, size_t size);

/* Adds `count` pieces of `piece` bytes, evenly spread from the first byte of a range to its last, or the
 * whole range if it is no longer than they are. The range is clipped to the file. */
void lp_sampler_add_range(lp_sampler *sampler, int64_t start, int64_t size, int count, int64_t piece);

/* Returns the first failure. */
latchpipe_status lp_sampler_close(lp_sampler *sampler);

#endif
