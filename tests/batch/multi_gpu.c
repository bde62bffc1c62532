/* A batch over several GPUs, which are mocked: each extracts on the CPU, and can be made to fail. The
 * linker's --wrap puts the mocks in place. */
#include "tests/support/footage.h"

#include "pipeline/extractor/cpu_backend.h"
#include "tests/support/mock_nvdec.h"

#include <dirent.h>
#include <errno.h>
#include <libavutil/avstring.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

enum { GPUS = 3, KINDS = 4, TASKS = 32, FRAMES = 20, THREADS = 6, NONE = -1 };

static const char *const VIDEOS[KINDS] = {"h264.mp4", "hevc.mp4", "mpeg4.mov", "tiny.mp4"};

static struct {
    int failing; /* the GPU that fails at its tenth frame */
    int stop_after;
    atomic_bool is_slow;
    atomic_bool disk_is_full;
    atomic_long unreadable_from; /* the offset from which reads fail, or 0 */
    atomic_int counted, extractors[GPUS], frames[GPUS];
    int states[LATCHPIPE_TASK_STOPPED + 1], outcomes;
} world;

static latchpipe_task tasks[TASKS];

/* The back end is the CPU's, so its GPU's number travels in its name. */
static const char GPU_NAMES[GPUS][sizeof "mock"] = {"mock", "mock", "mock"};
static _Atomic(__typeof__(((lp_backend *)NULL)->send)) send_to_cpu;

static latchpipe_status send_to_mock(lp_backend *backend, int slot, const latchpipe_image *image,
                                     const lp_layout *layout, latchpipe_error *error) {
    int gpu = (int)((size_t)(backend->name - *GPU_NAMES) / sizeof *GPU_NAMES);
    if (++world.frames[gpu] >= 10 && gpu == world.failing)
        return latchpipe_fail(error, LATCHPIPE_ERROR_DEVICE, "the GPU fell off the bus");
    if (world.is_slow)
        usleep(20000);
    return atomic_load(&send_to_cpu)(backend, slot, image, layout, error);
}

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
int __wrap_lp_count_gpus(void) {
    world.counted++;
    return GPUS;
}

latchpipe_status __wrap_lp_cuda_backend_open(const lp_config *config, const latchpipe_settings *settings,
                                             lp_backend **backend, latchpipe_error *error) {
    latchpipe_status status = lp_cpu_backend_open(config, settings, backend, error);
    world.extractors[settings->device_index]++;
    send_to_cpu = (*backend)->send;
    (*backend)->send = send_to_mock;
    (*backend)->name = GPU_NAMES[settings->device_index];
    return status;
}

/* The mock's sessions cost nothing, so even these small clips repay them. */
bool __wrap_lp_account_affords_decoder(const void *queue) {
    (void)queue;
    return true;
}

ssize_t __real_writev(int fd, const struct iovec *parts, int count);

ssize_t __wrap_writev(int fd, const struct iovec *parts, int count) {
    errno = ENOSPC;
    return world.disk_is_full ? -1 : __real_writev(fd, parts, count);
}

ssize_t __real_read(int fd, void *bytes, size_t size);

ssize_t __wrap_read(int fd, void *bytes, size_t size) {
    bool fails = world.unreadable_from && lseek(fd, 0, SEEK_CUR) >= world.unreadable_from;
    errno = EIO;
    return fails ? -1 : __real_read(fd, bytes, size);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)

static int make_videos(void **state) {
    static const char *const options[KINDS] = {X264 " -g 10 -s 64x64", X265("keyint=10") " -s 96x64",
                                               "-c:v mpeg4 -s 80x48", X264 " -g 10 -s 48x48"};
    enter_scratch(state);
    for (int i = 0; i < KINDS; i++) {
        make_clip(VIDEOS[i], FRAMES, options[i]);
        run_ok("latchpipe %s -o %d.bin --device cpu", VIDEOS[i], i);
    }
    static char outputs[TASKS][32];
    for (int i = 0; i < TASKS; i++) {
        (void)snprintf(outputs[i], sizeof outputs[i], "out/%d.bin", i);
        tasks[i] = (latchpipe_task){.input = VIDEOS[i % KINDS], .output = outputs[i]};
    }
    return 0;
}

static void note_outcome(void *user, const latchpipe_outcome *ended) {
    (void)user;
    world.outcomes++;
    world.states[ended->state]++;
}

static bool has_had_enough(void *user) {
    (void)user;
    return world.stop_after != NONE && world.outcomes >= world.stop_after;
}

static latchpipe_batch *open_batch(latchpipe_device device, int index) {
    run_ok("rm -rf out");
    world = (__typeof__(world)){.failing = NONE, .stop_after = NONE};
    nvdec = (mock_nvdec){0};
    latchpipe_batch_settings settings;
    latchpipe_default_batch_settings(&settings);
    settings.job.features.device = device;
    settings.job.features.device_index = index;
    settings.job.threads = THREADS;
    settings.on_outcome = note_outcome;
    settings.should_stop = has_had_enough;
    latchpipe_batch *batch = NULL;
    assert_int_equal(latchpipe_batch_open(&settings, &batch, NULL), LATCHPIPE_OK);
    return batch;
}

static const char *run_tasks(latchpipe_batch *batch, int first, int count, latchpipe_status expected) {
    static latchpipe_error error;
    assert_status(latchpipe_batch_run(batch, tasks + first, count, &error), expected, &error);
    for (int i = first; expected == LATCHPIPE_OK && i < first + count; i++) {
        char single[16];
        (void)snprintf(single, sizeof single, "%d.bin", i % KINDS);
        assert_same_files(single, tasks[i].output);
    }
    return error.message;
}

/* Pipes do not count. A batch makes none, and ThreadSanitizer keeps two to its symbolizer from the moment
 * that it first has a suppression to look up. */
static int count_open_files(void) {
    DIR *folder = opendir("/proc/self/fd");
    int count = 0;
    struct stat file;
    for (const struct dirent *each = NULL; folder && (each = readdir(folder));)
        count += fstatat(dirfd(folder), each->d_name, &file, 0) == 0 && !S_ISFIFO(file.st_mode);
    assert_true(folder && closedir(folder) == 0);
    return count;
}

static void every_gpu_works_and_is_opened_once(void **state) {
    (void)state;
    int open_files = count_open_files();
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_CUDA, NONE);
    for (int first = 0; first < TASKS; first += TASKS / 2)
        run_tasks(batch, first, TASKS / 2, LATCHPIPE_OK);
    assert_int_equal(count_open_files(), open_files);
    latchpipe_batch_summary summary;
    latchpipe_batch_get_summary(batch, &summary);
    latchpipe_batch_close(batch);
    assert_string_equal(summary.device, "3 x mock");
    assert_int_equal(summary.frames, TASKS * FRAMES);
    assert_int_equal(nvdec.devices, GPUS);
    assert_in_range(nvdec.sessions, 1, GPUS * 2 * MOCK_ENGINES);
    for (int gpu = 0; gpu < GPUS; gpu++) {
        assert_true(world.frames[gpu] >= FRAMES);
        assert_in_range(world.extractors[gpu], 1, KINDS * THREADS / GPUS); /* one for each size and thread */
    }
}

static void a_numbered_gpu_works_alone_and_sessions_may_fail(void **state) {
    (void)state;
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_CUDA, 1);
    nvdec.packets_per_failure = 40;
    run_tasks(batch, 0, TASKS, LATCHPIPE_OK);
    latchpipe_batch_close(batch);
    assert_int_equal(world.frames[1], TASKS * FRAMES);
    assert_true(nvdec.packets[1] > 0);
    assert_int_equal(world.extractors[0] + world.extractors[2] + nvdec.packets[0] + nvdec.packets[2], 0);
}

static void the_cores_help_a_gpu_that_is_behind(void **state) {
    (void)state;
    enum { MPEG4 = 2 }; /* which NVDEC leaves to the cores */
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_AUTO, 0);
    while (world.frames[0] == 0) { /* until the GPU has opened */
        run_ok("rm -rf out");
        run_tasks(batch, 0, KINDS, LATCHPIPE_OK);
    }
    latchpipe_task on_host[TASKS / KINDS - 1];
    const int count = COUNT(on_host);
    for (int i = 0; i < count; i++)
        on_host[i] = tasks[(i + 1) * KINDS + MPEG4];
    world.frames[0] = 0;
    world.is_slow = true;
    assert_int_equal(latchpipe_batch_run(batch, on_host, count, NULL), LATCHPIPE_OK);
    latchpipe_batch_close(batch);
    assert_in_range(world.frames[0], 1, count * FRAMES - 1);
    for (int i = 0; i < count; i++)
        assert_same_files("2.bin", on_host[i].output);
}

static void nothing_to_do_starts_no_gpu(void **state) {
    (void)state;
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_CPU, NONE);
    run_tasks(batch, 0, KINDS, LATCHPIPE_OK);
    latchpipe_batch_close(batch);
    run_ok("mv out kept");
    batch = open_batch(LATCHPIPE_DEVICE_CUDA, NONE);
    run_ok("mv kept out");
    run_tasks(batch, 0, KINDS, LATCHPIPE_OK);
    latchpipe_batch_close(batch);
    assert_int_equal(world.states[LATCHPIPE_TASK_SKIPPED], KINDS);
    assert_int_equal(world.counted + world.extractors[0] + nvdec.devices, 0);
}

static void a_lost_gpu_ends_the_run_only_if_it_was_demanded(void **state) {
    (void)state;
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_CUDA, NONE);
    world.failing = 1;
    assert_contains(run_tasks(batch, 0, TASKS, LATCHPIPE_ERROR_DEVICE), "fell off the bus");
    latchpipe_batch_close(batch);
    assert_int_equal(world.states[LATCHPIPE_TASK_FAILED], 0);

    batch = open_batch(LATCHPIPE_DEVICE_AUTO, 1);
    world.failing = 1;
    run_tasks(batch, 0, TASKS, LATCHPIPE_OK);
    latchpipe_batch_summary summary;
    latchpipe_batch_get_summary(batch, &summary);
    latchpipe_batch_close(batch);
    assert_contains(summary.note.message, "fell off the bus");
}

static void a_batch_goes_on_after_a_stop_and_a_full_disk(void **state) {
    (void)state;
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_AUTO, 0);
    world.stop_after = 2;
    run_tasks(batch, 0, TASKS, LATCHPIPE_ERROR_STOPPED);
    world.stop_after = NONE;
    world.disk_is_full = true;
    assert_contains(run_tasks(batch, 0, TASKS, LATCHPIPE_ERROR_OUTPUT), "No space left");
    assert_int_equal(world.states[LATCHPIPE_TASK_FAILED], 0);
    world.disk_is_full = false;
    run_tasks(batch, 0, TASKS, LATCHPIPE_OK);
    latchpipe_batch_close(batch);
    assert_int_equal(world.states[LATCHPIPE_TASK_DONE], TASKS);
}

static void a_failed_read_is_tried_again_by_the_next_run(void **state) {
    (void)state;
    make_clip("big.mp4", 3 * FRAMES,
              X264 " -g 10 -qp 1 -s 160x120 -vf noise=alls=30:allf=t -movflags faststart");
    run_ok("latchpipe big.mp4 -o big.bin --device cpu");
    const latchpipe_task task = {.input = "big.mp4", .output = "out/big.bin"};
    latchpipe_batch *batch = open_batch(LATCHPIPE_DEVICE_CPU, NONE);
    world.unreadable_from = strtol(run_ok("stat -c %%s big.mp4").out, NULL, 10) * 3 / 4;
    assert_int_equal(latchpipe_batch_run(batch, &task, 1, NULL), LATCHPIPE_OK);
    world.unreadable_from = 0;
    assert_int_equal(latchpipe_batch_run(batch, &task, 1, NULL), LATCHPIPE_OK);
    latchpipe_batch_close(batch);
    assert_same_files("big.bin", task.output);
    assert_int_equal(world.states[LATCHPIPE_TASK_FAILED], 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_gpu_works_and_is_opened_once),
        cmocka_unit_test(a_numbered_gpu_works_alone_and_sessions_may_fail),
        cmocka_unit_test(the_cores_help_a_gpu_that_is_behind),
        cmocka_unit_test(nothing_to_do_starts_no_gpu),
        cmocka_unit_test(a_lost_gpu_ends_the_run_only_if_it_was_demanded),
        cmocka_unit_test(a_batch_goes_on_after_a_stop_and_a_full_disk),
        cmocka_unit_test(a_failed_read_is_tried_again_by_the_next_run),
    };
    return cmocka_run_group_tests(tests, make_videos, leave_scratch);
}
