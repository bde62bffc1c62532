#include "io/image/exif.h"

#include "io/image/formats/formats.h"

#include <libavutil/avstring.h>
#include <math.h>
#include <tiff.h>

enum { JPEG_MARKER = 0xFF, JPEG_APP1 = 0xE1, JPEG_START_OF_SCAN = 0xDA };

lp_span lp_jpeg_segment(lp_span file, int marker, const char *name, size_t *next) {
    size_t at = *next ? *next : 2;
    while (at + 4 <= file.size && file.data[at] == JPEG_MARKER && file.data[at + 1] != JPEG_START_OF_SCAN) {
        if (file.data[at + 1] == JPEG_MARKER) { /* padding */
            at++;
            continue;
        }
        size_t length = lp_big_endian(file, at + 2, 2);
        *next = at + 2 + length;
        if (file.data[at + 1] == marker && lp_span_has(file, at + 4, name, strlen(name) + 1))
            return lp_span_part(file, at + 4, length - 2);
        at = *next;
    }
    return (lp_span){0};
}

/* A RIFF chunk is a name, a length, and data padded to an even length. */
lp_span lp_webp_chunk(lp_span file, const char *name) {
    if (!LP_HAS_AT(file, 8, "WEBP"))
        return (lp_span){0};
    for (size_t at = 12, length = 0; at + 8 <= file.size; at += 8 + length + length % 2) {
        length = lp_span_integer(file, at + 4, 4, false);
        if (lp_span_has(file, at, name, 4))
            return lp_span_part(file, at + 8, length);
    }
    return (lp_span){0};
}

lp_ifd lp_exif_find(lp_span file) {
    lp_span found = file;
    if (LP_HAS_AT(file, 0, "\xFF\xD8"))
        found = lp_jpeg_segment(file, JPEG_APP1, "Exif", &(size_t){0});
    else if (LP_HAS_AT(file, 0, "\x89PNG"))
        found = lp_png_chunk(file, "eXIf");
    else if (LP_HAS_AT(file, 8, "WEBP"))
        found = lp_webp_chunk(file, "EXIF");
    return lp_ifd_first(LP_HAS_AT(found, 0, "Exif\0") ? lp_span_from(found, 6) : found);
}

int lp_exif_orientation(lp_ifd exif, int fallback) {
    double code = lp_ifd_number(exif, TIFFTAG_ORIENTATION);
    return code >= 1 && code <= 8 ? (int)code : fallback;
}

void lp_exif_set_upright(uint8_t *exif, size_t size) {
    lp_ifd first = lp_ifd_first((lp_span){exif, size});
    lp_span code = lp_ifd_bytes(first, TIFFTAG_ORIENTATION), link = lp_ifd_link(first);
    if (code.size) {
        uint8_t *value = memset(exif + (code.data - exif), 0, code.size);
        value[*exif == 'M' ? code.size - 1 : 0] = 1;
    }
    if (link.size)
        memset(exif + (link.data - exif), 0, link.size);
}

/* Degrees, minutes and seconds, after a tag with the letter of the hemisphere. */
static double read_angle(lp_ifd gps, int letter_tag, const char letters[2]) {
    lp_span letter = lp_ifd_bytes(gps, letter_tag);
    if (!letter.size || !memchr(letters, av_toupper(*letter.data), 2) ||
        !lp_ifd_fraction(gps, letter_tag + 1).denominator)
        return NAN;
    double degrees = lp_ifd_number_at(gps, letter_tag + 1, 0) +
                     lp_ifd_number_at(gps, letter_tag + 1, 1) / 60 +
                     lp_ifd_number_at(gps, letter_tag + 1, 2) / 3600;
    return av_toupper(*letter.data) == letters[0] ? degrees : -degrees;
}

lp_position lp_exif_position(lp_ifd exif) {
    enum { LATITUDE_LETTER = 1, LONGITUDE_LETTER = 3, BELOW_SEA = 5, ALTITUDE = 6, STATUS = 9 };
    lp_ifd gps = lp_ifd_child(exif, TIFFTAG_GPSIFD, 0);
    lp_position position = {read_angle(gps, LATITUDE_LETTER, "NS"), read_angle(gps, LONGITUDE_LETTER, "EW"),
                            NAN};
    if (lp_ifd_fraction(gps, ALTITUDE).denominator)
        position.altitude = (lp_ifd_number(gps, BELOW_SEA) == 1 ? -1 : 1) * lp_ifd_number(gps, ALTITUDE);
    bool is_void = LP_HAS_AT(lp_ifd_bytes(gps, STATUS), 0, "V");
    return lp_position_is_known(position) && !is_void ? position : (lp_position){0};
}

/* Fowler, Noll and Vo's hash, in which zero bytes at the start leave zero. */
static uint64_t mix(uint64_t hash, uint64_t value) {
    return (hash ^ value) * 0x100000001B3;
}

static uint64_t mix_text(uint64_t hash, lp_span text) {
    for (size_t i = 0; i < text.size && text.data[i]; i++)
        if (text.data[i] != ' ') /* with which some cameras pad it */
            hash = mix(hash, text.data[i]);
    return mix(hash, 0);
}

uint64_t lp_exif_optics(lp_ifd exif) {
    enum { BODY_SERIAL_NUMBER = 0xA431, LENS_MODEL = 0xA434 };
    lp_ifd camera = lp_ifd_child(exif, TIFFTAG_EXIFIFD, 0);
    const lp_span texts[] = {lp_ifd_bytes(exif, TIFFTAG_MAKE), lp_ifd_bytes(exif, TIFFTAG_MODEL),
                             lp_ifd_bytes(camera, BODY_SERIAL_NUMBER), lp_ifd_bytes(camera, LENS_MODEL)};
    uint64_t hash = 0;
    for (size_t i = 0; i < FF_ARRAY_ELEMS(texts); i++)
        hash = mix_text(hash, texts[i]);
    double digital_zoom = fmax(lp_ifd_number(camera, EXIFTAG_DIGITALZOOMRATIO), 1);
    hash = mix(hash, (uint64_t)llround(100 * lp_ifd_number(camera, EXIFTAG_FOCALLENGTH)));
    return mix(hash, (uint64_t)llround(100 * (digital_zoom - 1)));
}

/* The unit of the sensor's resolution in millimetres, or 0 if it has none. */
static double resolution_unit(lp_ifd camera) {
    static const double by_code[] = {[0] = 25.4, [2] = 25.4, [3] = 10, [4] = 1, [5] = 0.001};
    double code = lp_ifd_number(camera, EXIFTAG_FOCALPLANERESOLUTIONUNIT);
    return code <= 5 ? by_code[(int)code] : 0;
}

/* Canon writes the sensor's resolution as 1000 times the picture's width over the sensor's in thousandths of
 * an inch. That fraction outlives a resizing. Returns the width in pixels, or 0 for any other fraction. */
static double width_in_resolution(lp_ifd camera) {
    lp_fraction resolution = lp_ifd_fraction(camera, EXIFTAG_FOCALPLANEXRESOLUTION);
    bool fits = resolution.numerator % 8000 == 0 && resolution.denominator >= 150 &&
                resolution.denominator <= 1500 && resolution.denominator % 250 != 0;
    return fits ? (double)resolution.numerator / 1000 : 0;
}

/* Whether cameras have such a sensor: Four Thirds or larger, or a smaller one with many small pixels. */
static bool is_usual_sensor(double millimetres, double pixels) {
    return millimetres >= 17 || (pixels >= 2400 && millimetres / pixels <= 0.003);
}

/* The focal length as a multiple of the picture's longer side, from the sensor's resolution; or 0.
 *
 * Editors shrink a picture, update its size in the EXIF data and leave the resolution. The sensor then seems
 * too small and the lens too long. So a long lens is believed only with a usual sensor, or with a recorded
 * size that is still the camera's. */
static double relative_focal_length(lp_ifd camera, double side) {
    const double least_sensor = 2.5, most_sensor = 120; /* the longer side, in millimetres */
    const double normal_lens = 1.2;                     /* what reconstruction assumes if it knows nothing */
    double recorded =
        fmax(lp_ifd_number(camera, EXIFTAG_PIXELXDIMENSION), lp_ifd_number(camera, EXIFTAG_PIXELYDIMENSION));
    double original = fmax(recorded > 0 ? recorded : side, width_in_resolution(camera));
    double resolution = lp_ifd_number(camera, EXIFTAG_FOCALPLANEXRESOLUTION);
    double sensor = resolution > 0 ? original / resolution * resolution_unit(camera) : 0;
    if (sensor < least_sensor || sensor > most_sensor)
        return 0;
    double relative = lp_ifd_number(camera, EXIFTAG_FOCALLENGTH) / sensor;
    bool size_is_cameras = original > side || width_in_resolution(camera) == side;
    return relative <= normal_lens || size_is_cameras || is_usual_sensor(sensor, original) ? relative : 0;
}

float lp_exif_focal_length(lp_ifd exif, int width, int height) {
    const double widest = 0.1, longest = 100; /* of real lenses, as multiples of the longer side */
    lp_ifd camera = lp_ifd_child(exif, TIFFTAG_EXIFIFD, 0);
    double side = fmax(width, height);
    double pixels = lp_ifd_number(camera, EXIFTAG_FOCALLENGTHIN35MMFILM) / sqrt(36.0 * 36 + 24 * 24) *
                    sqrt((double)width * width + (double)height * height);
    if (pixels == 0)
        pixels = relative_focal_length(camera, side) * side;
    return pixels >= widest * side && pixels <= longest * side ? (float)pixels : 0;
}
