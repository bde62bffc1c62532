/* A stretch of a file's bytes, with access that never passes its end. */
#ifndef LATCHPIPE_IO_IMAGE_SPAN_H
#define LATCHPIPE_IO_IMAGE_SPAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef struct lp_span {
    const uint8_t *data;
    size_t size;
} lp_span;

/* Empty unless all of the part lies inside. */
static inline lp_span lp_span_part(lp_span whole, uint64_t at, uint64_t size) {
    return whole.data && at <= whole.size && size <= whole.size - at ? (lp_span){whole.data + at, size}
                                                                     : (lp_span){0};
}

static inline lp_span lp_span_from(lp_span whole, uint64_t at) {
    return lp_span_part(whole, at, whole.size - at);
}

static inline bool lp_span_has(lp_span whole, uint64_t at, const char *text, size_t size) {
    lp_span part = lp_span_part(whole, at, size);
    return part.size && memcmp(part.data, text, size) == 0;
}

/* `literal` may hold zero bytes. */
#define LP_HAS_AT(whole, at, literal) lp_span_has(whole, at, literal, sizeof(literal) - 1)

/* An unsigned integer of up to 8 bytes, or 0 past the end. */
static inline uint64_t lp_span_integer(lp_span whole, uint64_t at, size_t size, bool big_endian) {
    lp_span field = lp_span_part(whole, at, size);
    uint64_t value = 0;
    for (size_t i = 0; i < field.size; i++)
        value = value << 8 | field.data[big_endian ? i : size - 1 - i];
    return value;
}

static inline uint64_t lp_big_endian(lp_span whole, uint64_t at, size_t size) {
    return lp_span_integer(whole, at, size, true);
}

#endif
