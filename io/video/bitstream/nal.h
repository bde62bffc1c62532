/* Walks the NAL units of an H.264 or HEVC packet, in either framing, and says what each one is. */
#ifndef LATCHPIPE_IO_VIDEO_BITSTREAM_NAL_H
#define LATCHPIPE_IO_VIDEO_BITSTREAM_NAL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef enum lp_nal_kind {
    LP_NAL_VPS, /* the parameter sets, in the order in which a decoder needs them */
    LP_NAL_SPS,
    LP_NAL_PPS,
    LP_NAL_END_OF_SEQUENCE,
    LP_NAL_SEI,
    LP_NAL_OTHER,
    LP_NAL_SLICE, /* this kind and those below it hold a part of a picture */
    LP_NAL_IDR,
    LP_NAL_CRA,
    LP_NAL_BLA,
    LP_NAL_RADL, /* shown before the key picture that it follows, and needs nothing earlier */
    LP_NAL_RASL, /* the same, but it needs pictures from before that key picture */
} lp_nal_kind;

typedef struct lp_nal_syntax {
    bool hevc;
    int length_bytes; /* of the length before each unit; 0 where start codes part them */
} lp_nal_syntax;

typedef struct lp_nal {
    lp_nal_kind kind;
    const uint8_t *data; /* from the unit's header on */
    size_t size;
    bool unreferenced; /* a slice of a picture that no other of its temporal layer refers to */
    int layer;         /* its temporal layer, from 0 */
} lp_nal;

typedef struct lp_nal_reader {
    lp_nal_syntax syntax;
    const uint8_t *next, *end;
    int arrays_left, units_left; /* of an avcC or hvcC record: its arrays, and the units of the current one */
    bool in_record;
    bool malformed; /* set once the framing or a header has been found wrong */
} lp_nal_reader;

static inline bool lp_nal_is_key(lp_nal_kind kind) {
    return kind == LP_NAL_IDR || kind == LP_NAL_CRA || kind == LP_NAL_BLA;
}

/* The framing of a stream's packets, which its extradata tells. */
lp_nal_syntax lp_nal_syntax_of(bool hevc, const uint8_t *extradata, size_t size);

lp_nal_reader lp_nal_begin(lp_nal_syntax syntax, const uint8_t *packet, size_t size);

/* Walks the parameter sets in a stream's extradata. */
lp_nal_reader lp_nal_begin_extradata(bool hevc, const uint8_t *extradata, size_t size);

/* False after the last unit. */
bool lp_nal_next(lp_nal_reader *reader, lp_nal *nal);

enum { LP_MAX_HOLE_LENGTH = 2048 };

/* Whether data has `length` zeros in a row before its end, as a bad sector or an unfinished download leaves.
 * It looks only here and there, so it is sure to find them only if there are 128 more. */
bool lp_has_hole(const uint8_t *data, size_t size, size_t length);

enum { LP_NAL_MAX_PREFIX = 4 };

/* Writes a unit with its length or start code, and returns how many bytes that took. */
size_t lp_nal_write(lp_nal_syntax syntax, const lp_nal *nal, uint8_t *out);

#endif
