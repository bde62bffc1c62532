/* Which pairs a match job takes, and what its file keeps of them. The argument names the device. */
#include "match/retrieval/signature.h"
#include "tests/support/sample_frames.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static latchpipe_device device;
static latchpipe_error error;

static latchpipe_file *open_file(const char *path) {
    latchpipe_file *file = NULL;
    assert_status(latchpipe_file_open(path, &file, &error), LATCHPIPE_OK, &error);
    return file;
}

static latchpipe_file *make_file(const char *path, int frames) {
    write_sample_file(&(sample_file){(uint64_t)frames, 512, frames, MAX_SAMPLE_KEYPOINTS}, path);
    return open_file(path);
}

static latchpipe_writer *open_writer(const char *path, const latchpipe_header *header) {
    latchpipe_writer *writer = NULL;
    assert_status(latchpipe_writer_open(&(latchpipe_destination){.path = path}, header, &writer, &error),
                  LATCHPIPE_OK, &error);
    return writer;
}

static latchpipe_file *finish_and_open(latchpipe_writer *writer, const char *path) {
    assert_status(latchpipe_writer_finish(writer, &error), LATCHPIPE_OK, &error);
    latchpipe_writer_close(writer);
    return open_file(path);
}

static latchpipe_frame frame_at(const latchpipe_file *file, int64_t position) {
    latchpipe_frame frame;
    assert_status(latchpipe_file_read(file, position, &frame, &error), LATCHPIPE_OK, &error);
    return frame;
}

static latchpipe_match_job new_job(void) {
    latchpipe_match_job job = {.destination.path = "m", .pairing = LATCHPIPE_PAIRING_NONE, .threads = 3};
    latchpipe_default_match_settings(&job.settings);
    job.settings.device = device;
    return job;
}

static latchpipe_matches *run_job(const latchpipe_match_job *job, latchpipe_match_summary *summary) {
    latchpipe_matches *matches = NULL;
    assert_status(latchpipe_match_files(job, summary, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_open(job->destination.path, &matches, &error), LATCHPIPE_OK, &error);
    assert_status(latchpipe_matches_verify(matches, &error), LATCHPIPE_OK, &error);
    return matches;
}

static bool is_among(latchpipe_frame_pair pair, const latchpipe_frame_pair *pairs, int64_t count) {
    const latchpipe_frame_pair turned = {pair.second_frame, pair.first_frame, pair.second_file,
                                         pair.first_file};
    for (int64_t i = 0; i < count; i++)
        if (memcmp(&pairs[i], &pair, sizeof pair) == 0 || memcmp(&pairs[i], &turned, sizeof pair) == 0)
            return true;
    return false;
}

/* The file must hold just these pairs of the collection and those of the window, in order. */
static void assert_pairs(const latchpipe_match_job *job, const latchpipe_frame_pair *pairs, int64_t count) {
    latchpipe_matches *matches = run_job(job, NULL);
    int64_t read = 0;
    for (int a = 0; a < job->file_count; a++)
        for (int i = 0; i < latchpipe_file_get_info(job->files[a])->totals.frames; i++)
            for (int b = a; b < job->file_count; b++)
                for (int j = a == b ? i + 1 : 0; j < latchpipe_file_get_info(job->files[b])->totals.frames;
                     j++) {
                    const latchpipe_frame_pair expected = {frame_at(job->files[a], i).index,
                                                           frame_at(job->files[b], j).index, a, b};
                    if (job->pairing != LATCHPIPE_PAIRING_EXHAUSTIVE && !(a == b && j - i <= job->window) &&
                        !is_among(expected, pairs, count))
                        continue;
                    latchpipe_pair pair;
                    assert_status(latchpipe_matches_read(matches, read++, &pair, &error), LATCHPIPE_OK,
                                  &error);
                    const latchpipe_frame_pair found = {pair.first_frame, pair.second_frame, pair.first_file,
                                                        pair.second_file};
                    assert_memory_equal(&found, &expected, sizeof found);
                }
    assert_int_equal(latchpipe_matches_get_info(matches)->pairs, read);
    assert_status(latchpipe_matches_check_sources(matches, job->files, job->file_count, &error), LATCHPIPE_OK,
                  &error);
    latchpipe_matches_close(matches);
}

static void the_ways_of_pairing_add_up(void **state) {
    (void)state;
    enum { FILES = 4, SIMILAR = 2, GIVEN = 4 };
    latchpipe_file *files[FILES] = {make_file("a.bin", 12), make_file("none.bin", 0), make_file("b.bin", 1),
                                    make_file("c.bin", 9)};
    int64_t a0 = frame_at(files[0], 0).index, a1 = frame_at(files[0], 1).index,
            c8 = frame_at(files[3], 8).index;
    latchpipe_frame_pair pairs[GIVEN + 1 + 22 * SIMILAR] = {
        {c8, a0, 3, 0}, {a0, c8, 0, 3}, {a0, a1, 0, 0}, {a1, a1, 0, 0}, {a1, c8, 0, 3}};
    latchpipe_match_job job = new_job();
    job.files = (const latchpipe_file *const *)files;
    job.file_count = FILES;
    job.pairs = pairs;
    job.pair_count = GIVEN;
    assert_pairs(&job, pairs, GIVEN);
    job.pairing = LATCHPIPE_PAIRING_WINDOW_AND_LISTED;
    job.window = 2;
    job.pairs_path = "list";
    run_ok("echo c.bin:%d a.bin:%d > list", (int)c8, (int)a1);
    assert_pairs(&job, pairs, GIVEN + 1);
    int64_t count = 0;
    job.similar = SIMILAR;
    assert_status(latchpipe_find_similar(&job, pairs + GIVEN + 1, &count, &error), LATCHPIPE_OK, &error);
    assert_in_range(count, 20 * SIMILAR, 22 * SIMILAR); /* a frame may have no keypoints */
    assert_pairs(&job, pairs, GIVEN + 1 + count);
    job.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE;
    assert_pairs(&job, NULL, 0);

    pairs[0].first_frame = c8 + 1;
    assert_status(latchpipe_match_files(&job, NULL, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    assert_contains(error.message, "c.bin: has no frame");
    pairs[0].first_file = FILES;
    assert_status(latchpipe_match_files(&job, NULL, &error), LATCHPIPE_ERROR_ARGUMENT, &error);
    job.pair_count = 0;
    job.destination = (latchpipe_destination){"c.bin", .force = true};
    assert_status(latchpipe_match_files(&job, NULL, &error), LATCHPIPE_ERROR_OUTPUT, &error);
    for (int i = 0; i < FILES; i++)
        latchpipe_file_close(files[i]);
}

static void a_collection_is_not_taken_for_other_files(void **state) {
    (void)state;
    latchpipe_file *a = make_file("a.bin", 3), *b = make_file("b.bin", 4), *c = make_file("c.bin", 5);
    latchpipe_match_job job = new_job();
    job.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE;
    job.files = (const latchpipe_file *[]){a, b, c};
    for (job.file_count = 2; job.file_count <= 3; job.file_count++) {
        latchpipe_matches *matches = run_job(&job, NULL);
        const latchpipe_matches_info *info = latchpipe_matches_get_info(matches);
        assert_true(info->version == 2 && info->file_count == job.file_count && !info->two_files);
        assert_status(latchpipe_matches_check_source(matches, a, b, &error), LATCHPIPE_ERROR_INPUT, &error);
        assert_status(
            latchpipe_matches_check_sources(matches, (const latchpipe_file *[]){a, b, a}, 3, &error),
            LATCHPIPE_ERROR_INPUT, &error);
        latchpipe_matches_close(matches);
    }
    latchpipe_file_close(a);
    latchpipe_file_close(b);
    latchpipe_file_close(c);
}

enum { LAP = 190, PLACE_ROWS = 150 };

/* Each lap passes the same places, and sees two thirds of each one's keypoints, with noise and at a roll of
 * its own. Frame 7 has no keypoints. */
static latchpipe_file *make_laps(const char *path, int first_lap, int laps, int bits, uint64_t arrangement) {
    const latchpipe_header header = {bits, arrangement, 1, .time_base_denominator = 1};
    latchpipe_writer *writer = open_writer(path, &header);
    for (int index = 0; index < laps * LAP; index++) {
        latchpipe_keypoint keypoints[PLACE_ROWS] = {0};
        uint8_t rows[PLACE_ROWS * 64];
        int lap = first_lap + index / LAP;
        for (int i = 0; i < PLACE_ROWS; i++) {
            uint64_t seed = (uint64_t)((i % 3 ? 0 : lap + 1) * LAP + index % LAP) * PLACE_ROWS + i;
            uint8_t *row = rows + i * bits / 8;
            seed *= 0x9e3779b97f4a7c15U;
            random_bytes(&seed, row, (size_t)bits / 8);
            keypoints[i].angle = fmodf((float)(random_below(&seed, 360) + 100 * lap) + 0.5F, 360);
            for (int flip = 0; flip < bits / 32; flip++)
                row[random_below(&seed, bits / 8)] ^= (uint8_t)(1 << lap);
        }
        const latchpipe_frame frame = {index, .count = index == 7 ? 0 : PLACE_ROWS, .keypoints = keypoints,
                                       .descriptors = rows};
        assert_status(latchpipe_writer_add(writer, &frame, &error), LATCHPIPE_OK, &error);
    }
    return finish_and_open(writer, path);
}

static void similar_frames_show_the_same_place(void **state) {
    (void)state;
    enum { SIMILAR = 3 };
    static latchpipe_frame_pair pairs[2][2 * LAP * SIMILAR];
    for (int variant = 0; variant < 4; variant++) {
        int bits = variant & 1 ? 256 : 512;
        uint64_t arrangement = lp_builtin_centres_arrangement + variant / 2;
        latchpipe_file *files[] = {make_laps("a.bin", 0, 2, bits, arrangement),
                                   make_laps("b.bin", 2, 1, bits, arrangement)};
        latchpipe_match_job job = new_job();
        job.file = files[0];
        job.other = variant < 2 ? files[1] : NULL;
        job.similar = SIMILAR;
        int64_t count = 0;
        assert_status(latchpipe_find_similar(&job, pairs[0], &count, &error), LATCHPIPE_OK, &error);
        assert_int_equal(count, (2 * LAP - 1) * SIMILAR);
        for (const latchpipe_frame_pair *pair = pairs[0]; pair < pairs[0] + count; pair++) {
            bool same_place = pair->first_frame % LAP == pair->second_frame % LAP;
            assert_true(same_place == ((pair - pairs[0]) % SIMILAR == 0 && pair->first_frame % LAP != 7));
            assert_true(pair->first_frame != 7 && pair->second_frame != 7 &&
                        pair->second_file == (job.other != NULL));
        }
        job.settings.device = LATCHPIPE_DEVICE_CPU;
        job.threads = 1;
        assert_status(latchpipe_find_similar(&job, pairs[1], &count, &error), LATCHPIPE_OK, &error);
        assert_memory_equal(pairs[0], pairs[1], sizeof *pairs);

        job.pairing = LATCHPIPE_PAIRING_WINDOW;
        job.window = LAP;
        assert_status(latchpipe_find_similar(&job, pairs[0], &count, &error), LATCHPIPE_OK, &error);
        assert_true(count > LAP);
        for (const latchpipe_frame_pair *pair = pairs[0]; pair < pairs[0] + count; pair++)
            assert_true(llabs(pair->first_frame - pair->second_frame) > LAP);
        latchpipe_file_close(files[0]);
        latchpipe_file_close(files[1]);
    }
}

/* The first 20 frames are equal, and the last 10 have two thirds of their keypoints. */
static void a_window_spreads_similar_frames_over_places(void **state) {
    (void)state;
    latchpipe_file *source = make_laps("a.bin", 0, 1, 512, lp_builtin_centres_arrangement);
    latchpipe_writer *writer = open_writer("b.bin", &latchpipe_file_get_info(source)->header);
    for (int index = 0; index < LAP; index++) {
        latchpipe_frame frame = frame_at(source, index < 20 || index >= LAP - 10 ? 0 : index);
        frame.index = index;
        frame.count -= index >= LAP - 10 ? PLACE_ROWS / 3 : 0;
        assert_status(latchpipe_writer_add(writer, &frame, &error), LATCHPIPE_OK, &error);
    }
    latchpipe_file *file = finish_and_open(writer, "b.bin");
    latchpipe_match_job job = new_job();
    job.file = file;
    job.pairing = LATCHPIPE_PAIRING_WINDOW;
    job.window = job.similar = 2;
    latchpipe_frame_pair pairs[2 * LAP];
    assert_status(latchpipe_find_similar(&job, pairs, &(int64_t){0}, &error), LATCHPIPE_OK, &error);
    assert_true(pairs[0].second_frame == 3 && pairs[1].second_frame == LAP - 10);
    latchpipe_file_close(source);
    latchpipe_file_close(file);
}

/* Past one tile of targets, and with many equal frames, whose ties go to the earlier. */
static void ties_go_to_the_earlier_frame(void **state) {
    (void)state;
    enum { SIMILAR = 5, QUERIES = 3, TARGETS = LP_TILE_TARGETS + 203 };
    latchpipe_file *queries = make_file("a.bin", QUERIES);
    latchpipe_writer *writer = open_writer("b.bin", &latchpipe_file_get_info(queries)->header);
    for (int index = 0; index < TARGETS; index++) {
        latchpipe_frame frame = frame_at(queries, index < LP_TILE_TARGETS - 2 ? 0 : 1);
        frame.index = index;
        assert_status(latchpipe_writer_add(writer, &frame, &error), LATCHPIPE_OK, &error);
    }
    latchpipe_match_job job = new_job();
    job.file = queries;
    job.other = finish_and_open(writer, "b.bin");
    job.similar = SIMILAR;
    latchpipe_frame_pair pairs[QUERIES * SIMILAR];
    int64_t count = 0;
    assert_status(latchpipe_find_similar(&job, pairs, &count, &error), LATCHPIPE_OK, &error);
    for (int i = 0; i < SIMILAR; i++) {
        assert_int_equal(pairs[i].second_frame, i);
        assert_int_equal(pairs[SIMILAR + i].second_frame, LP_TILE_TARGETS - 2 + i);
    }
    latchpipe_file_close(queries);
    latchpipe_file_close((latchpipe_file *)job.other);
}

static void a_verified_file_keeps_what_the_matcher_finds(void **state) {
    (void)state;
    run_ok("latchpipe \"$LATCHPIPE_SOURCE/data/sample.mp4\" -o a.bin --every 6 --end 0.6 --max-keypoints 400 "
           "--device cpu");
    latchpipe_file *files[] = {open_file("a.bin"), NULL};
    files[1] = make_laps("b.bin", 0, 0, 512, latchpipe_file_get_info(files[0])->header.arrangement);
    latchpipe_match_job job = new_job();
    job.files = (const latchpipe_file *const *)files;
    job.file_count = 2;
    job.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE;
    job.verify = true;
    job.camera_options = &(latchpipe_camera_options){.focal_length = 500};
    const latchpipe_camera camera = {.fx = 500, .fy = 500, .cx = 319.5, .cy = 179.5},
                           cameras[] = {camera, camera, camera};
    latchpipe_match_summary summary;
    latchpipe_matches *matches = run_job(&job, &summary);
    assert_true(summary.pairs == 3 && summary.verified_pairs == 3 &&
                latchpipe_matches_get_info(matches)->verified);
    latchpipe_matcher *matcher = NULL;
    assert_status(latchpipe_matcher_open(&job.settings, 512, &matcher, &error), LATCHPIPE_OK, &error);
    for (int i = 0; i < summary.pairs; i++) {
        latchpipe_pair pair, expected;
        assert_status(latchpipe_matches_read(matches, i, &pair, &error), LATCHPIPE_OK, &error);
        const latchpipe_frame first = frame_at(files[0], pair.first_frame / 6),
                              second = frame_at(files[0], pair.second_frame / 6);
        assert_status(latchpipe_matcher_verify(matcher, &first, &second, cameras, &expected, &error),
                      LATCHPIPE_OK, &error);
        assert_true(pair.count == expected.count && pair.geometry->has_pose &&
                    pair.cameras[1].cx == camera.cx);
        assert_memory_equal(pair.matches, expected.matches, pair.count * sizeof *pair.matches);
        assert_memory_equal(pair.geometry, expected.geometry, sizeof *pair.geometry);
    }
    job.destination.path = "given";
    job.camera_options = NULL;
    job.cameras = cameras;
    assert_status(latchpipe_match_files(&job, NULL, &error), LATCHPIPE_OK, &error);
    assert_same_files("m", "given");
    latchpipe_matcher_close(matcher);
    latchpipe_matches_close(matches);
    latchpipe_file_close(files[0]);
    latchpipe_file_close(files[1]);
}

static void pairs_without_a_geometry_take_no_room(void **state) {
    (void)state;
    latchpipe_match_job job = new_job();
    job.file = make_file("a.bin", 20);
    job.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE;
    job.verify = true;
    latchpipe_match_summary summary;
    latchpipe_matches *matches = run_job(&job, &summary);
    const latchpipe_matches_info *info = latchpipe_matches_get_info(matches);
    assert_true(summary.pairs == 190 && summary.verified_pairs == 0 && info->pairs == 0 &&
                info->version == 1);
    latchpipe_matches_close(matches);
    latchpipe_file_close((latchpipe_file *)job.file);
}

static void count_batch(void *batches, int64_t done, int64_t pairs) {
    (void)done, (void)pairs;
    ++*(int *)batches;
}

/* Otherwise one thread would get all the pairs of small frames, and be slow to stop. */
static void batches_allow_for_verification(void **state) {
    (void)state;
    latchpipe_file *file = make_file("f", 60);
    int batches[2] = {0};
    for (int verify = 0; verify < 2; verify++) {
        latchpipe_match_job job = new_job();
        job.file = file;
        job.pairing = LATCHPIPE_PAIRING_EXHAUSTIVE;
        job.settings.device = LATCHPIPE_DEVICE_CPU;
        job.verify = verify;
        job.user = &batches[verify];
        job.on_progress = count_batch;
        latchpipe_matches_close(run_job(&job, NULL));
    }
    assert_in_range(batches[1], 3 * batches[0], 1000);
    latchpipe_file_close(file);
}

int main(int argc, char **argv) {
    device = device_to_test(argc, argv);
    const struct CMUnitTest tests[] = {
        scratch_test(batches_allow_for_verification),
        scratch_test(the_ways_of_pairing_add_up),
        scratch_test(a_collection_is_not_taken_for_other_files),
        scratch_test(similar_frames_show_the_same_place),
        scratch_test(a_window_spreads_similar_frames_over_places),
        scratch_test(ties_go_to_the_earlier_frame),
        scratch_test(a_verified_file_keeps_what_the_matcher_finds),
        scratch_test(pairs_without_a_geometry_take_no_room),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
