/* The state of the queue of runs, shared by runs.c, which keeps it, and schedule.c, which hands runs out.
 * One lock guards all of it. */
#ifndef LATCHPIPE_PIPELINE_RUNS_STATE_H
#define LATCHPIPE_PIPELINE_RUNS_STATE_H

#include "pipeline/runs.h"

#include <pthread.h>

typedef struct lp_queued_packet {
    AVPacket *packet;
    STAILQ_ENTRY(lp_queued_packet) link;
} lp_queued_packet;

typedef struct lp_run {
    int64_t first_index;
    int64_t frames; /* what its packets promise */
    int64_t placed; /* what decoders have given */
    bool uncounted, software_only, time_is_wanted;
    bool closed;    /* it has all its packets */
    bool streaming; /* it is decoded while open, and each packet is dropped once it has been read */
    bool done;
    lp_claim *claim;

    STAILQ_HEAD(, lp_queued_packet) packets;
    size_t packet_bytes;
    STAILQ_HEAD(, lp_result) results;
    int result_count;
    STAILQ_ENTRY(lp_run) order;
    TAILQ_ENTRY(lp_run) work;
} lp_run;

struct lp_runs {
    lp_runs_plan plan;
    pthread_mutex_t lock;
    pthread_cond_t for_demuxer, for_work, for_room, for_reader;

    STAILQ_HEAD(, lp_run) order; /* every run that the reader has not passed */
    TAILQ_HEAD(, lp_run) work;   /* those that are not done */
    lp_run *open;
    bool primed; /* the demuxer has gone as far ahead as it may, so the amount of work can be judged */
    bool input_ended;

    size_t packet_bytes;
    int result_count;
    STAILQ_HEAD(, lp_result) spare_results;
    lp_result *being_read;

    int sessions;        /* NVDEC sessions that are working */
    int sessions_proven; /* those that ever have */
    int nvdec_speed;     /* in CPU cores; 0 until every engine has a session */
    bool cpu_held;

    latchpipe_status failure;
    latchpipe_error error;
};

/* Whether enough runs wait for decoders that the demuxer can rest. Call it with the lock held. */
bool lp_runs_has_enough_work(const lp_runs *runs);

#endif
