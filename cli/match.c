/* latchpipe match. */
#include "cli/options.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <limits.h>

static const char usage[] = "Usage: latchpipe match FILE [OTHER] -o MATCHES [OPTION]...\n"
                            "Matches the frames of a feature file with each other, or with those of OTHER.\n";

static int match(latchpipe_match_job job, bool quiet) {
    progress_bar bar = progress_start("pairs", quiet);
    job.user = &bar;
    job.on_progress = progress_update;
    job.should_stop = should_stop;
    catch_stop_signals();
    latchpipe_error error;
    latchpipe_match_summary summary;
    latchpipe_status status = latchpipe_match_files(&job, &summary, &error);
    progress_clear(&bar);
    if (status)
        return exit_status(status, &error);
    if (!quiet && *summary.note.message)
        say("%s", summary.note.message);
    if (!quiet)
        say("%s: %" PRId64 " pair%s, %" PRId64 " match%s in %.2f s; device: %s", job.destination.path,
            summary.pairs, plural(summary.pairs), summary.matches, summary.matches == 1 ? "" : "es",
            progress_seconds(&bar), summary.device);
    return report_incomplete(job.file, job.other, NULL);
}

int run_match(int argc, char **argv) {
    latchpipe_match_job job = {.window = LATCHPIPE_NO_WINDOW};
    latchpipe_default_match_settings(&job.settings);
    device_choice device = {0};
    bool exhaustive = false, one_way = false, quiet = false;
    const cli_option table[] = {
        {.help = "Output"},
        output_option(&job.destination, "MATCHES", "the match file, or '-' for standard output"),
        force_option(&job.destination),
        quiet_option(&quiet),
        {.help = "Which frames (--window 10 for one file, --exhaustive for two)"},
        {"window", "N", "those that are at most N apart in the file", parse_integer, &job.window,
         .max = INT_MAX},
        {"exhaustive", NULL, "every pair", parse_switch, .target = &exhaustive},
        {"pairs", "FILE", "two frame indices or image names on each line", parse_text,
         .target = &job.pairs_path},
        {.help = "Which matches"},
        {"ratio", "R", "nearer than R times the next nearest (0.8); 1 for all", parse_positive,
         .target = &job.settings.ratio},
        {"max-distance", "BITS", "at most this far apart (512)", parse_integer, &job.settings.max_distance,
         .max = 512},
        {"one-way", NULL, "also those that are not nearest in return", parse_switch, .target = &one_way},
        {.help = "Speed (the output's bytes are the same)"},
        device_option(&device),
        threads_option(&job.threads),
    };
    command_line line = {"latchpipe match", usage, table, COUNT(table), .min_operands = 1, .max_operands = 2};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!job.destination.path)
        return usage_error(&line, "name the output with -o MATCHES");
    if (is_misnamed(&job.destination, "a binary match file", false))
        return EXIT_USAGE;
    if (latchpipe_choose_pairing(&job, exhaustive, line.operand_count == 2, NULL) != LATCHPIPE_OK)
        return usage_error(&line, "give only one of --window, --exhaustive and --pairs");
    job.settings.mutual = !one_way;
    job.settings.device = device.device;
    job.settings.device_index = device.index;
    latchpipe_file *files[2];
    result = open_feature_files(&line, files);
    job.file = files[0];
    job.other = files[1];
    if (result == EXIT_DONE)
        result = match(job, quiet);
    close_feature_files(files);
    return result;
}
