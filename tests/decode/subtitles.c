/* Positions in a drone's subtitles. tests/cli/cameras.py follows them and EXIF data into a COLMAP project. */
#include "io/video/subtitles.h"
#include "tests/support/support.h"

#include <string.h>

static void assert_position(lp_position found, lp_position wanted) {
    assert_true(fabs(found.latitude - wanted.latitude) < 1e-9);
    assert_true(fabs(found.longitude - wanted.longitude) < 1e-9);
    assert_true(isnan(wanted.altitude) ? isnan(found.altitude)
                                       : fabs(found.altitude - wanted.altitude) < 1e-6);
}

static void each_layout_is_read(void **state) {
    (void)state;
    const struct {
        const char *text;
        lp_position position;
    } cases[] = {
        {"<font size=\"28\">FrameCnt: 1\n[latitude: 9.5] [longitude: -3.25] [rel_alt: -2.4 abs_alt: 7.5] "
         "</font>",
         {9.5, -3.25, 7.5}},
        {"[iso : 100] [latitude : -34.5] [longtitude : 157.75] [altitude: 74.25]", {-34.5, 157.75, 74.25}},
        {"[latitude : -34.5] [longtitude : 157.75]", {-34.5, 157.75, NAN}},
        {"HOME(1.5,2.5) 2020.01.02 03:04:05\nGPS(149.5,-20.25,16) BAROMETER:1.9\nISO:100",
         {-20.25, 149.5, 1.9}},
        {"GPS(149.5,-20.25,16) Hb:1.9 Hs:2.5", {-20.25, 149.5, 1.9}},
        {"F/2.8, GPS (8.5, 47.25, 18), HOME (8.0, 47.0, 5.0m), D 49.2m, H 45.60m, H.S 3.00m/s",
         {47.25, 8.5, 45.6}},
        {"F/2.8, RTK (8.5, 47.25, 18), D 49.2m, H.S 3.00m/s, H -4.00m", {47.25, 8.5, -4}},
        {"GPS(36.5,-6.25,12.5M)", {36.5, -6.25, 12.5}},
        {"GPS(36.5,-6.25,0.0M) BAROMETER:0.3M", {36.5, -6.25, 0.3}},
        {"[latitude: 0.000000] [longitude: 0.000000] [altitude: 5.0]", {0, 0, 0}},
        {"[latitude: 99.5] [longitude: 3.5]", {0, 0, 0}},
        {"[latitude: 59,3023] [longitude: 18,2030]", {0, 0, 0}},
        {"GPS (n/a, n/a, 0), H 3.0m", {0, 0, 0}},
        {"GPS(149.5,-20.2", {0, 0, 0}},
        {"We lost GPS (again).", {0, 0, 0}},
    };
    for (int i = 0; i < COUNT(cases); i++)
        assert_position(lp_position_in_subtitle(cases[i].text, strlen(cases[i].text)), cases[i].position);
}

static void frames_get_the_position_at_their_time(void **state) {
    (void)state;
    make_sample_clip("plain.mp4", 4, "scale=64:36");
    run_ok("printf '1\\n00:00:01,000 --> 00:00:02,000\\nGPS (179.5, 10.0, 9), H 10.0m\\n\\n"
           "2\\n00:00:02,000 --> 00:00:03,000\\nGPS (-179.5, 11.0, 9), H 30.0m\\n\\n"
           "3\\n00:00:09,000 --> 00:00:10,000\\nGPS (5.0, 6.0, 9), H 7.0m\\n' > beside.SRT &&"
           "cp plain.mp4 beside.mp4 && ffmpeg -v error -i plain.mp4 -i beside.SRT -c:v copy within.mkv &&"
           "ffmpeg -v error -i plain.mp4 -i beside.SRT -c:v copy -c:s mov_text within.mp4");
    const latchpipe_frame frames[] = {
        {.time = 0}, {.time = 1.25}, {.time = 1.75}, {.time = 5}, {.time = 9.5}};
    const lp_position wanted[] = {
        {10, 179.5, 10}, {10.25, 179.75, 15}, {10.75, -179.75, 25}, {0, 0, 0}, {6, 5, 7}};
    const char *const videos[] = {"plain.mp4", "beside.mp4", "within.mp4", "within.mkv"};
    for (int video = 0; video < COUNT(videos); video++) {
        lp_position found[COUNT(frames)];
        assert_int_equal(lp_locate_frames(videos[video], frames, COUNT(frames), found, NULL), LATCHPIPE_OK);
        for (int i = 0; i < COUNT(frames); i++)
            assert_position(found[i], video ? wanted[i] : (lp_position){0});
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_layout_is_read),
        scratch_test(frames_get_the_position_at_their_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
