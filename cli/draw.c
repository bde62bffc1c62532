/* latchpipe draw. */
#include "cli/options.h"

#include <limits.h>

static const char usage[] =
    "Usage: latchpipe draw FILE [OTHER] [--matches MATCHES] [--frame N] -o PICTURE [OPTION]...\n"
    "Draws a frame's keypoints or, with --matches, its matches with a second frame.\n"
    "Points that were made with --tracks get trails.\n"
    "OTHER is the second feature file, for matches that were made between two.\n\n";

enum { UNSET = -1 };

/* If the user named no frame, draws the first that is in a pair, or else the file's first. */
static latchpipe_status draw(latchpipe_drawing drawing, latchpipe_error *error) {
    latchpipe_status status = LATCHPIPE_OK;
    if (drawing.frame != UNSET)
        return latchpipe_draw(&drawing, error);
    if (drawing.matches && drawing.partner == UNSET &&
        latchpipe_matches_get_info(drawing.matches)->pairs > 0) {
        latchpipe_pair pair = {0};
        status = latchpipe_matches_read(drawing.matches, 0, &pair, error);
        drawing.frame = pair.first_frame;
    } else {
        latchpipe_frame first = {0};
        if (latchpipe_file_get_info(drawing.file)->totals.frames > 0)
            status = latchpipe_file_read(drawing.file, 0, &first, error);
        drawing.frame = first.index;
    }
    return status ? status : latchpipe_draw(&drawing, error);
}

static int open_matches_and_draw(latchpipe_drawing drawing, const char *matches_path) {
    latchpipe_error error;
    latchpipe_matches *matches = NULL;
    latchpipe_status status =
        matches_path ? latchpipe_matches_open(matches_path, &matches, &error) : LATCHPIPE_OK;
    drawing.matches = matches;
    if (!status)
        status = draw(drawing, &error);
    latchpipe_matches_close(matches);
    return exit_status(status, &error);
}

int run_draw(int argc, char **argv) {
    latchpipe_drawing drawing = {0};
    const char *matches_path = NULL;
    int frame = UNSET, partner = UNSET;
    bool refine = false;
    latchpipe_refine_settings refinement = {0};
    const cli_option table[] = {
        output_option(&drawing.destination, "PICTURE", "a .png or .jpg file, or '-' for a PNG"),
        force_option(&drawing.destination),
        {"frame", "N", "the frame's index in the source (the first)", parse_integer, &frame, .max = INT_MAX},
        {"matches", "MATCHES", "what 'latchpipe match' made of FILE", parse_text, .target = &matches_path},
        {"with", "N", "the second frame (the next that was matched)", parse_integer, &partner,
         .max = INT_MAX},
        {"refine", NULL, "refine the pair first; it must be verified", parse_switch, .target = &refine},
        source_option(&drawing.source),
        {"other-source", "PATH", "the same for OTHER", parse_text, .target = &drawing.other_source},
    };
    command_line line = {"latchpipe draw", usage, table, COUNT(table), .min_operands = 1, .max_operands = 2};
    int result = EXIT_DONE;
    if (!parse_command_line(&line, argc, argv, &result))
        return result;
    if (!drawing.destination.path)
        return usage_error(&line, "name the picture with -o");
    if (!matches_path && (partner != UNSET || line.operand_count == 2))
        return usage_error(&line, "a second frame needs --matches MATCHES");
    if (!matches_path && refine)
        return usage_error(&line, "--refine needs --matches MATCHES");
    drawing.refine = refine ? &refinement : NULL;
    feature_files inputs;
    result = open_operands(&line, &inputs);
    drawing.file = inputs.count > 0 ? inputs.files[0] : NULL;
    drawing.other = inputs.count > 1 ? inputs.files[1] : NULL;
    drawing.frame = frame;
    drawing.partner = partner;
    if (result == EXIT_DONE)
        result = open_matches_and_draw(drawing, matches_path);
    close_operands(&inputs);
    return result;
}
