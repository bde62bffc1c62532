/* The matcher against a plain search, and match jobs against the matcher. The argument names the device. */
#include "tests/support/sample_frames.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_ROWS = 1400, MAX_ROW_SIZE = 64 };

static latchpipe_device device;
static latchpipe_error error;

typedef struct set {
    const uint8_t *rows;
    int count;
} set;

static int distance_between(const uint8_t *a, const uint8_t *b, int size) {
    int distance = 0;
    for (int i = 0; i < size; i += sizeof(uint64_t)) {
        uint64_t words[2];
        memcpy(&words[0], a + i, sizeof *words);
        memcpy(&words[1], b + i, sizeof *words);
        distance += __builtin_popcountll(words[0] ^ words[1]);
    }
    return distance;
}

static latchpipe_match nearest(set from, uint32_t row, set to, int size) {
    latchpipe_match match = {row, 0, LATCHPIPE_NO_DISTANCE, LATCHPIPE_NO_DISTANCE};
    for (int i = 0; i < to.count; i++) {
        uint16_t distance = (uint16_t)distance_between(from.rows + row * size, to.rows + i * size, size);
        if (distance < match.distance)
            match = (latchpipe_match){row, (uint32_t)i, distance, match.distance};
        else if (distance < match.next_distance)
            match.next_distance = distance;
    }
    return match;
}

static void assert_right(const latchpipe_match_settings *rules, int bits, set a, set b,
                         const latchpipe_match *found, int count) {
    int expected_count = 0;
    for (int i = 0; i < a.count; i++) {
        latchpipe_match match = nearest(a, (uint32_t)i, b, bits / 8);
        if (match.distance > rules->max_distance ||
            (rules->ratio < 1 && match.distance >= rules->ratio * match.next_distance - 1e-9) ||
            (rules->mutual && nearest(b, match.second, a, bits / 8).second != match.first))
            continue;
        assert_true(expected_count < count);
        assert_memory_equal(&found[expected_count++], &match, sizeof match);
    }
    assert_int_equal(count, expected_count);
}

/* Rows are noisy copies of a few originals, so that there are near matches and ties, or are extremes. */
static void make_rows(uint64_t *seed, uint8_t *rows, int count, int size) {
    for (uint8_t *row = rows; row < rows + count * size; row += size) {
        uint64_t original = random_below(seed, MAX_ROWS) * 0x9e3779b97f4a7c15U;
        uint32_t kind = random_below(seed, 40);
        random_bytes(&original, row, (size_t)size);
        if (kind < 2)
            memset(row, kind ? UINT8_MAX : 0, (size_t)size);
        for (uint32_t flips = random_below(seed, 4) * random_below(seed, 30); flips > 0; flips--)
            row[random_below(seed, (uint32_t)size)] ^= (uint8_t)(1 + flips % 2);
    }
}

static latchpipe_match_settings settings_on_device(void) {
    latchpipe_match_settings settings;
    latchpipe_default_match_settings(&settings);
    settings.device = device;
    return settings;
}

static void matches_equal_a_plain_search(void **state) {
    (void)state;
    static const int sizes[][2] = {{0, 0},   {0, 5},    {5, 0},     {1, 1},     {3, 2},     {33, 31},
                                   {64, 65}, {9, 1025}, {257, 512}, {700, 129}, {1400, 300}};
    static uint8_t buffers[2][MAX_ROWS * MAX_ROW_SIZE + 1];
    uint64_t seed = 1;
    for (int variant = 0; variant < 8; variant++) {
        int bits = variant & 1 ? 256 : 512;
        latchpipe_match_settings settings = settings_on_device();
        settings.mutual = variant & 2;
        settings.ratio = variant & 4 ? 1 : 0.8;
        settings.max_distance = variant == 6 ? 20 : 512;
        latchpipe_matcher *matcher = NULL;
        assert_status(latchpipe_matcher_open(&settings, bits, &matcher, &error), LATCHPIPE_OK, &error);
        for (int i = 0; i < COUNT(sizes); i++) {
            const set a = {buffers[0] + 1, sizes[i][0]}, b = {buffers[1] + 1, sizes[i][1]}; /* unaligned */
            const latchpipe_match *matches = NULL;
            int count = 0;
            for (int side = 0; side < 2; side++)
                make_rows(&seed, buffers[side] + 1, sizes[i][side], bits / 8);
            assert_status(
                latchpipe_matcher_match(matcher, a.rows, a.count, b.rows, b.count, &matches, &count, &error),
                LATCHPIPE_OK, &error);
            assert_right(&settings, bits, a, b, matches, count);
        }
        latchpipe_matcher_close(matcher);
    }
}

static void opposite_rows_are_512_apart(void **state) {
    (void)state;
    uint8_t rows[2][MAX_ROW_SIZE] = {0};
    memset(rows[1], UINT8_MAX, sizeof rows[1]);
    latchpipe_match_settings settings = settings_on_device();
    latchpipe_matcher *matcher = NULL;
    const latchpipe_match *matches = NULL;
    int count = 0;
    assert_status(latchpipe_matcher_open(&settings, 512, &matcher, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matcher_match(matcher, *rows, 2, *rows, 2, &matches, &count, &error),
                  LATCHPIPE_OK, &error);
    const latchpipe_match expected[] = {{0, 0, 0, 512}, {1, 1, 0, 512}};
    assert_int_equal(count, 2);
    assert_memory_equal(matches, expected, sizeof expected);
    latchpipe_matcher_close(matcher);
}

static set set_at(const latchpipe_file *file, int position, int64_t index) {
    latchpipe_frame frame;
    assert_status(latchpipe_file_read(file, position, &frame, &error), LATCHPIPE_OK, &error);
    assert_int_equal(frame.index, index);
    return (set){frame.descriptors, frame.count};
}

/* The job's file must hold just the pairs at most `window` apart, in order, each with the right matches. */
static void assert_job(const latchpipe_match_job *job, int window) {
    const latchpipe_file *second = job->other ? job->other : job->file;
    latchpipe_matches *matches = NULL;
    int64_t position = 0;
    assert_status(latchpipe_match_files(job, NULL, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_open(job->destination.path, &matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_verify(matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_check_source(matches, job->file, job->other, &error), LATCHPIPE_OK,
                  &error);
    for (int a = 0; a < latchpipe_file_get_info(job->file)->totals.frames; a++)
        for (int b = job->other ? 0 : a + 1; b < latchpipe_file_get_info(second)->totals.frames; b++) {
            latchpipe_pair pair;
            if (abs(a - b) > window)
                continue;
            assert_status(latchpipe_matches_read(matches, position++, &pair, &error), LATCHPIPE_OK, &error);
            assert_right(&job->settings, 512, set_at(job->file, a, pair.first_frame),
                         set_at(second, b, pair.second_frame), pair.matches, pair.count);
        }
    assert_int_equal(latchpipe_matches_get_info(matches)->pairs, position);
    latchpipe_matches_close(matches);
}

static latchpipe_file *make_file(const char *path, int frames) {
    latchpipe_file *file = NULL;
    write_sample_file(&(sample_file){(uint64_t)frames, 512, frames, MAX_SAMPLE_KEYPOINTS}, path);
    assert_status(latchpipe_file_open(path, &file, &error), LATCHPIPE_OK, &error);
    return file;
}

static void jobs_match_the_right_pairs(void **state) {
    (void)state;
    enum { FRAMES = 135 }; /* their pairs fill three batches */
    latchpipe_file *files[] = {make_file("a.bin", FRAMES), make_file("b.bin", 7)};
    latchpipe_match_job job = {files[0], .destination.path = "m", .window = 3, .threads = 3};
    job.settings = settings_on_device();
    job.settings.ratio = 0.99;
    assert_job(&job, 3);
    job.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE;
    assert_job(&job, FRAMES);
    job.destination.path = "cramped";
    job.settings.device_memory = 40000; /* a GPU then holds only a few frames at a time */
    job.threads = 1;
    assert_status(latchpipe_match_files(&job, NULL, &error), LATCHPIPE_OK, &error);
    assert_same_files("m", "cramped");
    job.other = files[1];
    assert_job(&job, FRAMES);
    job.pairing = LATCHPIPE_PAIRING_WINDOW;
    for (job.window = 0; job.window < 3; job.window++)
        assert_job(&job, job.window);
    latchpipe_file_close(files[0]);
    latchpipe_file_close(files[1]);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(matches_equal_a_plain_search),
        cmocka_unit_test(opposite_rows_are_512_apart),
        scratch_test(jobs_match_the_right_pairs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
