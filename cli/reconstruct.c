/* latchpipe reconstruct. */
#include "cli/image_options.h"
#include "cli/job_options.h"
#include "cli/progress.h"

#include <inttypes.h>
#include <libavutil/avstring.h>
#include <limits.h>

static const char usage[] =
    "Usage: latchpipe reconstruct INPUT... -o DIR [OPTION]...\n"
    "Finds the cameras and 3D points of videos, photographs and folders of either,\n"
    "with COLMAP's mapper. DIR gets images/, database.db, sparse/0, transforms.json,\n"
    "points.ply, model.png and report.txt. A second run goes on where the first stopped.\n"
    "\n"
    "Exit status: 0 a sound model; 1 failed; 2 wrong usage; 3 a sound model, but some\n"
    "input was damaged; 4 a model that is split or implausible, or none.\n";

enum { EXIT_UNSOUND = 4 };

typedef struct display {
    progress_bar bar;
    latchpipe_step step;
    int64_t done;
    bool quiet;
    char unit[32];
} display;

static void show_progress(void *user, latchpipe_step step, int64_t done, int64_t total) {
    display *self = user;
    if (step != self->step || done < self->done || !*self->unit) {
        (void)snprintf(self->unit, sizeof self->unit, "(step %d, %s)", step + 1, latchpipe_step_name(step));
        progress_clear(&self->bar);
        self->bar = progress_start(self->unit, self->quiet);
    }
    self->step = step;
    self->done = done;
    progress_update(&self->bar, done, total);
    if (self->bar.enabled && !self->bar.visible) { /* a bar appears only once something is done */
        fprintf(stderr, "%s", self->unit);
        (void)fflush(stderr);
        self->bar.visible = true;
    }
}

static void show_message(void *user, const char *message) {
    progress_clear(&((display *)user)->bar);
    say("%s", message);
}

static void print_summary(const latchpipe_reconstruction *request,
                          const latchpipe_reconstruction_summary *summary) {
    char steps[256] = "";
    double seconds = 0;
    for (int step = 0; step < LATCHPIPE_STEP_COUNT && summary->seconds[step] > 0; step++) {
        av_strlcatf(steps, sizeof steps, "%s%s %.2f", step ? ", " : "",
                    latchpipe_step_name((latchpipe_step)step), summary->seconds[step]);
        seconds += summary->seconds[step];
    }
    if (request->mapper == LATCHPIPE_MAPPER_NONE)
        say("%s: %" PRId64 " image%s, %" PRId64 " verified pair%s", request->folder.path, summary->images,
            plural(summary->images), summary->pairs, plural(summary->pairs));
    else
        say("%s: %" PRId64 " of %" PRId64 " images registered, %" PRId64 " points, %.2f px of error%s",
            request->folder.path, summary->registered, summary->images, summary->points,
            summary->reprojection_error,
            summary->registered < summary->images ? "; report.txt names the others" : "");
    say("%.2f s: %s", seconds, steps);
}

static int reconstruct(latchpipe_reconstruction request, bool quiet) {
    display shown = {.quiet = quiet};
    request.user = &shown;
    request.on_progress = show_progress;
    request.on_fault = request.on_notice = show_message;
    request.should_stop = should_stop;
    catch_stop_signals();
    latchpipe_error error;
    latchpipe_reconstruction_summary summary;
    latchpipe_status status = latchpipe_reconstruct(&request, &summary, &error);
    progress_clear(&shown.bar);
    if (status == LATCHPIPE_ERROR_STOPPED) {
        say("stopped; the same command goes on from the last finished step");
        return EXIT_FAILED;
    }
    if (status) {
        int result = exit_status(status, &error);
        return summary.verdict > LATCHPIPE_VERDICT_SOUND ? EXIT_UNSOUND : result;
    }
    if (!quiet)
        print_summary(&request, &summary);
    if (summary.damaged)
        say("%s: some of the input was damaged or lost, and the rest was used", request.folder.path);
    return summary.damaged ? EXIT_DAMAGED : EXIT_DONE;
}

int run_reconstruct(int argc, char **argv) {
    latchpipe_reconstruction request = {0};
    image_choices images = {0};
    device_choice device = {0};
    const char *colmap[] = {"colmap", NULL};
    int mapper = LATCHPIPE_MAPPER_INCREMENTAL;
    bool no_mapper = false, quiet = false;
    const cli_option table[] = {
        {.help = "Output"},
        output_option(&request.folder, "DIR", "the project's folder"),
        {"undistort", NULL, "also write undistorted/, with pinhole cameras", parse_switch,
         .target = &request.undistort},
        image_format_option(&images),
        image_size_option(&images),
        force_option(&request.folder),
        quiet_option(&quiet),
        {.help = "Pictures"},
        {"keyframes", "N|auto", "of each video (auto: by the length of the path)", parse_keyframes,
         &request.keyframes, .min = 1, .max = INT_MAX},
        {"max-keypoints", "N", "the budget for each picture (by its size)", parse_integer,
         &request.max_keypoints, .min = 1, .max = LATCHPIPE_MAX_KEYPOINTS},
        {"mask", "IMAGE", "leave out what is black in this image", parse_text, .target = &request.mask_path},
        {"masks", "DIR", "a mask for each picture, laid out as images/ is", parse_text,
         .target = &request.masks_folder},
        {.help = "Cameras"},
        cameras_option(&images),
        {"focal-length", "PX", "in pixels (from EXIF, or else a guess)", parse_positive,
         .target = &request.camera.focal_length},
        {"camera-model", "NAME", "such as OPENCV_FISHEYE (SIMPLE_RADIAL)", parse_text,
         .target = &request.camera.model},
        {"camera-params", "A,B,...", "all of that model's parameters", parse_text,
         .target = &request.camera.params},
        {.help = "Mapper"},
        {"no-mapper", NULL, "stop at the database", parse_switch, .target = &no_mapper},
        {"mapper", "incremental|global", "global needs COLMAP 4", parse_choice, .target = &mapper},
        {"colmap", "PROGRAM", "if it is not 'colmap' on the PATH", parse_text, .target = (void *)&colmap[0]},
        {.help = "Speed"},
        device_option(&device),
        threads_option(&request.threads),
    };
    command_line line = {"latchpipe reconstruct", usage, table, COUNT(table), .min_operands = 1,
                         .max_operands = argc};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!request.folder.path)
        return usage_error(&line, "name the output with -o DIR");
    request.inputs = line.operands;
    request.input_count = line.operand_count;
    request.mapper = no_mapper ? LATCHPIPE_MAPPER_NONE : (latchpipe_mapper)mapper;
    const latchpipe_image_options *pictures = image_options_of(&images);
    request.cameras = pictures->cameras;
    request.image_format = pictures->format;
    request.image_size = pictures->max_size;
    request.colmap = colmap;
    request.device = device.device;
    request.device_index = device.index;
    return reconstruct(request, quiet);
}
