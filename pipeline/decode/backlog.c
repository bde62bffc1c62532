/* Measures the work that waits in a queue, and says how much of it the decoders need. */
#include "pipeline/decode/scheduler_internal.h"

enum {
    MAX_LEAD_FRAMES = 5000, /* how far ahead of NVDEC the CPU may have to work */
    /* A CPU decoder takes the newest segment. It is this much further ahead than a usual core needs, since
     * all the work of a slower one would be wasted. */
    READ_AHEAD_PERCENT = 160,
    MAX_READER_LAG_FRAMES = 500,
    /* A segment of stills can be decoded in less time than the demux thread waits for a core. */
    STILL_SEGMENTS_PER_CORE = 4,
};

lp_backlog lp_measure_backlog(const lp_segment_queue *queue) {
    lp_backlog sum = {0};
    const lp_segment *segment = NULL;
    TAILQ_FOREACH(segment, &queue->work, work) {
        sum.segments++;
        sum.frames += segment->frames - segment->placed;
        sum.waiting_segments += lp_awaits_decoder(segment);
        sum.waiting_frames += lp_awaits_decoder(segment) ? segment->frames : 0;
    }
    return sum;
}

int64_t lp_cpu_lead(const lp_segment_queue *queue, int64_t frames) {
    int64_t lead = frames * queue->scheduler->busy_engines * queue->plan.nvdec_speed;
    return lead <= MAX_LEAD_FRAMES && queue->scheduler->cores > LP_RESERVED_CORES ? lead : 0;
}

bool lp_reader_lags(const lp_segment_queue *queue) {
    const lp_segment *being_read = STAILQ_FIRST(&queue->order), *unfinished = TAILQ_FIRST(&queue->work);
    return unfinished &&
           unfinished->first_index - (being_read->first_index + being_read->frames) > MAX_READER_LAG_FRAMES;
}

/* Each of the scheduler's queues should supply an equal share of what the decoders need. */
bool lp_queue_has_enough_work(const lp_segment_queue *queue) {
    const lp_scheduler *scheduler = queue->scheduler;
    lp_backlog sum = lp_measure_backlog(queue);
    int needed = scheduler->cores * (queue->plan.format.width ? 1 : STILL_SEGMENTS_PER_CORE);
    if (sum.waiting_segments == 0 || sum.waiting_segments * scheduler->queue_count < needed)
        return false;
    int64_t for_sessions = (int64_t)(scheduler->sessions_proven + 1) * LP_FRAMES_PER_SESSION;
    int64_t for_helpers =
        lp_cpu_lead(queue, sum.waiting_frames / sum.waiting_segments) * READ_AHEAD_PERCENT / 100;
    return scheduler->sessions_proven == 0 || queue->plan.nvdec_speed == 0 ||
           sum.waiting_frames * scheduler->queue_count >= FFMAX(for_sessions, for_helpers);
}
