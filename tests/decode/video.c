/* A video's frames give the features of the upright pictures that FFmpeg makes of them. */
#include "tests/support/footage.h"

#include <libavutil/intreadwrite.h>
#include <stdlib.h>
#include <string.h>

#define LOSSLESS "-c:v libx264 -qp 0 -pix_fmt yuvj420p"

/* Writes a, b, c and d of the display matrix in an MP4's track header. */
static void set_display_matrix(const char *path, const int entries[4]) {
    enum { MATRIX_FIELD = 44, ONE = 1 << 16 };
    static const int places[] = {0, 1, 3, 4};
    size_t size = 0;
    char *movie = read_file(path, &size);
    char *matrix = (char *)memmem(movie, size, "tkhd", 4) + MATRIX_FIELD;
    for (int i = 0; i < 4; i++)
        AV_WB32(matrix + 4 * (ptrdiff_t)places[i], entries[i] * ONE);
    write_file(path, movie, size);
    free(movie);
}

static void all_eight_display_matrices_give_the_upright_picture(void **state) {
    (void)state;
    static const int matrices[8][4] = {{1, 0, 0, 1}, {-1, 0, 0, 1}, {-1, 0, 0, -1}, {1, 0, 0, -1},
                                       {0, 1, 1, 0}, {0, 1, -1, 0}, {0, -1, -1, 0}, {0, -1, 1, 0}};
    make_clip("turned.mp4", 1, LOSSLESS);
    for (int i = 0; i < 8; i++) {
        set_display_matrix("turned.mp4", matrices[i]);
        run_ok(FFMPEG " -i turned.mp4 -vf extractplanes=y upright.pgm");
        const listing *frames = features_of("turned.mp4");
        assert_int_equal(frames->frames[0].width, i < 4 ? CLIP_WIDTH : CLIP_HEIGHT);
        assert_true(frames->frames[0].count > 0);
        assert_int_equal(frames->frames[0].hash, features_of("upright.pgm")->frames[0].hash);
    }
}

/* The message comes with each key frame, and holds up to the next. */
static void a_display_orientation_message_turns_every_frame(void **state) {
    (void)state;
    static const char *const turns[][2] = {{"rotate=90", "transpose=cclock"},
                                           {"rotate=180", "hflip,vflip"},
                                           {"rotate=-90", "transpose=clock"},
                                           {"flip=horizontal", "hflip"}};
    make_clip("stored.h264", 12, LOSSLESS " -g 8");
    for (int i = 0; i < COUNT(turns); i++) {
        run_ok(FFMPEG " -i stored.h264 -c copy -bsf:v h264_metadata=display_orientation=insert:%s "
                      "message.h264 && " FFMPEG " -i stored.h264 -vf %s " LOSSLESS " upright.h264",
               turns[i][0], turns[i][1]);
        assert_same_frames(features_of("message.h264"), features_of("upright.h264"));
    }
}

/* The second field is of a picture that has moved 10 pixels on. */
static void a_moving_interlaced_frame_gives_the_features_of_its_top_field(void **state) {
    (void)state;
    static const char *const kinds[][2] = {{"fields.h264", X264 " -qp 2 -flags +ildct+ilme"},
                                           {"fields.m2v", "-c:v mpeg2video -q:v 1 -flags +ildct+ilme"},
                                           {"fields.mkv", "-c:v ffv1 -pix_fmt yuv422p10le"},
                                           {"fields.mov", "-c:v rawvideo -pix_fmt uyvy422"}};
    make_clip("pan.mkv", 11, "-c:v ffv1 -pix_fmt yuv420p");
    run_ok(FFMPEG " -i pan.mkv -frames:v 1 -c:v ffv1 first.mkv");
    const char *weave = "select='not(mod(n,10))',tinterlace=interleave_top";
    for (int i = 0; i < COUNT(kinds); i++) {
        run_ok(FFMPEG " -i pan.mkv -vf \"%s\" -frames:v 1 %s %s", weave, kinds[i][1], kinds[i][0]);
        assert_keypoints_agree(features_of(kinds[i][0]), features_of("first.mkv"), 70);
    }
}

static void progressive_video_that_is_stored_as_interlaced_keeps_its_rows(void **state) {
    (void)state;
    make_clip("progressive.mkv", 3, "-c:v ffv1 -pix_fmt yuv420p");
    run_ok(FFMPEG " -i progressive.mkv -vf setfield=tff -c:v ffv1 -field_order tt segmented.mkv");
    assert_same_frames(features_of("segmented.mkv"), features_of("progressive.mkv"));
}

static void pixel_formats_give_comparable_features(void **state) {
    (void)state;
    static const char *const formats[] = {"yuv420p",  "yuv422p10le", "yuv444p12le", "yuv420p16be", "yuv411p",
                                          "yuyv422",  "uyvy422",     "nv12",        "rgb24",       "bgra",
                                          "gbrp10le", "rgb48be",     "gray",        "gray12le",    "ya8",
                                          "rgb565le", "pal8"};
    for (int i = 0; i < COUNT(formats); i++) {
        char options[64];
        (void)snprintf(options, sizeof options, "-c:v rawvideo -pix_fmt %s", formats[i]);
        print_message("%s\n", formats[i]);
        make_clip("format.nut", 1, options);
        assert_agrees_with_picture("format.nut", 90);
    }
}

static double strongest_response(const listing *frames) {
    double strongest = 0;
    for (int i = 0; i < frames->frames[0].count; i++)
        strongest = frames->keypoints[i].response > strongest ? frames->keypoints[i].response : strongest;
    return strongest;
}

/* Taking limited range for full would change the contrast by 16%, and the responses with it. */
static void range_and_depth_leave_the_contrast_alone(void **state) {
    (void)state;
    static const char *const options[] = {LOSSLESS, LOSSLESS " -pix_fmt yuv420p",
                                          LOSSLESS " -pix_fmt yuv420p10le"};
    make_clip("picture.png", 1, "");
    double expected = strongest_response(features_of("picture.png"));
    for (int i = 0; i < COUNT(options); i++) {
        make_clip("range.mp4", 1, options[i]);
        assert_float_equal(strongest_response(features_of("range.mp4")) / expected, 1, 0.06);
    }
}

static void only_the_visible_part_is_used(void **state) {
    (void)state;
    make_clip("cropped.mp4", 1, LOSSLESS " -x264-params crop-rect=2,4,6,8");
    make_clip("whole.mp4", 1, LOSSLESS);
    run_ok(FFMPEG " -i whole.mp4 -vf extractplanes=y,crop=iw-8:ih-12:2:4 part.pgm");
    assert_same_frame(&(listed_frame){.width = CLIP_WIDTH - 8,
                                      .height = CLIP_HEIGHT - 12,
                                      .pixel_aspect = 1,
                                      .hash = features_of("part.pgm")->frames[0].hash},
                      &features_of("cropped.mp4")->frames[0]);

    make_clip("odd.webm", 1, "-c:v libvpx-vp9 -s 161x113 -pix_fmt yuv420p");
    assert_agrees_with_picture("odd.webm", 90);
}

static void the_main_stream_is_chosen_or_the_one_named(void **state) {
    (void)state;
    make_clip("small.mp4", 5, X264 " -s 64x48");
    make_clip("main.mp4", 7, X264);
    make_clip("still.mp4", 1, X264 " -s 320x240");
    make_clip("cover.png", 1, "-s 400x400");
    run_ok(
        FFMPEG
        " -f lavfi -i sine=d=1 -i small.mp4 -i still.mp4 -i main.mp4 -i cover.png -map 0 -map 1 -map 2 -map 3"
        " -map 4 -c:v copy -disposition:v default -disposition:4 attached_pic many.mp4");
    assert_same_frames(features_of("many.mp4"), features_of("main.mp4"));

    latchpipe_job_settings settings = settings_for(&(const char *){"many.mp4"});
    settings.stream = 1;
    assert_same_frames(list_features(settings), features_of("small.mp4"));
    settings.stream = 0;
    assert_contains(list_features(settings)->error.message,
                    "stream 0 is not a video stream; the main one is 3");
}

static void a_second_lens_is_named(void **state) {
    (void)state;
    make_clip("lens.mp4", 3, X264);
    make_clip("preview.mp4", 3, X264 " -s 64x48");
    run_ok(FFMPEG " -i lens.mp4 -i preview.mp4 -map 0 -map 0 -c copy -f mp4 lenses.insv -map 0 -map 1 -c "
                  "copy previewed.mp4");
    assert_one_line(run_ok("latchpipe lenses.insv -o lens.bin --quiet").err, "--stream 1 takes the other");
    assert_contains(run_ok("latchpipe batch lenses.insv -o lenses --quiet").err,
                    "--stream 1 takes the other");
    assert_string_equal(run_ok("latchpipe lenses.insv -o lens.bin --quiet --stream 0").err, "");
    assert_string_equal(run_ok("latchpipe previewed.mp4 -o lens.bin --quiet").err, "");
}

static void non_square_pixels_are_recorded_and_not_stretched(void **state) {
    (void)state;
    make_clip("wide.mp4", 1, X264 " -aspect 20:7");
    const listed_frame *frame = features_of("wide.mp4")->frames;
    assert_int_equal(frame->width, CLIP_WIDTH);
    assert_float_equal(frame->pixel_aspect, 2, 0);
    set_display_matrix("wide.mp4", (int[]){0, 1, -1, 0});
    assert_float_equal(features_of("wide.mp4")->frames[0].pixel_aspect, 0.5, 0);
}

static void empty_scenes_give_frames_with_no_keypoints(void **state) {
    (void)state;
    static const char *const options[] = {X264 " -vf lutyuv=y=16", X264 " -vf lutyuv=y=140",
                                          "-c:v ffv1 -s 2x2"};
    for (int i = 0; i < COUNT(options); i++) {
        make_clip("empty.mkv", 3, options[i]);
        const listing *frames = features_of("empty.mkv");
        assert_int_equal(frames->count, 3);
        assert_int_equal(frames->summary.totals.keypoints, 0);
    }
}

static void noise_gives_the_same_spread_keypoints_on_every_run(void **state) {
    (void)state;
    make_clip("noise.mp4", 12, X264 " -g 1 -vf scale=320:240,noise=alls=100:allf=t+u");
    latchpipe_job_settings settings = settings_for(&(const char *){"noise.mp4"});
    settings.features.max_keypoints = 40;
    const listing *first = list_features(settings);
    assert_int_equal(first->frames[0].count, 40);
    int quadrants = 0;
    for (int i = 0; i < 40; i++)
        quadrants |= 1 << ((first->keypoints[i].x > 160) + 2 * (first->keypoints[i].y > 120));
    assert_int_equal(quadrants, 15);
    for (settings.threads = 1; settings.threads <= 4; settings.threads++)
        assert_same_frames(list_features(settings), first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(all_eight_display_matrices_give_the_upright_picture),
        cmocka_unit_test(a_display_orientation_message_turns_every_frame),
        cmocka_unit_test(a_moving_interlaced_frame_gives_the_features_of_its_top_field),
        cmocka_unit_test(progressive_video_that_is_stored_as_interlaced_keeps_its_rows),
        cmocka_unit_test(a_second_lens_is_named),
        cmocka_unit_test(pixel_formats_give_comparable_features),
        cmocka_unit_test(range_and_depth_leave_the_contrast_alone),
        cmocka_unit_test(only_the_visible_part_is_used),
        cmocka_unit_test(the_main_stream_is_chosen_or_the_one_named),
        cmocka_unit_test(non_square_pixels_are_recorded_and_not_stretched),
        cmocka_unit_test(empty_scenes_give_frames_with_no_keypoints),
        cmocka_unit_test(noise_gives_the_same_spread_keypoints_on_every_run),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
