/* latchpipe match. */
#include "cli/options.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <limits.h>

static const char usage[] =
    "Usage: latchpipe match FILE... -o MATCHES [OPTION]...\n"
    "Matches the frames of a feature file with each other, or with those of a second.\n"
    "Three or more files are one collection, with pairs both within and between them.\n"
    "By default one file gets --window 10, two --exhaustive, and a collection --window 10 --similar 10.\n";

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
    char verified[64] = "";
    if (job.verify)
        (void)snprintf(verified, sizeof verified, " %" PRId64 " verified,", summary.verified_pairs);
    if (!quiet)
        say("%s: %" PRId64 " pair%s,%s %" PRId64 " match%s in %.2f s; device: %s", job.destination.path,
            summary.pairs, plural(summary.pairs), verified, summary.matches, summary.matches == 1 ? "" : "es",
            progress_seconds(&bar), summary.device);
    return EXIT_DONE;
}

static int open_and_match(const command_line *line, latchpipe_match_job job, bool between, bool quiet) {
    feature_files inputs;
    int result = open_operands(line, &inputs);
    if (result == EXIT_DONE && between) {
        job.file = inputs.files[0];
        job.other = inputs.files[1];
    } else {
        job.files = inputs.files;
    }
    if (result == EXIT_DONE)
        result = match(job, quiet);
    if (result == EXIT_DONE)
        result = report_incomplete_operands(&inputs, NULL);
    close_operands(&inputs);
    return result;
}

int run_match(int argc, char **argv) {
    latchpipe_match_job job = {.window = LATCHPIPE_NO_WINDOW};
    latchpipe_default_match_settings(&job.settings);
    latchpipe_camera_options camera = {0};
    device_choice device = {0};
    double ratio = 0;
    bool exhaustive = false, collection = false, one_way = false, quiet = false;
    const cli_option table[] = {
        {.help = "Output"},
        output_option(&job.destination, "MATCHES", "the match file, or '-' for standard output"),
        force_option(&job.destination),
        quiet_option(&quiet),
        {.help = "Which frames; these add up"},
        {"window", "N", "those that are at most N apart in a file", parse_integer, &job.window,
         .max = INT_MAX},
        {"similar", "K", "each with the K others that look most like it", parse_integer, &job.similar, 1,
         .max = LATCHPIPE_MAX_SIMILAR},
        {"pairs", "FILE", "two frame indices or image names on each line", parse_text,
         .target = &job.pairs_path},
        {"exhaustive", NULL, "every pair", parse_switch, .target = &exhaustive},
        {"collection", NULL, "take two files as one collection", parse_switch, .target = &collection},
        {.help = "Which matches"},
        {"verify", NULL, "those that fit their neighbours and one geometry", parse_switch,
         .target = &job.verify},
        {"ratio", "R", "nearer than R times the next nearest (0.8); 1 for all", parse_positive,
         .target = &ratio},
        {"max-distance", "BITS", "at most this far apart (512)", parse_integer, &job.settings.max_distance,
         .max = 512},
        {"one-way", NULL, "also those that are not nearest in return", parse_switch, .target = &one_way},
        {.help = "For --verify"},
        {"max-error", "PX", "how far a match may be from the geometry (by the size)", parse_positive,
         .target = &job.settings.max_error},
        {"focal-length", "PX", "in pixels (from EXIF, or else unknown)", parse_positive,
         .target = &camera.focal_length},
        {"camera-model", "NAME", "one of COLMAP's, such as OPENCV_FISHEYE", parse_text,
         .target = &camera.model},
        {"camera-params", "A,B,...", "all of that model's parameters", parse_text, .target = &camera.params},
        {.help = "Speed (the output's bytes are the same)"},
        device_option(&device),
        threads_option(&job.threads),
    };
    command_line line = {"latchpipe match",   usage, table, COUNT(table), .min_operands = 1,
                         .max_operands = argc};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!job.destination.path)
        return usage_error(&line, "name the output with -o MATCHES");
    if (is_misnamed(&job.destination, "a binary match file", false))
        return EXIT_USAGE;
    if (camera.focal_length > 0 || camera.model || camera.params)
        job.camera_options = &camera;
    if (job.verify && (ratio > 0 || one_way))
        return usage_error(&line,
                           "--verify chooses matches by geometry, so it takes neither --ratio nor --one-way");
    if (!job.verify && (job.camera_options || job.settings.max_error > 0))
        return usage_error(&line, "--max-error and a camera are only for --verify");
    bool between = line.operand_count == 2 && !collection;
    job.file_count = between ? 0 : line.operand_count;
    (void)latchpipe_choose_pairing(&job, exhaustive, between, NULL);
    if (ratio > 0)
        job.settings.ratio = ratio;
    job.settings.mutual = !one_way;
    job.settings.device = device.device;
    job.settings.device_index = device.index;
    return open_and_match(&line, job, between, quiet);
}
