/* A feature file or match file that another program changes while it is open gives an error, never a result.
 */
#include "common/threads.h"
#include "tests/support/footage.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CHANGED "was changed while it was being read"

/* Each acts on $f. Copying the twin over it leaves a sound file of the same header and size. */
static const char *const CHANGES[] = {
    ": >$f",
    "truncate -s 5000 $f",
    "dd if=twin.$f of=$f conv=notrunc",
    "dd if=/dev/zero of=$f bs=1 seek=4000 count=64 conv=notrunc",
    "cp -p $f time && dd if=/dev/zero of=$f bs=100 count=1 conv=notrunc && touch -r time $f",
};
static latchpipe_error error;
static struct sigaction library_action;

/* cmocka puts its own handler in place at the start of each test. */
static void restore_handler(void) {
    assert_int_equal(sigaction(SIGBUS, &library_action, NULL), 0);
}

static int make_files(void **state) {
    enter_scratch(state);
    make_clip("clip.mp4", 12, X264);
    run_ok("latchpipe clip.mp4 -o twin.a.bin --device cpu && latchpipe match twin.a.bin -o twin.a.matches && "
           "touch -d yesterday twin.*");
    return 0;
}

static latchpipe_file *open_copy(void) {
    latchpipe_file *file = NULL;
    run_ok("rm -f a.* out*; cp -p twin.a.bin a.bin && cp -p twin.a.matches a.matches");
    assert_status(latchpipe_file_open("a.bin", &file, &error), LATCHPIPE_OK, &error);
    return file;
}

static void assert_changed(latchpipe_status status) {
    assert_status(status, LATCHPIPE_ERROR_INPUT, &error);
    assert_contains(error.message, CHANGED);
    assert_int_not_equal(run("ls out*").status, 0);
}

static void every_later_call_fails(void **state) {
    (void)state;
    restore_handler();
    for (int i = 0; i < COUNT(CHANGES); i++) {
        latchpipe_file *file = open_copy();
        latchpipe_matches *matches = NULL;
        assert_status(latchpipe_matches_open("a.matches", &matches, &error), LATCHPIPE_OK, &error);
        run_ok("f=a.matches; %s", CHANGES[i]);
        assert_changed(latchpipe_matches_read(matches, 20, &(latchpipe_pair){0}, &error));
        assert_changed(latchpipe_matches_verify(matches, &error));
        assert_changed(latchpipe_matches_check_source(matches, file, NULL, &error));
        run_ok("f=a.bin; %s", CHANGES[i]);
        assert_changed(latchpipe_file_read(file, 11, &(latchpipe_frame){0}, &error));
        assert_changed(latchpipe_file_verify(file, &error));
        assert_changed(latchpipe_export_csv(file, &(latchpipe_destination){.path = "out.csv"}, &error));
        assert_changed(
            latchpipe_draw(&(latchpipe_drawing){.file = file, .destination = {.path = "out.png"}}, &error));
        latchpipe_matches_close(matches);
        latchpipe_file_close(file);
    }
}

/* The partial file exists from when the frames have been read until they are matched. */
static bool change_once_matching(void *change) {
    if (exists("out.partial") && *(const char **)change)
        run_ok("f=a.bin; %s", *(const char **)change);
    if (exists("out.partial"))
        *(const char **)change = NULL;
    return false;
}

static void a_change_during_matching_leaves_no_output(void **state) {
    (void)state;
    restore_handler();
    run_ok(FFMPEG " -stream_loop 19 -i clip.mp4 -c copy long.mp4 && latchpipe long.mp4 -o twin.a.bin && "
                  "touch -d yesterday twin.a.bin");
    for (int i = 0; i < COUNT(CHANGES); i++) {
        const char *change = CHANGES[i];
        latchpipe_file *file = open_copy();
        latchpipe_match_job job = {.file = file,
                                   .destination = {.path = "out"},
                                   .pairing = LATCHPIPE_PAIRING_EXHAUSTIVE,
                                   .threads = 1,
                                   .user = (void *)&change,
                                   .should_stop = change_once_matching};
        latchpipe_default_match_settings(&job.settings);
        job.settings.device = LATCHPIPE_DEVICE_CPU;
        assert_changed(latchpipe_match_files(&job, NULL, &error));
        latchpipe_file_close(file);
    }
}

static void read_descriptor(void *argument, int rank) {
    latchpipe_frame *frame = argument;
    if (rank > 0)
        frame->count = *(const volatile uint8_t *)frame->descriptors;
}

static void a_worker_thread_survives_a_file_that_is_cut(void **state) {
    (void)state;
    restore_handler();
    latchpipe_file *file = open_copy();
    latchpipe_frame frame;
    assert_status(latchpipe_file_read(file, 0, &frame, &error), LATCHPIPE_OK, &error);
    run_ok(": >a.bin");
    lp_run_workers(2, read_descriptor, &frame);
    assert_int_equal(frame.count, 0);
    assert_changed(latchpipe_file_check_unchanged(file, &error));
    latchpipe_file_close(file);
}

static void a_new_name_or_a_growing_partial_file_is_no_change(void **state) {
    (void)state;
    restore_handler();
    latchpipe_file *file = open_copy();
    run_ok("chmod 600 a.bin && ln a.bin a.link && echo other >a.new && mv a.new a.bin");
    assert_status(latchpipe_file_verify(file, &error), LATCHPIPE_OK, &error);
    latchpipe_file_close(file);
    run_ok("head -c -3000 twin.a.bin >a.bin");
    assert_status(latchpipe_file_open("a.bin", &file, &error), LATCHPIPE_OK, &error);
    run_ok("tail -c 3000 twin.a.bin >>a.bin");
    assert_status(latchpipe_file_read(file, 0, &(latchpipe_frame){0}, &error), LATCHPIPE_OK, &error);
    latchpipe_file_close(file);
}

static void a_bus_error_of_the_programs_own_still_ends_it(void **state) {
    (void)state;
    restore_handler();
    pid_t child = fork();
    if (child == 0) {
        const volatile char *empty = mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
        _exit(*empty);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
}

int main(int argc, char **argv) {
    (void)argc;
    latchpipe_file *file = NULL;
    (void)signal(SIGBUS, SIG_DFL);
    (void)latchpipe_file_open(argv[0], &file, NULL); /* mapping any file installs the handler */
    sigaction(SIGBUS, NULL, &library_action);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_later_call_fails),
        cmocka_unit_test(a_worker_thread_survives_a_file_that_is_cut),
        cmocka_unit_test(a_new_name_or_a_growing_partial_file_is_no_change),
        cmocka_unit_test(a_change_during_matching_leaves_no_output),
        cmocka_unit_test(a_bus_error_of_the_programs_own_still_ends_it),
    };
    return cmocka_run_group_tests(tests, make_files, leave_scratch);
}
