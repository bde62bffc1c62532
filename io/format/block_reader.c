/* Reads the container of io/format/blocks.h, trusting nothing in it. */
#include "io/format/blocks.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libavutil/mem.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

enum { COPY_SIZE = 1 << 16 };
static const uint64_t FINGERPRINT_FACTOR = 0x9e3779b97f4a7c15U;

typedef enum block_state { BLOCK_WHOLE, BLOCK_CUT, BLOCK_DAMAGED } block_state;

static block_state find_block(lp_bytes file, uint64_t offset, uint32_t tag, lp_bytes *payload) {
    if (offset % LP_BLOCK_ALIGNMENT)
        return BLOCK_DAMAGED;
    if (offset > file.size || file.size - offset < sizeof(lp_block_header))
        return BLOCK_CUT;
    const lp_block_header *header = (const lp_block_header *)(file.data + offset);
    if (header->tag != tag || lp_padding(header->size))
        return BLOCK_DAMAGED;
    if (header->size > file.size - offset - sizeof *header)
        return BLOCK_CUT;
    *payload = (lp_bytes){(const uint8_t *)(header + 1), header->size};
    return BLOCK_WHOLE;
}

static block_state read_block(lp_bytes file, uint64_t offset, uint32_t tag, lp_bytes *payload) {
    block_state state = find_block(file, offset, tag, payload);
    if (state != BLOCK_WHOLE)
        return state;
    const lp_block_header *header = (const lp_block_header *)payload->data - 1;
    const struct iovec whole = {(void *)payload->data, payload->size};
    return lp_checksum(&whole, 1) == header->checksum ? BLOCK_WHOLE : BLOCK_DAMAGED;
}

static uint64_t end_of(const lp_block_reader *reader, lp_bytes payload) {
    return (uint64_t)(payload.data - reader->bytes.data) + payload.size;
}

static bool has_end_mark(lp_bytes file) {
    return file.size >= sizeof(lp_preamble) + sizeof(lp_trailer) && !lp_padding(file.size) &&
           memcmp(file.data + file.size - LP_MAGIC_SIZE, LP_END_MARK, LP_MAGIC_SIZE) == 0;
}

static latchpipe_status refuse(const lp_block_reader *reader, const char *problem, latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: %s", reader->name, problem);
}

static latchpipe_status read_head(lp_block_reader *reader, const lp_file_kind *kind, latchpipe_error *error) {
    lp_bytes file = reader->bytes;
    if (file.size == 0)
        return refuse(reader, "is empty", error);
    if (memcmp(file.data, kind->signature, file.size < LP_MAGIC_SIZE ? file.size : LP_MAGIC_SIZE) != 0)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is not a latchpipe %s", reader->name,
                              kind->noun);
    if (file.size < sizeof(lp_preamble))
        return refuse(reader, "is cut short in its header", error);
    const lp_preamble *preamble = (const lp_preamble *)file.data;
    if (preamble->version > LP_FORMAT_VERSION)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: is of a newer version (%" PRIu64 ") than this latchpipe reads (%d)",
                              reader->name, preamble->version, LP_FORMAT_VERSION);
    reader->flags = preamble->stamp & LP_FLAG_LOSS;
    reader->stamp = preamble->stamp ^ reader->flags;
    block_state state = read_block(file, sizeof *preamble, LP_TAG_HEAD, &reader->head);
    if (state == BLOCK_CUT && !has_end_mark(file))
        return refuse(reader, "is cut short in its header", error);
    if (state != BLOCK_WHOLE || preamble->version != LP_FORMAT_VERSION)
        return refuse(reader, "is damaged in its header", error);
    return LATCHPIPE_OK;
}

static bool read_index(lp_block_reader *reader) {
    lp_bytes file = reader->bytes;
    if (reader->stamp || reader->flags || !has_end_mark(file))
        return false;
    const lp_trailer *trailer = (const lp_trailer *)(file.data + file.size - sizeof *trailer);
    if (trailer->count < 0 || (uint64_t)trailer->count > file.size / sizeof(lp_block_header))
        return false;
    uint64_t size = (uint64_t)trailer->count * sizeof *reader->offsets + sizeof *trailer;
    uint64_t offset = file.size - size - sizeof(lp_block_header); /* read_block refuses it if it wraps */
    lp_bytes index;
    if (read_block(file, offset, LP_TAG_INDEX, &index) != BLOCK_WHOLE || index.size != size)
        return false;
    reader->offsets = (const uint64_t *)index.data;
    reader->count = trailer->count;
    reader->records_end = offset;
    reader->trailer = trailer;
    reader->flags = trailer->flags;
    return true;
}

/* Without an index, the records are those that follow the head until one is not whole. */
static latchpipe_status scan_records(lp_block_reader *reader, latchpipe_error *error) {
    uint64_t offset = end_of(reader, reader->head);
    lp_bytes payload;
    block_state state = BLOCK_WHOLE;
    while ((state = read_block(reader->bytes, offset, LP_TAG_RECORD, &payload)) == BLOCK_WHOLE) {
        latchpipe_status status = lp_offsets_add(&reader->scanned, offset, error);
        if (status)
            return status;
        offset = end_of(reader, payload);
    }
    bool cut = state == BLOCK_CUT || read_block(reader->bytes, offset, LP_TAG_INDEX, &payload) == BLOCK_CUT;
    reader->problem = cut && !has_end_mark(reader->bytes) ? "cut short" : "damaged";
    reader->offsets = reader->scanned.at;
    reader->count = reader->scanned.count;
    reader->records_end = offset;
    return LATCHPIPE_OK;
}

static bool map_regular_file(lp_block_reader *reader, int fd) {
    struct stat file;
    if (fstat(fd, &file) != 0)
        return false;
    if (file.st_size == 0)
        return true;
    void *data = mmap(NULL, (size_t)file.st_size, PROT_READ, MAP_SHARED, fd, 0);
    reader->mapped = data != MAP_FAILED;
    if (reader->mapped)
        reader->bytes = (lp_bytes){data, (size_t)file.st_size};
    return reader->mapped;
}

/* A pipe cannot be mapped, so it goes through a file that has no name. */
static bool map_stream(lp_block_reader *reader, int fd) {
    FILE *copy = tmpfile();
    if (!copy)
        return false;
    char buffer[COPY_SIZE];
    ssize_t size = 0;
    while ((size = read(fd, buffer, sizeof buffer)) > 0 && fwrite(buffer, (size_t)size, 1, copy) == 1)
        continue;
    bool done = size == 0 && fflush(copy) == 0 && map_regular_file(reader, fileno(copy));
    int cause = errno;
    (void)fclose(copy);
    errno = cause;
    return done;
}

static latchpipe_status map_file(lp_block_reader *reader, const char *path, latchpipe_error *error) {
    int fd =
        strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat file;
    bool mapped = fd >= 0 && fstat(fd, &file) == 0 &&
                  (S_ISREG(file.st_mode) ? map_regular_file(reader, fd) : map_stream(reader, fd));
    latchpipe_status status = mapped ? LATCHPIPE_OK : lp_cannot_read(reader->name, errno, error);
    if (fd >= 0)
        close(fd);
    return status;
}

static latchpipe_status open_head(lp_block_reader *reader, const char *path, lp_bytes bytes,
                                  const lp_file_kind *kind, latchpipe_error *error) {
    *reader = (lp_block_reader){.name = strdup(path ? path : "(memory)"), .bytes = bytes};
    if (!reader->name)
        return lp_out_of_memory(error);
    latchpipe_status status = path ? map_file(reader, path, error) : LATCHPIPE_OK;
    return status ? status : read_head(reader, kind, error);
}

latchpipe_status lp_block_reader_open(lp_block_reader *reader, const char *path, lp_bytes bytes,
                                      const lp_file_kind *kind, latchpipe_error *error) {
    latchpipe_status status = open_head(reader, path, bytes, kind, error);
    return status || read_index(reader) ? status : scan_records(reader, error);
}

latchpipe_status lp_block_reader_open_written(lp_block_reader *reader, const lp_block_writer *writer,
                                              const lp_file_kind *kind, latchpipe_error *error) {
    latchpipe_status status = open_head(reader, writer->file.partial, (lp_bytes){0}, kind, error);
    reader->offsets = writer->offsets.at;
    reader->count = writer->offsets.count;
    reader->records_end = (uint64_t)writer->file.size;
    return status;
}

uint64_t lp_block_reader_fingerprint(const lp_block_reader *reader) {
    uint64_t fingerprint = 0;
    for (int64_t i = -1; i < reader->count; i++) {
        uint64_t offset = i < 0 ? sizeof(lp_preamble) : reader->offsets[i];
        lp_block_header header = {0};
        if (offset <= reader->bytes.size - sizeof header)
            memcpy(&header, reader->bytes.data + offset, sizeof header);
        fingerprint = (fingerprint + header.checksum) * FINGERPRINT_FACTOR;
    }
    return fingerprint ? fingerprint : 1;
}

latchpipe_status lp_block_reader_malformed(const lp_block_reader *reader, int64_t position,
                                           latchpipe_error *error) {
    return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: is damaged in record %" PRId64 " of %" PRId64,
                          reader->name, position + 1, reader->count);
}

latchpipe_status lp_block_reader_get(const lp_block_reader *reader, int64_t position, lp_bytes *payload,
                                     latchpipe_error *error) {
    if (position < 0 || position >= reader->count)
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "%s: has %" PRId64 " records, so none at position %" PRId64, reader->name,
                              reader->count, position);
    uint64_t next = position + 1 < reader->count ? reader->offsets[position + 1] : reader->records_end;
    /* Records that were scanned have passed their checksums already. */
    block_state state = (reader->scanned.count ? find_block : read_block)(
        reader->bytes, reader->offsets[position], LP_TAG_RECORD, payload);
    if (state != BLOCK_WHOLE || end_of(reader, *payload) != next)
        return lp_block_reader_malformed(reader, position, error);
    return LATCHPIPE_OK;
}

latchpipe_status lp_block_reader_verify(const lp_block_reader *reader, const int64_t sums[LP_BLOCK_SUMS],
                                        latchpipe_error *error) {
    if (!reader->trailer)
        return latchpipe_fail(error, LATCHPIPE_ERROR_INPUT,
                              "%s: is %s; its first %" PRId64 " records are whole", reader->name,
                              reader->problem, reader->count);
    uint64_t first = reader->count ? reader->offsets[0] : reader->records_end;
    if (first != end_of(reader, reader->head) ||
        memcmp(sums, reader->trailer->sums, sizeof reader->trailer->sums) != 0)
        return refuse(reader, "is damaged in its index", error);
    return LATCHPIPE_OK;
}

void lp_block_reader_close(lp_block_reader *reader) {
    if (reader->mapped)
        munmap((void *)reader->bytes.data, reader->bytes.size);
    av_free(reader->scanned.at);
    free(reader->name);
    *reader = (lp_block_reader){0};
}
