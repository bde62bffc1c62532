/* latchpipe-train: learns an arrangement from photographs. */
#include "cli/options.h"
#include "common/threads.h"
#include "io/files/atomic_output.h"
#include "io/lists/image_list.h"
#include "train/learn.h"
#include "train/work.h"

#include <libavutil/common.h>
#include <limits.h>

static const char usage[] =
    "Usage: latchpipe-train FOLDER -o FILE [OPTION]...\n"
    "Learns an arrangement, for 'latchpipe --arrangement FILE', from a folder of photographs.\n"
    "It uses the first 2,000, scaled down to 1,600 px. The same photographs and options give the same "
    "file.\n\n";

enum {
    MOST_PHOTOGRAPHS = 2000,
    LARGEST_SIDE = 1600,
    DEFAULT_PAIRS = 400000,
    MIN_PAIRS = 256,
    MAX_PAIRS = 4000000
};

static latchpipe_status train(training *self, const char *input, bool centres, bool quiet, char *text,
                              latchpipe_error *error) {
    latchpipe_status status =
        lp_pictures_read(input, MOST_PHOTOGRAPHS, LARGEST_SIDE, &self->photographs, error);
    if (status == LATCHPIPE_OK && self->photographs.count == 0)
        status = latchpipe_fail(error, LATCHPIPE_ERROR_INPUT, "%s: no photograph could be read", input);
    if (status != LATCHPIPE_OK)
        return status;
    if (centres)
        return learn_centres(self, text, error);

    const struct {
        const char *name;
        void (*learn)(training *self);
    } steps[] = {
        {"scale", learn_scale}, {"stretch and angle", learn_stretch_and_angle}, {"triplets", learn_triplets}};
    for (int i = 0; i < COUNT(steps); i++) {
        if (!quiet)
            say("learning the %s from %d photograph%s", steps[i].name, self->photographs.count,
                plural(self->photographs.count));
        steps[i].learn(self);
    }
    lp_arrangement_print(&self->arrangement, text);
    return LATCHPIPE_OK;
}

/* With no text, only finds out whether it could. */
static latchpipe_status save(const char *text, const lp_file_kind *kind,
                             const latchpipe_destination *destination, const char *const *input,
                             latchpipe_error *error) {
    lp_atomic_output file;
    latchpipe_status status = lp_atomic_output_create(&file, destination, kind, input, 1, error);
    if (status == LATCHPIPE_OK && text)
        status = lp_atomic_output_write(&file, text, strlen(text), error);
    if (status == LATCHPIPE_OK && text)
        status = lp_atomic_output_commit(&file, error);
    lp_atomic_output_close(&file, false);
    return status;
}

int main(int argc, char **argv) {
    training self = {.pairs = DEFAULT_PAIRS};
    latchpipe_destination destination = {0};
    int seed = 1, result = EXIT_DONE;
    bool centres = false, quiet = false;
    const cli_option table[] = {
        output_option(&destination, "FILE", "the arrangement, or '-' for standard output"),
        force_option(&destination),
        {"pairs", "N", "examples to learn from; time and memory grow with it (400000)", parse_integer,
         &self.pairs, .min = MIN_PAIRS, .max = MAX_PAIRS},
        {"seed", "N", "for the random views and the search (1)", parse_integer, &seed, .max = INT_MAX},
        {"centres", NULL, "learn the built-in centres of 'match --similar' instead", parse_switch,
         .target = &centres},
        threads_option(&self.threads),
        quiet_option(&quiet),
    };
    command_line line = {"latchpipe-train", usage, table, COUNT(table), .min_operands = 1, .max_operands = 1};
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!destination.path)
        return usage_error(&line, "name the arrangement with -o");
    bool images = false;
    latchpipe_error error;
    insist(lp_names_images(line.operands[0], &images, &error), &error);
    if (!images)
        return usage_error(&line,
                           "name a folder of photographs; from a video, save frames that are far apart");
    self.random = seed;
    self.threads = lp_count_cores(self.threads);

    /* The output is tried first, and made last, so that a run that is cut short leaves nothing. */
    static const lp_file_kind kinds[] = {{"arrangement", LP_ARRANGEMENT_SIGNATURE, 0},
                                         {"file of centres", CENTRES_SIGNATURE, 0}};
    char text[FFMAX((int)LP_ARRANGEMENT_TEXT_SIZE, (int)CENTRES_TEXT_SIZE)];
    latchpipe_status status = lp_atomic_output_is_direct(destination.path)
                                  ? LATCHPIPE_OK
                                  : save(NULL, &kinds[centres], &destination, line.operands, &error);
    if (status == LATCHPIPE_OK)
        status = train(&self, line.operands[0], centres, quiet, text, &error);
    if (status == LATCHPIPE_OK)
        status = save(text, &kinds[centres], &destination, line.operands, &error);
    lp_pictures_free(&self.photographs);
    return status == LATCHPIPE_OK && self.photographs.faults ? EXIT_DAMAGED : exit_status(status, &error);
}
