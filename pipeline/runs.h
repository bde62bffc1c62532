/* The queue at the centre of a job. A run is a stretch of packets that one decoder can decode alone, or one
 * image file. The demuxer appends runs, decoders claim them, and the reader takes their results in order.
 *
 * Both the packets and the results that it holds are bounded. The oldest run may always make a few results,
 * so a full queue cannot stall the job. A call that returns LATCHPIPE_ERROR_STOPPED means that the job has
 * failed or been closed, or that the caller's run has gone to another decoder. */
#ifndef LATCHPIPE_PIPELINE_RUNS_H
#define LATCHPIPE_PIPELINE_RUNS_H

#include "io/splitter.h"
#include "pipeline/selection.h"

#include <latchpipe/file.h>
#include <sys/queue.h>

typedef struct lp_runs lp_runs;
typedef struct lp_schedule lp_schedule;

/* An NVDEC session goes from one stream to another at no cost if these are equal. */
typedef struct lp_shape {
    int codec, format, width, height;
} lp_shape;

typedef struct lp_runs_plan {
    const struct lp_flow *flow; /* for the decoders */
    const char *name;           /* of the source, for messages */
    lp_selection selection;
    bool live;         /* runs are decoded while their packets arrive */
    int session_speed; /* of one NVDEC engine, in CPU cores; 0 if the source is not for NVDEC */
    lp_shape shape;
} lp_runs_plan;

/* One frame's place in the order, or news of a fault. */
typedef struct lp_result {
    latchpipe_frame frame;
    char *fault;   /* if not NULL, there is no frame */
    void *storage; /* for the frame's arrays, as av_fast_malloc has it; it is kept for later frames */
    unsigned capacity;
    bool ready;
    STAILQ_ENTRY(lp_result) link;
} lp_result;

/* NULL if memory is short. */
lp_runs *lp_runs_open(lp_schedule *schedule, const lp_runs_plan *plan);

/* Ends the job: every waiting call returns. The reader receives the first failure. `error` may be NULL for a
 * stop. */
void lp_runs_fail(lp_runs *runs, latchpipe_status status, const latchpipe_error *error);

bool lp_runs_failed(lp_runs *runs);

/* Call it once the demuxer has ended. It waits until every claim is released and every result completed. */
void lp_runs_close(lp_runs *runs);

/* For the demuxer. */

/* Ends the open run, if there is one, and opens the next. Returns LATCHPIPE_END if no later frame is wanted.
 */
latchpipe_status lp_runs_begin(lp_runs *runs);

/* Adds a reference to `packet` to the open run, or one image if it is NULL. Returns LATCHPIPE_END if no later
 * frame is wanted. */
latchpipe_status lp_runs_add(lp_runs *runs, const AVPacket *packet, lp_packet_facts facts,
                             bool time_is_wanted);

void lp_runs_add_fault(lp_runs *runs, const char *message);

void lp_runs_end_input(lp_runs *runs);

/* For decoders. */

/* One decoder's standing with the schedule. The decoder sets the first three fields and zeroes the rest. */
typedef struct lp_claim {
    bool nvdec;
    int rank;    /* among decoders of its kind, from 0 */
    int engines; /* that the GPU has for NVDEC */

    /* These describe the claimed run. Only the decoder's own calls change them. */
    const struct lp_flow *flow;
    bool new_flow; /* the last run was of another flow, which may be gone */
    int64_t first_index;
    int64_t end_index; /* INT64_MAX if it is not known */
    int64_t position;  /* how many frames this pass over the run has given */
    int threads;       /* its share of the cores */
    bool repeatable;   /* its packets are kept, so it can be decoded again */
    bool software_only;

    int64_t serial; /* of the last queue */
    lp_shape shape;
    struct lp_run *run;
    struct lp_queued_packet *last_packet;
    enum { LP_SESSION_WAITING, LP_SESSION_UNTRIED, LP_SESSION_WORKING, LP_SESSION_FAILED } session;
} lp_claim;

/* Gives a reference to the run's next packet. Returns LATCHPIPE_END after the last. */
latchpipe_status lp_runs_next_packet(lp_runs *runs, lp_claim *claim, AVPacket *packet);

/* Starts another pass over a repeatable run. Frames that have their places keep them. */
void lp_runs_rewind(lp_claim *claim);

/* Counts the run's next frame. If it is wanted and has no place yet, this waits for room and gives a blank
 * result, which must be completed even if the job fails; otherwise `*result` is NULL. */
latchpipe_status lp_runs_place(lp_runs *runs, lp_claim *claim, bool wanted, lp_result **result);

/* Any thread may call it. */
void lp_runs_complete(lp_runs *runs, lp_result *result);

void lp_runs_report(lp_runs *runs, const lp_claim *claim, const char *message);

typedef struct lp_run_ending {
    bool whole;           /* the decoder went through all of the run, so frames that it lacks are reported */
    bool had_errors;      /* stands in for that check where their number is not known */
    bool unmarked_damage; /* some frames are wrong, and it is not known which */
} lp_run_ending;

/* Ends the claim. From then on the queue may be gone. */
void lp_runs_release(lp_runs *runs, lp_claim *claim, lp_run_ending ending);

/* For the reader. */

/* Waits for the next result, which lasts until the next call. After a tenth of a second it gives up, with
 * `*result` NULL. Returns LATCHPIPE_END after the last, or the job's failure. */
latchpipe_status lp_runs_next(lp_runs *runs, const lp_result **result, latchpipe_error *error);

#endif
