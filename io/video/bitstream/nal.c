/* The type numbers are those of table 7-1 in both H.264 and H.265. */
#include "io/video/bitstream/nal.h"

#include <string.h>

enum { START_CODE_BYTES = 3, AVCC_LENGTH_FIELD = 4, HVCC_LENGTH_FIELD = 21, HOLE_SEARCH_STEP = 128 };
enum { RECORD_LENGTH_BYTES = 2, AVCC_ARRAYS = 2, AVCC_SPS_COUNT = 0x1F };
enum { LAST_HEVC_UNREFERENCED = 8 }; /* of the even types up to RASL_N */

lp_nal_syntax lp_nal_syntax_of(bool hevc, const uint8_t *extradata, size_t size) {
    /* Extradata is an avcC or hvcC record, which gives the size of lengths, or it begins with a start code.
     */
    size_t field = hevc ? HVCC_LENGTH_FIELD : AVCC_LENGTH_FIELD;
    bool record = size > field && (extradata[0] || extradata[1] || extradata[2] > 1);
    return (lp_nal_syntax){.hevc = hevc, .length_bytes = record ? (extradata[field] & 3) + 1 : 0};
}

/* Finds the bytes 0, 0, 1. memmem is several times slower than this for so short a pattern. */
static const uint8_t *find_start_code(const uint8_t *from, const uint8_t *end) {
    while (end - from >= START_CODE_BYTES) {
        const uint8_t *one = memchr(from + 2, 1, (size_t)(end - from - 2));
        if (!one)
            break;
        if (one[-1] == 0 && one[-2] == 0)
            return one - 2;
        from = one + 1;
    }
    return end;
}

lp_nal_reader lp_nal_begin(lp_nal_syntax syntax, const uint8_t *packet, size_t size) {
    const uint8_t *end = size ? packet + size : packet;
    return (lp_nal_reader){
        .syntax = syntax, .next = syntax.length_bytes ? packet : find_start_code(packet, end), .end = end};
}

lp_nal_reader lp_nal_begin_extradata(bool hevc, const uint8_t *extradata, size_t size) {
    lp_nal_reader reader = lp_nal_begin(lp_nal_syntax_of(hevc, extradata, size), extradata, size);
    if (reader.syntax.length_bytes == 0)
        return reader;
    reader.in_record = true;
    reader.syntax.length_bytes = RECORD_LENGTH_BYTES;
    reader.next += (hevc ? HVCC_LENGTH_FIELD : AVCC_LENGTH_FIELD) + 1;
    reader.arrays_left = hevc && reader.next < reader.end ? *reader.next++ : AVCC_ARRAYS;
    return reader;
}

/* Moves on to a record's next unit, past the heads of its arrays. False if there is none. */
static bool find_in_record(lp_nal_reader *reader) {
    int head_bytes = reader->syntax.hevc ? 3 : 1; /* hvcC has a type and a 16-bit count; avcC has a count */
    while (reader->units_left == 0 && reader->arrays_left > 0 && reader->end - reader->next > head_bytes) {
        const uint8_t *head = reader->next;
        int avcc_mask = reader->arrays_left == AVCC_ARRAYS ? AVCC_SPS_COUNT : UINT8_MAX;
        reader->units_left = reader->syntax.hevc ? head[1] << 8 | head[2] : head[0] & avcc_mask;
        reader->next += head_bytes;
        reader->arrays_left--;
    }
    reader->units_left -= 1;
    return reader->units_left >= 0;
}

static lp_nal_kind h264_kind(int type) {
    switch (type) {
    case 1 ... 2:
        return LP_NAL_SLICE;
    case 5:
        return LP_NAL_IDR;
    case 6:
        return LP_NAL_SEI;
    case 7:
        return LP_NAL_SPS;
    case 8:
        return LP_NAL_PPS;
    case 10:
        return LP_NAL_END_OF_SEQUENCE;
    default:
        return LP_NAL_OTHER;
    }
}

static lp_nal_kind hevc_kind(int type) {
    switch (type) {
    case 0 ... 5:
        return LP_NAL_SLICE;
    case 6 ... 7:
        return LP_NAL_RADL;
    case 8 ... 9:
        return LP_NAL_RASL;
    case 16 ... 18:
        return LP_NAL_BLA;
    case 19 ... 20:
        return LP_NAL_IDR;
    case 21:
        return LP_NAL_CRA;
    case 32:
        return LP_NAL_VPS;
    case 33:
        return LP_NAL_SPS;
    case 34:
        return LP_NAL_PPS;
    case 36 ... 37:
        return LP_NAL_END_OF_SEQUENCE;
    case 39:
        return LP_NAL_SEI;
    default:
        return LP_NAL_OTHER;
    }
}

static void read_header(lp_nal_reader *reader, lp_nal *nal) {
    const uint8_t *header = nal->data;
    bool hevc = reader->syntax.hevc;
    if ((header[0] & 0x80) || (hevc && nal->size < 2)) {
        reader->malformed = true;
    } else if (!hevc) {
        nal->kind = h264_kind(header[0] & 0x1F);
        nal->unreferenced = nal->kind == LP_NAL_SLICE && !(header[0] & 0x60);
    } else if (!(header[0] & 1) && !(header[1] >> 3)) { /* the base layer */
        nal->kind = hevc_kind(header[0] >> 1);
        nal->unreferenced = header[0] >> 1 <= LAST_HEVC_UNREFERENCED && (header[0] >> 1) % 2 == 0;
        nal->layer = (header[1] & 7) - 1;
    }
}

static void split_at_length(lp_nal_reader *reader, lp_nal *nal) {
    size_t left = (size_t)(reader->end - reader->next), prefix = (size_t)reader->syntax.length_bytes,
           size = 0;
    for (size_t i = 0; i < prefix && i < left; i++)
        size = size << 8 | reader->next[i];
    if (prefix + size > left) {
        reader->malformed = true;
        reader->next = reader->end;
        return;
    }
    nal->data = reader->next + prefix;
    nal->size = size;
    reader->next = nal->data + size;
}

static size_t unpadded_size(const lp_nal *nal) {
    size_t size = nal->size;
    while (size > 0 && nal->data[size - 1] == 0)
        size--;
    return size;
}

static void split_at_start_code(lp_nal_reader *reader, lp_nal *nal) {
    nal->data = reader->next + START_CODE_BYTES;
    reader->next = find_start_code(nal->data, reader->end);
    nal->size = (size_t)(reader->next - nal->data);
    nal->size = unpadded_size(nal);
}

bool lp_nal_next(lp_nal_reader *reader, lp_nal *nal) {
    while (reader->next < reader->end && (!reader->in_record || find_in_record(reader))) {
        *nal = (lp_nal){.kind = LP_NAL_OTHER};
        if (reader->syntax.length_bytes)
            split_at_length(reader, nal);
        else
            split_at_start_code(reader, nal);
        if (nal->size > 0) {
            read_header(reader, nal);
            return true;
        }
    }
    return false;
}

bool lp_has_hole(const uint8_t *data, size_t size, size_t length) {
    static const uint8_t zeros[LP_MAX_HOLE_LENGTH];
    size = unpadded_size(&(lp_nal){.data = data, .size = size});
    for (size_t at = 0; at + length <= size; at += HOLE_SEARCH_STEP)
        if (data[at] == 0 && memcmp(data + at, zeros, length) == 0)
            return true;
    return false;
}

size_t lp_nal_write(lp_nal_syntax syntax, const lp_nal *nal, uint8_t *out) {
    int prefix = syntax.length_bytes ? syntax.length_bytes : LP_NAL_MAX_PREFIX;
    size_t value = syntax.length_bytes ? nal->size : 1;
    for (int i = 0; i < prefix; i++)
        out[i] = (uint8_t)(value >> (8 * (prefix - 1 - i)));
    memcpy(out + prefix, nal->data, nal->size);
    return (size_t)prefix + nal->size;
}
