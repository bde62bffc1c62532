/* Keypoints' colours are those of the picture that FFmpeg shows. With the argument "cuda": every device and
 * decoder gives the same file, with masks too. */
#include "tests/support/footage.h"

#include <math.h>
#include <stdlib.h>

#define EXTRACT "latchpipe -q --device cpu "
#define TAGGED(matrix, tag, range)                                                                           \
    " -vf scale=out_color_matrix=" matrix ":out_range=" range " -colorspace " tag " -color_range " range
#define FFV1 "-c:v ffv1 -pix_fmt "
#define MAIN10 X265("keyint=3") " -pix_fmt yuv420p10le"
#define PQ TAGGED("bt2020", "bt2020nc", "tv") " -color_primaries bt2020 -color_trc smpte2084"

typedef struct encoding {
    const char *path, *options;
} encoding;

static double sample_at(const uint8_t *rgb, const latchpipe_frame *frame, latchpipe_keypoint at,
                        int channel) {
    int x = (int)at.x, y = (int)at.y;
    double right = at.x - (double)x, down = at.y - (double)y;
    const uint8_t *top = rgb + 3 * (y * frame->width + x) + channel, *bottom = top + 3 * frame->width;
    return (1 - down) * ((1 - right) * top[0] + right * top[3]) +
           down * ((1 - right) * bottom[0] + right * bottom[3]);
}

/* The mean difference, in levels of 255, between the first frame's colours and `picture`. The features must
 * be those of a run without colour. */
static double difference_from(const char *input, const char *options, const char *picture) {
    run_ok(EXTRACT
           "%s %s -o plain.bin && " EXTRACT "%s %s --colour -o out.bin && " FFMPEG
           " -i %s -frames:v 1 -sws_flags bilinear+accurate_rnd+full_chroma_int -pix_fmt rgb24 shown.rgb",
           input, options, input, options, picture);
    latchpipe_file *files[2];
    latchpipe_frame plain, frame;
    assert_int_equal(latchpipe_file_open("plain.bin", &files[0], NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_file_open("out.bin", &files[1], NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_file_read(files[0], 0, &plain, NULL), LATCHPIPE_OK);
    assert_int_equal(latchpipe_file_read(files[1], 0, &frame, NULL), LATCHPIPE_OK);
    assert_null(plain.colours);
    assert_true(frame.count > 10 && frame.count == plain.count);
    assert_memory_equal(frame.descriptors, plain.descriptors, (size_t)frame.count * 64);
    uint8_t *rgb = (uint8_t *)read_file("shown.rgb", NULL);
    double sum = 0;
    for (int i = 0; i < 3 * frame.count; i++)
        sum += fabs(frame.colours[i] - sample_at(rgb, &frame, frame.keypoints[i / 3], i % 3));
    free(rgb);
    latchpipe_file_close(files[0]);
    latchpipe_file_close(files[1]);
    print_message("%s: %.2f\n", input, sum / (3 * frame.count));
    return sum / (3 * frame.count);
}

static int make_picture(void **state) {
    int result = enter_scratch(state);
    make_clip("picture.png", 1, "-pix_fmt rgb24");
    return result;
}

static void encode(encoding kind) {
    run_ok(FFMPEG " -i picture.png %s %s", kind.options, kind.path);
}

static void every_layout_matrix_and_range_gives_the_pictures_colours(void **state) {
    (void)state;
    static const encoding kinds[] = {
        {"rgb.png", ""},
        {"deep.png", "-pix_fmt rgb48be"},
        {"bgra.bmp", "-pix_fmt bgra"},
        {"big_endian.pam", "-pix_fmt rgb48be"},
        {"gbr.mkv", FFV1 "gbrp10le"},
        {"601.mkv", FFV1 "yuv444p"},
        {"709.mkv", FFV1 "yuv444p" TAGGED("bt709", "bt709", "tv")},
        {"709_full.mkv", FFV1 "yuv444p" TAGGED("bt709", "bt709", "pc")},
        {"2020.mkv", FFV1 "yuv444p10le" TAGGED("bt2020", "bt2020nc", "tv")},
        {"big_endian.nut", "-c:v rawvideo -pix_fmt yuv444p12be"},
    };
    for (int i = 0; i < COUNT(kinds); i++) {
        encode(kinds[i]);
        assert_true(difference_from(kinds[i].path, "", "picture.png") < 0.8);
    }
    assert_true(difference_from("picture.png", "--max-size 120", "picture.png") < 0.8);
}

/* These lose some colour, so they are compared with their own pictures. Those interpolate chroma once more,
 * which changes little if it is smooth. */
static void subsampled_and_indexed_pictures_give_their_colours(void **state) {
    (void)state;
    static const encoding kinds[] = {
        {"420.jpg", "-q 2 -pix_fmt yuvj420p"},
        {"odd.jpg", "-q 2 -pix_fmt yuvj422p -vf crop=150:101"},
        {"444.jpg", "-q 2 -pix_fmt yuvj444p"},
        {"ycbcr.tiff", "-pix_fmt yuv444p"},
        {"420.mkv", FFV1 "yuv420p -chroma_sample_location center"},
        {"422.mkv", FFV1 "yuv422p10le -chroma_sample_location center"},
        {"grey.png", "-pix_fmt gray"},
        {"palette.gif", ""},
    };
    encode((encoding){"smooth.png", "-vf format=yuv444p,gblur=4:planes=6"});
    for (int i = 0; i < COUNT(kinds); i++) {
        /* On its direct way to RGB, swscale does not interpolate chroma between rows. */
        run_ok(FFMPEG " -i smooth.png %s %s && " FFMPEG
                      " -i %s -vf scale=flags=bilinear,format=yuv444p16le own.png",
               kinds[i].options, kinds[i].path, kinds[i].path);
        assert_true(difference_from(kinds[i].path, "", "own.png") < 1.2);
    }
}

/* Only the right site brings chroma back to where it was taken from. */
static void chroma_lies_where_the_stream_says(void **state) {
    (void)state;
    run_ok("for site in left center; do " FFMPEG
           " -i picture.png -vf scale=out_h_chr_pos=0:out_v_chr_pos=128 " FFV1
           "yuv420p -chroma_sample_location $site $site.mkv; done");
    assert_true(difference_from("left.mkv", "", "picture.png") <
                difference_from("center.mkv", "", "picture.png"));
}

static void turned_pictures_give_their_colours(void **state) {
    (void)state;
    encode((encoding){"upright.mov", "-c:v png"});
    for (int degrees = 90; degrees < 360; degrees += 90) {
        run_ok(FFMPEG " -i upright.mov -c copy -metadata:s:v rotate=%d turned.mov", degrees);
        assert_true(difference_from("turned.mov", "", "turned.mov") < 0.8);
    }
}

static void untagged_hd_is_bt709(void **state) {
    (void)state;
    encode((encoding){"large.png", "-s 1024x720"});
    run_ok(FFMPEG " -i large.png -vf scale=out_color_matrix=bt709,setparams=colorspace=unknown -pix_fmt "
                  "yuv444p hd.y4m");
    assert_true(difference_from("hd.y4m", "", "large.png") < 0.8);
}

static void a_matrix_in_the_bitstream_alone_counts(void **state) {
    (void)state;
    encode((encoding){"709.h264", X264 " -qp 2 -pix_fmt yuv444p" TAGGED("bt709", "bt709", "tv")});
    run_ok(FFMPEG " -i 709.h264 -c copy 709.avi");
    assert_true(difference_from("709.avi", "", "picture.png") < 1.2);
}

static void hdr_has_the_colours_of_its_exported_picture(void **state) {
    (void)state;
    encode((encoding){"pq.mkv", FFV1 "yuv444p10le -vf lutrgb=val/2:val/2:val/2,scale=out_color_matrix=bt2020 "
                                     "-colorspace bt2020nc -color_trc smpte2084"});
    run_ok(EXTRACT "pq.mkv -o pq.bin && latchpipe match pq.bin -o pq.matches && "
                   "latchpipe export pq.bin --format colmap --matches pq.matches -o project");
    assert_true(3 * difference_from("pq.mkv", "", "project/images/000000.jpg") <
                difference_from("pq.mkv", "", "pq.mkv"));
}

static void colours_reach_the_csv_keyframes_and_batches(void **state) {
    (void)state;
    run_ok("mkdir videos && " FFMPEG
           " -loop 1 -i picture.png -frames:v 4 -vf lutrgb=r=10:b=200 -c:v png videos/1.mov");
    run_ok(EXTRACT "videos/1.mov --colour --keyframes 2 -o out.bin && latchpipe export out.bin -o out.csv");
    assert_contains(run_ok("head -1 out.csv").out, ",descriptor,red,green,blue\n");
    assert_string_equal(run_ok("cut -d , -f 12,14- out.csv | uniq").out, "red,blue\n10,200\n");
    assert_contains(run_ok("latchpipe info out.bin --json").out, "\"colour\": true");
    run_ok("for colour in '' --colour; do latchpipe batch videos -o all --device cpu --keyframes 2 $colour; "
           "done");
    assert_same_files("all/1.mov.bin", "out.bin");
}

static void assert_same_everywhere(const char *input, const char *options, const char *decoder) {
    print_message("%s %s\n", input, options);
    run_ok(EXTRACT "%s %s --colour --decoder cpu -o expected.bin", input, options);
    run_ok(
        "for way in 'cuda --decoder cpu' {cuda,cpu}' --decoder %s'; do "
        "latchpipe %s %s --colour --device $way -o out.bin && cmp out.bin expected.bin >&2 || exit 1; done",
        decoder, input, options);
}

/* Each has black specks of its own. */
static void make_masks(int count, int width, int height) {
    uint64_t seed = 1;
    run_ok("mkdir masks");
    for (int i = 0; i < count; i++) {
        char path[32];
        (void)snprintf(path, sizeof path, "masks/%d.pgm", i);
        FILE *file = fopen(path, "w");
        fprintf(file, "P5 %d %d 255\n", width, height);
        for (int pixel = 0; pixel < width * height; pixel++)
            fputc(random_below(&seed, 3000) > 0, file);
        assert_int_equal(fclose(file), 0);
    }
}

static void every_device_and_decoder_gives_the_same_file(void **state) {
    (void)state;
    static const encoding kinds[] = {
        {"untagged.mp4", X264 " -g 3 -s 322x226"},
        {"full.mp4", X264 NVDEC_SIZE TAGGED("bt709", "bt709", "pc")},
        {"interlaced.mp4", X264 NVDEC_SIZE " -flags +ildct+ilme"},
        {"main10.mp4", MAIN10 " -s 330x230" TAGGED("bt709", "bt709", "pc")},
        {"pq.mp4", MAIN10 NVDEC_SIZE PQ},
    };
    for (int i = 0; i < COUNT(kinds); i++) {
        make_clip(kinds[i].path, 6, kinds[i].options);
        assert_same_everywhere(kinds[i].path, "", "nvdec");
    }
    run_ok(FFMPEG " -i full.mp4 -c copy -metadata:s:v rotate=90 turned.mp4");
    make_masks(6, 224, 320);
    assert_same_everywhere("turned.mp4", "--masks masks --mask masks/5.pgm --max-size 250", "nvdec");
    encode((encoding){"picture.jpg", ""});
    assert_same_everywhere("picture.png picture.jpg", "", "auto");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_matrix_and_range_gives_the_pictures_colours),
        cmocka_unit_test(subsampled_and_indexed_pictures_give_their_colours),
        cmocka_unit_test(chroma_lies_where_the_stream_says),
        cmocka_unit_test(turned_pictures_give_their_colours),
        cmocka_unit_test(untagged_hd_is_bt709),
        cmocka_unit_test(a_matrix_in_the_bitstream_alone_counts),
        cmocka_unit_test(hdr_has_the_colours_of_its_exported_picture),
        cmocka_unit_test(colours_reach_the_csv_keyframes_and_batches),
    };
    const struct CMUnitTest gpu_tests[] = {cmocka_unit_test(every_device_and_decoder_gives_the_same_file)};
    if (device_to_test(argc, argv) == LATCHPIPE_DEVICE_CPU)
        return cmocka_run_group_tests(tests, make_picture, leave_scratch);
    return cmocka_run_group_tests(gpu_tests, make_picture, leave_scratch);
}
