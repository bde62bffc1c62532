/* latchpipe info and latchpipe verify. */
#include "cli/fields.h"
#include "cli/options.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* Properties are stored as text. Those that are numbers or switches are shown as such. */
static void print_property(fields *to, const latchpipe_property *property) {
    const char *value = property->value;
    char *end = NULL;
    bool is_text = strcmp(property->name, "source") == 0 || strcmp(property->name, "mask") == 0;
    bool is_number = *value && !value[strspn(value, "0123456789.")];
    if (!is_text && (strcmp(value, "yes") == 0 || strcmp(value, "no") == 0))
        print_flag_field(to, property->name, *value == 'y');
    else if (is_text || !is_number)
        print_text_field(to, property->name, value);
    else if (strchr(value, '.'))
        print_real_field(to, property->name, strtod(value, &end));
    else
        print_integer_field(to, property->name, strtoll(value, &end, 10));
}

static latchpipe_status describe_features(const latchpipe_file *file, fields *to, latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    const latchpipe_header *header = &info->header;
    latchpipe_frame first = {0};
    latchpipe_frame last = {0};
    if (info->totals.frames > 0 && (latchpipe_file_read(file, 0, &first, error) ||
                                    latchpipe_file_read(file, info->totals.frames - 1, &last, error)))
        return LATCHPIPE_ERROR_INPUT;
    print_text_field(to, "kind", "features");
    print_integer_field(to, "version", info->version);
    print_flag_field(to, "complete", info->complete);
    if (!info->complete)
        print_text_field(to, "problem", info->problem);
    print_integer_field(to, "frames", info->totals.frames);
    print_integer_field(to, "keypoints", info->totals.keypoints);
    print_integer_field(to, "damaged_frames", info->totals.damaged_frames);
    if (info->totals.frames > 0) {
        print_integer_field(to, "width", first.width);
        print_integer_field(to, "height", first.height);
        print_real_field(to, "first_time", first.time);
        print_real_field(to, "last_time", last.time);
    }
    char text[32];
    (void)snprintf(text, sizeof text, "%d/%d", header->time_base_numerator, header->time_base_denominator);
    print_text_field(to, "time_base", text);
    print_integer_field(to, "bits", header->bits);
    (void)snprintf(text, sizeof text, "%016" PRIx64, header->arrangement);
    print_text_field(to, "arrangement", text);
    for (int i = 0; i < header->property_count; i++)
        print_property(to, &header->properties[i]);
    end_fields(to);
    return LATCHPIPE_OK;
}

int run_info(int argc, char **argv) {
    static const char usage[] =
        "Usage: latchpipe info FILE [--json]\n"
        "Says what a feature file or a match file holds, without reading all of it.\n\n";
    fields to = {.stream = stdout};
    const cli_option table[] = {{"json", NULL, "print one JSON object", parse_switch, .target = &to.json}};
    command_line line = {"latchpipe info", usage, table, COUNT(table), .min_operands = 1, .max_operands = 1};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    latchpipe_error error;
    latchpipe_file *file = NULL;
    latchpipe_status status = latchpipe_file_open(line.operands[0], &file, &error);
    if (!status)
        status = describe_features(file, &to, &error);
    latchpipe_file_close(file);
    return exit_status(status, &error);
}

static latchpipe_status verify(const char *path, latchpipe_error *error) {
    latchpipe_file *file = NULL;
    latchpipe_status status = latchpipe_file_open(path, &file, error);
    if (!status)
        status = latchpipe_file_verify(file, error);
    latchpipe_file_close(file);
    return status;
}

int run_verify(int argc, char **argv) {
    static const char usage[] = "Usage: latchpipe verify FILE...\n"
                                "Checks that each feature file or match file is complete and undamaged.\n\n";
    bool quiet = false;
    const cli_option table[] = {quiet_option(&quiet)};
    command_line line = {"latchpipe verify",  usage, table, COUNT(table), .min_operands = 1,
                         .max_operands = argc};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    result = EXIT_DONE;
    for (int i = 0; i < line.operand_count; i++) {
        latchpipe_error error;
        if (exit_status(verify(line.operands[i], &error), &error) != EXIT_DONE)
            result = EXIT_FAILED;
        else if (!quiet)
            say("%s: is complete and undamaged", line.operands[i]);
    }
    return result;
}
