/* A command's options as one table, which serves both the parser and --help. */
#ifndef LATCHPIPE_CLI_OPTIONS_H
#define LATCHPIPE_CLI_OPTIONS_H

#include "cli/cli.h"

typedef struct cli_option cli_option;

/* Stores the value that `text` spells in the option's target, or says what is wrong with it. */
typedef bool option_parser(const cli_option *self, const char *text);

/* An entry with no name is a heading in the help. */
struct cli_option {
    const char *name;
    const char *value; /* how the help names the value; NULL for a switch */
    const char *help;
    option_parser *parse;
    void *target;
    int min, max; /* for parse_integer */
    char letter;
};

typedef struct command_line {
    const char *name;  /* what the user types before --help */
    const char *usage; /* the help's opening */
    const cli_option *options;
    int option_count;
    int min_operands, max_operands;
    const char *const *operands; /* set by parse_command_line */
    int operand_count;
} command_line;

/* The parsers, each with the type of its target. */
option_parser parse_switch;   /* bool */
option_parser parse_text;     /* const char * */
option_parser parse_integer;  /* int */
option_parser parse_positive; /* double */
option_parser parse_time;     /* int64_t, in microseconds */
option_parser parse_choice;   /* int: the position among the words of `value`, which reads "a|b|c" */
option_parser parse_device;   /* device_choice */
option_parser parse_order;    /* latchpipe_order */
option_parser parse_preset;   /* latchpipe_settings */

typedef struct device_choice {
    latchpipe_device device;
    int index;
} device_choice;

/* Entries that several commands have. */
cli_option output_option(latchpipe_destination *destination, const char *value, const char *help);
cli_option force_option(latchpipe_destination *destination);
cli_option device_option(device_choice *choice);
cli_option threads_option(int *threads);
cli_option quiet_option(bool *quiet);
cli_option source_option(const char **source);

/* Whether the command should run. If not, help or a complaint has been printed and `status` is set. */
bool parse_command_line(command_line *line, int argc, char **argv, int *status);

/* Complains, points to the command's help, and returns EXIT_USAGE. */
int usage_error(const command_line *line, const char *complaint);

/* Says so if the output's extension is that of a format other than its `contents`, unless it is forced. */
bool is_misnamed(const latchpipe_destination *destination, const char *contents, bool is_text);

typedef struct feature_files {
    const latchpipe_file **files; /* a NULL follows the last */
    int count;
} feature_files;

/* Opens every operand as a feature file, and returns the exit status. They must be closed in any case. */
int open_operands(const command_line *line, feature_files *inputs);
void close_operands(feature_files *inputs);

/* As report_incomplete, for any number of files. `matches` may be NULL. */
int report_incomplete_operands(const feature_files *inputs, const latchpipe_matches *matches);

#endif
