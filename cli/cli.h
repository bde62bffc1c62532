/* What the commands share: exit statuses, messages and signals. */
#ifndef LATCHPIPE_CLI_CLI_H
#define LATCHPIPE_CLI_CLI_H

#include "cli/commands.h"

#include <latchpipe/latchpipe.h>

enum { EXIT_DONE = 0, EXIT_FAILED = 1, EXIT_USAGE = 2, EXIT_DAMAGED = 3 };

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Prints one line on standard error. */
__attribute__((format(printf, 1, 2))) void say(const char *format, ...);

/* Prints text that may hold a file's name, with '?' for the characters that would steer a terminal. */
void print_plainly(FILE *stream, const char *text);

/* The ending of a noun that follows `count`. */
const char *plural(int64_t count);

/* Says what went wrong, if anything, and gives the exit status for it. */
int exit_status(latchpipe_status status, const latchpipe_error *error);

/* Says so and gives EXIT_DAMAGED if only part of one of these could be used. The last two may be NULL. */
int report_incomplete(const latchpipe_file *file, const latchpipe_file *other,
                      const latchpipe_matches *matches);

/* From now on SIGINT and SIGTERM make `should_stop` true, and end any wait for a pipe. The same signal again
 * ends the process at once. */
void catch_stop_signals(void);
bool should_stop(void *user);

/* If a signal was caught, ends the process by it, so that a calling script stops too. */
void obey_caught_signal(void);

#endif
