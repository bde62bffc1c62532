#include "pipeline/job/header.h"

#include "io/files/fingerprint.h"
#include "io/format/blocks.h"

#include <assert.h>
#include <inttypes.h>
#include <libavutil/avutil.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/murmur3.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { DIGEST_SIZE = 16 };

__attribute__((format(printf, 3, 4))) static void add(lp_job_header *job_header, const char *name,
                                                      const char *format, ...) {
    int i = job_header->header.property_count++;
    assert(i < LP_MAX_PROPERTIES);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(job_header->values[i], sizeof job_header->values[i], format, arguments);
    va_end(arguments);
    job_header->properties[i] = (latchpipe_property){name, job_header->values[i]};
}

/* Integers only, so that the caller's locale has no say. */
static void add_time(lp_job_header *job_header, const char *name, double seconds) {
    if (seconds > 0 && isfinite(seconds)) {
        int64_t microseconds = llround(seconds * AV_TIME_BASE);
        add(job_header, name, "%" PRId64 ".%06" PRId64, microseconds / AV_TIME_BASE,
            microseconds % AV_TIME_BASE);
    }
}

static uint64_t digest(struct AVMurMur3 *hash) {
    uint8_t bytes[DIGEST_SIZE];
    av_murmur3_final(hash, bytes);
    return AV_RL64(bytes);
}

static void hash_text(struct AVMurMur3 *hash, const char *text) {
    av_murmur3_update(hash, (const uint8_t *)text, strlen(text) + 1);
}

static void add_source_name(lp_job_header *job_header, const lp_output_plan *plan) {
    const char *path = plan->inputs[0];
    struct stat input;
    /* A folder may have been named as "." or with a slash at its end. */
    char *folder = stat(path, &input) == 0 && S_ISDIR(input.st_mode) ? realpath(path, NULL) : NULL;
    if (plan->input_count == 1)
        add(job_header, "source", "%s", basename(folder ? folder : path));
    else
        add(job_header, "source", "%" PRId64 " images", plan->file_count);
    free(folder);
}

static latchpipe_status add_source(lp_job_header *job_header, const lp_output_plan *plan,
                                   struct AVMurMur3 *hash, latchpipe_error *error) {
    int64_t bytes = 0;
    bool rereadable = strcmp(plan->inputs[0], "-") != 0;
    av_murmur3_init(hash);
    hash_text(hash, latchpipe_version());
    for (int64_t i = 0; rereadable && i < plan->file_count; i++) {
        struct stat file;
        hash_text(hash, basename(plan->files[i]));
        if (stat(plan->files[i], &file) != 0)
            continue; /* the job reports it when its turn comes */
        const int64_t state[] = {file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec};
        av_murmur3_update(hash, (const uint8_t *)state, sizeof state);
        bytes += file.st_size;
        rereadable = S_ISREG(file.st_mode);
    }
    lp_file_fingerprint video;
    if (rereadable && plan->stream >= 0 && lp_fingerprint_file(plan->files[0], &video, NULL) == LATCHPIPE_OK)
        av_murmur3_update(hash, (const uint8_t *)&video.contents, sizeof video.contents);
    if (plan->resume && !rereadable)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "--resume needs an input that is a file");
    job_header->stamp = (digest(hash) | 1) & ~(uint64_t)LP_FLAG_LOSS;
    add_source_name(job_header, plan);
    if (rereadable)
        add(job_header, "source_bytes", "%" PRId64, bytes);
    if (plan->stream < 0)
        add(job_header, "images", "%" PRId64, plan->file_count);
    else
        add(job_header, "stream", "%d", plan->stream);
    return LATCHPIPE_OK;
}

static void add_options(lp_job_header *job_header, const lp_output_plan *plan, struct AVMurMur3 *hash) {
    const latchpipe_settings *settings = plan->settings;
    const latchpipe_image *mask = settings->mask;
    add(job_header, "max_keypoints", "%d", settings->max_keypoints);
    add(job_header, "upright", "%s", settings->upright ? "yes" : "no");
    if (settings->max_size)
        add(job_header, "max_size", "%d", settings->max_size);
    if (mask) {
        av_murmur3_init_seeded(hash, (uint64_t)(mask->orientation > 1 ? mask->orientation : 1));
        for (int y = 0; y < mask->height; y++)
            av_murmur3_update(hash, (const uint8_t *)mask->pixels + y * mask->stride, mask->width);
        add(job_header, "mask", "%016" PRIx64, digest(hash));
    }
    add_time(job_header, "start", plan->start);
    add_time(job_header, "end", plan->end);
    if (plan->every > 1)
        add(job_header, "every", "%d", plan->every);
    if (plan->keyframes)
        add(job_header, "keyframes", "%d", plan->keyframes);
}

latchpipe_status lp_job_header_gather(const lp_output_plan *plan, lp_job_header *job_header,
                                      latchpipe_error *error) {
    job_header->header = (latchpipe_header){.bits = plan->settings->bits,
                                            .time_base_numerator = plan->time_base_numerator,
                                            .time_base_denominator = plan->time_base_denominator,
                                            .properties = job_header->properties};
    struct AVMurMur3 *hash = av_murmur3_alloc();
    if (!hash)
        return lp_out_of_memory(error);
    latchpipe_status status =
        latchpipe_check_settings(plan->settings, &job_header->header.arrangement, error);
    if (!status)
        status = add_source(job_header, plan, hash, error);
    if (!status)
        add_options(job_header, plan, hash);
    av_free(hash);
    return status;
}

latchpipe_status lp_job_header_hash_options(const latchpipe_job_settings *settings, int keyframes,
                                            uint64_t *result, latchpipe_error *error) {
    const lp_output_plan plan = {.settings = &settings->features,
                                 .keyframes = keyframes,
                                 .start = (double)settings->start / AV_TIME_BASE,
                                 .end = (double)settings->end / AV_TIME_BASE,
                                 .every = settings->every};
    lp_job_header job_header = {0};
    uint64_t arrangement = 0;
    struct AVMurMur3 *hash = av_murmur3_alloc();
    if (!hash)
        return lp_out_of_memory(error);
    latchpipe_status status = latchpipe_check_settings(plan.settings, &arrangement, error);
    add(&job_header, "bits", "%d", plan.settings->bits);
    add(&job_header, "stream", "%d", settings->stream);
    add_options(&job_header, &plan, hash);
    av_murmur3_init_seeded(hash, arrangement);
    for (int i = 0; i < job_header.header.property_count; i++) {
        hash_text(hash, job_header.properties[i].name);
        hash_text(hash, job_header.properties[i].value);
    }
    *result = digest(hash);
    av_free(hash);
    return status;
}
