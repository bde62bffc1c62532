#include "tests/image/stills.h"

#include "io/image/read.h"
#include "io/image/rgb.h"

#include <stdlib.h>

int make_stills(void **state) {
    int result = enter_scratch(state);
    av_log_set_level(AV_LOG_QUIET);
    make_clip("picture.png", 1, "-pix_fmt rgb24");
    run_ok(FFMPEG " -i picture.png -pix_fmt gray grey.png -f rawvideo -pix_fmt rgb24 picture.rgb"
                  " -f rawvideo -pix_fmt gray grey.raw");
    return result;
}

static lp_rgb colours_of(const char *path) {
    lp_image_reader reader = {.colour = true};
    lp_picture picture;
    lp_rgb colours;
    latchpipe_error error;
    assert_status(lp_image_read(&reader, path, &picture, &error), LATCHPIPE_OK, &error);
    assert_false(picture.damaged);
    assert_status(lp_rgb_of(&picture, &colours, &error), LATCHPIPE_OK, &error);
    av_frame_free(&picture.frame);
    lp_image_reader_free(&reader);
    return colours;
}

void assert_looks_like(const char *path, const char *expected_path, double mean) {
    lp_rgb found = colours_of(path), expected = colours_of(expected_path);
    assert_int_equal(found.width, expected.width);
    assert_int_equal(found.height, expected.height);
    double sum = 0;
    for (int y = 0; y < found.height; y++)
        for (int x = 0; x < 3 * found.width; x++)
            sum += abs(found.pixels[y * found.stride + x] - expected.pixels[y * found.stride + x]);
    free(found.pixels);
    free(expected.pixels);
    sum /= 3.0 * found.width * found.height;
    if (sum > mean)
        fail_msg("%s differs from %s by %.2f on average", path, expected_path, sum);
}

void assert_not_sound(const char *path) {
    lp_image_reader reader = {0};
    lp_picture picture;
    latchpipe_error error;
    latchpipe_status status = lp_image_read(&reader, path, &picture, &error);
    av_frame_free(&picture.frame);
    lp_image_reader_free(&reader);
    if (status == LATCHPIPE_OK) {
        assert_true(picture.damaged);
        return;
    }
    assert_status(status, LATCHPIPE_ERROR_INPUT, &error);
    assert_int_equal(error.system_error, 0);
    assert_contains(error.message, path);
}

void assert_cuts_are_noticed(const char *path) {
    size_t size = 0;
    char *bytes = read_file(path, &size);
    print_message("%s\n", path);
    for (size_t percent = 1; percent < 100; percent += 7) {
        write_file("cut", bytes, size * percent / 100);
        assert_not_sound("cut");
    }
    free(bytes);
}
