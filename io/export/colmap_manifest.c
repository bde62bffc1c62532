/* After the signature, each entry is three texts that end in a zero byte: the owner and the numbers, the
 * name, and the source. */
#include "io/export/colmap_manifest.h"

#include "io/files/read_file.h"
#include "io/image/write.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>
#include <libavutil/mem.h>
#include <libavutil/murmur3.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_SIZE = 1 << 16, HASH_SIZE = 16, TEXTS = 3, MAX_MANIFEST_BYTES = 1 << 30 };

const lp_file_kind lp_manifest_kind = {.noun = "list of images", .signature = "latchpipe images 1\n"};

latchpipe_status lp_stat_file(const char *path, lp_file_facts *facts, latchpipe_error *error) {
    struct stat found;
    *facts = (lp_file_facts){0};
    if (stat(path, &found) != 0)
        return errno == ENOENT || errno == ENOTDIR ? LATCHPIPE_OK : lp_cannot_read(path, errno, error);
    *facts = (lp_file_facts){.exists = true,
                             .regular = S_ISREG(found.st_mode),
                             .identity = {found.st_dev, found.st_ino},
                             .modified = lp_modification_time(&found)};
    return LATCHPIPE_OK;
}

static latchpipe_status hash_contents(int fd, const char *path, lp_file_facts *facts,
                                      latchpipe_error *error) {
    struct AVMurMur3 *state = av_murmur3_alloc();
    if (!state)
        return lp_out_of_memory(error);
    av_murmur3_init(state);
    uint8_t bytes[CHUNK_SIZE];
    ssize_t size = read(fd, bytes, sizeof bytes);
    facts->encoded_here = size > 0 && lp_rgb_is_marked(bytes, (size_t)size);
    for (; size > 0; size = read(fd, bytes, sizeof bytes))
        av_murmur3_update(state, bytes, (size_t)size);
    latchpipe_status status = size < 0 ? lp_cannot_read(path, errno, error) : LATCHPIPE_OK;
    uint8_t hash[HASH_SIZE];
    av_murmur3_final(state, hash);
    facts->hash = AV_RL64(hash);
    av_free(state);
    return status;
}

latchpipe_status lp_hash_file(const char *path, lp_file_facts *facts, latchpipe_error *error) {
    latchpipe_status status = lp_stat_file(path, facts, error);
    if (status || !facts->regular)
        return status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return lp_cannot_read(path, errno, error);
    status = hash_contents(fd, path, facts, error);
    close(fd);
    return status;
}

latchpipe_status lp_manifest_add(lp_manifest *manifest, const lp_manifest_entry *entry,
                                 latchpipe_error *error) {
    lp_manifest_entry *entries =
        av_fast_realloc(manifest->entries, &manifest->capacity, (manifest->count + 1) * sizeof *entries);
    if (!entries)
        return lp_out_of_memory(error);
    manifest->entries = entries;
    lp_manifest_entry *copy = &entries[manifest->count++];
    *copy = *entry;
    copy->name = strdup(entry->name);
    copy->source = strdup(entry->source);
    return copy->name && copy->source ? LATCHPIPE_OK : lp_out_of_memory(error);
}

static bool parse_entry(char *const texts[TEXTS], lp_manifest_entry *entry) {
    char *at = texts[0];
    if (*at != LP_OWNER_EXPORT && *at != LP_OWNER_USER && *at != LP_OWNER_UNKNOWN)
        return false;
    *entry = (lp_manifest_entry){.name = texts[1], .source = texts[2], .owner = (lp_image_owner)*at};
    entry->hash = strtoull(at + 1, &at, 16);
    entry->source_hash = strtoull(at, &at, 16);
    entry->source_modified = strtoll(at, &at, 10);
    return !*at && lp_stays_inside(entry->name);
}

/* A zero byte follows `end`. */
static latchpipe_status read_entries(lp_manifest *manifest, char *at, const char *end, const char *path,
                                     latchpipe_error *error) {
    bool valid = av_strstart(at, lp_manifest_kind.signature, (const char **)&at);
    latchpipe_status status = LATCHPIPE_OK;
    while (valid && !status && at < end) {
        char *texts[TEXTS];
        int count = 0;
        for (; count < TEXTS && at < end; at += strlen(at) + 1)
            texts[count++] = at;
        lp_manifest_entry entry;
        valid = count == TEXTS && parse_entry(texts, &entry);
        if (valid)
            status = lp_manifest_add(manifest, &entry, error);
    }
    return valid ? status
                 : latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                                  "%s: cannot be read as a list of images; choose another folder", path);
}

latchpipe_status lp_manifest_read(lp_manifest *manifest, const char *path, bool *found,
                                  latchpipe_error *error) {
    uint8_t *bytes = NULL;
    size_t size = 0;
    latchpipe_error cause = {0};
    latchpipe_status status = lp_read_file(path, MAX_MANIFEST_BYTES, &bytes, &(unsigned){0}, &size, &cause);
    *found = cause.system_error != ENOENT;
    if (!status)
        status = read_entries(manifest, (char *)bytes, (char *)bytes + size, path, &cause);
    av_free(bytes);
    return status && *found ? lp_pass_on(status, &cause, error) : LATCHPIPE_OK;
}

latchpipe_status lp_manifest_write_entry(lp_atomic_output *file, const lp_manifest_entry *entry,
                                         latchpipe_error *error) {
    char numbers[64];
    (void)snprintf(numbers, sizeof numbers, "%c %" PRIx64 " %" PRIx64 " %" PRId64, entry->owner, entry->hash,
                   entry->source_hash, entry->source_modified);
    struct iovec parts[TEXTS] = {{numbers, strlen(numbers) + 1},
                                 {entry->name, strlen(entry->name) + 1},
                                 {entry->source, strlen(entry->source) + 1}};
    return lp_atomic_output_write_parts(file, parts, TEXTS, error);
}

static latchpipe_status refuse_original(const char *path, latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                          "%s: is of an earlier export, and may be an original, which is never deleted; move "
                          "such images away, or choose another folder",
                          path);
}

latchpipe_status lp_manifest_check_removal(const lp_manifest_entry *entry, const char *path, bool force,
                                           latchpipe_error *error) {
    if (entry->owner != LP_OWNER_EXPORT)
        return refuse_original(path, error);
    if (!*entry->source)
        return LATCHPIPE_OK;
    lp_file_facts image, source;
    latchpipe_status status = lp_stat_file(path, &image, error);
    if (!status)
        status = lp_hash_file(entry->source, &source, error);
    if (status)
        return status;
    bool same_file = memcmp(&image.identity, &source.identity, sizeof image.identity) == 0;
    if (source.regular && source.hash == entry->source_hash && !same_file)
        return LATCHPIPE_OK;
    /* A file that is moved keeps its time, so this is the original in its copy's place. */
    if (same_file || image.modified == entry->source_modified)
        return refuse_original(path, error);
    if (!force)
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT,
                              "%s: is of an earlier export, and its original is no longer at %s; --force "
                              "deletes it",
                              path, entry->source);
    return LATCHPIPE_OK;
}

void lp_manifest_entry_free(lp_manifest_entry *entry) {
    free(entry->name);
    free(entry->source);
}

void lp_manifest_free(lp_manifest *manifest) {
    for (size_t i = 0; i < manifest->count; i++)
        lp_manifest_entry_free(&manifest->entries[i]);
    av_free(manifest->entries);
}
