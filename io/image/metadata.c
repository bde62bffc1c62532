#include "io/image/metadata.h"

#include "io/image/exif.h"
#include "io/image/formats/formats.h"

#include <libavutil/mem.h>
#include <tiff.h>
#include <zlib.h>

enum {
    MAX_PROFILE_BYTES = 4 << 20,
    PROFILE_SPACE_OFFSET = 16,
    JPEG_APP2 = 0xE2,
    JPEG_PROFILE_HEADER = 14, /* a name, the part's number from 1, and the count of parts */
};

lp_metadata *lp_metadata_make(lp_span exif, lp_span profile) {
    /* A profile of grey or of inks does not describe the copy. */
    if (!LP_HAS_AT(profile, PROFILE_SPACE_OFFSET, "RGB ") || profile.size > MAX_PROFILE_BYTES)
        profile = (lp_span){0};
    lp_metadata *self = av_malloc(sizeof *self + exif.size + profile.size);
    if (!self)
        return NULL;
    lp_ifd directory = lp_ifd_first(exif);
    *self = (lp_metadata){lp_exif_optics(directory),
                          lp_exif_position(directory),
                          {self->bytes, exif.size},
                          {self->bytes + exif.size, profile.size}};
    if (exif.size) {
        memcpy(self->bytes, exif.data, exif.size);
        lp_exif_set_upright(self->bytes, exif.size);
    }
    if (profile.size)
        memcpy(self->bytes + exif.size, profile.data, profile.size);
    return self;
}

/* A JPEG has its profile in numbered parts. Returns its size, which is 0 unless all are there in order. */
static size_t join_jpeg_profile(lp_span file, uint8_t *profile) {
    size_t size = 0, at = 0;
    lp_span part;
    for (uint64_t number = 1; (part = lp_jpeg_segment(file, JPEG_APP2, "ICC_PROFILE", &at)).size; number++) {
        lp_span bytes = lp_span_from(part, JPEG_PROFILE_HEADER);
        if (!bytes.size || part.data[JPEG_PROFILE_HEADER - 2] != number ||
            size + bytes.size > MAX_PROFILE_BYTES)
            return 0;
        memcpy(profile + size, bytes.data, bytes.size);
        size += bytes.size;
        if (part.data[JPEG_PROFILE_HEADER - 1] == number)
            return size;
    }
    return 0;
}

/* A PNG has a name, a zero, the method of compression, and the compressed profile. */
static size_t inflate_png_profile(lp_span file, uint8_t *profile) {
    lp_span chunk = lp_png_chunk(file, "iCCP");
    if (!chunk.size)
        return 0;
    lp_span packed = lp_span_from(chunk, strnlen((const char *)chunk.data, chunk.size) + 2);
    uLongf size = MAX_PROFILE_BYTES;
    return uncompress(profile, &size, packed.data, packed.size) == Z_OK ? size : 0;
}

static lp_metadata *read_tiff(lp_ifd directory) {
    lp_metadata *self = lp_metadata_make((lp_span){0}, lp_ifd_bytes(directory, TIFFTAG_ICCPROFILE));
    if (self) {
        self->optics = lp_exif_optics(directory);
        self->position = lp_exif_position(directory);
    }
    return self;
}

lp_metadata *lp_metadata_read(lp_span file) {
    lp_ifd exif = lp_exif_find(file);
    if (lp_is_tiff(file))
        return read_tiff(exif);
    if (!lp_is_jpeg(file) && !lp_is_png(file))
        return lp_metadata_make(exif.tiff, lp_webp_chunk(file, "ICCP"));
    uint8_t *profile = malloc(MAX_PROFILE_BYTES);
    if (!profile)
        return NULL;
    size_t size = (lp_is_jpeg(file) ? join_jpeg_profile : inflate_png_profile)(file, profile);
    lp_metadata *self = lp_metadata_make(exif.tiff, (lp_span){profile, size});
    free(profile);
    return self;
}
