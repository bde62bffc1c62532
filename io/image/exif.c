/* EXIF data is a small TIFF file: a directory of 12-byte entries, one of which points to a second one. */
#include "io/image/exif.h"

#include <libavutil/intreadwrite.h>
#include <math.h>
#include <string.h>

enum { ENTRY_BYTES = 12, TYPE_SHORT = 3, TYPE_LONG = 4, TYPE_RATIONAL = 5, TYPE_DIRECTORY = 13 };
enum {
    TAG_STORED_WIDTH = 0x0100,
    TAG_ORIENTATION = 0x0112,
    TAG_EXIF_DIRECTORY = 0x8769,
    TAG_FOCAL_LENGTH = 0x920A,
    TAG_WIDTH = 0xA002,
    TAG_HEIGHT = 0xA003,
    TAG_SENSOR_RESOLUTION = 0xA20E,
    TAG_SENSOR_UNIT = 0xA210,
    TAG_FOCAL_LENGTH_35MM = 0xA405,
};
enum { JPEG_MARKER = 0xFF, JPEG_APP1 = 0xE1, JPEG_START_OF_SCAN = 0xDA };

typedef struct span {
    const uint8_t *data;
    size_t size;
} span;

#define HAS_AT(bytes, at, text)                                                                              \
    ((bytes).size >= (at) + sizeof(text) - 1 && memcmp((bytes).data + (at), text, sizeof(text) - 1) == 0)

static span part_of(span whole, size_t at, size_t size) {
    return at <= whole.size && size <= whole.size - at ? (span){whole.data + at, size} : (span){0};
}

static span find_in_jpeg(span file) {
    size_t at = 2;
    while (at + 4 <= file.size && file.data[at] == JPEG_MARKER && file.data[at + 1] != JPEG_START_OF_SCAN) {
        if (file.data[at + 1] == JPEG_MARKER) { /* padding */
            at++;
            continue;
        }
        size_t length = AV_RB16(file.data + at + 2);
        if (file.data[at + 1] == JPEG_APP1 && HAS_AT(file, at + 4, "Exif\0"))
            return part_of(file, at + 4, length - 2);
        at += 2 + length;
    }
    return (span){0};
}

/* A PNG chunk is a length, a name, data and a checksum. */
static span find_in_png(span file) {
    for (size_t at = 8; at + 8 <= file.size; at += 12 + (size_t)AV_RB32(file.data + at))
        if (HAS_AT(file, at + 4, "eXIf"))
            return part_of(file, at + 8, AV_RB32(file.data + at));
    return (span){0};
}

/* A RIFF chunk is a name, a length, and data padded to an even length. */
static span find_in_webp(span file) {
    for (size_t at = 12; at + 8 <= file.size; at += 8 + ((size_t)AV_RL32(file.data + at + 4) + 1) / 2 * 2)
        if (HAS_AT(file, at, "EXIF"))
            return part_of(file, at + 8, AV_RL32(file.data + at + 4));
    return (span){0};
}

static span find_tiff(span file) {
    span found = HAS_AT(file, 0, "\xFF\xD8") ? find_in_jpeg(file)
                 : HAS_AT(file, 1, "PNG")    ? find_in_png(file)
                 : HAS_AT(file, 8, "WEBP")   ? find_in_webp(file)
                                             : file;
    if (HAS_AT(found, 0, "Exif\0"))
        found = part_of(found, 6, found.size - 6);
    return HAS_AT(found, 0, "II*\0") || HAS_AT(found, 0, "MM\0*") ? found : (span){0};
}

/* An integer of 2 or 4 bytes in the file's byte order, or 0 past the end. */
static uint32_t integer_at(span tiff, size_t at, size_t bytes) {
    span field = part_of(tiff, at, bytes);
    uint32_t value = 0;
    for (size_t i = 0; i < field.size; i++)
        value = value << 8 | field.data[tiff.data[0] == 'M' ? i : bytes - 1 - i];
    return value;
}

/* The value of a tag in the directory at `directory`, or 0. */
static double find_value(span tiff, size_t directory, uint32_t tag) {
    size_t count = directory ? integer_at(tiff, directory, 2) : 0;
    for (size_t entry = directory + 2; count > 0 && entry < tiff.size; count--, entry += ENTRY_BYTES) {
        if (integer_at(tiff, entry, 2) != tag)
            continue;
        uint32_t type = integer_at(tiff, entry + 2, 2);
        size_t value = integer_at(tiff, entry + 8, type == TYPE_SHORT ? 2 : 4);
        if (type == TYPE_SHORT || type == TYPE_LONG || type == TYPE_DIRECTORY)
            return (double)value;
        uint32_t denominator = type == TYPE_RATIONAL ? integer_at(tiff, value + 4, 4) : 0;
        return denominator ? (double)integer_at(tiff, value, 4) / denominator : 0;
    }
    return 0;
}

/* A directory ends with the place of the next picture's. */
static bool has_second_page(span tiff, size_t first) {
    size_t next = integer_at(tiff, first + 2 + (size_t)integer_at(tiff, first, 2) * ENTRY_BYTES, 4);
    double width = find_value(tiff, first, TAG_STORED_WIDTH);
    return width > 0 && next != first && find_value(tiff, next, TAG_STORED_WIDTH) >= width;
}

lp_exif lp_exif_read(const uint8_t *file, size_t size) {
    span tiff = find_tiff((span){file, size});
    size_t first = integer_at(tiff, 4, 4), second = (size_t)find_value(tiff, first, TAG_EXIF_DIRECTORY);
    double orientation = find_value(tiff, first, TAG_ORIENTATION);
    return (lp_exif){.orientation = orientation >= 1 && orientation <= 8 ? (int)orientation : 1,
                     .focal_length = find_value(tiff, second, TAG_FOCAL_LENGTH),
                     .focal_length_35mm = find_value(tiff, second, TAG_FOCAL_LENGTH_35MM),
                     .sensor_resolution = find_value(tiff, second, TAG_SENSOR_RESOLUTION),
                     .sensor_unit = find_value(tiff, second, TAG_SENSOR_UNIT),
                     .width = find_value(tiff, second, TAG_WIDTH),
                     .height = find_value(tiff, second, TAG_HEIGHT),
                     .has_pages = tiff.data == file && has_second_page(tiff, first)};
}

float lp_exif_focal_length(const lp_exif *exif, int width, int height) {
    const double film_diagonal = sqrt(36.0 * 36 + 24 * 24);
    if (exif->focal_length_35mm > 0)
        return (float)(exif->focal_length_35mm / film_diagonal *
                       sqrt((double)width * width + (double)height * height));
    double unit_millimetres = exif->sensor_unit == 3 ? 10 : exif->sensor_unit == 4 ? 1 : 25.4;
    double original_side = fmax(exif->width, exif->height);
    double resized = original_side > 0 ? fmax(width, height) / original_side : 1;
    return (float)(exif->focal_length * exif->sensor_resolution / unit_millimetres * resized);
}
