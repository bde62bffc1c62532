#include "io/format/match_file.h"

#include "common/errors.h"
#include "io/format/feature_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libavutil/common.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static const lp_file_kind match_kind = {.noun = "match file", .signature = "LATCHMAT"};

/* A reader of version 1 would take a collection's frames for those of one file. It can read a verified file,
 * since it skips what follows a record's matches. */
enum { COLLECTION_VERSION = 2, HEAD_FINGERPRINTS = 2 };

_Static_assert(sizeof(latchpipe_match) == 12 && sizeof(latchpipe_geometry) == 328 &&
                   sizeof(latchpipe_camera) == 128,
               "these are mapped as they are");

latchpipe_status lp_match_writer_open(lp_match_writer *writer, const latchpipe_destination *destination,
                                      const latchpipe_file *const *files, int file_count,
                                      latchpipe_error *error) {
    uint64_t *fingerprints = calloc((size_t)file_count + HEAD_FINGERPRINTS, sizeof *fingerprints);
    if (!fingerprints)
        return lp_out_of_memory(error);
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < file_count; i++) {
        fingerprints[i] = lp_block_reader_fingerprint(&files[i]->blocks);
        status = lp_protect_inputs(destination->path, &(lp_protected_inputs){.files = {files[i]}}, error);
    }
    memcpy(writer->head.fingerprints, fingerprints, sizeof writer->head.fingerprints);
    const struct iovec parts[] = {
        {&writer->head, sizeof writer->head},
        {fingerprints + HEAD_FINGERPRINTS, FFMAX(0, file_count - HEAD_FINGERPRINTS) * sizeof *fingerprints}};
    if (writer->head.flags & LP_MATCHES_COLLECTION)
        writer->blocks.version = COLLECTION_VERSION;
    if (!status)
        status =
            lp_atomic_output_open(&writer->blocks.file, destination, &match_kind, LP_PARTIAL_SUFFIX, error);
    if (!status)
        status = lp_block_writer_start(&writer->blocks, &match_kind, 0, parts, 2, error);
    free(fingerprints);
    return status;
}

latchpipe_status lp_match_writer_add(lp_match_writer *writer, const latchpipe_pair *pair,
                                     latchpipe_error *error) {
    bool verified = writer->head.flags & LP_MATCHES_VERIFIED;
    if (verified && pair->geometry->kind == LATCHPIPE_PAIR_NONE)
        return LATCHPIPE_OK;
    lp_pair_fields fields = {pair->first_frame, pair->second_frame, pair->count};
    int32_t files[] = {pair->first_file, pair->second_file};
    latchpipe_camera cameras[2];
    memset(cameras, 0, sizeof cameras); /* the padding after `lens` goes into the file too */
    for (int i = 0; pair->cameras && i < 2; i++) {
        size_t start = offsetof(latchpipe_camera, fx);
        cameras[i].lens = pair->cameras[i].lens;
        memcpy((char *)&cameras[i] + start, (const char *)&pair->cameras[i] + start, sizeof *cameras - start);
    }
    const struct iovec parts[] = {{&fields, sizeof fields},
                                  {(void *)pair->matches, pair->count * sizeof *pair->matches},
                                  {files, writer->head.flags & LP_MATCHES_COLLECTION ? sizeof files : 0},
                                  {(void *)pair->geometry, verified ? sizeof *pair->geometry : 0},
                                  {cameras, verified && pair->cameras ? sizeof cameras : 0}};
    writer->blocks.sums[LP_SUM_MATCHES] += pair->count;
    return lp_block_writer_add(&writer->blocks, parts, FF_ARRAY_ELEMS(parts), error);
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

static bool parse_geometry(lp_bytes payload, latchpipe_pair *pair) {
    pair->geometry = lp_take(&payload, sizeof *pair->geometry);
    pair->cameras = lp_take(&payload, 2 * sizeof *pair->cameras);
    for (int i = 0; pair->cameras && i < 2; i++)
        if ((unsigned)pair->cameras[i].lens > LATCHPIPE_LENS_EQUIRECTANGULAR)
            return false;
    return pair->geometry && pair->geometry->kind > LATCHPIPE_PAIR_NONE &&
           pair->geometry->kind <= LATCHPIPE_PAIR_PURE_TURN;
}

static bool parse_pair(const latchpipe_matches *matches, lp_bytes payload, latchpipe_pair *pair) {
    lp_pair_fields fields;
    if (!lp_take_copy(&payload, &fields, sizeof fields) || fields.count < 0 ||
        fields.count > LATCHPIPE_MAX_KEYPOINTS || fields.first_frame < 0 || fields.second_frame < 0)
        return false;
    size_t size = (size_t)fields.count * sizeof *pair->matches;
    const latchpipe_match *rows = lp_take(&payload, size + lp_padding(size));
    int32_t files[] = {0, matches->info.two_files};
    if (!rows ||
        (matches->head->flags & LP_MATCHES_COLLECTION && !lp_take_copy(&payload, files, sizeof files)))
        return false;
    if (files[0] < 0 || files[0] > files[1] || files[1] >= matches->info.file_count ||
        (files[0] == files[1] && fields.first_frame >= fields.second_frame))
        return false;
    *pair = (latchpipe_pair){fields.first_frame,     fields.second_frame,    (int)fields.count, rows,
                             .first_file = files[0], .second_file = files[1]};
    return !matches->info.verified || parse_geometry(payload, pair);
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

static latchpipe_status parse_head(void *owner, lp_bytes bytes) {
    latchpipe_matches *matches = owner;
    const lp_match_head *head = matches->head = lp_take(&bytes, sizeof *head);
    if (!head)
        return LATCHPIPE_ERROR_INPUT;
    bool collection = head->flags & LP_MATCHES_COLLECTION, several = head->fingerprints[1] != 0;
    size_t later_files = collection ? bytes.size / sizeof *head->fingerprints : 0;
    if (collection != (matches->blocks.version == COLLECTION_VERSION) || (collection && !several) ||
        later_files > INT_MAX - HEAD_FINGERPRINTS)
        return LATCHPIPE_ERROR_INPUT;
    matches->info = (latchpipe_matches_info){.version = matches->blocks.version,
                                             .two_files = several && !collection,
                                             .verified = head->flags & LP_MATCHES_VERIFIED,
                                             .ratio = head->ratio / 1000.0,
                                             .mutual = head->mutual,
                                             .max_distance = head->max_distance,
                                             .file_count = 1 + several + (int)later_files};
    return LATCHPIPE_OK;
}

static lp_record_summary summary_of(const latchpipe_pair *pair) {
    return (lp_record_summary){{pair->first_file, pair->first_frame, pair->second_file, pair->second_frame},
                               {[LP_SUM_MATCHES] = pair->count}};
}

static bool summarize(const void *matches, lp_bytes payload, lp_record_summary *summary) {
    latchpipe_pair pair;
    if (!parse_pair(matches, payload, &pair))
        return false;
    *summary = summary_of(&pair);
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
    *blocks = (lp_block_reader){
        .format = &format, .file = matches, .later_versions = COLLECTION_VERSION - LP_FORMAT_VERSION};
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

latchpipe_status lp_matches_seek(const latchpipe_matches *matches, latchpipe_pair *pair,
                                 latchpipe_error *error) {
    const lp_record_summary wanted = summary_of(pair);
    int64_t low = 0;
    for (int64_t high = matches->blocks.count; low < high;) {
        int64_t middle = low + (high - low) / 2;
        latchpipe_status status = latchpipe_matches_read(matches, middle, pair, error);
        if (status)
            return status;
        const lp_record_summary found = summary_of(pair);
        if (lp_key_is_before(found.key, wanted.key))
            low = middle + 1;
        else
            high = middle;
    }
    return low < matches->blocks.count ? latchpipe_matches_read(matches, low, pair, error) : LATCHPIPE_END;
}

latchpipe_status lp_matches_find(const latchpipe_matches *matches, int64_t first_frame, int64_t second_frame,
                                 latchpipe_pair *pair, latchpipe_error *error) {
    *pair = (latchpipe_pair){first_frame, second_frame, .second_file = matches->info.two_files};
    return lp_matches_seek(matches, pair, error);
}

latchpipe_status latchpipe_matches_verify(const latchpipe_matches *matches, latchpipe_error *error) {
    LP_REQUIRE(matches);
    return lp_block_reader_verify(&matches->blocks, error);
}

latchpipe_status latchpipe_matches_check_unchanged(const latchpipe_matches *matches, latchpipe_error *error) {
    LP_REQUIRE(matches);
    return lp_block_reader_confirm(&matches->blocks, LATCHPIPE_OK, error);
}

static latchpipe_status refuse_file_count(const latchpipe_matches_info *info, int count,
                                          latchpipe_error *error) {
    if (info->file_count + count == 3)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: holds matches %s", info->path,
                              count == 2 ? "within one feature file, not between two"
                                         : "between two feature files, not within one");
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: was made from %d feature file%s, not from %d",
                          info->path, info->file_count, info->file_count == 1 ? "" : "s", count);
}

latchpipe_status latchpipe_matches_check_sources(const latchpipe_matches *matches,
                                                 const latchpipe_file *const *files, int count,
                                                 latchpipe_error *error) {
    LP_REQUIRE(matches && files);
    if (count != matches->info.file_count)
        return refuse_file_count(&matches->info, count, error);
    const uint64_t *later = (const uint64_t *)(matches->head + 1);
    latchpipe_status status = LATCHPIPE_OK;
    for (int i = 0; !status && i < count; i++) {
        LP_REQUIRE(files[i]);
        uint64_t expected =
            i < HEAD_FINGERPRINTS ? matches->head->fingerprints[i] : later[i - HEAD_FINGERPRINTS];
        if (expected != lp_block_reader_fingerprint(&files[i]->blocks))
            status = latchpipe_fail(
                error, LATCHPIPE_ERROR_INPUT,
                "%s: was made from other features than those in %s; %srun 'latchpipe match' again",
                matches->info.path, files[i]->info.path,
                count > 1 ? "name the files in the same order, or " : "");
        status = lp_block_reader_confirm(&files[i]->blocks, status, error);
    }
    return lp_block_reader_confirm(&matches->blocks, status, error);
}

latchpipe_status latchpipe_matches_check_source(const latchpipe_matches *matches, const latchpipe_file *file,
                                                const latchpipe_file *other, latchpipe_error *error) {
    LP_REQUIRE(matches);
    if (matches->head->flags & LP_MATCHES_COLLECTION)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_INPUT,
            "%s: holds the matches of a collection of %d feature files, not of one or between two",
            matches->info.path, matches->info.file_count);
    return latchpipe_matches_check_sources(matches, (const latchpipe_file *[]){file, other}, other ? 2 : 1,
                                           error);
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
