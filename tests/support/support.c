#include "tests/support/support.h"

#include <fcntl.h>
#include <ftw.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIGNAL_STATUS = 128, OPEN_FOLDERS = 16 };

static char scratch[PATH_MAX];

int enter_scratch(void **state) {
    (void)state;
    const char *parent = getenv("TMPDIR");
    (void)snprintf(scratch, sizeof scratch, "%s/latchpipe-test-XXXXXX", parent ? parent : P_tmpdir);
    return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static int remove_entry(const char *path, const struct stat *entry, int type, struct FTW *place) {
    (void)entry;
    (void)type;
    (void)place;
    return remove(path);
}

int leave_scratch(void **state) {
    (void)state;
    return chdir("/") || nftw(scratch, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

/* Closes the stream. */
static char *read_stream(FILE *stream, size_t *size) {
    assert_int_equal(fseek(stream, 0, SEEK_END), 0);
    size_t length = (size_t)ftell(stream);
    char *data = calloc(length + 1, 1);
    assert_non_null(data);
    rewind(stream);
    assert_int_equal(fread(data, 1, length, stream), length);
    assert_int_equal(fclose(stream), 0);
    if (size)
        *size = length;
    return data;
}

static outcome run_command(const char *command) {
    static char *texts[2];
    FILE *streams[] = {tmpfile(), tmpfile()};
    assert_true(streams[0] && streams[1]);
    /* Under a sanitizer, a fork takes longer than most commands. */
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, fileno(streams[0]), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, fileno(streams[1]), STDERR_FILENO);
    char *const arguments[] = {"bash", "-o", "pipefail", "-c", (char *)command, NULL};
    pid_t child = 0;
    assert_int_equal(posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    for (int i = 0; i < COUNT(texts); i++) {
        free(texts[i]);
        texts[i] = read_stream(streams[i], NULL);
    }
    return (outcome){WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status), texts[0],
                     texts[1]};
}

/* A negative `expected` allows any status. */
static outcome run_formatted(int expected, const char *format, va_list arguments) {
    char *command = NULL;
    assert_true(vasprintf(&command, format, arguments) >= 0);
    outcome result = run_command(command);
    if (expected >= 0 && result.status != expected)
        fprintf(stderr, "$ %s\n%s", command, result.err);
    free(command);
    if (expected >= 0)
        assert_int_equal(result.status, expected);
    return result;
}

outcome run(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    outcome result = run_formatted(-1, format, arguments);
    va_end(arguments);
    return result;
}

outcome run_expecting(int status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    outcome result = run_formatted(status, format, arguments);
    va_end(arguments);
    return result;
}

void make_sample_clip(const char *path, int frames, const char *filters) {
    run_ok("ffmpeg -v error -y -i \"$LATCHPIPE_SOURCE/data/sample.mp4\" -vf \"%s\" -frames:v %d -c:v libx264 "
           "-preset veryfast -g 12 '%s'",
           filters, frames, path);
}

void assert_status(latchpipe_status status, latchpipe_status expected, const latchpipe_error *error) {
    if (status != expected)
        fail_msg("status %d in place of %d: %s", status, expected,
                 status > LATCHPIPE_END ? error->message : "");
}

void assert_contains(const char *text, const char *part) {
    if (!strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text);
}

void assert_one_line(const char *text, const char *part) {
    assert_contains(text, part);
    if (strcspn(text, "\n") + 1 != strlen(text))
        fail_msg("not one line: '%s'", text);
}

void assert_same_files(const char *path, const char *other_path) {
    size_t size = 0;
    size_t other_size = 0;
    char *data = read_file(path, &size);
    char *other_data = read_file(other_path, &other_size);
    bool same = size == other_size && memcmp(data, other_data, size) == 0;
    free(data);
    free(other_data);
    if (!same)
        fail_msg("%s (%zu bytes) and %s (%zu bytes) differ", path, size, other_path, other_size);
}

bool exists(const char *path) {
    return access(path, F_OK) == 0;
}

char *read_file(const char *path, size_t *size) {
    FILE *stream = fopen(path, "rb");
    if (!stream)
        fail_msg("cannot read %s", path);
    return read_stream(stream, size);
}

void write_file(const char *path, const void *data, size_t size) {
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(data, 1, size, stream), size);
    assert_int_equal(fclose(stream), 0);
}

/* A linear congruential generator, of which only the high half is used. */
uint32_t random_below(uint64_t *seed, uint32_t limit) {
    *seed = *seed * 6364136223846793005U + 1;
    return (uint32_t)((*seed >> 32) * limit >> 32);
}

void random_bytes(uint64_t *seed, void *bytes, size_t size) {
    for (size_t i = 0; i < size; i++)
        ((uint8_t *)bytes)[i] = (uint8_t)random_below(seed, UINT8_MAX + 1);
}

const char *need_test_data(void) {
    const char *folder = getenv("LATCHPIPE_TEST_DATA");
    if (folder && *folder)
        return folder;
    puts("Skipped: LATCHPIPE_TEST_DATA is not set.");
    exit(EXIT_SKIPPED);
}
