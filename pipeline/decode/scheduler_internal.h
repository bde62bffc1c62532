/* The state of the queues of queue, shared by segments.c, which keeps each, and scheduler.c, which hands
 * segments out. The scheduler's lock guards all of it. */
#ifndef LATCHPIPE_PIPELINE_DECODE_SCHEDULER_INTERNAL_H
#define LATCHPIPE_PIPELINE_DECODE_SCHEDULER_INTERNAL_H

#include "pipeline/decode/scheduler.h"

#include <pthread.h>

typedef struct lp_queued_packet {
    AVPacket *packet;
    STAILQ_ENTRY(lp_queued_packet) link;
} lp_queued_packet;

typedef struct lp_segment {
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
    STAILQ_ENTRY(lp_segment) order;
    TAILQ_ENTRY(lp_segment) work;
} lp_segment;

struct lp_segment_queue {
    lp_scheduler *scheduler;
    TAILQ_ENTRY(lp_segment_queue) link;
    int64_t serial;
    lp_queue_plan plan;
    pthread_cond_t for_demuxer, for_reader;

    STAILQ_HEAD(, lp_segment) order; /* every segment that the reader has not passed */
    TAILQ_HEAD(, lp_segment) work;   /* those that are not done */
    lp_segment *open;
    bool primed; /* the demuxer has gone as far ahead as it may, so the amount of work can be judged */
    bool input_ended;

    size_t packet_bytes;
    lp_result *being_read;
    int decoders;   /* that have not released their claims */
    int incomplete; /* results that have been placed and not completed */

    latchpipe_status failure;
    latchpipe_error error;
};

struct lp_scheduler {
    int cores;
    size_t result_bytes;
    pthread_mutex_t lock;
    pthread_cond_t for_work, for_room;

    TAILQ_HEAD(, lp_segment_queue) queues; /* the oldest first */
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

void lp_queue_fail_locked(lp_segment_queue *queue, latchpipe_status status, const latchpipe_error *error);

/* Whether enough segments wait for decoders that the demuxer can rest. */
bool lp_queue_has_enough_work(const lp_segment_queue *queue);

#endif
