/* The pictures that a job gives beside the features. With the argument "cuda", a GPU extracts, and NVDEC
 * decodes too. */
#include "tests/support/footage.h"
#include "tests/support/scene.h"

#include <stdlib.h>
#include <string.h>

enum { FRAMES = 24, KEYPOINTS = 100 };
enum { TOLERANCE = 3 }; /* in levels, on average: there are several ways to enlarge chroma */

static latchpipe_device device;
static latchpipe_error error;

static int make_inputs(void **state) {
    int result = enter_scratch(state);
    make_clip("plain.mp4", FRAMES, X264 " -g 8" NVDEC_SIZE);
    make_clip("deep.mp4", 4, X265("keyint=2") " -pix_fmt yuv420p10le" NVDEC_SIZE);
    run_ok("cp \"$LATCHPIPE_SOURCE\"/tests/features/golden/turned_10bit.mp4 turned.mp4 && mkdir stills "
           "&& " FFMPEG
           " -i plain.mp4 -frames 1 -q 1 stills/1.jpg -frames 1 stills/2.png -frames 1 -pix_fmt gray"
           " stills/3.png -frames 1 -s 161x113 -pix_fmt pal8 stills/4.png -frames 1 -vf "
           "format=rgb48le,lutrgb=val/64:val/64:val/64"
           " low_bits.png");
    return result;
}

static latchpipe_job_settings wanting(latchpipe_pixels pixels, const char *const *path) {
    latchpipe_job_settings settings = settings_for(path);
    settings.features.device = device;
    settings.features.max_keypoints = KEYPOINTS;
    settings.pixels = pixels;
    return settings;
}

static bool suits_nvdec(const char *path) {
    return device == LATCHPIPE_DEVICE_CUDA &&
           (strcmp(path, "plain.mp4") == 0 || strcmp(path, "deep.mp4") == 0);
}

static bool next_picture(latchpipe_job *job, latchpipe_frame *frame, latchpipe_image *image) {
    latchpipe_status status = latchpipe_job_next(job, frame, &error);
    if (status == LATCHPIPE_END)
        return false;
    assert_status(status, LATCHPIPE_OK, &error);
    assert_status(latchpipe_job_get_image(job, image, &error), LATCHPIPE_OK, &error);
    assert_int_equal(image->width, frame->width);
    assert_int_equal(image->height, frame->height);
    return true;
}

/* An extractor or a tracker that is given the grey pictures must find what the job did. */
static void assert_grey_is_what_was_seen(latchpipe_job_settings settings) {
    latchpipe_tracker_settings own = {.features = with_budget(KEYPOINTS)};
    own.features.max_size = settings.features.max_size;
    latchpipe_tracker *tracker = NULL;
    assert_status(latchpipe_tracker_open(&own, &tracker, &error), LATCHPIPE_OK, &error);
    latchpipe_extractor *extractor = open_extractor(own.features);
    latchpipe_job *job = open_job(settings);
    latchpipe_frame frame;
    latchpipe_image image;
    while (next_picture(job, &frame, &image)) {
        latchpipe_tracks found;
        assert_status(settings.tracks
                          ? latchpipe_tracker_track(tracker, &image, NULL, &found, &error)
                          : latchpipe_extractor_extract(extractor, &image, &found.features, &error),
                      LATCHPIPE_OK, &error);
        assert_in_range(frame.count, 10, KEYPOINTS);
        assert_int_equal(found.features.count, frame.count);
        assert_memory_equal(found.features.keypoints, frame.keypoints, frame.count * sizeof *frame.keypoints);
        assert_memory_equal(found.features.descriptors, frame.descriptors,
                            (size_t)frame.count * own.features.bits / 8);
    }
    latchpipe_job_close(job);
    latchpipe_extractor_close(extractor);
    latchpipe_tracker_close(tracker);
}

static void grey_is_what_the_extractor_or_the_tracker_saw(void **state) {
    (void)state;
    static const char *const paths[] = {"plain.mp4", "deep.mp4", "turned.mp4", "stills", "low_bits.png"};
    for (int i = 0; i < 2 * COUNT(paths); i++) {
        latchpipe_job_settings settings = wanting(LATCHPIPE_PIXELS_GREY, &paths[i / 2]);
        settings.tracks = i % 2;
        settings.features.max_size = i % 4 == 0 ? 200 : 0;
        assert_grey_is_what_was_seen(settings);
        settings.decoder = LATCHPIPE_DECODER_NVDEC;
        if (suits_nvdec(paths[i / 2]))
            assert_grey_is_what_was_seen(settings);
    }
}

/* The mean difference of the first picture's samples from those that FFmpeg decodes from `reference`. */
static double error_of_rgb(latchpipe_job_settings settings, const char *reference) {
    run_ok(FFMPEG " -i %s -frames 1 -f rawvideo -pix_fmt rgb24 expected.rgb", reference);
    size_t size = 0;
    uint8_t *expected = (uint8_t *)read_file("expected.rgb", &size);
    latchpipe_job *job = open_job(settings);
    latchpipe_frame frame;
    latchpipe_image image = {0};
    assert_true(next_picture(job, &frame, &image));
    assert_int_equal(frame.colours != NULL, settings.colour);
    assert_int_equal(image.format, LATCHPIPE_FORMAT_RGB);
    size_t row = 3 * (size_t)image.width;
    assert_int_equal(row * image.height, size);
    double sum = 0;
    for (size_t y = 0; y < (size_t)image.height; y++)
        for (size_t x = 0; x < row; x++)
            sum += abs(((const uint8_t *)image.pixels)[y * image.stride + x] - expected[y * row + x]);
    latchpipe_job_close(job);
    free(expected);
    return sum / (double)size;
}

static void rgb_is_the_upright_picture(void **state) {
    (void)state;
    static const char *const paths[] = {"plain.mp4",    "deep.mp4",     "turned.mp4",  "stills/1.jpg",
                                        "stills/2.png", "stills/3.png", "stills/4.png"};
    for (int i = 0; i < 2 * COUNT(paths); i++) {
        latchpipe_job_settings settings = wanting(LATCHPIPE_PIXELS_RGB, &paths[i / 2]);
        settings.tracks = i % 2;
        settings.colour = i % 3 == 0;
        assert_true(error_of_rgb(settings, paths[i / 2]) < TOLERANCE);
        settings.decoder = LATCHPIPE_DECODER_NVDEC;
        if (suits_nvdec(paths[i / 2]))
            assert_true(error_of_rgb(settings, paths[i / 2]) < TOLERANCE);
    }
    assert_true(error_of_rgb(wanting(LATCHPIPE_PIXELS_RGB, &(const char *){"low_bits.png"}), "stills/2.png") <
                TOLERANCE);
}

static void pixels_leave_the_features_as_they_are(void **state) {
    (void)state;
    static const char *const paths[] = {"plain.mp4", "stills"};
    for (int i = 0; i < COUNT(paths); i++)
        assert_same_frames(list_features(wanting(LATCHPIPE_PIXELS_RGB, &paths[i])),
                           list_features(wanting(LATCHPIPE_PIXELS_NONE, &paths[i])));
}

/* Without pixels, the results of all these frames would fit in the queue. */
static void a_slow_reader_holds_back_the_input(void **state) {
    (void)state;
    enum { SENT = 200, BOUND = 100 };
    start_raw_feed("raw", SENT);
    latchpipe_job_settings settings = wanting(LATCHPIPE_PIXELS_GREY, &(const char *){"raw"});
    settings.threads = 1;
    settings.features.max_size = 32;
    latchpipe_job *job = open_job(settings);
    latchpipe_frame frame;
    assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_OK, &error);
    assert_in_range(wait_for_raw_feed(), 1, BOUND);
    latchpipe_job_close(job);
}

static void an_unreadable_image_has_no_pixels_and_misuse_is_refused(void **state) {
    (void)state;
    run_ok("mkdir broken && cp stills/2.png broken && head -c 20 stills/2.png > broken/1.png");
    const char *path = "broken";
    latchpipe_job *job = open_job(wanting(LATCHPIPE_PIXELS_GREY, &path));
    latchpipe_frame frame;
    latchpipe_image image = {0};
    assert_status(latchpipe_job_get_image(job, &image, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_status(latchpipe_job_write(job, &(latchpipe_job_output){.destination.path = "none.bin"}, &error),
                  LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_true(next_picture(job, &frame, &image) && !image.pixels);
    assert_true(next_picture(job, &frame, &image) && image.pixels);
    assert_status(latchpipe_job_get_image(job, NULL, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_false(next_picture(job, &frame, &image));
    assert_status(latchpipe_job_get_image(job, &image, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    latchpipe_job_close(job);

    job = open_job(wanting(LATCHPIPE_PIXELS_NONE, &path));
    assert_status(latchpipe_job_next(job, &frame, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_job_get_image(job, &image, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    latchpipe_job_close(job);
    latchpipe_job_settings settings = wanting(LATCHPIPE_PIXELS_RGB + 1, &path);
    assert_status(latchpipe_job_open(&settings, &job, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(grey_is_what_the_extractor_or_the_tracker_saw),
        cmocka_unit_test(rgb_is_the_upright_picture),
        cmocka_unit_test(pixels_leave_the_features_as_they_are),
        cmocka_unit_test(a_slow_reader_holds_back_the_input),
        cmocka_unit_test(an_unreadable_image_has_no_pixels_and_misuse_is_refused),
    };
    return cmocka_run_group_tests(tests, make_inputs, leave_scratch);
}
