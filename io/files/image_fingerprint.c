/* The fingerprint of a still: its coded pixels, the tables that decode them, and its orientation.
 *
 * Other metadata is left out of JPEG, PNG, WebP, TIFF, HEIC and AVIF; any other format counts whole. The
 * containers are walked here and not by their decoders, since a fingerprint must outlive any library's
 * version and read little of the file. Each walk returns whether it found pixels. */
#include "io/files/fingerprint.h"

#include <libavutil/common.h>
#include <libavutil/intreadwrite.h>

enum { SAMPLES = 8, SAMPLE_BYTES = 4096, UPRIGHT = 1 };

typedef struct image {
    lp_sampler file;
    int64_t orientation; /* EXIF's code */
} image;

/* A number of up to 8 bytes; 0 if it is not in the file. The top bits are dropped, so that sums cannot
 * overflow. */
static int64_t number_at(image *self, int64_t offset, int size, bool big_endian) {
    const uint8_t *bytes = lp_sampler_read(&self->file, offset, size);
    uint64_t value = 0;
    for (int i = 0; bytes && i < size; i++)
        value = value << 8 | bytes[big_endian ? i : size - 1 - i];
    return (int64_t)(value & (UINT64_MAX >> 8));
}

static int64_t big_endian_at(image *self, int64_t offset, int size) {
    return number_at(self, offset, size, true);
}

static bool has_text_at(image *self, int64_t offset, const char *text) {
    const uint8_t *bytes = lp_sampler_read(&self->file, offset, (int64_t)strlen(text));
    return bytes && memcmp(bytes, text, strlen(text)) == 0;
}

static bool is_in_file(const image *self, int64_t offset) {
    return !self->file.status && offset < self->file.facts.st_size;
}

static void add_number(image *self, int64_t value) {
    lp_sampler_add(&self->file, &value, sizeof value);
}

static void add_data(image *self, int64_t start, int64_t size, int samples) {
    add_number(self, size);
    lp_sampler_add_range(&self->file, start, size, samples, SAMPLE_BYTES);
}

/* TIFF, which is also the form of EXIF data. */

enum { TIFF_SHORT = 3, TIFF_ENTRY_BYTES = 12 };
enum { ORIENTATION = 274, STRIP_OFFSETS = 273, STRIP_SIZES = 279, TILE_OFFSETS = 324, TILE_SIZES = 325 };

/* The values of a field, which are taken to be 16-bit or 32-bit integers. */
typedef struct tiff_field {
    int64_t start, count;
    int size;
    bool big_endian;
} tiff_field;

/* Looks in the first directory of the TIFF data at `base`. A missing field has no values. */
static tiff_field find_field(image *self, int64_t base, int tag) {
    bool big = has_text_at(self, base, "MM");
    int64_t directory = base + number_at(self, base + 4, 4, big);
    int64_t entry = directory + 2;
    for (int64_t left = number_at(self, directory, 2, big); left > 0; left--, entry += TIFF_ENTRY_BYTES) {
        if (number_at(self, entry, 2, big) != tag)
            continue;
        tiff_field field = {entry + 8, number_at(self, entry + 4, 4, big),
                            number_at(self, entry + 2, 2, big) == TIFF_SHORT ? 2 : 4, big};
        if (field.count * field.size > 4)
            field.start = base + number_at(self, field.start, 4, big);
        return field;
    }
    return (tiff_field){0};
}

static int64_t value_of(image *self, tiff_field field, int64_t i) {
    return i < field.count ? number_at(self, field.start + i * field.size, field.size, field.big_endian) : 0;
}

/* The first that names an orientation counts. */
static void read_exif(image *self, int64_t start) {
    if (!self->orientation)
        self->orientation = value_of(
            self, find_field(self, start + (has_text_at(self, start, "Exif") ? 6 : 0), ORIENTATION), 0);
}

static bool walk_tiff(image *self) {
    /* Width, height, bits of a sample, compression and colour space. */
    static const int LAYOUT_TAGS[] = {256, 257, 258, 259, 262};
    read_exif(self, 0);
    for (size_t i = 0; i < FF_ARRAY_ELEMS(LAYOUT_TAGS); i++)
        add_number(self, value_of(self, find_field(self, 0, LAYOUT_TAGS[i]), 0));
    bool tiled = find_field(self, 0, TILE_OFFSETS).count > 0;
    tiff_field offsets = find_field(self, 0, tiled ? TILE_OFFSETS : STRIP_OFFSETS);
    tiff_field sizes = find_field(self, 0, tiled ? TILE_SIZES : STRIP_SIZES);
    int64_t total = 0;
    for (int64_t i = 0; i < sizes.count && is_in_file(self, sizes.start + i * sizes.size); i++)
        total = (total + value_of(self, sizes, i)) & UINT32_MAX;
    add_number(self, total);
    int chosen = (int)FFMIN(offsets.count, SAMPLES);
    for (int i = 0; i < chosen; i++) {
        int64_t strip = (offsets.count - 1) * i / FFMAX(chosen - 1, 1);
        int64_t start = value_of(self, offsets, strip);
        add_data(self, start, value_of(self, sizes, strip), FFMAX(SAMPLES / chosen, 2));
    }
    return chosen > 0 && total > 0;
}

/* Everything from the first scan on counts, since finding the picture's end would mean reading it all. */
static bool walk_jpeg(image *self) {
    enum { FILL = 0xFF, SCAN = 0xDA, APP0 = 0xE0, EXIF = 0xE1, ADOBE_COLOUR = 0xEE };
    for (int64_t at = 2; is_in_file(self, at);) {
        int64_t marker = big_endian_at(self, at + 1, 1), size = 2 + big_endian_at(self, at + 2, 2);
        if (big_endian_at(self, at, 1) != FILL || marker == FILL || marker == 0) {
            at++;
            continue;
        }
        if (marker == SCAN) {
            add_data(self, at, self->file.facts.st_size - at, SAMPLES);
            return true;
        }
        if (marker == EXIF && has_text_at(self, at + 4, "Exif"))
            read_exif(self, at + 4);
        if (marker < APP0 || marker == ADOBE_COLOUR)
            add_data(self, at, size, SAMPLES);
        at += size;
    }
    return false;
}

/* Each chunk ends in a CRC of its data, and the last pixel chunk holds zlib's checksum of the whole picture.
 * So all pixels count, although none is read and most of a long series of equal chunks is jumped over. */
static bool walk_png(image *self) {
    enum { CHUNKS_PER_JUMP = 32 };
    bool found = false;
    for (int64_t at = 8; is_in_file(self, at) && !has_text_at(self, at + 4, "IEND");) {
        int64_t size = big_endian_at(self, at, 4);
        bool pixels = has_text_at(self, at + 4, "IDAT");
        found |= pixels;
        if (has_text_at(self, at + 4, "eXIf"))
            read_exif(self, at + 8);
        else if (pixels || has_text_at(self, at + 4, "IHDR") || has_text_at(self, at + 4, "PLTE") ||
                 has_text_at(self, at + 4, "tRNS"))
            add_number(self, size ^ big_endian_at(self, at + 8 + size, 4) << 24);
        int64_t far = at + CHUNKS_PER_JUMP * (12 + size);
        bool jumps = pixels && big_endian_at(self, far, 4) == size && has_text_at(self, far + 4, "IDAT");
        at = jumps ? far : at + 12 + size;
    }
    return found;
}

static bool walk_webp(image *self) {
    bool found = false;
    for (int64_t at = 12; is_in_file(self, at);) {
        int64_t size = number_at(self, at + 4, 4, false);
        bool pixels = has_text_at(self, at, "VP8 ") || has_text_at(self, at, "VP8L") ||
                      has_text_at(self, at, "ALPH") || has_text_at(self, at, "ANMF");
        found |= pixels;
        if (pixels)
            add_data(self, at + 8, size, SAMPLES);
        else if (has_text_at(self, at, "EXIF"))
            read_exif(self, at + 8);
        at += 8 + size + size % 2;
    }
    return found;
}

/* HEIC and AVIF: ISO/IEC 14496-12 boxes. Pictures and metadata are items, and turns are properties. */

/* What a box holds, after its header. */
typedef struct box {
    int64_t start, end;
} box;

/* Takes the first box of a type, and those before it, out of `rest`. It is empty if there is none. */
static box take_box(image *self, box *rest, const char *type) {
    while (rest->start + 8 <= rest->end && is_in_file(self, rest->start)) {
        int64_t at = rest->start, size = big_endian_at(self, at, 4), header = size == 1 ? 16 : 8;
        if (size == 1)
            size = big_endian_at(self, at + 8, 8);
        rest->start = size < header ? rest->end : FFMIN(at + size, rest->end);
        if (has_text_at(self, at + 4, type))
            return (box){at + header, rest->start};
    }
    return (box){0};
}

static box find_box(image *self, box parent, const char *type) {
    return take_box(self, &parent, type);
}

static int64_t take_number(image *self, box *rest, int size) {
    rest->start += size;
    return size <= 8 ? big_endian_at(self, rest->start - size, size) : 0;
}

/* Lists the numbers of the items that hold EXIF or XMP data, and returns how many there are. */
static int find_metadata_items(image *self, box list, int64_t *items, int capacity) {
    int count = 0;
    list.start += big_endian_at(self, list.start, 1) ? 8 : 6;
    for (box entry; count < capacity && (entry = take_box(self, &list, "infe")).end;) {
        int id_size = take_number(self, &entry, 4) >> 24 > 2 ? 4 : 2;
        items[count] = take_number(self, &entry, id_size);
        count += has_text_at(self, entry.start + 2, "Exif") || has_text_at(self, entry.start + 2, "mime");
    }
    return count;
}

static bool walk_heif(image *self) {
    enum { MAX_METADATA_ITEMS = 64 };
    box meta = find_box(self, (box){0, self->file.facts.st_size}, "meta");
    meta.start += 4;
    box properties = find_box(self, find_box(self, meta, "iprp"), "ipco");
    add_data(self, properties.start, properties.end - properties.start, SAMPLES);
    int64_t metadata[MAX_METADATA_ITEMS];
    int metadata_count =
        find_metadata_items(self, find_box(self, meta, "iinf"), metadata, MAX_METADATA_ITEMS);

    box places = find_box(self, meta, "iloc");
    int64_t version = take_number(self, &places, 4) >> 24;
    int widths = (int)take_number(self, &places, 2), id_size = version < 2 ? 2 : 4;
    int offset_size = widths >> 12, length_size = widths >> 8 & 15, base_size = widths >> 4 & 15;
    int64_t items = take_number(self, &places, id_size);
    bool found = false;
    while (length_size && items-- > 0 && places.start < places.end) {
        int64_t id = take_number(self, &places, id_size);
        bool pixels = take_number(self, &places, version ? 2 : 0) == 0; /* else it is a grid's layout */
        for (int i = 0; i < metadata_count; i++)
            pixels &= metadata[i] != id;
        places.start += 2;
        int64_t base = take_number(self, &places, base_size);
        for (int64_t extents = take_number(self, &places, 2); extents > 0 && places.start < places.end;
             extents--) {
            places.start += version ? widths & 15 : 0;
            int64_t start = base + take_number(self, &places, offset_size);
            int64_t size = take_number(self, &places, length_size);
            /* A phone's picture has dozens of tiles. Those after the first count by their sizes. */
            if (pixels)
                add_data(self, start, size, found ? 0 : SAMPLES);
            found |= pixels && size > 0;
        }
    }
    return found;
}

static bool walk(image *self) {
    if (has_text_at(self, 0, "\xFF\xD8"))
        return walk_jpeg(self);
    if (has_text_at(self, 0, "\x89PNG"))
        return walk_png(self);
    if (has_text_at(self, 0, "RIFF") && has_text_at(self, 8, "WEBP"))
        return walk_webp(self);
    if (has_text_at(self, 0, "II*") || (has_text_at(self, 0, "MM") && has_text_at(self, 3, "*")))
        return walk_tiff(self);
    return has_text_at(self, 4, "ftyp") && walk_heif(self);
}

latchpipe_status lp_fingerprint_image(const char *path, uint64_t *fingerprint, latchpipe_error *error) {
    image self;
    self.orientation = 0;
    lp_sampler_open(&self.file, path, error);
    if (!walk(&self))
        add_data(&self, 0, self.file.facts.st_size, SAMPLES);
    add_number(&self, FFMAX(self.orientation, UPRIGHT));
    *fingerprint = FFMAX(self.file.hash, 1);
    return lp_sampler_close(&self.file);
}
