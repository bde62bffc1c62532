#include "io/format/match_file.h"

#include "common/errors.h"
#include "io/files/find_source.h"

#include "io/format/feature_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const lp_file_kind match_kind = {.noun = "match file", .signature = "LATCHMAT"};

_Static_assert(sizeof(latchpipe_match) == 12, "matches are mapped as they are");

latchpipe_status lp_match_writer_open(lp_block_writer *writer, const latchpipe_match_job *job,
                                      lp_match_head head, latchpipe_error *error) {
    const char *inputs[3] = {job->file->info.path};
    int input_count = 1;
    if (job->other)
        inputs[input_count++] = job->other->info.path;
    if (job->pairing == LATCHPIPE_PAIRING_LISTED)
        inputs[input_count++] = job->pairs_path;
    head.fingerprints[0] = lp_block_reader_fingerprint(&job->file->blocks);
    head.fingerprints[1] = job->other ? lp_block_reader_fingerprint(&job->other->blocks) : 0;
    latchpipe_status status = lp_refuse_if_source(job->file, NULL, job->destination.path, error);
    if (!status && job->other)
        status = lp_refuse_if_source(job->other, NULL, job->destination.path, error);
    if (!status)
        status = lp_atomic_output_create(&writer->file, &job->destination, &match_kind, inputs, input_count,
                                         error);
    return status
               ? status
               : lp_block_writer_start(writer, &match_kind, 0, &(struct iovec){&head, sizeof head}, 1, error);
}

latchpipe_status lp_match_writer_add(lp_block_writer *writer, const latchpipe_pair *pair,
                                     latchpipe_error *error) {
    lp_pair_fields fields = {pair->first_frame, pair->second_frame, pair->count};
    const struct iovec parts[] = {{&fields, sizeof fields},
                                  {(void *)pair->matches, pair->count * sizeof *pair->matches}};
    writer->sums[LP_SUM_MATCHES] += pair->count;
    return lp_block_writer_add(writer, parts, 2, error);
}

bool latchpipe_is_match_file(const char *path) {
    struct stat file;
    char magic[LP_MAGIC_SIZE] = {0};
    int fd = stat(path, &file) == 0 && S_ISREG(file.st_mode) ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return false;
    bool found = read(fd, magic, sizeof magic) > 0 && memcmp(magic, match_kind.signature, sizeof magic) == 0;
    close(fd);
    return found;
}

latchpipe_status latchpipe_matches_read(const latchpipe_matches *matches, int64_t position,
                                        latchpipe_pair *pair, latchpipe_error *error) {
    LP_REQUIRE(matches && pair);
    lp_bytes payload;
    latchpipe_status status = lp_block_reader_get(&matches->blocks, position, &payload, error);
    if (status)
        return status;
    const lp_pair_fields *fields = (const lp_pair_fields *)payload.data;
    if (payload.size < sizeof *fields || fields->count < 0 || fields->count > LATCHPIPE_MAX_KEYPOINTS ||
        (size_t)fields->count > (payload.size - sizeof *fields) / sizeof *pair->matches ||
        fields->first_frame < 0 || fields->second_frame < 0 ||
        (!matches->info.two_files && fields->first_frame >= fields->second_frame))
        return lp_block_reader_malformed(&matches->blocks, position, error);
    *pair = (latchpipe_pair){fields->first_frame, fields->second_frame, (int)fields->count,
                             .matches = (const latchpipe_match *)(fields + 1)};
    return LATCHPIPE_OK;
}

static bool is_before(const latchpipe_pair *pair, int64_t first_frame, int64_t second_frame) {
    return pair->first_frame < first_frame ||
           (pair->first_frame == first_frame && pair->second_frame < second_frame);
}

static latchpipe_status count_matches(const latchpipe_matches *matches, int64_t *sum,
                                      latchpipe_error *error) {
    latchpipe_pair last = {.first_frame = -1};
    for (int64_t i = 0; i < matches->blocks.count; i++) {
        latchpipe_pair pair = {0};
        latchpipe_status status = latchpipe_matches_read(matches, i, &pair, error);
        if (status)
            return status;
        if (!is_before(&last, pair.first_frame, pair.second_frame))
            return lp_block_reader_malformed(&matches->blocks, i, error);
        *sum += pair.count;
        last = pair;
    }
    return LATCHPIPE_OK;
}

static latchpipe_status describe(latchpipe_matches *matches, latchpipe_error *error) {
    const lp_block_reader *blocks = &matches->blocks;
    const lp_match_head *head = matches->head = (const lp_match_head *)blocks->head.data;
    if (blocks->head.size < sizeof *head)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is damaged in its header", blocks->name);
    matches->info =
        (latchpipe_matches_info){.path = blocks->name,
                                 .version = LP_FORMAT_VERSION,
                                 .two_files = head->fingerprints[1] != 0,
                                 .ratio = head->ratio / 1000.0,
                                 .mutual = head->mutual,
                                 .max_distance = head->max_distance,
                                 .pairs = blocks->count,
                                 .matches = blocks->trailer ? blocks->trailer->sums[LP_SUM_MATCHES] : 0,
                                 .complete = blocks->trailer,
                                 .problem = blocks->problem};
    return blocks->trailer ? LATCHPIPE_OK : count_matches(matches, &matches->info.matches, error);
}

/* Reads `path`, or `bytes` if that is NULL. */
static latchpipe_status open_matches(const char *path, lp_bytes bytes, latchpipe_matches **result,
                                     latchpipe_error *error) {
    latchpipe_matches *matches = *result = calloc(1, sizeof *matches);
    if (!matches)
        return lp_out_of_memory(error);
    latchpipe_status status = lp_block_reader_open(&matches->blocks, path, bytes, &match_kind, error);
    if (!status)
        status = describe(matches, error);
    if (status) {
        latchpipe_matches_close(matches);
        *result = NULL;
    }
    return status;
}

latchpipe_status latchpipe_matches_open(const char *path, latchpipe_matches **matches,
                                        latchpipe_error *error) {
    *matches = NULL;
    LP_REQUIRE(path);
    return open_matches(path, (lp_bytes){0}, matches, error);
}

latchpipe_status lp_matches_open_memory(lp_bytes bytes, latchpipe_matches **matches, latchpipe_error *error) {
    return open_matches(NULL, bytes, matches, error);
}

const latchpipe_matches_info *latchpipe_matches_get_info(const latchpipe_matches *matches) {
    return &matches->info;
}

latchpipe_status lp_matches_find(const latchpipe_matches *matches, int64_t first_frame, int64_t second_frame,
                                 latchpipe_pair *pair, latchpipe_error *error) {
    int64_t low = 0;
    for (int64_t high = matches->blocks.count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        latchpipe_status status = latchpipe_matches_read(matches, middle, pair, error);
        if (status)
            return status;
        if (is_before(pair, first_frame, second_frame))
            low = middle + 1;
        else
            high = middle;
    }
    return low < matches->blocks.count ? latchpipe_matches_read(matches, low, pair, error) : LATCHPIPE_END;
}

latchpipe_status latchpipe_matches_verify(const latchpipe_matches *matches, latchpipe_error *error) {
    LP_REQUIRE(matches);
    int64_t sums[LP_BLOCK_SUMS] = {0};
    latchpipe_status status = count_matches(matches, &sums[LP_SUM_MATCHES], error);
    return status ? status : lp_block_reader_verify(&matches->blocks, sums, error);
}

latchpipe_status latchpipe_matches_check_source(const latchpipe_matches *matches, const latchpipe_file *file,
                                                const latchpipe_file *other, latchpipe_error *error) {
    LP_REQUIRE(matches && file);
    if (matches->info.two_files != (other != NULL))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: holds matches %s", matches->info.path,
                              other ? "within one feature file, not between two"
                                    : "between two feature files, not within one");
    const latchpipe_file *files[] = {file, other};
    for (int i = 0; i < 2 && files[i]; i++)
        if (matches->head->fingerprints[i] != lp_block_reader_fingerprint(&files[i]->blocks))
            return latchpipe_fail(
                error, LATCHPIPE_ERROR_INPUT,
                "%s: was made from other features than those in %s; run 'latchpipe match' again",
                matches->info.path, files[i]->info.path);
    return LATCHPIPE_OK;
}

latchpipe_status lp_matches_check_rows(const latchpipe_matches *matches, const latchpipe_pair *pair,
                                       int first_count, int second_count, latchpipe_error *error) {
    for (const latchpipe_match *m = pair->matches; m < pair->matches + pair->count; m++)
        if (m->first >= (uint32_t)first_count || m->second >= (uint32_t)second_count)
            return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                                  "%s: is damaged: frames %" PRId64 " and %" PRId64 " have no such keypoints",
                                  matches->info.path, pair->first_frame, pair->second_frame);
    return LATCHPIPE_OK;
}

void latchpipe_matches_close(latchpipe_matches *matches) {
    if (!matches)
        return;
    lp_block_reader_close(&matches->blocks);
    free(matches);
}
