/* Times matching, on seeded random descriptors of 512 bits.
 *
 *     bench_match cpu|cuda ROWS    the one-way search of ROWS descriptors against ROWS, copies included
 *     bench_match file PATH        writes a feature file on which to time `latchpipe match --exhaustive`
 */
#include "common/threads.h"
#include "describe/backend.h"

#include <latchpipe/latchpipe.h>
#include <stdlib.h>
#include <string.h>

enum { BITS = 512, ROW_SIZE = BITS / 8, REPEATS = 5 };

/* In the file, each frame sees a window of one long scene, so neighbours share most of their keypoints. */
enum { FRAMES = 300, KEYPOINTS = 8000, SCENE_STEP = 400, FLIPPED_BITS = 40 };

static unsigned short seed[3];

static uint8_t *random_rows(size_t count) {
    uint8_t *rows = malloc(count * ROW_SIZE);
    for (size_t i = 0; rows && i < count * ROW_SIZE; i++)
        rows[i] = (uint8_t)(nrand48(seed) >> 16);
    return rows;
}

static latchpipe_status time_search(latchpipe_device device, const uint8_t *rows, int count,
                                    latchpipe_error *error) {
    latchpipe_match_settings settings;
    latchpipe_default_match_settings(&settings);
    settings.device = device;
    settings.mutual = false;
    latchpipe_matcher *matcher = NULL;
    latchpipe_status status = latchpipe_matcher_open(&settings, BITS, &matcher, error);
    double best = 0;
    for (int i = 0; !status && i < REPEATS; i++) {
        const latchpipe_match *matches = NULL;
        int match_count = 0;
        int64_t start = lp_nanoseconds();
        status = latchpipe_matcher_match(matcher, rows, count, rows + (size_t)count * ROW_SIZE, count,
                                         &matches, &match_count, error);
        double rate = (double)count * count * 1e9 / (double)(lp_nanoseconds() - start);
        best = rate > best ? rate : best;
    }
    if (!status)
        printf("%.3f G comparisons/s\n", best * 1e-9);
    latchpipe_matcher_close(matcher);
    return status;
}

static latchpipe_status write_file(const char *path, const uint8_t *scene, latchpipe_error *error) {
    static latchpipe_keypoint keypoints[KEYPOINTS];
    static uint8_t rows[KEYPOINTS][ROW_SIZE];
    const latchpipe_header header = {.bits = BITS, .time_base_numerator = 1, .time_base_denominator = 1};
    latchpipe_writer *writer = NULL;
    latchpipe_status status =
        latchpipe_writer_open(&(latchpipe_destination){.path = path}, &header, &writer, error);
    for (int index = 0; !status && index < FRAMES; index++) {
        memcpy(rows, scene + (size_t)index * SCENE_STEP * ROW_SIZE, sizeof rows);
        for (int i = 0; i < KEYPOINTS * FLIPPED_BITS; i++)
            rows[i / FLIPPED_BITS][nrand48(seed) % ROW_SIZE] ^= 1U << i % 8;
        const latchpipe_frame frame = {
            .index = index, .count = KEYPOINTS, .keypoints = keypoints, .descriptors = *rows};
        status = latchpipe_writer_add(writer, &frame, error);
    }
    if (!status)
        status = latchpipe_writer_finish(writer, error);
    latchpipe_writer_close(writer);
    return status;
}

int main(int argc, char **argv) {
    bool to_file = argc == 3 && strcmp(argv[1], "file") == 0;
    long count = argc == 3 ? strtol(argv[2], NULL, 10) : 0;
    if (!to_file && (count < 1 || count > LATCHPIPE_MAX_KEYPOINTS)) {
        fputs("Usage: bench_match cpu|cuda ROWS, or bench_match file PATH\n", stderr);
        return 2;
    }
    latchpipe_device device = strcmp(argv[1], "cuda") == 0 ? LATCHPIPE_DEVICE_CUDA : LATCHPIPE_DEVICE_CPU;
    latchpipe_error error = {.message = "out of memory"};
    uint8_t *rows = random_rows(to_file ? FRAMES * SCENE_STEP + KEYPOINTS : 2 * (size_t)count);
    bool failed = !rows || (to_file ? write_file(argv[2], rows, &error)
                                    : time_search(device, rows, (int)count, &error));
    if (failed)
        fprintf(stderr, "%s\n", error.message);
    free(rows);
    return failed;
}
