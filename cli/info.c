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
    bool is_text = strcmp(property->name, "source") == 0 || strcmp(property->name, "mask") == 0 ||
                   strcmp(property->name, "fingerprint") == 0;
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

static void print_state(fields *to, const char *kind, int version, const char *problem) {
    print_text_field(to, "kind", kind);
    print_integer_field(to, "version", version);
    print_flag_field(to, "complete", !problem);
    if (problem)
        print_text_field(to, "problem", problem);
}

static void print_matches(const latchpipe_matches *matches, fields *to) {
    const latchpipe_matches_info *info = latchpipe_matches_get_info(matches);
    print_state(to, "matches", info->version, info->problem);
    print_integer_field(to, "pairs", info->pairs);
    print_integer_field(to, "matches", info->matches);
    print_flag_field(to, "two_files", info->two_files);
    print_integer_field(to, "files", info->file_count);
    print_flag_field(to, "verified", info->verified);
    if (!info->verified) {
        print_real_field(to, "ratio", info->ratio);
        print_flag_field(to, "mutual", info->mutual);
    }
    print_integer_field(to, "max_distance", info->max_distance);
    end_fields(to);
}

static latchpipe_status print_features(const latchpipe_file *file, fields *to, latchpipe_error *error) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    const latchpipe_header *header = &info->header;
    latchpipe_frame first = {0};
    latchpipe_frame last = {0};
    if (info->totals.frames > 0 && (latchpipe_file_read(file, 0, &first, error) ||
                                    latchpipe_file_read(file, info->totals.frames - 1, &last, error)))
        return LATCHPIPE_ERROR_INPUT;
    print_state(to, "features", info->version, info->problem);
    print_integer_field(to, "frames", info->totals.frames);
    print_integer_field(to, "keypoints", info->totals.keypoints);
    print_integer_field(to, "damaged_frames", info->totals.damaged_frames);
    print_flag_field(to, "lost_frames", info->totals.lost_frames);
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

/* Describes the file in `to` or, if that is NULL, verifies it. */
static int inspect(const char *path, fields *to) {
    latchpipe_error error;
    latchpipe_file *file = NULL;
    latchpipe_matches *matches = NULL;
    latchpipe_status status = latchpipe_is_match_file(path) ? latchpipe_matches_open(path, &matches, &error)
                                                            : latchpipe_file_open(path, &file, &error);
    if (file)
        status = to ? print_features(file, to, &error) : latchpipe_file_verify(file, &error);
    else if (matches && to)
        print_matches(matches, to);
    else if (matches)
        status = latchpipe_matches_verify(matches, &error);
    latchpipe_file_close(file);
    latchpipe_matches_close(matches);
    return exit_status(status, &error);
}

int run_info(int argc, char **argv) {
    static const char usage[] =
        "Usage: latchpipe info FILE [--json]\n"
        "Says what a feature file or a match file holds, without reading all of it.\n\n";
    fields to = {.stream = stdout};
    const cli_option table[] = {{"json", NULL, "print one JSON object", parse_switch, .target = &to.json}};
    command_line line = {"latchpipe info", usage, table, COUNT(table), .min_operands = 1, .max_operands = 1};
    int result = EXIT_DONE;
    return parse_command_line(&line, argc, argv, &result) ? inspect(line.operands[0], &to) : result;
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
        if (inspect(line.operands[i], NULL) != EXIT_DONE)
            result = EXIT_FAILED;
        else if (!quiet)
            say("%s: is complete and undamaged", line.operands[i]);
    }
    return result;
}
