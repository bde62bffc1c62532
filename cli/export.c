/* latchpipe export. */
#include "cli/options.h"

static const char usage[] =
    "Usage: latchpipe export FILE --format FORMAT -o OUTPUT [OPTION]...\n"
    "Writes a feature file in a form that other tools take:\n"
    "  csv      a row for each keypoint\n"
    "  frames   CSV with a row for each frame: time, size, sharpness, damage, name\n\n";

enum { FORMAT_CSV, FORMAT_FRAMES };

int run_export(int argc, char **argv) {
    latchpipe_destination destination = {0};
    int format = FORMAT_CSV;
    const cli_option table[] = {
        {"format", "csv|frames", "(csv)", parse_choice, .target = &format},
        output_option(&destination, "OUTPUT", "a file, or '-' for standard output"),
        force_option(&destination),
    };
    command_line line = {"latchpipe export", usage, table, COUNT(table), .min_operands = 1,
                         .max_operands = 1};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!destination.path)
        return usage_error(&line, "name the output with -o");
    latchpipe_error error;
    latchpipe_file *file = NULL;
    latchpipe_status status = latchpipe_file_open(line.operands[0], &file, &error);
    if (!status)
        status = (format == FORMAT_CSV ? latchpipe_export_csv : latchpipe_export_frames)(file, &destination,
                                                                                         &error);
    result = status ? exit_status(status, &error) : report_incomplete(file);
    latchpipe_file_close(file);
    return result;
}
