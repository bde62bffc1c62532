/* PNG, PNM and FFmpeg's formats: their kinds, their limits and damage. Also focal lengths from the sensor's
 * resolution. */
#include "io/image/exif.h"
#include "io/image/read.h"
#include "tests/image/stills.h"

#include <libavutil/intreadwrite.h>
#include <png.h>
#include <stdlib.h>

static void every_kind_of_png_has_ffmpegs_pixels(void **state) {
    (void)state;
    static const char *const kinds[] = {"rgba", "rgb48be",  "rgba64be", "pal8",
                                        "ya8",  "gray16be", "monob",    "rgb24 -flags +ildct"};
    for (int i = 0; i < COUNT(kinds); i++) {
        run_ok(FFMPEG " -i picture.png -pred mixed -pix_fmt %s kind.png && cp kind.png kind.video", kinds[i]);
        assert_int_equal(features_of("kind.png")->frames[0].hash, features_of("kind.video")->frames[0].hash);
    }
}

static void a_pnm_header_may_be_laid_out_freely(void **state) {
    (void)state;
    static const char *const commands[] = {"printf 'P5 160 112 255 '; cat grey.raw",
                                           "printf 'P5# a\\n160\\t# 7 b\\r\\n112 255\\n'; cat grey.raw",
                                           "printf 'P2 160 112 255'; od -An -v -tu1 grey.raw",
                                           "printf 'P6 160 112 255\\n'; cat picture.rgb",
                                           "printf 'P3 160 112 255'; od -An -v -tu1 picture.rgb"};
    for (int i = 0; i < COUNT(commands); i++) {
        run_ok("(%s) > free.pnm", commands[i]);
        assert_same_frames(features_of("free.pnm"), features_of(i < 3 ? "grey.png" : "picture.png"));
    }
    run_ok("printf 'P1 3 1 10 1' > text.pbm && printf 'P4 3 1 \\240' > bits.pbm && printf 'P2 3 1 9 0 9 0' > "
           "nine.pgm"
           " && printf 'P5 3 1 1023 \\0\\0\\3\\377\\0\\0' > deep.pgm && printf 'P5 3 1 255 \\0\\377\\0' > "
           "plain.pgm");
    static const char *const paths[] = {"text.pbm", "bits.pbm", "nine.pgm", "deep.pgm"};
    for (int i = 0; i < COUNT(paths); i++)
        assert_looks_like(paths[i], "plain.pgm", 0.4);
}

static void assert_largest_is_read(const char *path) {
    lp_image_reader reader = {0};
    lp_picture picture;
    latchpipe_error error;
    assert_status(lp_image_read(&reader, path, &picture, &error), LATCHPIPE_OK, &error);
    const AVFrame *frame = picture.frame;
    assert_true(!picture.damaged && frame->width == LATCHPIPE_MAX_SIDE &&
                frame->height == LATCHPIPE_MAX_SIDE);
    assert_int_equal(frame->data[0][(size_t)frame->linesize[0] * (frame->height - 1) + frame->width - 1],
                     255);
    av_frame_free(&picture.frame);
    lp_image_reader_free(&reader);
}

/* FFmpeg refuses this size. One bit for each pixel keeps the PNG quick to write. */
static void the_largest_pictures_are_read(void **state) {
    (void)state;
    FILE *file = fopen("largest.png", "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    png_init_io(png, file);
    png_set_IHDR(png, info, LATCHPIPE_MAX_SIDE, LATCHPIPE_MAX_SIDE, 1, PNG_COLOR_TYPE_GRAY, 0, 0, 0);
    png_set_compression_level(png, 1);
    png_write_info(png, info);
    static const uint8_t row[LATCHPIPE_MAX_SIDE / 8] = {[LATCHPIPE_MAX_SIDE / 8 - 1] = 1};
    for (int y = 0; y < LATCHPIPE_MAX_SIDE; y++)
        png_write_row(png, row);
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    assert_int_equal(fclose(file), 0);
    assert_largest_is_read("largest.png");
    run_ok("printf 'P5 16384 16384 255 ' > largest.pgm && truncate -s +$((16384 * 16384 - 1)) largest.pgm && "
           "printf '\\377' >> largest.pgm");
    assert_largest_is_read("largest.pgm");
}

static void a_still_that_is_cut_short_is_never_sound(void **state) {
    (void)state;
    static const char *const outputs[] = {"whole.png",
                                          "whole.jpg",
                                          "whole.ppm",
                                          "whole.pam",
                                          "whole.bmp",
                                          "whole.dpx",
                                          "whole.jp2",
                                          "whole.webp",
                                          "whole.exr",
                                          "-compression zip16 zip.exr",
                                          "-lossless 1 lossless.webp"};
    for (int i = 0; i < COUNT(outputs); i++) {
        const char *path = strrchr(outputs[i], ' ') ? strrchr(outputs[i], ' ') + 1 : outputs[i];
        run_ok(FFMPEG " -i picture.png %s", outputs[i]);
        assert_keypoints_agree(features_of(path), features_of("picture.png"), 30);
        assert_cuts_are_noticed(path);
    }
    run_ok("dd if=/dev/zero of=zip.exr bs=1 seek=9000 count=20 conv=notrunc");
    assert_not_sound("zip.exr");
}

static void assert_flips_are_noticed(const char *path) {
    enum { FIRST_DATA = 200, LAST_CHUNKS = 16 };
    uint64_t seed = 5;
    size_t size = 0;
    uint8_t *bytes = (uint8_t *)read_file(path, &size);
    for (int i = 0; i < 200; i++) {
        uint32_t bit = 8 * FIRST_DATA + random_below(&seed, 8 * (size - FIRST_DATA - LAST_CHUNKS));
        bytes[bit / 8] ^= 1 << bit % 8;
        write_file("flipped.png", bytes, size);
        assert_not_sound("flipped.png");
        bytes[bit / 8] ^= 1 << bit % 8;
    }
    free(bytes);
}

static void a_flipped_bit_in_a_png_is_noticed(void **state) {
    (void)state;
    assert_flips_are_noticed("picture.png");
    assert_flips_are_noticed("grey.png");
    assert_cuts_are_noticed("grey.png");
}

static void a_gif_is_one_image_only_if_it_has_one_frame(void **state) {
    (void)state;
    make_clip("one.png", 1, "-f gif -c:v gif");
    make_clip("two.png", 2, "-f gif -c:v gif");
    assert_string_equal(features_of("one.png")->frames[0].name, "one.png");
    assert_int_equal(features_of("two.png")->count, 2);
    assert_not_sound("two.png");
    assert_cuts_are_noticed("one.png");
}

static void a_focal_length_is_plausible_or_unknown(void **state) {
    (void)state;
    static const struct {
        uint32_t millimetres, resolution[2], unit, recorded, side;
        double expected;
    } cases[] = {
        {50, {6000, 36}, 4, 6000, 6000, 8333}, /* full frame */
        {50, {6000, 36}, 4, 6000, 600, 833},   /* resized, with the camera's size recorded */
        {50, {6000, 36}, 4, 600, 600, 0},      /* resized, with the new size */
        {50, {6000, 36}, 4, 2400, 2400, 0},       {50, {6000, 36}, 4, 0, 1200, 0}, /* resized, with no size */
        {20, {3888000, 876}, 2, 768, 768, 690},   /* Canon's fraction keeps the size */
        {20, {324000, 73}, 2, 768, 768, 0},       /* the same value */
        {90, {6500, 1}, 3, 4000, 4000, 58500},    /* a compact camera's zoom */
        {4, {640, 5}, 4, 640, 640, 512},          /* a small camera with an ordinary lens */
        {50, {6000, 36000}, 5, 6000, 6000, 8333}, /* micrometres */
        {50, {6000, 36}, 1, 6000, 6000, 0},       /* no unit */
        {50, {72, 1}, 2, 6000, 6000, 0},          /* a screen's resolution */
    };
    /* A directory that points to a second one at byte 26, whose fractions are at bytes 80 and 88. */
    uint8_t exif[96] = "MM\0*\0\0\0\x08\0\1\x87\x69\0\4\0\0\0\1\0\0\0\x1A\0\0\0\0\0\4"
                       "\x92\x0A\0\5\0\0\0\1\0\0\0\x50\xA0\x02\0\4\0\0\0\1\0\0\0\0"
                       "\xA2\x0E\0\5\0\0\0\1\0\0\0\x58\xA2\x10\0\3\0\0\0\1";
    for (int i = 0; i < COUNT(cases); i++) {
        AV_WB32(exif + 48, cases[i].recorded);
        AV_WB16(exif + 72, cases[i].unit);
        AV_WB32(exif + 80, cases[i].millimetres);
        AV_WB32(exif + 84, 1);
        AV_WB32(exif + 88, cases[i].resolution[0]);
        AV_WB32(exif + 92, cases[i].resolution[1]);
        int side = (int)cases[i].side;
        assert_float_equal(
            lp_exif_focal_length(lp_exif_find((lp_span){exif, sizeof exif}), side * 2 / 3, side),
            cases[i].expected, 1);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_kind_of_png_has_ffmpegs_pixels),
        cmocka_unit_test(a_pnm_header_may_be_laid_out_freely),
        cmocka_unit_test(the_largest_pictures_are_read),
        cmocka_unit_test(a_still_that_is_cut_short_is_never_sound),
        cmocka_unit_test(a_flipped_bit_in_a_png_is_noticed),
        cmocka_unit_test(a_gif_is_one_image_only_if_it_has_one_frame),
        cmocka_unit_test(a_focal_length_is_plausible_or_unknown),
    };
    return cmocka_run_group_tests(tests, make_stills, leave_scratch);
}
