/* The JSON Lines report of a batch. Each line is one write to the end of the file, so lines stay whole when a
 * run is killed, and when two runs share the file. */
#include "common/errors.h"
#include "common/json.h"
#include "io/files/atomic_output.h"
#include "io/files/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <latchpipe/batch.h>
#include <libavutil/common.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MILLISECONDS_PER_SECOND = 1000 };

static const lp_file_kind REPORT_KIND = {.noun = "report", .signature = "{\"outcome\": \""};
static const char *const STATES[] = {"done", "skipped", "failed", "stopped"};

struct latchpipe_report {
    int fd;
    char path[];
};

/* Every run holds a shared lock while it writes. Some network file systems have no locks. */
static bool start_anew_if_alone(int fd) {
    bool alone = flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    if (alone && ftruncate(fd, 0) != 0 && errno != EINVAL) /* which is a device's answer */
        return false;
    (void)flock(fd, LOCK_SH);
    return true;
}

latchpipe_status latchpipe_report_open(const latchpipe_destination *destination, latchpipe_report **report,
                                       latchpipe_error *error) {
    *report = NULL;
    LP_REQUIRE(destination);
    const char *path = destination->path;
    if (!path || lp_is_standard_stream(path))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT, "a report needs the name of a file");
    latchpipe_status status = lp_make_folders_for(path, error);
    if (status == LATCHPIPE_OK)
        status = lp_atomic_output_check(destination, &REPORT_KIND, error);
    if (status != LATCHPIPE_OK)
        return status;
    latchpipe_report *opened = malloc(sizeof *opened + strlen(path) + 1);
    if (!opened)
        return lp_out_of_memory(error);
    memcpy(opened->path, path, strlen(path) + 1);
    opened->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, DEFFILEMODE);
    if (opened->fd < 0 || !start_anew_if_alone(opened->fd)) {
        status = lp_cannot_write(path, errno, error);
        latchpipe_report_close(opened);
        return status;
    }
    *report = opened;
    return LATCHPIPE_OK;
}

static bool add_text(AVBPrint *line, const char *key, const char *text) {
    av_bprintf(line, ", \"%s\": ", key);
    return lp_add_json_string(line, text);
}

static void add_path(AVBPrint *line, const char *key, const char *path) {
    if (add_text(line, key, path))
        return;
    av_bprintf(line, ", \"%s_hex\": \"", key);
    for (const char *at = path; *at; at++)
        av_bprintf(line, "%02x", (uint8_t)*at);
    av_bprintf(line, "\"");
}

static void format_line(AVBPrint *line, const latchpipe_outcome *outcome) {
    const latchpipe_totals *totals = &outcome->totals;
    /* Integers only, so that the caller's locale has no say. */
    int64_t milliseconds =
        outcome->seconds > 0 ? llround(FFMIN(outcome->seconds, INT32_MAX) * MILLISECONDS_PER_SECOND) : 0;
    av_bprintf(line, "%s%s\"", REPORT_KIND.signature, STATES[outcome->state]);
    add_path(line, "input", outcome->input);
    add_path(line, "output", outcome->output);
    av_bprintf(line,
               ", \"damaged\": %s, \"frames\": %" PRId64 ", \"keypoints\": %" PRId64
               ", \"damaged_frames\": %" PRId64 ", \"lost_frames\": %s, \"resumed_at\": %" PRId64
               ", \"seconds\": %" PRId64 ".%03" PRId64,
               outcome->damaged ? "true" : "false", totals->frames, totals->keypoints, totals->damaged_frames,
               totals->lost_frames ? "true" : "false", outcome->resumed_at,
               milliseconds / MILLISECONDS_PER_SECOND, milliseconds % MILLISECONDS_PER_SECOND);
    add_text(line, "message", outcome->message ? outcome->message : "");
    if (outcome->notice && *outcome->notice)
        add_text(line, "notice", outcome->notice);
    av_bprintf(line, "}\n");
}

static latchpipe_status append(const latchpipe_report *report, const AVBPrint *line, latchpipe_error *error) {
    ssize_t written = write(report->fd, line->str, line->len);
    if (written == (ssize_t)line->len)
        return LATCHPIPE_OK;
    /* A full disk may take a part of the line. */
    if (written >= 0 && ftruncate(report->fd, lseek(report->fd, 0, SEEK_CUR) - written) == 0)
        errno = ENOSPC;
    return lp_cannot_write(report->path, errno, error);
}

latchpipe_status latchpipe_report_add(latchpipe_report *report, const latchpipe_outcome *outcome,
                                      latchpipe_error *error) {
    LP_REQUIRE(report);
    LP_REQUIRE_STRUCT(outcome);
    if (!outcome->input || !outcome->output || (size_t)outcome->state >= FF_ARRAY_ELEMS(STATES))
        return latchpipe_fail(error, LATCHPIPE_ERROR_ARGUMENT,
                              "an outcome needs an input, an output and one of the states");
    AVBPrint line;
    av_bprint_init(&line, 0, AV_BPRINT_SIZE_UNLIMITED);
    format_line(&line, outcome);
    latchpipe_status status =
        av_bprint_is_complete(&line) ? append(report, &line, error) : lp_out_of_memory(error);
    av_bprint_finalize(&line, NULL);
    return status;
}

void latchpipe_report_close(latchpipe_report *report) {
    if (report && report->fd >= 0)
        close(report->fd);
    free(report);
}
