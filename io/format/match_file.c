#include "io/format/match_file.h"

#include "common/errors.h"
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
    const lp_protected_inputs inputs = {
        .lists = {{&job->pairs_path, job->pairing == LATCHPIPE_PAIRING_LISTED}},
        .files = {job->file, job->other}};
    head.fingerprints[0] = lp_block_reader_fingerprint(&job->file->blocks);
    head.fingerprints[1] = job->other ? lp_block_reader_fingerprint(&job->other->blocks) : 0;
    latchpipe_status status = lp_protect_inputs(job->destination.path, &inputs, error);
    if (!status)
        status =
            lp_atomic_output_open(&writer->file, &job->destination, &match_kind, LP_PARTIAL_SUFFIX, error);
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

static bool parse_pair(const latchpipe_matches *matches, lp_bytes payload, latchpipe_pair *pair) {
    lp_pair_fields fields;
    if (!lp_take_copy(&payload, &fields, sizeof fields) || fields.count < 0 ||
        fields.count > LATCHPIPE_MAX_KEYPOINTS)
        return false;
    *pair = (latchpipe_pair){fields.first_frame, fields.second_frame, (int)fields.count,
                             .matches = lp_take(&payload, (size_t)fields.count * sizeof *pair->matches)};
    return pair->matches && pair->first_frame >= 0 && pair->second_frame >= 0 &&
           (matches->info.two_files || pair->first_frame < pair->second_frame);
}

latchpipe_status latchpipe_matches_read(const latchpipe_matches *matches, int64_t position,
                                        latchpipe_pair *pair, latchpipe_error *error) {
    LP_REQUIRE(matches && pair);
    lp_bytes payload;
    latchpipe_status status = lp_block_reader_get(&matches->blocks, position, &payload, error);
    if (!status && !parse_pair(matches, payload, pair))
        status = lp_block_reader_malformed(&matches->blocks, position, error);
    return lp_block_reader_confirm(&matches->blocks, status, error);
}

static bool is_before(const latchpipe_pair *pair, int64_t first_frame, int64_t second_frame) {
    return pair->first_frame < first_frame ||
           (pair->first_frame == first_frame && pair->second_frame < second_frame);
}

static latchpipe_status parse_head(void *owner, lp_bytes bytes) {
    latchpipe_matches *matches = owner;
    const lp_match_head *head = matches->head = lp_take(&bytes, sizeof *head);
    if (!head)
        return LATCHPIPE_ERROR_INPUT;
    matches->info = (latchpipe_matches_info){.version = LP_FORMAT_VERSION,
                                             .two_files = head->fingerprints[1] != 0,
                                             .ratio = head->ratio / 1000.0,
                                             .mutual = head->mutual,
                                             .max_distance = head->max_distance};
    return LATCHPIPE_OK;
}

static bool summarize(const void *matches, lp_bytes payload, lp_record_summary *summary) {
    latchpipe_pair pair;
    if (!parse_pair(matches, payload, &pair))
        return false;
    *summary = (lp_record_summary){{pair.first_frame, pair.second_frame}, {[LP_SUM_MATCHES] = pair.count}};
    return true;
}

/* Reads `path`, or `bytes` if that is NULL. */
static latchpipe_status open_matches(const char *path, lp_bytes bytes, latchpipe_matches **result,
                                     latchpipe_error *error) {
    static const lp_block_format format = {&match_kind, parse_head, summarize};
    latchpipe_matches *matches = *result = calloc(1, sizeof *matches);
    if (!matches)
        return lp_out_of_memory(error);
    lp_block_reader *blocks = &matches->blocks;
    *blocks = (lp_block_reader){.format = &format, .file = matches};
    latchpipe_status status = lp_block_reader_open(blocks, path, bytes, error);
    if (status) {
        latchpipe_matches_close(matches);
        *result = NULL;
        return status;
    }
    matches->info.path = blocks->name;
    matches->info.pairs = blocks->count;
    matches->info.matches = blocks->sums[LP_SUM_MATCHES];
    matches->info.complete = blocks->complete;
    matches->info.problem = blocks->problem;
    return LATCHPIPE_OK;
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
    return lp_block_reader_verify(&matches->blocks, error);
}

latchpipe_status latchpipe_matches_check_unchanged(const latchpipe_matches *matches, latchpipe_error *error) {
    LP_REQUIRE(matches);
    return lp_block_reader_confirm(&matches->blocks, LATCHPIPE_OK, error);
}

latchpipe_status latchpipe_matches_check_source(const latchpipe_matches *matches, const latchpipe_file *file,
                                                const latchpipe_file *other, latchpipe_error *error) {
    LP_REQUIRE(matches && file);
    if (matches->info.two_files != (other != NULL))
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: holds matches %s", matches->info.path,
                              other ? "within one feature file, not between two"
                                    : "between two feature files, not within one");
    const latchpipe_file *files[] = {file, other};
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < 2 && files[i]; i++) {
        if (matches->head->fingerprints[i] != lp_block_reader_fingerprint(&files[i]->blocks))
            status = latchpipe_fail(
                error, LATCHPIPE_ERROR_INPUT,
                "%s: was made from other features than those in %s; run 'latchpipe match' again",
                matches->info.path, files[i]->info.path);
        status = lp_block_reader_confirm(&files[i]->blocks, status, error);
    }
    return lp_block_reader_confirm(&matches->blocks, status, error);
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
