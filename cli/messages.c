/* Messages, exit statuses and signals. */
#include "cli/cli.h"

#include <ctype.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <unistd.h>

enum { PATIENCE_SECONDS = 10 };

static atomic_int caught_signal, seconds_waited;

void print_plainly(FILE *stream, const char *text) {
    for (; *text; text++)
        fputc(iscntrl((unsigned char)*text) ? '?' : *text, stream);
}

void say(const char *format, ...) {
    char line[2 * sizeof(latchpipe_error)];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    fputs("latchpipe: ", stderr);
    print_plainly(stderr, line);
    fputc('\n', stderr);
}

const char *plural(int64_t count) {
    return count == 1 ? "" : "s";
}

int exit_status(latchpipe_status status, const latchpipe_error *error) {
    if (status == LATCHPIPE_OK)
        return EXIT_DONE;
    say("%s", error->message);
    return status == LATCHPIPE_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILED;
}

static bool report_problem(const char *path, const char *problem, int64_t count, const char *noun) {
    if (problem)
        say("%s: is %s; used its %" PRId64 " whole %s%s", path, problem, count, noun, plural(count));
    return problem;
}

int report_incomplete(const latchpipe_file *file, const latchpipe_file *other,
                      const latchpipe_matches *matches) {
    const latchpipe_file *files[] = {file, other};
    bool incomplete = false;
    for (int i = 0; i < 2 && files[i]; i++) {
        const latchpipe_file_info *info = latchpipe_file_get_info(files[i]);
        incomplete |= report_problem(info->path, info->problem, info->totals.frames, "frame");
    }
    if (matches) {
        const latchpipe_matches_info *info = latchpipe_matches_get_info(matches);
        incomplete |= report_problem(info->path, info->problem, info->pairs, "pair");
    }
    return incomplete ? EXIT_DAMAGED : EXIT_DONE;
}

static void note_signal(int number) {
    caught_signal = number;
    alarm(1);
}

/* A signal ends only the wait that it finds, so an alarm ends each later one. A thread that is stuck beyond
 * the reach of both cannot keep the process. */
static void hurry(int number) {
    if (!caught_signal || ++seconds_waited >= PATIENCE_SECONDS) {
        number = caught_signal ? caught_signal : number;
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
    alarm(1);
}

void catch_stop_signals(void) {
    const struct sigaction action = {.sa_handler = note_signal, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = hurry}, NULL);
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

bool should_stop(void *user) {
    (void)user;
    return caught_signal != 0;
}

void obey_caught_signal(void) {
    if (caught_signal)
        (void)raise(caught_signal);
}
