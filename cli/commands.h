/* The commands' names, and the functions that run them. */
#ifndef LATCHPIPE_CLI_COMMANDS_H
#define LATCHPIPE_CLI_COMMANDS_H

#include <string.h>

typedef enum command {
    COMMAND_EXTRACT, /* has no name, and is 0 */
    COMMAND_BATCH,
    COMMAND_INFO,
    COMMAND_VERIFY,
    COMMAND_EXPORT,
    COMMAND_MATCH,
    COMMAND_DRAW,
    COMMAND_RECONSTRUCT,
    COMMAND_VERSION,
    COMMAND_COUNT,
} command;

/* COMMAND_EXTRACT if the word names none. */
static inline command find_command(const char *word) {
    static const char *const names[COMMAND_COUNT] = {
        [COMMAND_BATCH] = "batch",
        [COMMAND_INFO] = "info",
        [COMMAND_VERIFY] = "verify",
        [COMMAND_EXPORT] = "export",
        [COMMAND_MATCH] = "match",
        [COMMAND_DRAW] = "draw",
        [COMMAND_RECONSTRUCT] = "reconstruct",
        [COMMAND_VERSION] = "--version",
    };
    for (int i = COMMAND_EXTRACT + 1; i < COMMAND_COUNT; i++)
        if (strcmp(word, names[i]) == 0)
            return (command)i;
    return COMMAND_EXTRACT;
}

/* Each takes its own name as argv[0], and returns the exit status. */
typedef int command_function(int argc, char **argv);
command_function run_extract, run_batch, run_info, run_verify, run_export, run_match, run_draw,
    run_reconstruct;

#endif
