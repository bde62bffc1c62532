/* latchpipe export. */
#include "cli/image_options.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "Usage: latchpipe export FILE... [--format FORMAT] -o OUTPUT [OPTION]...\n"
                            "Writes a feature file in a form that other tools take:\n"
                            "  csv      a row for each keypoint\n"
                            "  frames   CSV with a row for each frame: time, size, sharpness, damage, name\n"
                            "  matches  CSV with a row for each match: two frames, two rows, two points\n"
                            "  colmap   a folder with database.db and images/, ready for COLMAP's mapper\n"
                            "  images   a folder with the frames' pictures alone\n";

enum { FORMAT_CSV, FORMAT_FRAMES, FORMAT_MATCHES, FORMAT_COLMAP, FORMAT_IMAGES };

/* The script for COLMAP is printed in brackets, which make a sub-shell, so that an `exit` does
 * not close the terminal of a user who pastes it. The mapper's status is 1 for most failures, so only its log
 * tells that it found no model. */
static const char verify_with_list[] =
    "matches_importer --match_type pairs --match_list_path \"$project/pairs.txt\"";
static const char verify_script[] =
    "# Verify the matches. COLMAP 3.13 renamed the option that keeps it from asking for a GPU.\n"
    "case $(colmap matches_importer --help 2>&1) in\n"
    "*FeatureMatching.use_gpu*) options=FeatureMatching ;;\n"
    "*) options=SiftMatching ;;\n"
    "esac\n"
    "colmap %s \\\n"
    "    --database_path \"$project/database.db\" \"--$options.use_gpu\" 0 || exit\n";
static const char mapper_script[] =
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

static void print_colmap_script(const char *folder, bool verified, bool pairs_listed) {
    /* With "./" before it, the folder cannot be taken for an option, or by SQLite for a URI. */
    printf("(\nproject='%s", *folder == '/' ? "" : "./");
    for (const char *at = folder; *at; at++)
        *at == '\'' ? fputs("'\\''", stdout) : putchar(*at);
    puts("'");
    if (!verified)
        printf(verify_script, pairs_listed ? verify_with_list : "exhaustive_matcher");
    printf("%s)\n", mapper_script);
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
    int64_t frames = 0;
    for (int i = 0; i < request->file_count; i++)
        frames += latchpipe_file_get_info(request->files[i])->totals.frames;
    bool left_out = summary->images < frames;
    for (int i = 0; left_out && i < request->file_count; i++)
        name_unreadable(request->files[i]);
    if (latchpipe_matches_get_info(request->matches)->matches == 0)
        say("%s: no two images have matches, so COLMAP cannot reconstruct anything", request->folder.path);
    else if (!quiet)
        print_colmap_script(request->folder.path, latchpipe_matches_get_info(request->matches)->verified,
                            summary->pairs_listed);
    int result = report_incomplete_operands(
        &(feature_files){(const latchpipe_file **)request->files, request->file_count}, request->matches);
    return left_out ? EXIT_DAMAGED : result;
}

static int export_colmap(latchpipe_colmap_export request, bool quiet) {
    progress_bar bar = progress_start("images", quiet);
    request.user = &bar;
    request.on_progress = progress_update;
    request.should_stop = should_stop;
    catch_stop_signals();
    latchpipe_error error;
    latchpipe_colmap_summary summary;
    latchpipe_status status = latchpipe_export_colmap(&request, &summary, &error);
    progress_clear(&bar);
    if (!status && !quiet)
        say("%s: %" PRId64 " image%s, %" PRId64 " camera%s, %" PRId64 " pair%s in %.2f s",
            request.folder.path, summary.images, plural(summary.images), summary.cameras,
            plural(summary.cameras), summary.pairs, plural(summary.pairs), progress_seconds(&bar));
    return status ? exit_status(status, &error) : report_project(&request, &summary, quiet);
}

typedef struct image_count {
    progress_bar bar;
    int64_t done, total;
} image_count;

static void count_image(void *user, int64_t frame, const char *name, const char *original, bool saved) {
    (void)frame, (void)name, (void)original, (void)saved;
    image_count *count = user;
    progress_update(&count->bar, ++count->done, count->total);
}

static int export_images(const latchpipe_file *file, const char *source,
                         const latchpipe_colmap_export *common, bool quiet) {
    image_count count = {progress_start("images", quiet), 0, latchpipe_file_get_info(file)->totals.frames};
    const latchpipe_image_export request = {.file = file,
                                            .folder = common->folder.path,
                                            .source = source,
                                            .threads = common->threads,
                                            .user = &count,
                                            .on_image = count_image,
                                            .should_stop = should_stop,
                                            .images = common->images,
                                            .copy_originals = true};
    catch_stop_signals();
    latchpipe_error error;
    latchpipe_status status = latchpipe_export_images(&request, &error);
    progress_clear(&count.bar);
    if (status)
        return exit_status(status, &error);
    if (!quiet)
        say("%s: %" PRId64 " image%s in %.2f s", request.folder, count.done, plural(count.done),
            progress_seconds(&count.bar));
    name_unreadable(file);
    int result = report_incomplete(file, NULL, NULL);
    return count.done < count.total ? EXIT_DAMAGED : result;
}

static int export_matches(latchpipe_match_export request, const feature_files *inputs, bool quiet) {
    progress_bar bar = progress_start("steps", quiet);
    request.files = inputs->files;
    request.file_count = inputs->count;
    request.user = &bar;
    request.on_progress = progress_update;
    request.should_stop = should_stop;
    catch_stop_signals();
    latchpipe_error error;
    latchpipe_status status = latchpipe_export_matches(&request, &error);
    progress_clear(&bar);
    return status ? exit_status(status, &error) : report_incomplete_operands(inputs, request.matches);
}

static int export_table(const latchpipe_file *file, int format, const latchpipe_destination *destination) {
    latchpipe_error error;
    latchpipe_status status =
        (format == FORMAT_CSV ? latchpipe_export_csv : latchpipe_export_frames)(file, destination, &error);
    return status ? exit_status(status, &error) : report_incomplete(file, NULL, NULL);
}

/* The values of an option that is given once for each FILE. */
typedef struct path_list {
    const char **paths; /* with room for every word of the command line */
    int count;
} path_list;

/* What the command line asks for. `colmap` also holds what the other formats have in common with that one. */
typedef struct choices {
    int format;
    latchpipe_colmap_export colmap;
    image_choices images;
    const char *matches_path;
    path_list sources, masks;
    bool refine, quiet;
    latchpipe_refine_settings refinement;
    device_choice device;
} choices;

static bool parse_path(const cli_option *self, const char *text) {
    path_list *list = self->target;
    cli_option one = *self;
    one.target = (void *)&list->paths[list->count++];
    return parse_text(&one, text);
}

/* For a single FILE the last one counts, as with any option. */
static const char *const *paths_for(const path_list *list, int file_count) {
    return list->paths + (file_count == 1 && list->count > 1 ? list->count - 1 : 0);
}

/* NULL if the options go together. */
static const char *find_conflict(const choices *chosen, int file_count) {
    const latchpipe_colmap_export *colmap = &chosen->colmap;
    if (!colmap->folder.path)
        return "name the output with -o OUTPUT";
    if (chosen->format != FORMAT_MATCHES && chosen->format != FORMAT_COLMAP && file_count > 1)
        return "too many inputs are named; only --format matches and --format colmap take several";
    if (chosen->format == FORMAT_COLMAP && !chosen->matches_path)
        return "COLMAP cannot match these descriptors, so give --matches MATCHES";
    if (chosen->format == FORMAT_MATCHES && !chosen->matches_path)
        return "name the matches with --matches MATCHES";
    if (chosen->format < FORMAT_MATCHES && (chosen->matches_path || chosen->sources.count || chosen->refine))
        return "matches, a source and --refine are only for --format colmap and --format matches";
    const latchpipe_image_options *images = colmap->images;
    if (chosen->format == FORMAT_IMAGES && (chosen->matches_path || chosen->refine || colmap->folder.force))
        return "--format images takes no matches, --refine or --force";
    if (chosen->format == FORMAT_IMAGES && strcmp(colmap->folder.path, "-") == 0)
        return "--format images needs a folder as its output";
    if (chosen->format < FORMAT_COLMAP && (images->format || images->max_size))
        return "--image-format and --image-size are only for --format colmap and --format images";
    if (chosen->format != FORMAT_COLMAP &&
        (colmap->focal_length > 0 || colmap->camera_model || colmap->camera_params || images->cameras))
        return "a camera is only for --format colmap";
    if (file_count > 1 && chosen->sources.count > 0 && chosen->sources.count != file_count)
        return "give --source once for each FILE, in their order, or not at all";
    if (chosen->format != FORMAT_COLMAP && (images->mask_path || chosen->masks.count))
        return "masks are only for --format colmap";
    if (file_count > 1 && chosen->masks.count > 0 && chosen->masks.count != file_count)
        return "give --masks once for each FILE, in their order, or not at all";
    if (chosen->refinement.max_error > 0 && !chosen->refine)
        return "--max-error is only for --refine";
    return NULL;
}

static int export_with_matches(choices *chosen, const feature_files *inputs) {
    latchpipe_error error;
    latchpipe_matches *matches = NULL;
    latchpipe_status status = latchpipe_matches_open(chosen->matches_path, &matches, &error);
    if (status)
        return exit_status(status, &error);
    latchpipe_colmap_export colmap = chosen->colmap;
    colmap.files = inputs->files;
    colmap.file_count = inputs->count;
    colmap.matches = matches;
    colmap.sources = paths_for(&chosen->sources, inputs->count);
    colmap.refine = chosen->refine ? &chosen->refinement : NULL;
    const latchpipe_match_export table = {.matches = matches,
                                          .destination = colmap.folder,
                                          .refine = colmap.refine,
                                          .sources = colmap.sources,
                                          .threads = colmap.threads};
    int result = chosen->format == FORMAT_COLMAP ? export_colmap(colmap, chosen->quiet)
                                                 : export_matches(table, inputs, chosen->quiet);
    latchpipe_matches_close(matches);
    return result;
}

static int parse_and_export(choices *chosen, int argc, char **argv) {
    latchpipe_colmap_export *colmap = &chosen->colmap;
    const cli_option table[] = {
        {.help = "Output"},
        {"format", "csv|frames|matches|colmap|images", "one of the above (csv)", parse_choice,
         .target = &chosen->format},
        output_option(&colmap->folder, "OUTPUT", "a file or '-'; for the last two, a folder"),
        force_option(&colmap->folder),
        quiet_option(&chosen->quiet),
        {.help = "For matches and COLMAP"},
        {"matches", "MATCHES", "what 'latchpipe match' made of FILE...", parse_text,
         .target = &chosen->matches_path},
        {"refine", NULL, "align verified matches on the pixels, and find more", parse_switch,
         .target = &chosen->refine},
        {"max-error", "PX", "of a refined match (what 'match' was given)", parse_positive,
         .target = &chosen->refinement.max_error},
        {.help = "For matches, images and COLMAP"},
        {"source", "PATH", "each FILE's video or folder of images, if it has moved", parse_path,
         .target = &chosen->sources},
        device_option(&chosen->device),
        threads_option(&colmap->threads),
        {.help = "For images and COLMAP"},
        image_format_option(&chosen->images),
        image_size_option(&chosen->images),
        {.help = "For COLMAP"},
        {"mask", "IMAGE", "carry this mask along, into masks/", parse_text,
         .target = &chosen->images.options.mask_path},
        {"masks", "DIR", "the same for each FILE's folder of masks", parse_path, .target = &chosen->masks},
        cameras_option(&chosen->images),
        {"focal-length", "PX", "in pixels (from EXIF, or else a guess)", parse_positive,
         .target = &colmap->focal_length},
        {"camera-model", "NAME", "such as OPENCV_FISHEYE (SIMPLE_RADIAL)", parse_text,
         .target = &colmap->camera_model},
        {"camera-params", "A,B,...", "all of that model's parameters", parse_text,
         .target = &colmap->camera_params},
    };
    command_line line = {"latchpipe export",  usage, table, COUNT(table), .min_operands = 1,
                         .max_operands = argc};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    chosen->images.options.masks_folders = paths_for(&chosen->masks, line.operand_count);
    chosen->refinement.device = chosen->images.options.device = chosen->device.device;
    chosen->refinement.device_index = chosen->images.options.device_index = chosen->device.index;
    colmap->images = image_options_of(&chosen->images);
    const char *conflict = find_conflict(chosen, line.operand_count);
    if (conflict)
        return usage_error(&line, conflict);
    if (chosen->format < FORMAT_COLMAP && is_misnamed(&colmap->folder, "CSV", true))
        return EXIT_USAGE;
    feature_files inputs;
    result = open_operands(&line, &inputs);
    if (result == EXIT_DONE && chosen->format == FORMAT_IMAGES)
        result = export_images(inputs.files[0], *paths_for(&chosen->sources, 1), colmap, chosen->quiet);
    else if (result == EXIT_DONE)
        result = chosen->matches_path ? export_with_matches(chosen, &inputs)
                                      : export_table(inputs.files[0], chosen->format, &colmap->folder);
    close_operands(&inputs);
    return result;
}

int run_export(int argc, char **argv) {
    const char **paths = (const char **)calloc(2 * (size_t)argc, sizeof *paths);
    if (!paths) {
        say("out of memory");
        return EXIT_FAILED;
    }
    choices chosen = {.format = FORMAT_CSV, .sources = {.paths = paths}, .masks = {.paths = paths + argc}};
    int result = parse_and_export(&chosen, argc, argv);
    free((void *)paths);
    return result;
}
