/* The public collection of awkward videos and JPEGs. */
#include "tests/support/footage.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

static const char *data;

static void assert_sizes(const listing *frames, const char *expected) {
    char sizes[128] = "";
    for (const listed_frame *frame = frames->frames; frame < frames->frames + frames->count; frame++) {
        char size[32];
        size_t length = strlen(sizes);
        (void)snprintf(size, sizeof size, "%dx%d", frame->width, frame->height);
        if (!strstr(sizes, size))
            (void)snprintf(sizes + length, sizeof sizes - length, "%s%s", length ? "," : "", size);
    }
    assert_string_equal(sizes, expected);
}

static void check_video(const char *path, int count, const char *sizes) {
    latchpipe_job_settings settings = settings_for(&path);
    if (strcmp(sizes, "refused") == 0) {
        const listing *frames = list_luma(settings);
        /* FFmpeg 7 and later decode VVC. */
        assert_true(frames->status == LATCHPIPE_ERROR_INPUT || (strstr(path, "vvc") && frames->count > 0));
        return;
    }
    const listing *frames = assert_decodes_as_reference(path);
    assert_int_equal(frames->count, count);
    assert_sizes(frames, sizes);

    /* A colour picture would not do: test cards have colours that RGB clips, which changes their luma. */
    settings.every = INT_MAX;
    bool interlaced = strstr(path, "interlaced") || strstr(path, "1080i"); /* which PNG cannot say */
    const char *picture = interlaced ? "picture.mkv" : "picture.png";
    run_ok(FFMPEG " -i '%s' -map 0:%d -frames:v 1 -pix_fmt gray %s %s", path, main_stream_of(path),
           interlaced ? "-c:v ffv1 -vsync passthrough" : "-compression_level 0", picture);
    const listing *first = list_features(settings);
    assert_clean(first);
    assert_keypoints_agree(first, features_of(picture), 85);
}

static void videos_give_the_expected_frames(void **state) {
    (void)state;
    char path[PATH_MAX], *rest = NULL;
    (void)snprintf(path, sizeof path, "%s/video/EXPECTED.tsv", data);
    char *table = read_file(path, NULL);
    strtok_r(table, "\n", &rest);
    for (char *name; (name = strtok_r(NULL, "\t", &rest));) {
        print_message("%s\n", name);
        (void)snprintf(path, sizeof path, "%s/video/%s", data, name);
        int count = (int)strtol(strtok_r(NULL, "\t", &rest), NULL, 10);
        check_video(path, count, strtok_r(NULL, "\n", &rest));
    }
    free(table);
}

static void every_jpeg_is_read_and_the_orientations_agree(void **state) {
    (void)state;
    char path[PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/jpeg", data);
    const listing *frames = features_of(path);
    assert_int_equal(frames->count, strtol(run_ok("ls '%s' | grep -cE 'jpg|mpo'", path).out, NULL, 10));
    for (int i = 0; i < frames->count; i++)
        assert_true(frames->frames[i].count > 0);

    (void)snprintf(path, sizeof path, "%s/jpeg/Landscape_1.jpg", data);
    const listing *upright = features_of(path);
    for (int code = 2; code <= 8; code++) {
        (void)snprintf(path, sizeof path, "%s/jpeg/Landscape_%d.jpg", data, code);
        assert_keypoints_agree(features_of(path), upright, 80);
    }
}

int main(void) {
    data = need_test_data();
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(videos_give_the_expected_frames),
        cmocka_unit_test(every_jpeg_is_read_and_the_orientations_agree),
    };
    return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}
