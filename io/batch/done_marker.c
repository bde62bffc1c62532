#include "io/batch/done_marker.h"

#include "io/files/fingerprint.h"
#include "io/files/read_file.h"
#include "io/format/feature_file.h"

#include <fcntl.h>
#include <libavutil/avstring.h>
#include <libavutil/common.h>
#include <unistd.h>

/* Takes the place of `video_hash`, and so tells the second layout from the first. */
static const uint64_t SECOND_LAYOUT = 2;

typedef struct stored_marker {
    uint64_t options, video_hash;
    int64_t modified;
    uint64_t output_hash;
    char text[PATH_MAX]; /* the notice, up to its end. The first layout has the video's path here */
} stored_marker;

/* Sets errno if the name is too long. */
static bool name_marker(const latchpipe_file *output, char path[PATH_MAX]) {
    const char *whole = output->info.path, *name = basename(whole);
    errno = ENAMETOOLONG;
    return snprintf(path, PATH_MAX, "%.*s.latchpipe/%s.done", (int)(name - whole), whole, name) < PATH_MAX;
}

latchpipe_status lp_fits_first_layout(const char *path, int64_t size, uint64_t hash, bool *fits,
                                      latchpipe_error *error) {
    enum { SAMPLES = 3, SAMPLE_BYTES = 16384 };
    lp_sampler sampler;
    lp_sampler_open(&sampler, path, error);
    sampler.hash = (uint64_t)size;
    for (int i = 0; i < SAMPLES && size > 0 && size <= sampler.facts.st_size; i++)
        lp_sampler_add_range(&sampler, FFMAX(size - SAMPLE_BYTES, 0) * i / (SAMPLES - 1),
                             FFMIN(size, SAMPLE_BYTES), 1, SAMPLE_BYTES);
    *fits = sampler.hash == hash;
    return lp_sampler_close(&sampler);
}

/* Of the header and the size. False if memory is short. */
static bool hash_output(const latchpipe_file *output, uint64_t *hash) {
    return lp_hash(output->blocks.head.data, output->blocks.head.size, output->blocks.bytes.size, hash);
}

latchpipe_status lp_done_marker_read(const latchpipe_file *output, lp_done_marker *marker,
                                     latchpipe_error *error) {
    stored_marker stored;
    char path[PATH_MAX];
    *marker = (lp_done_marker){0};
    ssize_t size = name_marker(output, path) ? lp_read_part(path, 0, &stored, sizeof stored) : -1;
    if (size < 0)
        return lp_is_bad_path(errno) ? LATCHPIPE_OK : lp_cannot_read(path, errno, error);
    if (size <= (ssize_t)offsetof(stored_marker, text) || ((const char *)&stored)[size - 1] != 0)
        return LATCHPIPE_OK; /* it is cut short */
    latchpipe_status status = LATCHPIPE_OK;
    bool found = false;
    bool is_first_layout = stored.video_hash != SECOND_LAYOUT;
    uint64_t hash = 0;
    if (is_first_layout)
        status = lp_fits_first_layout(output->info.path, (int64_t)output->blocks.bytes.size,
                                      stored.output_hash, &found, error);
    else if (hash_output(output, &hash))
        found = hash == stored.output_hash;
    else
        status = lp_out_of_memory(error);
    if (status || !found)
        return status;
    *marker = (lp_done_marker){.found = true, .options = stored.options, .modified = stored.modified};
    if (is_first_layout)
        marker->video_hash = stored.video_hash;
    else
        av_strlcpy(marker->notice.message, stored.text, sizeof marker->notice.message);
    return LATCHPIPE_OK;
}

static bool store(const char *path, const stored_marker *stored) {
    int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, DEFFILEMODE);
    if (fd < 0)
        return false;
    size_t size = offsetof(stored_marker, text) + strlen(stored->text) + 1;
    errno = ENOSPC; /* what a short write means */
    bool written = write(fd, stored, size) == (ssize_t)size;
    return close(fd) == 0 && written;
}

latchpipe_status lp_done_marker_write(const latchpipe_file *output, const lp_done_marker *marker,
                                      latchpipe_error *error) {
    stored_marker stored = {marker->options, SECOND_LAYOUT, .modified = marker->modified};
    av_strlcpy(stored.text, marker->notice.message, sizeof stored.text);
    if (!hash_output(output, &stored.output_hash))
        return lp_out_of_memory(error);
    char path[PATH_MAX];
    if (!name_marker(output, path))
        return lp_cannot_write(path, errno, error);
    latchpipe_status status = lp_make_folders_for(path, error);
    return status || store(path, &stored) ? status : lp_cannot_write(path, errno, error);
}
