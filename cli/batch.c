/* Whole datasets: latchpipe batch INPUT... -o DIR. */
#include "cli/job_options.h"
#include "cli/progress.h"

#include <fnmatch.h>
#include <inttypes.h>
#include <libavutil/avstring.h>
#include <limits.h>
#include <stdlib.h>
#include <sys/resource.h>

static const char usage[] =
    "Usage: latchpipe batch INPUT... -o DIR [OPTION]...\n"
    "Makes a feature file for each of many videos, several at once, on every visible GPU.\n"
    "INPUT is a video, or a folder to search. 'latchpipe batch videos -o out' turns\n"
    "videos/a/1.mp4 into out/a/1.mp4.bin, and out/report.jsonl gives each video's outcome.\n"
    "With --masks DIR, that video's masks are in the folder DIR/a/1.mp4.\n"
    "Run it again to go on after an interruption: what is up to date is skipped.\n"
    "Outputs of other options, or of a video that has grown, are made again.\n"
    "Those of another video are kept.\n"
    "\n"
    "Exit status: 0 done; 1 failed; 2 wrong usage; 3 done, but some videos were damaged or failed.\n";

typedef struct tally {
    const latchpipe_dataset_info *dataset;
    latchpipe_report *report;
    latchpipe_status report_status;
    latchpipe_error report_error;
    int64_t states[LATCHPIPE_TASK_STOPPED + 1], damaged, resumed, machine_faults;
    int64_t frames_of_done;
    progress_bar bar;
    char unit[64];
} tally;

static bool parse_shard(const cli_option *self, const char *text) {
    latchpipe_dataset_settings *dataset = self->target;
    char *slash = NULL, *end = NULL;
    long shard = strtol(text, &slash, 10), count = *slash == '/' ? strtol(slash + 1, &end, 10) : 0;
    if (slash == text || count < 1 || count > INT_MAX || *end || shard < 0 || shard > count) {
        say("--shard takes I/N, with I from 0 to N-1 or from 1 to N, not '%s'", text);
        return false;
    }
    dataset->shard = (int)shard;
    dataset->shard_count = (int)count;
    return true;
}

static void note_outcome(void *user, const latchpipe_outcome *outcome) {
    tally *self = user;
    bool done = outcome->state == LATCHPIPE_TASK_DONE;
    self->states[outcome->state]++;
    self->damaged += outcome->damaged;
    self->machine_faults += outcome->machine_fault;
    self->resumed += done && outcome->resumed_at > 0;
    self->frames_of_done += done ? outcome->totals.frames : 0;
    if (outcome->damaged || outcome->state == LATCHPIPE_TASK_FAILED) {
        progress_clear(&self->bar);
        say("%s: %s", outcome->damaged ? "damaged" : "failed", outcome->message);
    }
    if (*outcome->notice) {
        progress_clear(&self->bar);
        say("%s", outcome->notice);
    }
    if (self->report_status == LATCHPIPE_OK)
        self->report_status = latchpipe_report_add(self->report, outcome, &self->report_error);
}

/* The videos still to come are taken to be as long as those that are done. */
static void show_progress(void *user, int64_t tasks, int64_t frames) {
    tally *self = user;
    int64_t done = self->states[LATCHPIPE_TASK_DONE], count = self->dataset->task_count;
    (void)snprintf(self->unit, sizeof self->unit, "frames (%" PRId64 "/%" PRId64 " videos)", tasks, count);
    progress_update(&self->bar, frames, done ? frames + self->frames_of_done / done * (count - tasks) : 0);
}

static bool must_stop(void *user) {
    return should_stop(NULL) || ((tally *)user)->report_status != LATCHPIPE_OK;
}

static void add_count(char *text, size_t size, int64_t count, const char *what) {
    if (count > 0)
        av_strlcatf(text, size, "%s%" PRId64 " %s", *text ? ", " : "", count, what);
}

static void print_summary(const tally *self, const latchpipe_batch_summary *summary) {
    const int64_t *states = self->states, count = self->dataset->task_count;
    int64_t left =
        count - states[LATCHPIPE_TASK_DONE] - states[LATCHPIPE_TASK_SKIPPED] - states[LATCHPIPE_TASK_FAILED];
    char counts[256] = "", shard[64] = "";
    add_count(counts, sizeof counts, states[LATCHPIPE_TASK_DONE], "done");
    if (self->resumed)
        av_strlcatf(counts, sizeof counts, " (%" PRId64 " resumed)", self->resumed);
    add_count(counts, sizeof counts, states[LATCHPIPE_TASK_SKIPPED], "up to date");
    add_count(counts, sizeof counts, states[LATCHPIPE_TASK_FAILED], "failed");
    add_count(counts, sizeof counts, left, "left");
    if (self->damaged)
        av_strlcatf(counts, sizeof counts, "; %" PRId64 " damaged", self->damaged);
    if (count < self->dataset->video_count)
        (void)snprintf(shard, sizeof shard, " of %" PRId64, self->dataset->video_count);
    if (*summary->note.message)
        say("%s", summary->note.message);
    double seconds = progress_seconds(&self->bar);
    if (summary->frames > 0)
        say("%" PRId64 " frame%s in %.2f s (%.0f frames/s); device: %s; decoder: %s", summary->frames,
            plural(summary->frames), seconds, (double)summary->frames / seconds, summary->device,
            summary->decoder);
    say("%" PRId64 "%s video%s: %s; report: %s", count, shard, plural(self->dataset->video_count),
        *counts ? counts : "none falls to this shard", self->dataset->report_path);
}

static int conclude(const tally *self, latchpipe_status status, const latchpipe_error *error) {
    if (self->report_status != LATCHPIPE_OK && (!status || status == LATCHPIPE_ERROR_STOPPED))
        return exit_status(self->report_status, &self->report_error);
    if (status == LATCHPIPE_OK && self->machine_faults)
        return EXIT_FAILED;
    if (status == LATCHPIPE_OK)
        return self->damaged || self->states[LATCHPIPE_TASK_FAILED] ? EXIT_DAMAGED : EXIT_DONE;
    if (status != LATCHPIPE_ERROR_STOPPED && status != LATCHPIPE_ERROR_OUTPUT)
        return exit_status(status, error);
    say("%s; the same command goes on from here", error->message);
    return EXIT_FAILED;
}

/* The videos under way and the driver's decoders take up to 300 file descriptors for each GPU. */
static void allow_more_open_files(void) {
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

static int run_dataset(const latchpipe_dataset_settings *inputs, latchpipe_batch_settings settings,
                       bool quiet) {
    tally self = {.bar = progress_start(self.unit, quiet)};
    settings.user = &self;
    settings.on_outcome = note_outcome;
    settings.on_progress = show_progress;
    settings.should_stop = must_stop;

    latchpipe_error error;
    latchpipe_batch *batch = NULL;
    latchpipe_dataset *dataset = NULL;
    latchpipe_status status = latchpipe_batch_open(&settings, &batch, &error);
    if (!status)
        status = latchpipe_dataset_open(inputs, &dataset, &error);
    if (!status) {
        self.dataset = latchpipe_dataset_get_info(dataset);
        const latchpipe_destination report = {.path = self.dataset->report_path, .force = settings.force};
        status = latchpipe_report_open(&report, &self.report, &error);
    }
    int result = exit_status(status, &error);
    if (!status) {
        catch_stop_signals();
        status = latchpipe_batch_run(batch, self.dataset->tasks, self.dataset->task_count, &error);
        latchpipe_batch_summary summary;
        latchpipe_batch_get_summary(batch, &summary);
        progress_clear(&self.bar);
        if (!quiet)
            print_summary(&self, &summary);
        result = conclude(&self, status, &error);
    }
    latchpipe_report_close(self.report);
    latchpipe_dataset_close(dataset);
    latchpipe_batch_close(batch);
    return result;
}

int run_batch(int argc, char **argv) {
    enum { OWN_OPTIONS = 7 };
    job_options options;
    latchpipe_dataset_settings inputs = {0};
    bool quiet = false;
    cli_option table[OWN_OPTIONS + JOB_OPTION_COUNT] = {
        {.help = "Dataset"},
        output_option(&options.output.destination, "DIR", "the folder for the feature files and the report"),
        {"list", "FILE", "more inputs, one a line; '-' for standard input", parse_text,
         .target = &inputs.list_path},
        {"root", "DIR", "the folder to mirror (a lone INPUT folder, else '.')", parse_text,
         .target = &inputs.root},
        {"shard", "I/N", "do one of N parts; count from 0 or from 1", parse_shard, .target = &inputs},
        {"force", NULL, "replace other files, and other videos' outputs", parse_switch,
         .target = &options.output.destination.force},
        quiet_option(&quiet),
    };
    job_options_init(&options, table + OWN_OPTIONS);
    options.device.index = LATCHPIPE_EVERY_GPU;
    command_line line = {"latchpipe batch", usage, table, COUNT(table), .max_operands = INT_MAX};
    int status = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &status))
        return status;
    const char *complaint = job_options_resolve(&options);
    if (!complaint && line.operand_count == 0 && !inputs.list_path)
        complaint = "no input is named";
    if (!complaint && line.operand_count == 1 &&
        fnmatch("*.@(txt|csv|lst|list)", line.operands[0], FNM_CASEFOLD | FNM_EXTMATCH) == 0)
        complaint = "give a list of videos as --list FILE";
    if (complaint || !options.output.destination.path)
        return usage_error(&line, complaint ? complaint : "name the output folder with -o DIR");
    inputs.inputs = line.operands;
    inputs.input_count = line.operand_count;
    inputs.folder = options.output.destination.path;
    latchpipe_batch_settings settings = {.job = options.settings,
                                         .keyframes = options.output.keyframes,
                                         .force = options.output.destination.force,
                                         .output_folder = inputs.folder};
    allow_more_open_files();
    return run_dataset(&inputs, settings, quiet);
}
