/* TIFF: layouts, kinds of samples, colour spaces, thumbnails, damage, and camera RAW in its guise. */
#include "tests/image/stills.h"

#include <libavutil/intfloat.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <tiffio.h>

enum { TILE = 48, STRIP_ROWS = 32, MAX_PIXEL_BYTES = 32, NO_DATA_COLUMNS = 8, TAG_GDAL_NO_DATA = 42113 };

/* Zero means 8 bits, unsigned, uncompressed strips. */
typedef struct tiff_kind {
    int photometric, samples, bits, format, compression, predictor, orientation, file_type;
    int step; /* keeps one of so many rows and columns */
    bool tiled, planar, has_child, dng;
    bool cut_out; /* the last sample is alpha, and the left half is clear */
    const char *mode;
    double missing; /* if not 0, the value of the first columns */
    const char *no_data_tag;
} tiff_kind;

#define GREY .photometric = PHOTOMETRIC_MINISBLACK, .samples = 1
#define RGB .photometric = PHOTOMETRIC_RGB, .samples = 3

static uint8_t *grey, *rgb;

/* From 0 to 255. */
static int level_at(const tiff_kind *kind, int pixel, int sample) {
    if (kind->cut_out && sample == kind->samples - 1)
        return pixel % CLIP_WIDTH < CLIP_WIDTH / 2 ? 0 : 255;
    switch (kind->photometric) {
    case PHOTOMETRIC_RGB:
        return sample < 3 ? rgb[3 * pixel + sample] : 200;
    case PHOTOMETRIC_YCBCR: /* libtiff converts */
        return rgb[3 * pixel + sample];
    case PHOTOMETRIC_SEPARATED:
        return sample < 3 ? 255 - rgb[3 * pixel + sample] : 0;
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_PALETTE:
        return 255 - grey[pixel];
    default:
        return sample == 0 ? grey[pixel] : 200;
    }
}

static uint64_t encode(const tiff_kind *kind, int level, bool missing) {
    double value = missing ? kind->missing : level / 8.0 - 5;
    if (kind->format == SAMPLEFORMAT_INT)
        return (uint64_t)(missing ? (int64_t)kind->missing : (level - 128) * (kind->bits > 8 ? 20 : 1));
    if (kind->format != SAMPLEFORMAT_IEEEFP)
        return (uint64_t)llround(level / 255.0 * (ldexp(1, kind->bits) - 1));
    if (kind->bits == 16)
        return 0x3C00 + 4 * (uint64_t)level; /* from 1 to 2 */
    return kind->bits == 32 ? av_float2int((float)value) : av_double2int(value);
}

static void put_sample(uint8_t *row, size_t index, int bits, uint64_t sample) {
    if (bits % 8 == 0)
        memcpy(row + index * bits / 8, &sample, (size_t)bits / 8);
    else
        for (size_t i = 0, at = index * bits; i < (size_t)bits; i++, at++)
            row[at / 8] |= (sample >> (bits - 1 - i) & 1) << (7 - at % 8);
}

static void set_tags(TIFF *tiff, const tiff_kind *kind) {
    TIFFSetField(tiff, TIFFTAG_SUBFILETYPE, kind->file_type);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, CLIP_WIDTH / kind->step);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, CLIP_HEIGHT / kind->step);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, kind->bits);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, kind->samples);
    TIFFSetField(tiff, TIFFTAG_SAMPLEFORMAT, kind->format ? kind->format : SAMPLEFORMAT_UINT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, kind->photometric);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, kind->planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, kind->compression ? kind->compression : COMPRESSION_NONE);
    TIFFSetField(tiff, TIFFTAG_ORIENTATION, kind->orientation ? kind->orientation : 1);
    TIFFSetField(tiff, kind->tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP,
                 kind->tiled ? TILE : STRIP_ROWS);
    if (kind->tiled)
        TIFFSetField(tiff, TIFFTAG_TILEWIDTH, TILE);
    if (kind->predictor)
        TIFFSetField(tiff, TIFFTAG_PREDICTOR, kind->predictor);
    if (kind->compression == COMPRESSION_JPEG) {
        TIFFSetField(tiff, TIFFTAG_JPEGQUALITY, 98);
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    uint16_t palette[256];
    for (int i = 0; i < 256; i++)
        palette[i] = (uint16_t)(257 * (255 - i));
    if (kind->photometric == PHOTOMETRIC_PALETTE)
        TIFFSetField(tiff, TIFFTAG_COLORMAP, palette, palette, palette);
    if (kind->cut_out)
        TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &(uint16_t){EXTRASAMPLE_UNASSALPHA});
    if (kind->has_child)
        TIFFSetField(tiff, TIFFTAG_SUBIFD, 1, &(uint64_t){0});
    if (kind->dng)
        TIFFSetField(tiff, TIFFTAG_DNGVERSION, "\1\4\0\0");
    static const TIFFFieldInfo no_data = {TAG_GDAL_NO_DATA, -1,   -1,    TIFF_ASCII,
                                          FIELD_CUSTOM,     true, false, "NoData"};
    if (kind->no_data_tag && TIFFMergeFieldInfo(tiff, &no_data, 1) == 0)
        TIFFSetField(tiff, TAG_GDAL_NO_DATA, kind->no_data_tag);
}

static void write_block(TIFF *tiff, const tiff_kind *kind, int left, int top, int plane) {
    int width = CLIP_WIDTH / kind->step, height = CLIP_HEIGHT / kind->step,
        samples = kind->planar ? 1 : kind->samples;
    int columns = kind->tiled ? TILE : width, rows = kind->tiled ? TILE : (int)fmin(STRIP_ROWS, height - top);
    size_t row_bytes = ((size_t)columns * samples * kind->bits + 7) / 8;
    uint8_t block[CLIP_WIDTH * TILE * MAX_PIXEL_BYTES] = {0};
    for (int y = 0; y < rows && top + y < height; y++) {
        for (int i = 0; i < columns * samples && left + i / samples < width; i++) {
            int x = left + i / samples,
                level = level_at(kind, ((top + y) * CLIP_WIDTH + x) * kind->step, plane + i % samples);
            put_sample(block + y * row_bytes, (size_t)i, kind->bits,
                       encode(kind, level, kind->missing != 0 && x < NO_DATA_COLUMNS));
        }
    }
    uint32_t number =
        kind->tiled ? TIFFComputeTile(tiff, left, top, 0, plane) : TIFFComputeStrip(tiff, top, plane);
    assert_true((kind->tiled ? TIFFWriteEncodedTile
                             : TIFFWriteEncodedStrip)(tiff, number, block, (tmsize_t)(rows * row_bytes)) > 0);
}

static void write_directories(const char *path, const tiff_kind *kinds, int count) {
    TIFF *tiff = TIFFOpen(path, kinds->mode ? kinds->mode : "w");
    for (int i = 0; i < count; i++) {
        tiff_kind kind = kinds[i];
        kind.bits = kind.bits ? kind.bits : 8;
        kind.step = kind.step ? kind.step : 1;
        set_tags(tiff, &kind);
        for (int plane = 0; plane < (kind.planar ? kind.samples : 1); plane++)
            for (int top = 0; top < CLIP_HEIGHT / kind.step; top += kind.tiled ? TILE : STRIP_ROWS)
                for (int left = 0; left < CLIP_WIDTH / kind.step; left += kind.tiled ? TILE : CLIP_WIDTH)
                    write_block(tiff, &kind, left, top, plane);
        assert_true(TIFFWriteDirectory(tiff));
    }
    TIFFClose(tiff);
}

static const char *tiff_of(tiff_kind kind) {
    write_directories("kind.tif", &kind, 1);
    return "kind.tif";
}

static int make_samples(void **state) {
    int result = make_stills(state);
    grey = (uint8_t *)read_file("grey.raw", NULL);
    rgb = (uint8_t *)read_file("picture.rgb", NULL);
    return result;
}

static void layouts_do_not_change_the_pixels(void **state) {
    (void)state;
    static const tiff_kind greys[] = {
        {GREY, .tiled = true, .compression = COMPRESSION_ADOBE_DEFLATE},
        {GREY, .compression = COMPRESSION_ADOBE_DEFLATE, .predictor = 2, .mode = "w8b"},
        {.photometric = PHOTOMETRIC_MINISWHITE, .samples = 1, .compression = COMPRESSION_PACKBITS},
        {.photometric = PHOTOMETRIC_PALETTE, .samples = 1, .tiled = true},
        {.photometric = PHOTOMETRIC_MINISBLACK, .samples = 2},
        {.photometric = PHOTOMETRIC_MINISBLACK, .samples = 6, .planar = true}};
    for (int i = 0; i < COUNT(greys); i++)
        assert_same_frames(features_of(tiff_of(greys[i])), features_of("grey.png"));
    static const tiff_kind colours[] = {{RGB, .planar = true, .compression = COMPRESSION_LZW},
                                        {RGB, .planar = true, .tiled = true, .mode = "w8"},
                                        {.photometric = PHOTOMETRIC_RGB, .samples = 4, .tiled = true}};
    for (int i = 0; i < COUNT(colours); i++) {
        assert_same_frames(features_of(tiff_of(colours[i])), features_of("picture.png"));
        assert_looks_like("kind.tif", "picture.png", 0);
    }
}

static void alpha_masks_in_every_layout(void **state) {
    (void)state;
    static const tiff_kind kinds[] = {
        {.photometric = PHOTOMETRIC_RGB, .samples = 4, .planar = true, .orientation = ORIENTATION_RIGHTTOP},
        {.photometric = PHOTOMETRIC_RGB, .samples = 4, .tiled = true, .bits = 16, .orientation = 3},
        {.photometric = PHOTOMETRIC_MINISWHITE, .samples = 2}};
    static const char *const turns[] = {"transpose=clock", "hflip,vflip", "null"};
    for (int i = 0; i < COUNT(kinds); i++) {
        tiff_kind kind = kinds[i];
        run_ok(FFMPEG " -i grey.png -vf 'geq=255*gte(X\\,W/2),%s' mask.png", turns[i]);
        const char *path = tiff_of(kind);
        latchpipe_job_settings settings = settings_for(&path);
        settings.mask_path = "mask.png";
        const listing *expected = list_features(settings);
        kind.cut_out = true;
        assert_same_frames(features_of(tiff_of(kind)), expected);
    }
}

static void colour_spaces_and_depths_give_the_picture(void **state) {
    (void)state;
    static const tiff_kind kinds[] = {
        {RGB, .bits = 16, .mode = "wb"},
        {RGB, .bits = 12, .tiled = true},
        {RGB, .compression = COMPRESSION_JPEG},
        {.photometric = PHOTOMETRIC_YCBCR, .samples = 3, .compression = COMPRESSION_JPEG, .tiled = true},
        {.photometric = PHOTOMETRIC_SEPARATED, .samples = 4},
        {.photometric = PHOTOMETRIC_SEPARATED, .samples = 4, .bits = 16, .planar = true}};
    for (int i = 0; i < COUNT(kinds); i++) {
        assert_keypoints_agree(features_of(tiff_of(kinds[i])), features_of("picture.png"), 85);
        assert_looks_like("kind.tif", "picture.png", kinds[i].photometric == PHOTOMETRIC_YCBCR ? 8 : 1.5);
    }
    for (int bits = 10; bits <= 16; bits += 2)
        assert_looks_like(tiff_of((tiff_kind){GREY, .bits = bits}), "grey.png", 1);
    assert_looks_like(tiff_of((tiff_kind){GREY, .bits = 4}), "grey.png", 5);

    run_ok(FFMPEG " -i grey.png -vf 'lut=255*gte(val\\,128)' two_levels.png");
    assert_looks_like(tiff_of((tiff_kind){.photometric = PHOTOMETRIC_MINISWHITE,
                                          .samples = 1,
                                          .bits = 1,
                                          .compression = COMPRESSION_CCITTFAX4}),
                      "two_levels.png", 0);
}

static void subsampled_ycbcr_gives_its_stored_luma(void **state) {
    (void)state;
    static const char *const layouts[] = {"yuv420p", "yuv422p", "yuv444p", "yuv410p"};
    for (int i = 0; i < COUNT(layouts); i++) {
        run_ok(
            FFMPEG
            " -i picture.png -vf scale=157:111,format=%s -c:v ffv1 luma.nut -pix_fmt %s even.tif && " FFMPEG
            " -i luma.nut luma.tif && " FFMPEG
            " -i even.tif -sws_flags neighbor+full_chroma_int -pix_fmt rgb24 even.png",
            layouts[i], layouts[i]);
        assert_int_equal(features_of("luma.tif")->frames[0].hash, features_of("luma.nut")->frames[0].hash);
        assert_looks_like("even.tif", "even.png", 2);
    }
}

static void measurements_are_stretched(void **state) {
    (void)state;
    static const tiff_kind kinds[] = {
        {GREY, .format = SAMPLEFORMAT_INT},
        {GREY, .format = SAMPLEFORMAT_INT, .bits = 16, .mode = "wb"},
        {GREY, .format = SAMPLEFORMAT_INT, .bits = 32},
        {GREY, .bits = 32},
        {GREY, .format = SAMPLEFORMAT_IEEEFP, .bits = 16},
        {GREY, .format = SAMPLEFORMAT_IEEEFP, .bits = 32, .compression = COMPRESSION_ADOBE_DEFLATE,
         .predictor = 3},
        {RGB, .format = SAMPLEFORMAT_IEEEFP, .bits = 64, .planar = true, .tiled = true}};
    for (int i = 0; i < COUNT(kinds); i++)
        assert_keypoints_agree(features_of(tiff_of(kinds[i])), features_of("grey.png"), 80);
}

static void missing_values_do_not_spoil_the_stretch(void **state) {
    (void)state;
    tiff_kind kind = {GREY, .format = SAMPLEFORMAT_IEEEFP, .bits = 32, .missing = NAN};
    write_directories("nan.tif", &kind, 1);
    assert_true(features_of("nan.tif")->frames[0].count > features_of("grey.png")->frames[0].count / 2);
    kind.missing = -9999;
    assert_looks_like(tiff_of(kind), "nan.tif", 0);
    kind.missing = -3.4e38;
    assert_looks_like(tiff_of(kind), "nan.tif", 0);
    kind.missing = 40;
    kind.no_data_tag = "40";
    assert_looks_like(tiff_of(kind), "nan.tif", 0);
    assert_string_equal(run_ok("latchpipe -q kind.tif -o quiet.bin").err,
                        ""); /* libtiff does not know that tag */
}

static void the_main_picture_is_found_and_turned(void **state) {
    (void)state;
    const tiff_kind whole = {GREY, .orientation = 6},
                    mask = {
                        .photometric = PHOTOMETRIC_MASK, .samples = 1, .bits = 1, .file_type = FILETYPE_MASK};
    const tiff_kind thumbnail = {RGB, .step = 4, .file_type = FILETYPE_REDUCEDIMAGE};
    const tiff_kind parent = {RGB, .step = 4, .file_type = FILETYPE_REDUCEDIMAGE, .has_child = true,
                              .mode = "w8"};
    const tiff_kind files[][2] = {
        {whole, thumbnail}, {thumbnail, whole}, {parent, whole}, {whole, mask}, {whole, {GREY, .step = 2}}};
    run_ok(FFMPEG " -i grey.png -vf transpose=1 upright.png");
    for (int i = 0; i < COUNT(files); i++) {
        write_directories("two.tif", files[i], 2);
        assert_same_frames(features_of("two.tif"), features_of("upright.png"));
    }
    write_directories("pages.tif", (tiff_kind[]){{GREY, .mode = "w8"}, thumbnail, whole}, 3);
    assert_one_line(run_expecting(1, "latchpipe pages.tif -o no.bin").err,
                    "pages.tif: a TIFF of several pages");
}

static void camera_raw_does_not_give_its_thumbnail(void **state) {
    (void)state;
    write_directories("dng.tif", &(tiff_kind){RGB, .step = 4, .dng = true}, 1);
    write_directories("nef.tif",
                      (tiff_kind[]){{RGB, .step = 4, .has_child = true},
                                    {.photometric = PHOTOMETRIC_CFA, .samples = 1, .bits = 14}},
                      2);
    run_ok("printf '\\0\\0\\0\\030ftypcrx \\0\\0\\0\\1crx isom' > cr3.jpg");
    static const char *const paths[] = {"dng.tif", "nef.tif", "cr3.jpg"};
    for (int i = 0; i < COUNT(paths); i++)
        assert_one_line(run_expecting(1, "latchpipe %s -o no.bin", paths[i]).err, "must be developed first");
}

static void damage_is_noticed(void **state) {
    (void)state;
    enum { FIRST_STRIP = 8, FLIPS = 300 };
    uint64_t seed = 3;
    for (int predictor = 1; predictor <= 2; predictor++) {
        size_t size = 0;
        uint8_t *bytes = (uint8_t *)read_file(
            tiff_of((tiff_kind){GREY, .bits = 16, .compression = COMPRESSION_ADOBE_DEFLATE,
                                .predictor = predictor}),
            &size);
        for (int i = 0; i < FLIPS;
             i++) { /* within the first strip, but past the code tables, some of whose bits are idle */
            uint32_t bit = 8 * (FIRST_STRIP + 500) + random_below(&seed, 8 * 2000);
            bytes[bit / 8] ^= 1 << bit % 8;
            write_file("flipped.tif", bytes, size);
            assert_not_sound("flipped.tif");
            bytes[bit / 8] ^= 1 << bit % 8;
        }
        free(bytes);
    }
    assert_cuts_are_noticed(tiff_of((tiff_kind){RGB}));
    run_ok("dd if=/dev/zero of=%s bs=1 seek=1500 count=1500 conv=notrunc",
           tiff_of((tiff_kind){RGB, .compression = COMPRESSION_JPEG}));
    assert_not_sound("kind.tif");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(layouts_do_not_change_the_pixels),
        cmocka_unit_test(alpha_masks_in_every_layout),
        cmocka_unit_test(colour_spaces_and_depths_give_the_picture),
        cmocka_unit_test(subsampled_ycbcr_gives_its_stored_luma),
        cmocka_unit_test(measurements_are_stretched),
        cmocka_unit_test(missing_values_do_not_spoil_the_stretch),
        cmocka_unit_test(the_main_picture_is_found_and_turned),
        cmocka_unit_test(camera_raw_does_not_give_its_thumbnail),
        cmocka_unit_test(damage_is_noticed),
    };
    return cmocka_run_group_tests(tests, make_samples, leave_scratch);
}
