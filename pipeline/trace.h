/* Writes spans of time in the Chrome trace format, which Perfetto opens. Any thread may call it, and a NULL
 * trace does nothing. Names are the program's own, and are not escaped. */
#ifndef LATCHPIPE_PIPELINE_TRACE_H
#define LATCHPIPE_PIPELINE_TRACE_H

#include <latchpipe/extractor.h>
#include <latchpipe/file.h>

typedef struct lp_trace lp_trace;

/* A row of the trace. Its spans must not overlap. */
typedef struct lp_trace_row {
    lp_trace *trace;
    int id;
    int64_t mark; /* where the last lap ended */
} lp_trace_row;

/* Without force, an existing file is replaced only if it is a trace. Close the trace even on failure. */
latchpipe_status lp_trace_open(const latchpipe_destination *destination, lp_trace **trace,
                               latchpipe_error *error);

lp_trace_row lp_trace_add_row(lp_trace *trace, const char *name, int number);

/* `frame` is the index of the frame that the span worked on, or -1. */
void lp_trace_span(const lp_trace_row *track, const char *name, latchpipe_span span, int64_t frame);

/* Writes the span from the last lap until now. */
void lp_trace_lap(lp_trace_row *track, const char *name, int64_t frame);

/* Fails if anything so far could not be written. */
latchpipe_status lp_trace_flush(lp_trace *trace, latchpipe_error *error);

/* Unless `keep` is set, the destination is left as it was. */
void lp_trace_close(lp_trace *trace, bool keep);

#endif
