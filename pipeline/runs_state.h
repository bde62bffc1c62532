/* The state of the queues of runs, shared by runs.c, which keeps each, and schedule.c, which hands runs out.
 * The schedule's lock guards all of it. */
#ifndef LATCHPIPE_PIPELINE_RUNS_STATE_H
#define LATCHPIPE_PIPELINE_RUNS_STATE_H

#include "pipeline/schedule.h"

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
    lp_schedule *schedule;
    TAILQ_ENTRY(lp_runs) link;
    int64_t serial;
    lp_runs_plan plan;
    pthread_cond_t for_demuxer, for_reader;

    STAILQ_HEAD(, lp_run) order; /* every run that the reader has not passed */
    TAILQ_HEAD(, lp_run) work;   /* those that are not done */
    lp_run *open;
    bool primed; /* the demuxer has gone as far ahead as it may, so the amount of work can be judged */
    bool input_ended;

    size_t packet_bytes;
    lp_result *being_read;
    int decoders;   /* that have not released their claims */
    int incomplete; /* results that have been placed and not completed */

    latchpipe_status failure;
    latchpipe_error error;
};

struct lp_schedule {
    int cores;
    size_t result_bytes;
    pthread_mutex_t lock;
    pthread_cond_t for_work, for_room;

    TAILQ_HEAD(, lp_runs) queues; /* the oldest first */
    int queue_count;
    int64_t queues_opened, expected_jobs;
    bool sealed;

    int result_count; /* in all queues */
    STAILQ_HEAD(, lp_result) spare_results;

    int sessions;        /* NVDEC sessions that are working */
    int sessions_proven; /* those that ever have */
    int busy_engines;    /* 0 until every engine has a session */
    bool cpu_held;

    latchpipe_status failure;
    latchpipe_error error;
};

/* Call these with the lock held. */

void lp_runs_fail_locked(lp_runs *runs, latchpipe_status status, const latchpipe_error *error);

/* Whether enough runs wait for decoders that the demuxer can rest. */
bool lp_runs_has_enough_work(const lp_runs *runs);

#endif
