/* Image files and folders: their order and names, EXIF, and the kinds of JPEG. */
#include "tests/support/footage.h"

#include <jpeglib.h>
#include <libavutil/common.h>
#include <libavutil/crc.h>
#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>

enum { EXIF_PREFIX = 6, ORIENTATION_FIELD = EXIF_PREFIX + 19 };

/* Big-endian, with an orientation and, in a second directory, a 35 mm focal length of 26. */
static const uint8_t EXIF[] = "Exif\0\0"
                              "MM\0*\0\0\0\x08"
                              "\0\2"
                              "\x01\x12\0\3\0\0\0\1\0\1\0\0"
                              "\x87\x69\0\4\0\0\0\1\0\0\0\x26"
                              "\0\0\0\0"
                              "\0\1"
                              "\xA4\x05\0\3\0\0\0\1\0\x1A\0\0"
                              "\0\0\0";

typedef struct jpeg_kind {
    J_COLOR_SPACE space;
    bool progressive, arithmetic;
    int horizontal, vertical; /* luma samples for one of chroma */
    int orientation;          /* 0 for no EXIF */
    const char *thumbnail;
} jpeg_kind;

static void write_markers(struct jpeg_compress_struct *jpeg, const jpeg_kind *kind) {
    size_t size = 0;
    char *thumbnail = kind->thumbnail ? read_file(kind->thumbnail, &size) : NULL;
    uint8_t *exif = memcpy(malloc(sizeof EXIF + size), EXIF, sizeof EXIF);
    exif[ORIENTATION_FIELD] = (uint8_t)kind->orientation;
    if (thumbnail)
        memcpy(exif + sizeof EXIF, thumbnail, size);
    if (kind->orientation)
        jpeg_write_marker(jpeg, JPEG_APP0 + 1, exif, (unsigned)(sizeof EXIF + size));
    free(exif);
    free(thumbnail);
}

/* Encodes picture.rgba. With its alpha of 255 it is also CMYK, as Adobe inverts it, with no black ink. */
static void write_jpeg(const char *path, jpeg_kind kind) {
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr errors;
    jpeg.err = jpeg_std_error(&errors);
    jpeg_create_compress(&jpeg);
    FILE *file = fopen(path, "wb");
    jpeg_stdio_dest(&jpeg, file);
    jpeg.image_width = CLIP_WIDTH;
    jpeg.image_height = CLIP_HEIGHT;
    jpeg.input_components = 4;
    jpeg.in_color_space = kind.space == JCS_CMYK || kind.space == JCS_YCCK ? JCS_CMYK : JCS_EXT_RGBX;
    jpeg_set_defaults(&jpeg);
    jpeg_set_colorspace(&jpeg, kind.space);
    jpeg_set_quality(&jpeg, 98, TRUE);
    jpeg.arith_code = kind.arithmetic;
    if (kind.horizontal) {
        jpeg.comp_info[0].h_samp_factor = kind.horizontal;
        jpeg.comp_info[0].v_samp_factor = kind.vertical;
    }
    if (kind.progressive)
        jpeg_simple_progression(&jpeg);
    jpeg_start_compress(&jpeg, TRUE);
    write_markers(&jpeg, &kind);
    uint8_t *pixels = (uint8_t *)read_file("picture.rgba", NULL);
    while (jpeg.next_scanline < CLIP_HEIGHT)
        jpeg_write_scanlines(&jpeg, &(JSAMPROW){pixels + (size_t)jpeg.next_scanline * CLIP_WIDTH * 4}, 1);
    jpeg_finish_compress(&jpeg);
    jpeg_destroy_compress(&jpeg);
    assert_int_equal(fclose(file), 0);
    free(pixels);
}

static int make_pictures(void **state) {
    int result = enter_scratch(state);
    make_clip("picture.png", 1, "");
    make_clip("picture.rgba", 1, "-f rawvideo -pix_fmt rgba");
    make_clip("small.jpg", 1, "-s 96x64");
    write_jpeg("plain.jpg", (jpeg_kind){.space = JCS_YCbCr});
    return result;
}

static void assert_names(const listing *frames, const char *expected) {
    char names[256] = "";
    assert_clean(frames);
    for (int i = 0; i < frames->count; i++) {
        assert_int_equal(frames->frames[i].index, i);
        size_t length = strlen(names);
        (void)snprintf(names + length, sizeof names - length, "%s%s", i ? "|" : "", frames->frames[i].name);
    }
    assert_string_equal(names, expected);
}

static const listing *features_of_all(const char *const *paths, int count) {
    latchpipe_job_settings settings = settings_for(paths);
    settings.input_count = count;
    return list_features(settings);
}

static void a_folder_gives_its_images_in_numeric_order(void **state) {
    (void)state;
    run_ok("mkdir -p walk/sub.jpg && cd walk && for f in 1.jpg 2.JPG 10.jpeg 'été 9.jpg' 'été 10.jpg' "
           "._1.jpg; do"
           " cp ../plain.jpg \"$f\"; done && touch .DS_Store times.txt 1.jpg.xmp Thumbs.db");
    assert_names(features_of("walk"), "1.jpg|2.JPG|10.jpeg|été 9.jpg|été 10.jpg");
    assert_names(features_of("walk/"), "1.jpg|2.JPG|10.jpeg|été 9.jpg|été 10.jpg");
}

static void named_images_keep_their_order_unless_a_shell_made_it(void **state) {
    (void)state;
    run_ok("mkdir a b && for f in a/{1,2,10}.jpg b/1.jpg; do cp plain.jpg $f; done");
    assert_names(features_of_all((const char *[]){"a/1.jpg", "a/10.jpg", "a/2.jpg"}, 3),
                 "1.jpg|2.jpg|10.jpg");
    assert_names(features_of_all((const char *[]){"a/2.jpg", "a/1.jpg"}, 2), "2.jpg|1.jpg");
    assert_names(features_of_all((const char *[]){"b", "./a/1.jpg"}, 2), "b/1.jpg|a/1.jpg");
}

static void lossless_formats_agree_exactly(void **state) {
    (void)state;
    static const char *const paths[] = {"same.tif", "same.ppm", "same.bmp", "same.webp", "misnamed.jpg"};
    run_ok(FFMPEG " -i picture.png same.tif same.ppm same.bmp -lossless 1 -pix_fmt bgra same.webp"
                  " && cp picture.png misnamed.jpg");
    for (int i = 0; i < COUNT(paths); i++)
        assert_same_frames(features_of(paths[i]), features_of("picture.png"));
    run_ok(FFMPEG " -i picture.png grey.pgm -q:v 100 lossy.webp");
    assert_keypoints_agree(features_of("grey.pgm"), features_of("picture.png"), 90);
    assert_keypoints_agree(features_of("lossy.webp"), features_of("picture.png"), 90);
}

static void write_png_with_exif(const char *path, int orientation) {
    enum { HEADER_END = 33, TIFF_BYTES = sizeof EXIF - EXIF_PREFIX, CHUNK_BYTES = 12 + TIFF_BYTES };
    size_t size = 0;
    char *png = read_file("grey.png", &size);
    png = realloc(png, size + CHUNK_BYTES); // NOLINT(bugprone-suspicious-realloc-usage)
    uint8_t *chunk = (uint8_t *)png + HEADER_END;
    memmove(chunk + CHUNK_BYTES, chunk, size - HEADER_END);
    AV_WB32(chunk, TIFF_BYTES);
    AV_WB32(chunk + 4, MKBETAG('e', 'X', 'I', 'f'));
    memcpy(chunk + 8, EXIF + EXIF_PREFIX, TIFF_BYTES);
    chunk[8 + ORIENTATION_FIELD - EXIF_PREFIX] = (uint8_t)orientation;
    AV_WB32(chunk + 8 + TIFF_BYTES,
            ~av_crc(av_crc_get_table(AV_CRC_32_IEEE_LE), ~0U, chunk + 4, 4 + TIFF_BYTES));
    write_file(path, png, size + CHUNK_BYTES);
    free(png);
}

static void exif_orientations_give_the_upright_picture(void **state) {
    (void)state;
    static const char *const turns[] = {"null",        "hflip",       "hflip,vflip", "vflip",
                                        "transpose=0", "transpose=1", "transpose=3", "transpose=2"};
    run_ok(FFMPEG " -i picture.png -pix_fmt gray grey.png");
    for (int code = 1; code <= 8; code++) {
        run_ok(FFMPEG " -i grey.png -vf %s upright.png", turns[code - 1]);
        write_jpeg("turned.jpg", (jpeg_kind){.space = JCS_YCbCr, .orientation = code});
        write_png_with_exif("turned.png", code);
        assert_keypoints_agree(features_of("turned.jpg"), features_of("upright.png"), 90);
        assert_same_frames(features_of("turned.png"), features_of("upright.png"));
    }
    /* The diagonals are 195.3 pixels and 43.27 mm. */
    assert_float_equal(features_of("turned.jpg")->frames[0].focal_length, 26 * 195.3 / 43.27, 0.1);
    assert_float_equal(features_of("plain.jpg")->frames[0].focal_length, 0, 0);
}

static void every_kind_of_jpeg_gives_the_main_picture(void **state) {
    (void)state;
    static const jpeg_kind same_luma[] = {{.space = JCS_YCbCr, .progressive = true},
                                          {.space = JCS_YCbCr, .arithmetic = true},
                                          {.space = JCS_GRAYSCALE},
                                          {.space = JCS_YCbCr, .horizontal = 4, .vertical = 1},
                                          {.space = JCS_YCbCr, .horizontal = 1, .vertical = 2},
                                          {.space = JCS_YCbCr, .horizontal = 3, .vertical = 2},
                                          {.space = JCS_YCbCr, .orientation = 1, .thumbnail = "small.jpg"}};
    for (int i = 0; i < COUNT(same_luma); i++) {
        write_jpeg("kind.jpg", same_luma[i]);
        assert_same_frames(features_of("kind.jpg"), features_of("plain.jpg"));
    }
    run_ok("cat plain.jpg small.jpg > pair.mpo");
    assert_same_frames(features_of("pair.mpo"), features_of("plain.jpg"));

    static const J_COLOR_SPACE spaces[] = {JCS_RGB, JCS_CMYK, JCS_YCCK};
    for (int i = 0; i < COUNT(spaces); i++) {
        write_jpeg("kind.jpg", (jpeg_kind){.space = spaces[i]});
        assert_keypoints_agree(features_of("kind.jpg"), features_of("picture.png"), 90);
    }
}

/* No encoder at hand writes 12 bits. Declaring them for 8-bit data gives the picture at a sixteenth of the
 * contrast, and quantizers 16 times as large bring that back. */
static void a_12_bit_jpeg_is_read(void **state) {
    (void)state;
    write_jpeg("deep.jpg", (jpeg_kind){.space = JCS_GRAYSCALE});
    size_t size = 0;
    char *file = read_file("deep.jpg", &size);
    uint8_t *quantizers = (uint8_t *)memmem(file, size, "\xFF\xDB", 2) + 5;
    for (int i = 0; i < DCTSIZE2; i++)
        quantizers[i] *= 16;
    uint8_t *frame_header = memmem(file, size, "\xFF\xC0", 2);
    frame_header[1] = 0xC1;
    frame_header[4] = 12;
    write_file("deep.jpg", file, size);
    free(file);
    assert_keypoints_agree(features_of("deep.jpg"), features_of("plain.jpg"), 90);
}

static void low_bits_of_a_16_bit_file_are_enough(void **state) {
    (void)state;
    for (int bits = 10; bits <= 16; bits += 2) {
        run_ok(FFMPEG " -i picture.png -pix_fmt gray%dle -f rawvideo - | " FFMPEG
                      " -f rawvideo -pix_fmt gray16le -s %dx%d -i - deep.png",
               bits, CLIP_WIDTH, CLIP_HEIGHT);
        assert_keypoints_agree(features_of("deep.png"), features_of("picture.png"), 90);
    }
}

/* One thread has one extractor, which must carry nothing over from a frame of another size. */
static void images_of_random_sizes_do_not_affect_each_other(void **state) {
    (void)state;
    enum { IMAGES = 20, MAX_SIDE = 150 };
    uint64_t seed = 9;
    run_ok("mkdir sizes");
    for (int i = 0; i < IMAGES; i++) {
        int width = 1 + (int)random_below(&seed, MAX_SIDE), height = 1 + (int)random_below(&seed, MAX_SIDE);
        char path[32], image[32 + MAX_SIDE * MAX_SIDE];
        int header = snprintf(image, sizeof image, "P5\n%d %d\n255\n", width, height);
        random_bytes(&seed, image + header, (size_t)width * height);
        for (int copy = 0; copy < 2; copy++) {
            (void)snprintf(path, sizeof path, "sizes/%d.pgm", copy ? 2 * IMAGES - 1 - i : i);
            write_file(path, image, header + (size_t)width * height);
        }
    }
    latchpipe_job_settings settings = settings_for(&(const char *){"sizes"});
    settings.threads = 1;
    const listing *frames = list_features(settings);
    assert_clean(frames);
    assert_int_equal(frames->count, 2 * IMAGES);
    for (int i = 0; i < IMAGES; i++)
        assert_int_equal(frames->frames[i].hash, frames->frames[2 * IMAGES - 1 - i].hash);
}

static void a_mask_file_keeps_keypoints_off_its_black(void **state) {
    (void)state;
    static const char *const masks[] = {"mask.png", "mask.jpg", "labels.png", "deep_mask.png"};
    run_ok(FFMPEG
           " -f lavfi -i 'color=s=%dx%d,format=gray,geq=255*gte(X\\,75)' -frames:v 1 mask.png && " FFMPEG
           " -i mask.png mask.jpg -vf 'lut=val/255' labels.png -pix_fmt gray16be deep_mask.png",
           CLIP_WIDTH, CLIP_HEIGHT);
    latchpipe_job_settings settings = settings_for(&(const char *){"picture.png"});
    settings.mask_path = masks[0];
    const listing *frames = list_features(settings);
    assert_clean(frames);
    assert_true(frames->frames[0].count > 0);
    for (int i = 0; i < frames->frames[0].count; i++)
        assert_true(frames->keypoints[i].x >= 75);
    for (int i = 1; i < COUNT(masks); i++) {
        settings.mask_path = masks[i];
        assert_same_frames(list_features(settings), frames);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_folder_gives_its_images_in_numeric_order),
        cmocka_unit_test(named_images_keep_their_order_unless_a_shell_made_it),
        cmocka_unit_test(lossless_formats_agree_exactly),
        cmocka_unit_test(exif_orientations_give_the_upright_picture),
        cmocka_unit_test(every_kind_of_jpeg_gives_the_main_picture),
        cmocka_unit_test(a_12_bit_jpeg_is_read),
        cmocka_unit_test(low_bits_of_a_16_bit_file_are_enough),
        cmocka_unit_test(images_of_random_sizes_do_not_affect_each_other),
        cmocka_unit_test(a_mask_file_keeps_keypoints_off_its_black),
    };
    return cmocka_run_group_tests(tests, make_pictures, leave_scratch);
}
