/* Grey, palette, RGB and CMYK samples, and the luma of YCbCr, are unpacked here, which keeps their depth.
 * Rarer colour spaces go through libtiff's conversion to 8-bit RGB. A "block" is a strip or a tile. */
#include "io/image/formats/tiff_pixels.h"

#include "io/image/stretch.h"

#include <libavutil/avstring.h>
#include <libavutil/intfloat.h>
#include <math.h>
#include <zlib.h>

enum { TAG_GDAL_NO_DATA = 42113 };

typedef struct reader {
    TIFF *tiff;
    const lp_image_file *file;
    uint32_t width, height, block_width, block_height;
    uint16_t photometric, compression, bits, sample_format;
    uint16_t samples;      /* of a stored pixel, with alpha and other extras */
    int channels;          /* the first samples, which are kept */
    bool planar;           /* each sample has blocks of its own */
    uint16_t across, down; /* luma samples for one pair of chroma samples; 1 unless the picture is YCbCr */
    uint16_t *palette[3];
    int palette_shift; /* from its entries to 8 bits */
    bool has_no_data;
    float no_data; /* the value that stands for a missing one */

    AVFrame *frame, *alpha; /* the second is NULL unless the sample after the channels is kept as alpha */
    float *values;          /* signed, floating-point and very deep samples wait here to be stretched */
    bool any_negative;
} reader;

static uint16_t short_field(TIFF *tiff, uint32_t tag, uint16_t fallback) {
    uint16_t value = fallback;
    TIFFGetField(tiff, tag, &value);
    return value;
}

static void describe_blocks(reader *self) {
    TIFF *tiff = self->tiff;
    TIFFGetField(tiff, TIFFTAG_IMAGEWIDTH, &self->width);
    TIFFGetField(tiff, TIFFTAG_IMAGELENGTH, &self->height);
    if (TIFFIsTiled(tiff)) {
        TIFFGetField(tiff, TIFFTAG_TILEWIDTH, &self->block_width);
        TIFFGetField(tiff, TIFFTAG_TILELENGTH, &self->block_height);
    } else {
        TIFFGetFieldDefaulted(tiff, TIFFTAG_ROWSPERSTRIP, &self->block_height);
        self->block_width = self->width;
        self->block_height = FFMIN(self->block_height, self->height);
    }
    self->compression = short_field(tiff, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    self->planar = short_field(tiff, TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE;
}

static void describe_samples(reader *self, lp_ifd directory) {
    TIFF *tiff = self->tiff;
    self->bits = short_field(tiff, TIFFTAG_BITSPERSAMPLE, 1);
    self->samples = short_field(tiff, TIFFTAG_SAMPLESPERPIXEL, 1);
    self->sample_format = short_field(tiff, TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT);
    self->photometric = short_field(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISBLACK);
    /* Some writers call RGB and RGBA grey. */
    if (self->photometric == PHOTOMETRIC_MINISBLACK && (self->samples == 3 || self->samples == 4))
        self->photometric = PHOTOMETRIC_RGB;
    if (self->photometric == PHOTOMETRIC_YCBCR && self->compression == COMPRESSION_JPEG && !self->planar) {
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        self->photometric = PHOTOMETRIC_RGB;
    }
    self->across = self->down = 1;
    if (self->photometric == PHOTOMETRIC_YCBCR && !self->planar && self->samples == 3)
        TIFFGetFieldDefaulted(tiff, TIFFTAG_YCBCRSUBSAMPLING, &self->across, &self->down);
    if (self->photometric == PHOTOMETRIC_PALETTE && self->bits <= 16 &&
        TIFFGetField(tiff, TIFFTAG_COLORMAP, &self->palette[0], &self->palette[1], &self->palette[2]))
        for (int i = 0; i < 3 << self->bits; i++) /* some writers fill only the low byte of each entry */
            if (self->palette[i % 3][i / 3] > UINT8_MAX)
                self->palette_shift = 8;

    lp_span no_data = lp_ifd_bytes(directory, TAG_GDAL_NO_DATA);
    char text[64] = "";
    double value = NAN;
    self->has_no_data = no_data.size > 0;
    if (self->has_no_data)
        av_sscanf(memcpy(text, no_data.data, FFMIN(no_data.size, sizeof text - 1)), "%lf", &value);
    self->no_data = (float)value;
}

/* 0 for a colour space that is left to libtiff. */
static int channels_of(const reader *self) {
    switch (self->photometric) {
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_MINISWHITE:
        return 1;
    case PHOTOMETRIC_PALETTE:
        return self->palette[0] ? 1 : 0;
    case PHOTOMETRIC_YCBCR:
        return !self->file->colour && self->bits == 8 && self->across && self->down ? 1 : 0;
    case PHOTOMETRIC_RGB:
        return self->samples >= 3 ? 3 : 1;
    case PHOTOMETRIC_SEPARATED:
        return self->samples >= 4 ? 4 : 0;
    default:
        return 0;
    }
}

static bool has_alpha(const reader *self) {
    uint16_t count = 0;
    const uint16_t *kinds = NULL;
    return TIFFGetField(self->tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds) && count > 0 &&
           self->samples - count == self->channels &&
           (kinds[0] == EXTRASAMPLE_ASSOCALPHA || kinds[0] == EXTRASAMPLE_UNASSALPHA);
}

static int samples_kept(const reader *self) {
    return self->channels + (self->alpha != NULL);
}

static bool has_known_samples(const reader *self) {
    if (self->sample_format == SAMPLEFORMAT_IEEEFP)
        return self->bits == 16 || self->bits == 32 || self->bits == 64;
    return self->sample_format <= SAMPLEFORMAT_VOID && self->bits > 0 &&
           (self->bits <= 32 || self->bits == 64);
}

static bool needs_stretch(const reader *self) {
    return !self->palette[0] && (self->bits > 16 || self->sample_format == SAMPLEFORMAT_INT ||
                                 self->sample_format == SAMPLEFORMAT_IEEEFP);
}

static bool has_wide_frame(const reader *self) {
    return !self->palette[0] && (self->bits > 8 || needs_stretch(self));
}

static enum AVPixelFormat frame_format(const reader *self) {
    if (self->channels == 4)
        return has_wide_frame(self) ? AV_PIX_FMT_RGBA64LE : AV_PIX_FMT_RGBA;
    if (self->photometric == PHOTOMETRIC_MINISBLACK && self->bits == 12 && !needs_stretch(self))
        return AV_PIX_FMT_GRAY12LE;
    return lp_packed_format(self->channels == 3 || self->palette[0], has_wide_frame(self));
}

/* libtiff gives whole bytes in the host's order. Other depths are packed, high bit first. */
static uint64_t sample_at(const uint8_t *row, size_t index, int bits) {
    if (bits == 8 || bits == 16)
        return lp_sample_at(row, (ptrdiff_t)index, bits == 16);
    uint64_t value = 0;
    if (bits % 8 == 0) {
        memcpy(&value, row + index * bits / 8, (size_t)bits / 8);
        return value;
    }
    size_t end = (index + 1) * bits;
    for (size_t byte = index * bits / 8; byte * 8 < end; byte++)
        value = value << 8 | row[byte];
    return value >> (-end % 8) & ((UINT64_C(1) << bits) - 1);
}

static float half_to_float(unsigned half) {
    int exponent = (int)(half >> 10 & 31), fraction = (int)(half & 1023);
    if (exponent == 31)
        return NAN;
    float size = ldexpf((float)(exponent ? 1024 + fraction : 2 * fraction), exponent - 25);
    return half >> 15 ? -size : size;
}

static float value_of(const reader *self, uint64_t sample) {
    if (self->sample_format == SAMPLEFORMAT_INT)
        return (float)((int64_t)(sample << (64 - self->bits)) >> (64 - self->bits));
    if (self->sample_format != SAMPLEFORMAT_IEEEFP)
        return (float)sample;
    if (self->bits == 16)
        return half_to_float((unsigned)sample);
    return self->bits == 32 ? av_int2float((uint32_t)sample) : (float)av_int2double(sample);
}

/* Stores one sample of the pixel at (x, y). */
static void store(reader *self, size_t x, size_t y, int channel, uint64_t sample) {
    uint8_t *row = self->frame->data[0] + y * self->frame->linesize[0];
    size_t index = x * self->channels + channel;
    if (channel == self->channels) {
        self->alpha->data[0][y * self->alpha->linesize[0] + x] = sample ? UINT8_MAX : 0;
    } else if (self->values) {
        float value = value_of(self, sample);
        self->any_negative |= value < 0;
        self->values[y * self->width * self->channels + index] = value == self->no_data ? NAN : value;
    } else if (self->palette[0]) {
        for (int i = 0; i < 3; i++)
            row[3 * x + i] = (uint8_t)(self->palette[i][sample] >> self->palette_shift);
    } else if (self->bits <= 8) {
        row[index] =
            (uint8_t)(self->bits == 8 ? sample : (unsigned)sample * UINT8_MAX / ((1U << self->bits) - 1));
    } else if (self->frame->format == AV_PIX_FMT_GRAY12LE) {
        ((uint16_t *)row)[index] = (uint16_t)sample;
    } else { /* the high bits repeat below, so that white stays white */
        ((uint16_t *)row)[index] = (uint16_t)(sample << (16 - self->bits) | sample >> (2 * self->bits - 16));
    }
}

/* Subsampled YCbCr comes in units: a rectangle of luma samples, and then one Cb and one Cr. */
static size_t samples_in_unit(const reader *self) {
    if (self->across * self->down > 1)
        return (size_t)self->across * self->down + 2;
    return self->planar ? 1 : self->samples;
}

static size_t bytes_in_row_of_units(const reader *self) {
    return ((self->block_width + self->across - 1) / self->across * samples_in_unit(self) * self->bits + 7) /
           8;
}

static void store_block(reader *self, const uint8_t *block, size_t left, size_t top, int plane) {
    size_t columns = FFMIN(self->block_width, self->width - left),
           rows = FFMIN(self->block_height, self->height - top);
    size_t unit = samples_in_unit(self), channels = self->planar ? 1 : (size_t)samples_kept(self);
    bool as_stored = (self->bits == 8 || self->bits == 16) && unit == (size_t)self->channels &&
                     !self->values && !self->palette[0] && !self->alpha;
    for (size_t y = 0; y < rows; y++) {
        const uint8_t *row = block + y / self->down * bytes_in_row_of_units(self);
        if (as_stored) {
            memcpy(self->frame->data[0] + (top + y) * self->frame->linesize[0] + left * unit * self->bits / 8,
                   row, columns * unit * self->bits / 8);
            continue;
        }
        for (size_t x = 0, first = y % self->down * self->across; x < columns; first += unit)
            for (size_t i = 0; i < self->across && x < columns; i++, x++)
                for (size_t c = 0; c < channels; c++)
                    store(self, left + x, top + y, plane + (int)c, sample_at(row, first + i + c, self->bits));
    }
}

/* Turns 8-bit or 16-bit samples back into the differences that the horizontal predictor had stored. */
static void restore_differences(const reader *self, uint8_t *bytes, size_t size) {
    size_t row_size = bytes_in_row_of_units(self), step = samples_in_unit(self);
    for (uint8_t *row = bytes; row + row_size <= bytes + size; row += row_size) {
        for (size_t i = row_size - 1; self->bits == 8 && i >= step; i--)
            row[i] -= row[i - step];
        for (size_t i = row_size / 2 - 1; self->bits == 16 && i >= step; i--)
            ((uint16_t *)row)[i] -= ((uint16_t *)row)[i - step];
    }
}

/* libtiff stops inflating once it has enough bytes, and so can miss a wrong checksum. In the common cases
 * that is found from `decoded`, which this may change; otherwise the block is inflated once more. */
static bool has_deflate_damage(const reader *self, uint32_t block, uint8_t *decoded, size_t size) {
    if ((self->compression != COMPRESSION_ADOBE_DEFLATE && self->compression != COMPRESSION_DEFLATE) ||
        short_field(self->tiff, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB) != FILLORDER_MSB2LSB)
        return false;
    lp_span stored = lp_span_part(self->file->bytes, TIFFGetStrileOffset(self->tiff, block),
                                  TIFFGetStrileByteCount(self->tiff, block));
    if (short_field(self->tiff, TIFFTAG_PREDICTOR, PREDICTOR_NONE) == PREDICTOR_HORIZONTAL)
        restore_differences(self, decoded, size);
    if (adler32_z(1, decoded, size) == lp_big_endian(stored, stored.size - 4, 4))
        return false;
    uint8_t discarded[1 << 15];
    z_stream stream = {.next_in = (Bytef *)stored.data, .avail_in = (uInt)stored.size};
    uint64_t most = 2 * (TIFFIsTiled(self->tiff) ? TIFFTileSize64(self->tiff) : TIFFStripSize64(self->tiff));
    int result = inflateInit(&stream);
    while (result == Z_OK && stream.total_out <= most) {
        stream.next_out = discarded;
        stream.avail_out = sizeof discarded;
        result = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return result != Z_STREAM_END;
}

static latchpipe_status read_blocks(reader *self, lp_picture *picture, latchpipe_error *error) {
    TIFF *tiff = self->tiff;
    bool tiled = TIFFIsTiled(tiff), any = false;
    size_t size = (self->block_height + self->down - 1) / self->down * bytes_in_row_of_units(self);
    if (size > INT_MAX)
        return lp_refuse_image(self->file, "a strip or tile of it is past the limit of 2 GiB", error);
    uint8_t *bytes = malloc(size);
    if (!bytes)
        return lp_out_of_memory(error);
    uint32_t block = 0;
    for (int plane = 0; plane < (self->planar ? samples_kept(self) : 1); plane++) {
        for (size_t top = 0; top < self->height; top += self->block_height) {
            for (size_t left = 0; left < self->width; left += self->block_width, block++) {
                if (self->has_no_data && TIFFGetStrileByteCount(tiff, block) == 0)
                    continue;           /* GDAL leaves out blocks that have no data */
                memset(bytes, 0, size); /* a codec that meets damage may leave a part unwritten */
                tmsize_t count =
                    (tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(tiff, block, bytes, (tmsize_t)size);
                any |= count >= 0;
                if (count >= 0)
                    store_block(self, bytes, left, top, plane);
                picture->damaged |= count < 0 || has_deflate_damage(self, block, bytes, (size_t)count);
            }
        }
    }
    free(bytes);
    return any || !picture->damaged ? LATCHPIPE_OK : LATCHPIPE_ERROR_INPUT;
}

static void stretch_values(const reader *self) {
    size_t count = (size_t)self->width * self->channels;
    /* Some cameras declare their counts as signed. Those keep their scale. */
    bool counts = self->sample_format == SAMPLEFORMAT_INT && self->bits <= 16 && !self->any_negative;
    lp_value_range range = counts ? (lp_value_range){0, (1 << self->bits) - 1}
                                  : lp_value_range_of(self->values, count * self->height);
    for (size_t y = 0; y < self->height; y++)
        lp_stretch(self->values + y * count, count, range,
                   (uint16_t *)(self->frame->data[0] + y * self->frame->linesize[0]));
}

/* Turns CMYK into RGB, in place, rounding down as FFmpeg does. */
static void remove_inks(AVFrame *frame, bool wide) {
    int bits = wide ? 16 : 8;
    uint64_t white = (1U << bits) - 1;
    for (ptrdiff_t y = 0; y < frame->height; y++) {
        uint8_t *row = frame->data[0] + y * frame->linesize[0];
        for (int x = 0; x < frame->width; x++) {
            uint64_t paper = white - lp_sample_at(row, 4 * x + 3, wide);
            for (int i = 0; i < 3; i++) {
                uint64_t light =
                    (white - lp_sample_at(row, 4 * x + i, wide)) * paper * (white + 2) >> 2 * bits;
                if (wide)
                    ((uint16_t *)row)[3 * x + i] = (uint16_t)light;
                else
                    row[3 * x + i] = (uint8_t)light;
            }
        }
    }
    frame->format = lp_packed_format(true, wide);
}

static latchpipe_status unpack(reader *self, lp_picture *picture, latchpipe_error *error) {
    AVFrame *frame = self->frame;
    size_t frame_size = (size_t)frame->linesize[0] * self->height;
    memset(frame->data[0], 0, frame_size); /* for blocks that are missing */
    if (self->file->alpha && has_alpha(self)) {
        self->alpha = picture->alpha =
            lp_frame_pool_get(self->file->pool, AV_PIX_FMT_GRAY8, frame->width, frame->height);
        if (!self->alpha)
            return lp_out_of_memory(error);
        memset(self->alpha->data[0], 0, (size_t)self->alpha->linesize[0] * self->height);
    }
    if (needs_stretch(self)) {
        size_t size = (size_t)self->width * self->height * self->channels * sizeof *self->values;
        self->values = malloc(size);
        if (!self->values)
            return lp_out_of_memory(error);
        memset(self->values, UINT8_MAX, size); /* NaN */
    }
    latchpipe_status status = read_blocks(self, picture, error);
    if (status == LATCHPIPE_OK && self->values)
        stretch_values(self);
    free(self->values);

    const float *black_and_white = NULL;
    if (self->photometric == PHOTOMETRIC_YCBCR &&
        TIFFGetField(self->tiff, TIFFTAG_REFERENCEBLACKWHITE, &black_and_white))
        frame->color_range = black_and_white[0] >= 8 ? AVCOL_RANGE_MPEG : AVCOL_RANGE_JPEG;
    if (self->photometric == PHOTOMETRIC_MINISWHITE)
        for (uint8_t *byte = frame->data[0], *end = byte + frame_size; byte < end; byte++)
            *byte ^= UINT8_MAX;
    if (self->channels == 4)
        remove_inks(frame, has_wide_frame(self));
    return status;
}

static latchpipe_status convert_with_libtiff(const reader *self) {
    AVFrame *frame = self->frame;
    memset(frame->data[0], 0, (size_t)frame->linesize[0] * self->height);
    /* Asking for the file's own orientation keeps the rows and columns as they are stored. */
    int orientation = short_field(self->tiff, TIFFTAG_ORIENTATION, ORIENTATION_TOPLEFT);
    frame->linesize[0] = 4 * frame->width;
    return TIFFReadRGBAImageOriented(self->tiff, self->width, self->height, (uint32_t *)frame->data[0],
                                     orientation, false)
               ? LATCHPIPE_OK
               : LATCHPIPE_ERROR_INPUT;
}

latchpipe_status lp_tiff_read_pixels(TIFF *tiff, lp_ifd directory, const lp_image_file *file,
                                     lp_picture *picture, latchpipe_error *error) {
    reader self = {.tiff = tiff, .file = file};
    describe_blocks(&self);
    describe_samples(&self, directory);
    latchpipe_status status = lp_check_size(file->path, self.width, self.height, error);
    if (status != LATCHPIPE_OK)
        return status;
    uint32_t blocks = TIFFIsTiled(tiff) ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff);
    if (!self.width || !self.height || !self.block_width || !self.block_height || blocks > file->bytes.size ||
        self.block_width > 2 * LATCHPIPE_MAX_SIDE || self.block_height > 2 * LATCHPIPE_MAX_SIDE)
        return lp_refuse_image(file, "its TIFF header is damaged", error);
    if (!has_known_samples(&self))
        return lp_refuse_image(file, "a TIFF of complex numbers, or of such a depth, is not supported",
                               error);

    self.channels = channels_of(&self);
    self.frame = picture->frame = lp_frame_pool_get(
        file->pool, self.channels ? frame_format(&self) : AV_PIX_FMT_RGBA, (int)self.width, (int)self.height);
    if (!self.frame)
        return lp_out_of_memory(error);
    picture->lossy = self.photometric == PHOTOMETRIC_YCBCR || self.compression == COMPRESSION_JPEG;
    picture->lacks_colour = self.photometric == PHOTOMETRIC_YCBCR && self.channels == 1;
    return self.channels ? unpack(&self, picture, error) : convert_with_libtiff(&self);
}
