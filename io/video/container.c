#include "io/video/container.h"

#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>
#include <string.h>

enum { ID_BYTES = 4, EBML_HEADER_ID = 0x1A45DFA3, EBML_SEGMENT_ID = 0x18538067, RIFF_HEADER_BYTES = 12 };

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
