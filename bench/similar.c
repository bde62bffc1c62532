/* Times the choice of 20 similar frames for each frame of a feature file, from opening the file on.
 *
 *     bench_similar cpu|cuda PATH
 *     bench_similar file PATH FRAMES    writes a file of seeded frames with 2,000 keypoints, 176 KB each
 */
#include "common/threads.h"
#include "io/format/checksum.h"
#include "match/retrieval/signature.h"
#include "train/work.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { ROW_SIZE = LP_MAX_BITS / 8, SIMILAR = 20 };

/* Each frame sees a window of one long scene, which the camera passes along again and again. */
enum { KEYPOINTS = 2000, SCENE_STEP = 100, SCENE_LENGTH = 500009 };

/* The descriptors scatter about the built-in centres, as real ones do. */
static void make_scene(latchpipe_keypoint *keypoints, uint8_t *rows) {
    unsigned short seed[3] = {0};
    for (size_t i = 0; i < SCENE_LENGTH + KEYPOINTS; i++) {
        const uint8_t *means = lp_builtin_centres.means[nrand48(seed) % LP_COARSE_CENTRES];
        keypoints[i].angle = (float)(360 * erand48(seed));
        uint64_t draw = (uint64_t)nrand48(seed);
        for (int bit = 0; bit < LP_MAX_BITS; bit++) {
            draw = draw * 0x9e3779b97f4a7c15U + 1;
            rows[i * ROW_SIZE + bit / 8] |= (draw >> 56 < means[bit]) << bit % 8;
        }
    }
}

static void write_file(const char *path, int64_t frames) {
    latchpipe_keypoint *keypoints = allocate(SCENE_LENGTH + KEYPOINTS, sizeof *keypoints);
    uint8_t *rows = allocate(SCENE_LENGTH + KEYPOINTS, ROW_SIZE);
    make_scene(keypoints, rows);
    const latchpipe_header header = {LP_MAX_BITS, lp_builtin_centres_arrangement, 1,
                                     .time_base_denominator = 1};
    latchpipe_writer *writer = NULL;
    latchpipe_error error;
    insist(latchpipe_writer_open(&(latchpipe_destination){.path = path}, &header, &writer, &error), &error);
    for (int64_t index = 0; index < frames; index++) {
        int64_t start = index * SCENE_STEP % SCENE_LENGTH;
        const latchpipe_frame frame = {index, .count = KEYPOINTS, .keypoints = keypoints + start,
                                       .descriptors = rows + start * ROW_SIZE};
        insist(latchpipe_writer_add(writer, &frame, &error), &error);
    }
    insist(latchpipe_writer_finish(writer, &error), &error);
    latchpipe_writer_close(writer);
    free(keypoints);
    free(rows);
}

static void time_choice(const char *path, latchpipe_device device) {
    int64_t start = lp_nanoseconds(), count = 0;
    latchpipe_error error;
    latchpipe_file *file = NULL;
    insist(latchpipe_file_open(path, &file, &error), &error);
    latchpipe_match_job job = {file, .pairing = LATCHPIPE_PAIRING_NONE, .settings.device = device,
                               .similar = SIMILAR};
    latchpipe_frame_pair *pairs =
        allocate((size_t)latchpipe_file_get_info(file)->totals.frames + 1, SIMILAR * sizeof *pairs);
    insist(latchpipe_find_similar(&job, pairs, &count, &error), &error);
    latchpipe_file_close(file);
    printf("%" PRId64 " pairs in %.2f s; checksum %08" PRIx32 "\n", count,
           (double)(lp_nanoseconds() - start) / LP_NANOSECONDS_PER_SECOND,
           lp_checksum(&(struct iovec){pairs, count * sizeof *pairs}, 1));
    free(pairs);
}

int main(int argc, char **argv) {
    if (argc == 4 && strcmp(argv[1], "file") == 0) {
        write_file(argv[2], strtol(argv[3], NULL, 10));
    } else if (argc == 3) {
        time_choice(argv[2], strcmp(argv[1], "cuda") == 0 ? LATCHPIPE_DEVICE_CUDA : LATCHPIPE_DEVICE_CPU);
    } else {
        fputs("Usage: bench_similar cpu|cuda PATH, or bench_similar file PATH FRAMES\n", stderr);
        return 2;
    }
    return 0;
}
