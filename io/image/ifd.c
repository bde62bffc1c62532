/* A directory is a count of entries, the entries, and the offset of the next directory. An entry is a tag, a
 * type, a count of values, and the values or, if they do not fit, their offset. */
#include "io/image/ifd.h"

#include <tiff.h>

typedef struct field {
    uint64_t type;
    size_t value_size;
    lp_span values;
} field;

static bool is_big_tiff(lp_span file) {
    return LP_HAS_AT(file, 0, "II+\0") || LP_HAS_AT(file, 0, "MM\0+");
}

bool lp_is_tiff(lp_span file) {
    return LP_HAS_AT(file, 0, "II*\0") || LP_HAS_AT(file, 0, "MM\0*") || is_big_tiff(file);
}

static size_t offset_size(lp_span tiff) {
    return is_big_tiff(tiff) ? 8 : 4;
}

static size_t entry_size(lp_span tiff) {
    return 4 + 2 * offset_size(tiff);
}

static uint64_t integer_in(lp_span tiff, lp_span part, uint64_t at, size_t size) {
    return lp_span_integer(part, at, size, LP_HAS_AT(tiff, 0, "M"));
}

static lp_ifd directory_named_at(lp_span tiff, uint64_t at) {
    return (lp_ifd){tiff, integer_in(tiff, tiff, at, offset_size(tiff))};
}

static lp_span entries_of(lp_ifd directory) {
    lp_span tiff = directory.tiff;
    size_t count_size = is_big_tiff(tiff) ? 8 : 2;
    uint64_t count = directory.offset ? integer_in(tiff, tiff, directory.offset, count_size) : 0;
    if (count > UINT16_MAX)
        return (lp_span){0};
    lp_span rest = lp_span_from(tiff, directory.offset + count_size);
    return count * entry_size(tiff) < rest.size ? lp_span_part(rest, 0, count * entry_size(tiff)) : rest;
}

lp_ifd lp_ifd_first(lp_span tiff) {
    return lp_is_tiff(tiff) ? directory_named_at(tiff, offset_size(tiff)) : (lp_ifd){0};
}

lp_span lp_ifd_link(lp_ifd directory) {
    lp_span tiff = directory.tiff, entries = entries_of(directory);
    if (entries.size == 0)
        return (lp_span){0};
    return lp_span_part(tiff, (size_t)(entries.data - tiff.data) + entries.size, offset_size(tiff));
}

lp_ifd lp_ifd_next(lp_ifd directory) {
    lp_span link = lp_ifd_link(directory);
    return (lp_ifd){directory.tiff, integer_in(directory.tiff, link, 0, link.size)};
}

static size_t size_of_type(uint64_t type) {
    switch (type) {
    case TIFF_BYTE:
    case TIFF_ASCII:
    case TIFF_UNDEFINED:
        return 1;
    case TIFF_SHORT:
        return 2;
    case TIFF_LONG:
    case TIFF_IFD:
        return 4;
    case TIFF_RATIONAL:
    case TIFF_LONG8:
    case TIFF_IFD8:
        return 8;
    default:
        return 0;
    }
}

static field find_field(lp_ifd directory, int tag) {
    lp_span tiff = directory.tiff, entries = entries_of(directory);
    size_t word = offset_size(tiff);
    for (size_t at = 0; at < entries.size; at += entry_size(tiff)) {
        if (integer_in(tiff, entries, at, 2) != (uint64_t)tag)
            continue;
        uint64_t type = integer_in(tiff, entries, at + 2, 2);
        uint64_t size = integer_in(tiff, entries, at + 4, word) * size_of_type(type);
        lp_span values = size <= word
                             ? lp_span_part(entries, at + 4 + word, size)
                             : lp_span_part(tiff, integer_in(tiff, entries, at + 4 + word, word), size);
        return (field){type, size_of_type(type), values};
    }
    return (field){0};
}

lp_ifd lp_ifd_child(lp_ifd directory, int tag, int index) {
    field found = find_field(directory, tag);
    return (lp_ifd){directory.tiff,
                    integer_in(directory.tiff, found.values, index * found.value_size, found.value_size)};
}

lp_span lp_ifd_bytes(lp_ifd directory, int tag) {
    return find_field(directory, tag).values;
}

static lp_fraction fraction_at(lp_ifd directory, int tag, size_t index) {
    field found = find_field(directory, tag);
    size_t at = index * found.value_size;
    if (found.type != TIFF_RATIONAL)
        return (lp_fraction){integer_in(directory.tiff, found.values, at, found.value_size),
                             found.values.size > 0};
    return (lp_fraction){integer_in(directory.tiff, found.values, at, 4),
                         integer_in(directory.tiff, found.values, at + 4, 4)};
}

lp_fraction lp_ifd_fraction(lp_ifd directory, int tag) {
    return fraction_at(directory, tag, 0);
}

double lp_ifd_number_at(lp_ifd directory, int tag, size_t index) {
    lp_fraction value = fraction_at(directory, tag, index);
    return value.denominator ? (double)value.numerator / (double)value.denominator : 0;
}

double lp_ifd_number(lp_ifd directory, int tag) {
    return lp_ifd_number_at(directory, tag, 0);
}
