/* latchpipe export. */
#include "cli/options.h"
#include "cli/progress.h"

#include <inttypes.h>

static const char usage[] = "Usage: latchpipe export FILE... [--format FORMAT] -o OUTPUT [OPTION]...\n"
                            "Writes a feature file in a form that other tools take:\n"
                            "  csv      a row for each keypoint\n"
                            "  frames   CSV with a row for each frame: time, size, sharpness, damage, name\n"
                            "  matches  CSV with a row for each match: two frames, two rows, two points\n"
                            "  colmap   a folder with database.db and images/, ready for COLMAP's mapper\n";

enum { FORMAT_CSV, FORMAT_FRAMES, FORMAT_MATCHES, FORMAT_COLMAP };

/* The script for COLMAP is printed in brackets, which make a sub-shell, so that an `exit` does
 * not close the terminal of a user who pastes it. The mapper's status is 1 for most failures, so only its log
 * tells that it found no model. */
static const char verify_with_list[] =
    "matches_importer --match_type pairs --match_list_path \"$project/pairs.txt\"";
static const char colmap_script[] =
    "# Verify the matches. COLMAP 3.13 renamed the option that keeps it from asking for a GPU.\n"
    "case $(colmap matches_importer --help 2>&1) in\n"
    "*FeatureMatching.use_gpu*) options=FeatureMatching ;;\n"
    "*) options=SiftMatching ;;\n"
    "esac\n"
    "colmap %s \\\n"
    "    --database_path \"$project/database.db\" \"--$options.use_gpu\" 0 || exit\n"
    "# Reconstruct. This function ends the script, unless the mapper ran and found no model.\n"
    "log=$(mktemp) || exit\n"
    "trap 'rm -f \"$log\"' EXIT\n"
    "reconstruct() {\n"
    "    if colmap mapper --database_path \"$project/database.db\" --image_path \"$project/images\" \\\n"
    "        --output_path \"$project/sparse\" \"$@\" 2>&1; then echo 'Made a model.'; fi | tee \"$log\"\n"
    "    if grep -q 'Made a model\\.$' \"$log\"; then exit 0; fi\n"
    "    grep -qi 'failed to create.* sparse model' \"$log\" || { echo 'The mapper failed.' >&2; exit 1; }\n"
    "}\n"
    "reconstruct\n"
    "# The second try is for a camera that moves straight ahead, or not far.\n"
    "reconstruct --Mapper.init_max_forward_motion 1 --Mapper.init_min_tri_angle 4\n"
    "echo 'No model. The camera must travel, not only turn, through a scene that stands still;' \\\n"
    "    'and the frames must overlap, so try more keyframes.' >&2\n"
    "exit 1\n";

static void print_colmap_script(const char *folder, bool pairs_listed) {
    /* With "./" before it, the folder cannot be taken for an option, or by SQLite for a URI. */
    printf("(\nproject='%s", *folder == '/' ? "" : "./");
    for (const char *at = folder; *at; at++)
        *at == '\'' ? fputs("'\\''", stdout) : putchar(*at);
    puts("'");
    printf(colmap_script, pairs_listed ? verify_with_list : "exhaustive_matcher");
    puts(")");
}

static void name_unreadable(const latchpipe_file *file) {
    const latchpipe_file_info *info = latchpipe_file_get_info(file);
    for (int64_t i = 0; i < info->totals.frames; i++) {
        latchpipe_frame frame;
        if (latchpipe_file_read(file, i, &frame, NULL) != LATCHPIPE_OK || frame.width > 0)
            continue;
        if (frame.name)
            say("%s: left out '%s', which could not be read", info->path, frame.name);
        else
            say("%s: left out frame %" PRId64 ", which could not be read", info->path, frame.index);
    }
}

/* Says what the project lacks, or else what comes next. Returns the exit status. */
static int report_project(const latchpipe_colmap_export *request, const latchpipe_colmap_summary *summary,
                          bool quiet) {
    bool left_out = summary->images < latchpipe_file_get_info(request->file)->totals.frames;
    if (left_out)
        name_unreadable(request->file);
    if (latchpipe_matches_get_info(request->matches)->matches == 0)
        say("%s: no two images have matches, so COLMAP cannot reconstruct anything", request->folder.path);
    else if (!quiet)
        print_colmap_script(request->folder.path, summary->pairs_listed);
    int result = report_incomplete(request->file, NULL, request->matches);
    return left_out ? EXIT_DAMAGED : result;
}

static int export_colmap(latchpipe_colmap_export request, const char *matches_path, bool quiet) {
    progress_bar bar = progress_start("images", quiet);
    request.user = &bar;
    request.on_progress = progress_update;
    request.should_stop = should_stop;
    catch_stop_signals();
    latchpipe_error error;
    latchpipe_matches *matches = NULL;
    latchpipe_colmap_summary summary;
    latchpipe_status status = latchpipe_matches_open(matches_path, &matches, &error);
    request.matches = matches;
    if (!status)
        status = latchpipe_export_colmap(&request, &summary, &error);
    progress_clear(&bar);
    if (!status && !quiet)
        say("%s: %" PRId64 " image%s, %" PRId64 " camera%s, %" PRId64 " pair%s in %.2f s",
            request.folder.path, summary.images, plural(summary.images), summary.cameras,
            plural(summary.cameras), summary.pairs, plural(summary.pairs), progress_seconds(&bar));
    int result = status ? exit_status(status, &error) : report_project(&request, &summary, quiet);
    latchpipe_matches_close(matches);
    return result;
}

static int export_matches(latchpipe_match_export request, const char *matches_path) {
    latchpipe_error error;
    latchpipe_matches *matches = NULL;
    latchpipe_status status = latchpipe_matches_open(matches_path, &matches, &error);
    request.matches = matches;
    if (!status)
        status = latchpipe_export_matches(&request, &error);
    int result =
        status ? exit_status(status, &error) : report_incomplete(request.files[0], request.files[1], matches);
    latchpipe_matches_close(matches);
    return result;
}

static int export_table(const latchpipe_file *file, int format, const latchpipe_destination *destination) {
    latchpipe_error error;
    latchpipe_status status =
        (format == FORMAT_CSV ? latchpipe_export_csv : latchpipe_export_frames)(file, destination, &error);
    return status ? exit_status(status, &error) : report_incomplete(file, NULL, NULL);
}

int run_export(int argc, char **argv) {
    latchpipe_colmap_export colmap = {0};
    latchpipe_destination *destination = &colmap.folder;
    const char *matches_path = NULL;
    int format = FORMAT_CSV;
    bool quiet = false;
    const cli_option table[] = {
        {.help = "Output"},
        {"format", "csv|frames|matches|colmap", "one of the above (csv)", parse_choice, .target = &format},
        output_option(destination, "OUTPUT", "a file or '-'; for COLMAP, a folder"),
        force_option(destination),
        quiet_option(&quiet),
        {.help = "For matches and COLMAP"},
        {"matches", "MATCHES", "what 'latchpipe match' made of FILE", parse_text, .target = &matches_path},
        source_option(&colmap.source),
        threads_option(&colmap.threads),
        {.help = "For COLMAP"},
        {"focal-length", "PX", "in pixels (from EXIF, or else a guess)", parse_positive,
         .target = &colmap.focal_length},
        {"camera-model", "NAME", "such as OPENCV_FISHEYE (SIMPLE_RADIAL)", parse_text,
         .target = &colmap.camera_model},
        {"camera-params", "A,B,...", "all of that model's parameters", parse_text,
         .target = &colmap.camera_params},
    };
    command_line line = {"latchpipe export", usage, table, COUNT(table), .min_operands = 1,
                         .max_operands = 2};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!destination->path)
        return usage_error(&line, "name the output with -o OUTPUT");
    if (format == FORMAT_COLMAP && !matches_path)
        return usage_error(&line, "COLMAP cannot match these descriptors, so give --matches MATCHES");
    if (format == FORMAT_MATCHES && !matches_path)
        return usage_error(&line, "name the matches with --matches MATCHES");
    if (format < FORMAT_MATCHES && (matches_path || colmap.source))
        return usage_error(&line, "matches and a source are only for --format colmap and --format matches");
    if (format != FORMAT_COLMAP && (colmap.focal_length > 0 || colmap.camera_model || colmap.camera_params))
        return usage_error(&line, "a camera is only for --format colmap");
    if (format != FORMAT_MATCHES && line.operand_count > 1)
        return usage_error(&line, "too many inputs are named");
    if (format != FORMAT_COLMAP && is_misnamed(destination, "CSV", true))
        return EXIT_USAGE;
    latchpipe_file *files[2];
    result = open_feature_files(&line, files);
    colmap.file = files[0];
    if (result == EXIT_DONE && format == FORMAT_MATCHES)
        result = export_matches((latchpipe_match_export){.files = (const latchpipe_file *const *)files,
                                                         .file_count = line.operand_count,
                                                         .destination = *destination},
                                matches_path);
    else if (result == EXIT_DONE)
        result = format == FORMAT_COLMAP ? export_colmap(colmap, matches_path, quiet)
                                         : export_table(files[0], format, destination);
    close_feature_files(files);
    return result;
}
