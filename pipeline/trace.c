/* Each event is one call of fprintf, which locks the file. */
#include "pipeline/trace.h"

#include "common/threads.h"
#include "io/files/atomic_output.h"
#include "io/picture.h"

#include <stdatomic.h>
#include <unistd.h>

static const char OPENING[] = "{\"traceEvents\":[";

struct lp_trace {
    lp_atomic_output outfile;
    FILE *file;
    int64_t origin;
    atomic_int tracks;
};

latchpipe_status lp_trace_open(const latchpipe_destination *destination, lp_trace **trace,
                               latchpipe_error *error) {
    static const lp_file_kind kind = {.noun = "trace", .signature = OPENING};
    lp_trace *opened = *trace = calloc(1, sizeof *opened);
    if (!opened)
        return lp_out_of_memory(error);
    opened->origin = lp_nanoseconds();
    latchpipe_status status = lp_atomic_output_create(&opened->outfile, destination, &kind, NULL, 0, error);
    if (status != LATCHPIPE_OK)
        return status;
    opened->file = fdopen(dup(opened->outfile.fd), "w");
    if (!opened->file)
        return lp_out_of_memory(error);
    (void)fprintf(opened->file,
                  "%s\n{\"ph\":\"M\",\"pid\":1,\"name\":\"process_name\",\"args\":{\"name\":\"latchpipe\"}}",
                  OPENING);
    return lp_trace_flush(opened, error);
}

lp_trace_row lp_trace_add_row(lp_trace *trace, const char *name, int number) {
    if (!trace || !trace->file)
        return (lp_trace_row){0};
    int id = atomic_fetch_add(&trace->tracks, 1) + 1;
    (void)fprintf(
        trace->file,
        ",\n{\"ph\":\"M\",\"pid\":1,\"tid\":%d,\"name\":\"thread_name\",\"args\":{\"name\":\"%s %d\"}}", id,
        name, number);
    return (lp_trace_row){.trace = trace, .id = id, .mark = lp_nanoseconds()};
}

void lp_trace_span(const lp_trace_row *track, const char *name, latchpipe_span span, int64_t frame) {
    if (!track->trace || span.end <= span.begin)
        return;
    /* Microseconds are written from integers, because "%f" follows the locale. */
    (void)fprintf(track->trace->file,
                  ",\n{\"ph\":\"X\",\"pid\":1,\"tid\":%d,\"name\":\"%s\",\"ts\":%" PRId64
                  "e-3,\"dur\":%" PRId64 "e-3,\"args\":{\"frame\":%" PRId64 "}}",
                  track->id, name, span.begin - track->trace->origin, span.end - span.begin, frame);
}

void lp_trace_lap(lp_trace_row *track, const char *name, int64_t frame) {
    if (!track->trace)
        return;
    latchpipe_span span = {track->mark, lp_nanoseconds()};
    track->mark = span.end;
    lp_trace_span(track, name, span, frame);
}

latchpipe_status lp_trace_flush(lp_trace *trace, latchpipe_error *error) {
    if (trace && (fflush(trace->file) != 0 || ferror(trace->file)))
        return latchpipe_fail(error, LATCHPIPE_ERROR_OUTPUT, "%s: the trace cannot be written",
                              trace->outfile.name);
    return LATCHPIPE_OK;
}

void lp_trace_close(lp_trace *trace, bool keep) {
    if (!trace)
        return;
    if (trace->file) {
        (void)fputs("\n]}\n", trace->file);
        if (fclose(trace->file) == 0 && keep)
            lp_atomic_output_commit(&trace->outfile, NULL);
    }
    lp_atomic_output_close(&trace->outfile, false);
    free(trace);
}
