/* A very long list of small stills takes its own ways: a GPU that opens during the listing, deep queues, and
 * batches of frames. With the argument "cuda" they run on a GPU. */
#include "io/frame_pool.h"
#include "tests/support/support.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { STILLS = 10000, KINDS = 7, PHOTO_WIDTH = 700, PHOTO_HEIGHT = 500 };

static bool on_gpu;

/* Random blocks of 4x4 pixels. */
static void write_still(const char *path, int width, int height, uint64_t seed) {
    static uint8_t blocks[PHOTO_HEIGHT / 4][PHOTO_WIDTH / 4];
    random_bytes(&seed, *blocks, sizeof blocks);
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    (void)fprintf(file, "P5 %d %d 255 ", width, height);
    for (int i = 0; i < width * height; i++)
        (void)fputc(blocks[i / width / 4][i % width / 4], file);
    assert_int_equal(fclose(file), 0);
}

/* Mostly one size, with a stretch where the size keeps changing, and now and then a photograph. */
static void make_folder(void) {
    const int sizes[KINDS][2] = {
        {51, 40}, {51, 40}, {51, 40}, {64, 48}, {40, 57}, {9, 7}, {PHOTO_WIDTH, PHOTO_HEIGHT}};
    char kinds[KINDS][16], name[32];
    for (int kind = 0; kind < KINDS; kind++) {
        (void)snprintf(kinds[kind], sizeof *kinds, "%d.pgm", kind);
        write_still(kinds[kind], sizes[kind][0], sizes[kind][1], kind + 1);
    }
    run_ok("mkdir stills");
    uint64_t seed = 1;
    for (int i = 0; i < STILLS; i++) {
        uint32_t kind = random_below(&seed, i / 500 == 12 ? KINDS - 1 : 3);
        (void)snprintf(name, sizeof name, "stills/%d.pgm", i);
        assert_int_equal(link(kinds[i % 1500 == 700 ? KINDS - 1 : kind], name), 0);
    }
}

static void every_way_gives_the_file_of_one_core(void **state) {
    (void)state;
    make_folder();
    const char *summary = run_ok("latchpipe stills -o expected.bin --device cpu --threads 1").err;
    assert_contains(summary, "10000 frames");
    assert_true(strtol(strstr(summary, "frames, ") + strlen("frames, "), NULL, 10) > STILLS); /* keypoints */
    run_ok("latchpipe stills -o auto.bin --threads 16");
    assert_same_files("auto.bin", "expected.bin");
    for (int threads = 1; on_gpu && threads <= 16; threads *= 4) {
        run_ok("latchpipe stills -o cuda.bin --device cuda --threads %d", threads);
        assert_same_files("cuda.bin", "expected.bin");
    }
}

static void a_thumbnail_after_a_photograph_gets_a_small_buffer(void **state) {
    (void)state;
    lp_frame_pool pool = {0};
    AVFrame *photograph = lp_frame_pool_get(&pool, AV_PIX_FMT_GRAY8, 4000, 3000);
    AVFrame *thumbnail = lp_frame_pool_get(&pool, AV_PIX_FMT_GRAY8, 128, 72);
    assert_in_range(thumbnail->buf[0]->size, 128 * 72, 2 * 128 * 72);
    av_frame_free(&photograph);
    av_frame_free(&thumbnail);
    lp_frame_pool_free(&pool);
}

int main(int argc, char **argv) {
    on_gpu = device_to_test(argc, argv) == LATCHPIPE_DEVICE_CUDA;
    const struct CMUnitTest tests[] = {
        scratch_test(every_way_gives_the_file_of_one_core),
        cmocka_unit_test(a_thumbnail_after_a_photograph_gets_a_small_buffer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
