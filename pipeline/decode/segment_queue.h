/* The queue at the centre of a job. A segment is a stretch of packets that one decoder can decode alone, or
 * one image file. The demuxer appends queue, decoders claim them, and the reader takes their results in
 * order.
 *
 * Both the packets and the results that it holds are bounded. The oldest segment may always make a few
 * results, so a full queue cannot stall the job. A call that returns LATCHPIPE_ERROR_STOPPED means that the
 * job has failed or been closed, or that the caller's segment has gone to another decoder. */
#ifndef LATCHPIPE_PIPELINE_DECODE_SEGMENT_QUEUE_H
#define LATCHPIPE_PIPELINE_DECODE_SEGMENT_QUEUE_H

#include "io/video/split_points.h"
#include "pipeline/decode/frame_selection.h"

#include <latchpipe/file.h>
#include <sys/queue.h>

typedef struct lp_segment_queue lp_segment_queue;
typedef struct lp_scheduler lp_scheduler;

/* An NVDEC session goes from one stream to another at no cost if these are equal. */
typedef struct lp_stream_format {
    int codec, format, width, height;
} lp_stream_format;

typedef struct lp_queue_plan {
    const struct lp_input *input; /* for the decoders */
    const char *name;             /* of the source, for messages */
    lp_selection selection;
    bool live;         /* segments are decoded while their packets arrive */
    int session_speed; /* of one NVDEC engine, in CPU cores; 0 if the source is not for NVDEC */
    lp_stream_format format;
} lp_queue_plan;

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
lp_segment_queue *lp_queue_open(lp_scheduler *scheduler, const lp_queue_plan *plan);

/* Ends the job: every waiting call returns. The reader receives the first failure. `error` may be NULL for a
 * stop. */
void lp_queue_fail(lp_segment_queue *queue, latchpipe_status status, const latchpipe_error *error);

bool lp_queue_failed(lp_segment_queue *queue);

/* Call it once the demuxer has ended. It waits until every claim is released and every result completed. */
void lp_queue_close(lp_segment_queue *queue);

/* For the demuxer. */

/* Ends the open segment, if there is one, and opens the next. Returns LATCHPIPE_END if no later frame is
 * wanted.
 */
latchpipe_status lp_queue_begin(lp_segment_queue *queue);

/* Adds a reference to `packet` to the open segment, or one image if it is NULL. Returns LATCHPIPE_END if no
 * later frame is wanted. */
latchpipe_status lp_queue_add(lp_segment_queue *queue, const AVPacket *packet, lp_packet_facts facts,
                              bool time_is_wanted);

void lp_queue_add_fault(lp_segment_queue *queue, const char *message);

void lp_queue_end_input(lp_segment_queue *queue);

/* For decoders. */

/* One decoder's standing with the scheduler. The decoder sets the first three fields and zeroes the rest. */
typedef struct lp_claim {
    bool nvdec;
    int rank;    /* among decoders of its kind, from 0 */
    int engines; /* that the GPU has for NVDEC */

    /* These describe the claimed segment. Only the decoder's own calls change them. */
    const struct lp_input *input;
    bool new_input; /* the last segment was of another input, which may be gone */
    int64_t first_index;
    int64_t end_index; /* INT64_MAX if it is not known */
    int64_t position;  /* how many frames this pass over the segment has given */
    int threads;       /* its share of the cores */
    bool repeatable;   /* its packets are kept, so it can be decoded again */
    bool software_only;

    int64_t serial; /* of the last queue */
    lp_stream_format format;
    struct lp_segment *segment;
    struct lp_queued_packet *last_packet;
    enum { LP_SESSION_WAITING, LP_SESSION_UNTRIED, LP_SESSION_WORKING, LP_SESSION_FAILED } session;
} lp_claim;

/* Gives a reference to the segment's next packet. Returns LATCHPIPE_END after the last. */
latchpipe_status lp_queue_next_packet(lp_segment_queue *queue, lp_claim *claim, AVPacket *packet);

/* Starts another pass over a repeatable segment. Frames that have their places keep them. */
void lp_queue_rewind(lp_claim *claim);

/* Counts the segment's next frame. If it is wanted and has no place yet, this waits for room and gives a
 * blank result, which must be completed even if the job fails; otherwise `*result` is NULL. */
latchpipe_status lp_queue_place(lp_segment_queue *queue, lp_claim *claim, bool wanted, lp_result **result);

/* Any thread may call it. */
void lp_queue_complete(lp_segment_queue *queue, lp_result *result);

void lp_queue_report(lp_segment_queue *queue, const lp_claim *claim, const char *message);

typedef struct lp_segment_ending {
    bool whole;      /* the decoder went through all of the segment, so frames that it lacks are reported */
    bool had_errors; /* stands in for that check where their number is not known */
    bool unmarked_damage; /* some frames are wrong, and it is not known which */
} lp_segment_ending;

/* Ends the claim. From then on the queue may be gone. */
void lp_queue_release(lp_segment_queue *queue, lp_claim *claim, lp_segment_ending ending);

/* For the reader. */

/* Waits for the next result, which lasts until the next call. After a tenth of a second it gives up, with
 * `*result` NULL. Returns LATCHPIPE_END after the last, or the job's failure. */
latchpipe_status lp_queue_next(lp_segment_queue *queue, const lp_result **result, latchpipe_error *error);

#endif
