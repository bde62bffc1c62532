/* What tests share: cmocka, a scratch folder, shell commands, files, seeded numbers and reasons to skip. */
#ifndef LATCHPIPE_TESTS_SUPPORT_SUPPORT_H
#define LATCHPIPE_TESTS_SUPPORT_SUPPORT_H

#include <latchpipe/latchpipe.h>
#include <setjmp.h>

#include <cmocka.h>

enum { EXIT_SKIPPED = 77 };

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Setup and teardown, for one test or a group: work in a new, empty folder, and remove it afterwards. */
int enter_scratch(void **state);
int leave_scratch(void **state);
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

typedef struct outcome {
    int status;      /* the exit status, or 128 plus the signal that ended it */
    const char *out; /* both last until the next command */
    const char *err;
} outcome;

/* Runs a shell command, with no standard input. `latchpipe` is on its PATH. */
__attribute__((format(printf, 1, 2))) outcome run(const char *format, ...);

/* The same, but the test fails, showing the command and its messages, unless it exits with `status`. */
__attribute__((format(printf, 2, 3))) outcome run_expecting(int status, const char *format, ...);
#define run_ok(...) run_expecting(0, __VA_ARGS__)

/* Makes a small H.264 clip of the sample video, which is 72 frames long. `filters` are FFmpeg's. */
void make_sample_clip(const char *path, int frames, const char *filters);

/* Fails unless a library call gave `expected`, and shows the call's message if it did not. */
void assert_status(latchpipe_status status, latchpipe_status expected, const latchpipe_error *error);
void assert_contains(const char *text, const char *part);
/* Fails unless `text` is a single line that holds `part`. */
void assert_one_line(const char *text, const char *part);
void assert_same_files(const char *path, const char *other_path);

bool exists(const char *path);
/* The caller frees the result, which has a 0 after its last byte. `size` may be NULL. */
char *read_file(const char *path, size_t *size);
void write_file(const char *path, const void *data, size_t size);

/* The next number of the sequence that `seed` stands for, from 0 to `limit` - 1. */
uint32_t random_below(uint64_t *seed, uint32_t limit);
void random_bytes(uint64_t *seed, void *bytes, size_t size);

/* These end the program as skipped, so call them from main. */

/* Returns only if a GPU opens. With LATCHPIPE_REQUIRE_GPU=1 the program fails in place of skipping. */
void need_gpu(void);
/* CUDA, after need_gpu, if the program's argument is "cuda"; otherwise the CPU. */
latchpipe_device device_to_test(int argc, char **argv);
/* Returns the folder of public test data, which commands know as $LATCHPIPE_TEST_DATA. */
const char *need_test_data(void);

#endif
