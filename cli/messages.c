/* Messages and exit statuses. */
#include "cli/cli.h"

#include <ctype.h>
#include <inttypes.h>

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
