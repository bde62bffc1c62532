#include "io/video/truncation.h"

#include <libavutil/avstring.h>
#include <libavutil/intreadwrite.h>

enum { ID_BYTES = 4, EBML_HEADER_ID = 0x1A45DFA3, EBML_SEGMENT_ID = 0x18538067, RIFF_HEADER_BYTES = 12 };
enum {
    CUES_ID = 0x1C53BB6B,
    TAGS_ID = 0x1254C367,
    SEEK_HEAD_ID = 0x114D9B74,
    CHAPTERS_ID = 0x1043A770,
    ATTACHMENTS_ID = 0x1941A469
};

/* Where the EBML element at `at` ends, or 0 if it has another id or leaves its length open. */
static int64_t element_end(const uint8_t *head, size_t size, uint64_t at, uint32_t id) {
    if (at + ID_BYTES >= size || AV_RB32(head + at) != id || head[at + ID_BYTES] == 0)
        return 0;
    at += ID_BYTES;
    int bytes = 8 - av_log2(head[at]);
    if (at + bytes > size)
        return 0;
    uint64_t length = 0, open_length = (UINT64_C(1) << (7 * bytes)) - 1;
    for (int i = 0; i < bytes; i++)
        length = length << 8 | head[at + i];
    length &= open_length;
    return length == open_length ? 0 : (int64_t)(at + bytes + length);
}

int64_t lp_container_declared_size(const uint8_t *head, size_t size) {
    if (size >= RIFF_HEADER_BYTES && memcmp(head, "RIFF", ID_BYTES) == 0 &&
        memcmp(head + 8, "AVI ", ID_BYTES) == 0) {
        /* The length leaves out 8 bytes of header, but some cameras count them. */
        uint32_t length = AV_RL32(head + ID_BYTES);
        return length == UINT32_MAX ? 0 : length;
    }
    int64_t header_end = element_end(head, size, 0, EBML_HEADER_ID);
    return header_end ? element_end(head, size, (uint64_t)header_end, EBML_SEGMENT_ID) : 0;
}

/* A GIF's last picture ends with a 0, and a trailer usually follows. Packets cannot tell: newer demuxers only
 * parse. */
static bool lacks_gif_ending(const lp_gap_watch *watch) {
    char tail[1024];
    int64_t start = FFMAX(watch->bytes->size - (int64_t)sizeof tail, 0);
    size_t size = lp_byte_source_peek(watch->bytes, start, tail, sizeof tail);
    return size > 0 && tail[size - 1] != 0 && !memmem(tail, size, "\0;", 2);
}

/* These formats declare no size, and their demuxers drop an unfinished last part without an error. Padding
 * after a GIF's trailer, and junk before a transport stream's first packet, are no cuts. */
static bool ends_in_part(const lp_gap_watch *watch) {
    const char *name = watch->format->iformat->name;
    int64_t size = watch->bytes->size, end = watch->last_end, unit = watch->packet_size;
    if (av_match_name(name, "yuv4mpegpipe"))
        return end > 0 && size > end;
    if (av_match_name(name, "gif"))
        return lacks_gif_ending(watch);
    return av_match_name(name, "mpegts") && unit > 0 && size % unit != 0 &&
           (size - watch->last_start) % unit != 0;
}

/* A Matroska file's last block is followed by its end, or by an index or other metadata. */
bool lp_ends_in_corruption(const lp_gap_watch *watch) {
    static const uint32_t METADATA_IDS[] = {CUES_ID, TAGS_ID, SEEK_HEAD_ID, CHAPTERS_ID, ATTACHMENTS_ID};
    enum { VOID_ID = 0xEC, BLOCK_TRAILER_BYTES = 32 };
    uint8_t tail[LP_MAX_MATROSKA_GAP];
    int64_t end = lp_container_declared_size(watch->bytes->head, watch->bytes->head_size);
    if (!av_match_name("matroska", watch->format->iformat->name) ||
        end - watch->read_up_to <= LP_MAX_MATROSKA_GAP ||
        lp_byte_source_peek(watch->bytes, watch->read_up_to, tail, sizeof tail) < sizeof tail)
        return false;
    for (size_t at = 0; at + ID_BYTES <= sizeof tail; at++)
        for (size_t i = 0; i < FF_ARRAY_ELEMS(METADATA_IDS); i++)
            if (AV_RB32(tail + at) == METADATA_IDS[i])
                return false;
    return !memchr(tail, VOID_ID, BLOCK_TRAILER_BYTES);
}

bool lp_is_cut_short(const lp_gap_watch *watch) {
    int64_t size = lp_container_declared_size(watch->bytes->head, watch->bytes->head_size);
    const char *name = watch->format->iformat->name;
    const AVIndexEntry *last = av_match_name("mov", name) ? lp_index_entry(watch->stream, -1) : NULL;
    if (last)
        size = av_sat_add64(last->pos, last->size);
    /* A Matroska recording that was never closed declares no size, and ends in a part of a block. */
    bool ends_in_block = size == 0 && av_match_name("matroska", name) &&
                         watch->bytes->size - watch->read_up_to > LP_MAX_MATROSKA_GAP;
    return watch->bytes->has_size && (size > watch->bytes->size || ends_in_block || ends_in_part(watch));
}
