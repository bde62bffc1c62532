#include "pipeline/batch/earlier_output.h"

#include "io/batch/done_marker.h"
#include "io/files/fingerprint.h"
#include "io/format/feature_file.h"
#include "pipeline/job/header.h"

#include <libavutil/avstring.h>
#include <unistd.h>

enum { OUTPUT, PARTIAL };
static const char *const SUFFIXES[] = {[OUTPUT] = "", [PARTIAL] = LP_PARTIAL_SUFFIX};

typedef struct video {
    const char *path;
    lp_video_fingerprint fingerprint;
    struct stat facts;
} video;

/* What a file's features were made from. */
typedef enum origin { THIS_VIDEO, ITS_BEGINNING, UNCERTAIN, ANOTHER_VIDEO } origin;

/* A batch takes a still for a video of one frame. Leaves `result` alone if the record has no fingerprint. */
static latchpipe_status compare_still(const latchpipe_file *file, const video *input, origin *result,
                                      latchpipe_error *error) {
    latchpipe_frame frame = {0};
    uint64_t fingerprint = 0;
    latchpipe_status status = latchpipe_file_read(file, 0, &frame, error);
    if (!status)
        status = lp_fingerprint_image(input->path, &fingerprint, error);
    if (frame.fingerprint)
        *result = frame.fingerprint == fingerprint ? THIS_VIDEO : ANOTHER_VIDEO;
    else if (frame.width == 0)
        *result = THIS_VIDEO; /* it could not be read, so there is nothing to lose */
    return status;
}

static latchpipe_status find_origin(const latchpipe_file *file, const lp_done_marker *marker,
                                    const video *input, origin *result, latchpipe_error *error) {
    const char *fingerprint = latchpipe_header_property(&file->info.header, "fingerprint");
    int64_t size = lp_header_number(&file->info.header, "source_bytes", -1);
    bool same_size = size == input->facts.st_size, continues = false;
    latchpipe_status status = LATCHPIPE_OK;
    if (fingerprint && strcmp(fingerprint, input->fingerprint.text) == 0) {
        *result = THIS_VIDEO;
    } else if (fingerprint) {
        status = lp_video_continues(input->path, size, fingerprint, &continues, error);
        *result = continues ? ITS_BEGINNING : ANOTHER_VIDEO;
    } else if (marker->video_hash) {
        status = lp_fits_first_layout(input->path, size, marker->video_hash, &continues, error);
        *result = continues ? ITS_BEGINNING : ANOTHER_VIDEO;
        if (continues && same_size)
            *result = THIS_VIDEO;
    } else {
        *result = same_size ? UNCERTAIN : ANOTHER_VIDEO;
        if (lp_header_number(&file->info.header, "images", 0) == 1 && file->info.totals.frames == 1)
            status = compare_still(file, input, result, error);
    }
    return status;
}

static latchpipe_status examine_file(const latchpipe_file *file, int which, const video *input,
                                     uint64_t options, bool force, lp_earlier_output *earlier,
                                     latchpipe_error *error) {
    lp_done_marker marker = {0};
    origin made_from = ANOTHER_VIDEO;
    latchpipe_status status = which == OUTPUT ? lp_done_marker_read(file, &marker, error) : LATCHPIPE_OK;
    if (!status)
        status = find_origin(file, &marker, input, &made_from, error);
    if (status)
        return status;
    earlier->up_to_date = made_from == THIS_VIDEO && file->info.complete && marker.found &&
                          marker.options == options && marker.modified == earlier->video_modified &&
                          lp_is_of_this_algorithm(&file->info.header);
    if (earlier->up_to_date) {
        earlier->totals = file->info.totals;
        earlier->notice = marker.notice;
    }
    if (force || file->info.totals.frames == 0)
        return LATCHPIPE_OK;
    earlier->uncertain[which] = made_from == UNCERTAIN;
    if (made_from == ANOTHER_VIDEO)
        return latchpipe_fail(
            error, LATCHPIPE_ERROR_OUTPUT,
            "%s: holds the features of another video than %s; choose another output folder, "
            "or --force replaces it",
            file->info.path, input->path);
    return LATCHPIPE_OK;
}

/* The output's marker lies beside its name as given, and its partial file beside a link's target. */
static bool name_file(const char *output, int which, char path[PATH_MAX]) {
    errno = ENAMETOOLONG;
    return which == OUTPUT ? av_strlcpy(path, output, PATH_MAX) < PATH_MAX
                           : lp_follow_links(output, SUFFIXES[which], path);
}

latchpipe_status lp_earlier_output_examine(const latchpipe_task *task, uint64_t options, bool force,
                                           lp_earlier_output *earlier, latchpipe_error *error) {
    video input = {.path = task->input};
    latchpipe_status status = lp_fingerprint_video(input.path, &input.fingerprint, &input.facts, error);
    *earlier = (lp_earlier_output){.video_modified = lp_modification_time(&input.facts)};
    for (int which = OUTPUT; !status && !earlier->up_to_date && which <= PARTIAL; which++) {
        char path[PATH_MAX];
        if (!name_file(task->output, which, path))
            return lp_cannot_write(task->output, errno, error);
        latchpipe_file *file = NULL;
        status = lp_file_open_earlier(path, &file, error);
        if (file)
            status = examine_file(file, which, &input, options, force, earlier, error);
        if (force && status == LATCHPIPE_ERROR_INPUT && !error->system_error)
            status = LATCHPIPE_OK; /* the file is damaged, or of a newer version */
        latchpipe_file_close(file);
    }
    return status;
}

latchpipe_status lp_earlier_output_set_aside(const lp_earlier_output *earlier, const char *output,
                                             latchpipe_error *notice, latchpipe_error *error) {
    for (int which = PARTIAL; which >= OUTPUT; which--) {
        char path[PATH_MAX], aside[PATH_MAX + sizeof ".old"];
        if (!earlier->uncertain[which])
            continue;
        if (!lp_follow_links(output, SUFFIXES[which], path))
            return lp_cannot_write(output, errno, error);
        (void)snprintf(aside, sizeof aside, "%s.old", path);
        if (access(aside, F_OK) == 0)
            return lp_cannot_write(aside, EEXIST, error);
        if (errno != ENOENT || rename(path, aside) != 0)
            return lp_cannot_write(aside, errno, error);
        av_strlcatf(notice->message, sizeof notice->message,
                    "%s%s%s: does not say which video it is of, so it is kept as %s",
                    *notice->message ? "; " : "", output, SUFFIXES[which], basename(aside));
    }
    return LATCHPIPE_OK;
}
