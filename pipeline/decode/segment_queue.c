/* Keeps the queue of segments: its packets, its results, their bounds and their order.
 *
 * A segment's first index is the sum of the frames that earlier segments promise, so it is known before they
 * are decoded, and frames lost in one segment do not renumber the next. Only after a segment whose frames
 * cannot be counted from its packets does the demux thread wait for the decoder's count. */
#include "pipeline/decode/scheduler_internal.h"

#include "common/errors.h"
#include "common/threads.h"

enum {
    MEBIBYTE = 1 << 20,
    PACKET_MEBIBYTES_PER_CORE = 24,
    RESULT_MEBIBYTES_PER_CORE = 44,
    LEAST_RESULTS_PER_CORE = 2, /* however large: one is extracted while the next waits */
    MAX_RESULTS = 8192,
    OLDEST_SEGMENT_RESULTS = 32, /* the most that the oldest segment may hold in a full queue */
    MAX_PROVISIONAL = 15,        /* under OLDEST_SEGMENT_RESULTS - WAKE_MARGIN */
    WAKE_MARGIN = 16,            /* results read before waiting decoders are woken */
    WAKE_FRACTION = 32,          /* or this part of the limit, if that is more. Waking them all takes 50 us */
};

static int budget_cores(const lp_scheduler *scheduler) {
    return scheduler->sessions_proven ? scheduler->max_budget_cores
                                      : FFMIN(scheduler->cores, scheduler->max_budget_cores);
}

/* In bytes, for all queues together. */
static size_t budget(const lp_scheduler *scheduler, size_t mebibytes_per_core) {
    return budget_cores(scheduler) * mebibytes_per_core * MEBIBYTE;
}

static int result_limit(const lp_scheduler *scheduler) {
    size_t count = budget(scheduler, RESULT_MEBIBYTES_PER_CORE) / FFMAX(scheduler->result_bytes, 1);
    return (int)FFMAX(FFMIN(count, MAX_RESULTS), (size_t)budget_cores(scheduler) * LEAST_RESULTS_PER_CORE);
}

lp_segment_queue *lp_queue_open(lp_scheduler *scheduler, const lp_queue_plan *plan) {
    lp_segment_queue *queue = calloc(1, sizeof *queue);
    if (!queue)
        return NULL;
    queue->scheduler = scheduler;
    queue->plan = *plan;
    queue->primed = plan->live;
    pthread_cond_init(&queue->for_demuxer, NULL);
    lp_cond_init(&queue->for_reader);
    STAILQ_INIT(&queue->order);
    TAILQ_INIT(&queue->work);
    pthread_mutex_lock(&scheduler->lock);
    TAILQ_INSERT_TAIL(&scheduler->queues, queue, link);
    scheduler->queue_count++;
    queue->serial = ++scheduler->queues_opened;
    lp_account_open(queue);
    queue->failure = scheduler->failure;
    queue->error = scheduler->error;
    pthread_mutex_unlock(&scheduler->lock);
    return queue;
}

void lp_queue_fail_locked(lp_segment_queue *queue, latchpipe_status status, const latchpipe_error *error) {
    if (!queue->failure)
        queue->failure = error ? lp_pass_on(status, error, &queue->error) : lp_stopped(&queue->error);
    pthread_cond_broadcast(&queue->for_demuxer);
    pthread_cond_broadcast(&queue->scheduler->for_work);
    pthread_cond_broadcast(&queue->scheduler->for_room);
    pthread_cond_broadcast(&queue->for_reader);
}

void lp_queue_fail(lp_segment_queue *queue, latchpipe_status status, const latchpipe_error *error) {
    pthread_mutex_lock(&queue->scheduler->lock);
    lp_queue_fail_locked(queue, status, error);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

/* Fails the job unless an allocation succeeded, and says which. */
static bool allocated(lp_segment_queue *queue, bool success) {
    latchpipe_error error;
    if (!success)
        lp_queue_fail_locked(queue, lp_out_of_memory(&error), &error);
    return success;
}

/* Unlocks, and returns `status` unless the job has failed. */
static latchpipe_status leave(lp_segment_queue *queue, latchpipe_status status) {
    if (queue->failure)
        status = LATCHPIPE_ERROR_STOPPED;
    pthread_mutex_unlock(&queue->scheduler->lock);
    return status;
}

bool lp_queue_failed(lp_segment_queue *queue) {
    pthread_mutex_lock(&queue->scheduler->lock);
    return leave(queue, LATCHPIPE_OK) != LATCHPIPE_OK;
}

static void drop_first_packet(lp_segment_queue *queue, lp_segment *segment) {
    lp_queued_packet *first = STAILQ_FIRST(&segment->packets);
    STAILQ_REMOVE_HEAD(&segment->packets, link);
    segment->packet_bytes -= first->bytes;
    queue->packet_bytes -= first->bytes;
    av_packet_free(&first->packet);
    free(first);
    pthread_cond_signal(&queue->for_demuxer);
}

static void mark_done(lp_segment_queue *queue, lp_segment *segment) {
    while (!STAILQ_EMPTY(&segment->packets))
        drop_first_packet(queue, segment);
    segment->done = true;
    segment->claim = NULL;
    TAILQ_REMOVE(&queue->work, segment, work);
    pthread_cond_signal(&queue->for_demuxer);
    pthread_cond_signal(&queue->for_reader);
    if (TAILQ_EMPTY(&queue->work))
        pthread_cond_broadcast(&queue->scheduler->for_work);
}

static lp_result *append_result(lp_segment_queue *queue, lp_segment *segment) {
    lp_result *result = STAILQ_FIRST(&queue->scheduler->free_results);
    if (result)
        STAILQ_REMOVE_HEAD(&queue->scheduler->free_results, link);
    else
        result = calloc(1, sizeof *result);
    if (!allocated(queue, result != NULL))
        return NULL;
    *result = (lp_result){.storage = result->storage, .capacity = result->capacity};
    STAILQ_INSERT_TAIL(&segment->results, result, link);
    segment->result_count++;
    queue->scheduler->result_count++;
    return result;
}

static void append_fault(lp_segment_queue *queue, lp_segment *segment, const char *message) {
    lp_result *result = segment ? append_result(queue, segment) : NULL;
    if (!result)
        return;
    result->fault = av_strdup(message);
    result->ready = allocated(queue, result->fault != NULL);
    pthread_cond_signal(&queue->for_reader);
}

/* Makes the demux thread wait. By its first wait it has read as far ahead as it may, so decoders can start.
 */
static void pause_demuxer(lp_segment_queue *queue) {
    if (!queue->primed)
        pthread_cond_broadcast(&queue->scheduler->for_work);
    queue->primed = true;
    pthread_cond_wait(&queue->for_demuxer, &queue->scheduler->lock);
}

/* A segment with no wanted frame is done at once, undecoded. */
static void close_segment(lp_segment_queue *queue, lp_segment *segment) {
    segment->closed = true;
    bool wanted = segment->time_is_wanted && lp_next_wanted(&queue->plan.selection, segment->first_index) <
                                                 segment->first_index + segment->frames;
    if (!wanted && !segment->uncounted && !segment->claim && !segment->done) {
        mark_done(queue, segment);
        return;
    }
    lp_account_credit(queue, segment);
    pthread_cond_broadcast(&queue->scheduler->for_work);
}

/* Closes the open segment and returns the index that follows it. */
static int64_t end_segment(lp_segment_queue *queue, int64_t end_time) {
    lp_segment *segment = queue->open;
    if (!segment)
        return 0;
    segment->end_time = end_time;
    close_segment(queue, segment);
    while (segment->uncounted && !segment->done && !queue->failure)
        pause_demuxer(queue);
    queue->open = NULL;
    pthread_cond_signal(&queue->for_reader);
    return segment->first_index + (segment->uncounted ? segment->placed : segment->frames);
}

latchpipe_status lp_queue_begin(lp_segment_queue *queue, int64_t time) {
    pthread_mutex_lock(&queue->scheduler->lock);
    int64_t index = end_segment(queue, time);
    if (lp_next_wanted(&queue->plan.selection, index) == INT64_MAX)
        return leave(queue, LATCHPIPE_END);
    while (!queue->failure && lp_queue_has_enough_work(queue))
        pause_demuxer(queue);
    lp_segment *segment = queue->open = calloc(1, sizeof *segment);
    if (allocated(queue, segment != NULL)) {
        segment->first_index = index;
        segment->end_time = AV_NOPTS_VALUE;
        segment->misnumbered = queue->misnumbered;
        STAILQ_INIT(&segment->packets);
        STAILQ_INIT(&segment->results);
        STAILQ_INSERT_TAIL(&queue->order, segment, order);
        TAILQ_INSERT_TAIL(&queue->work, segment, work);
    }
    return leave(queue, LATCHPIPE_OK);
}

static void append_packet(lp_segment_queue *queue, lp_segment *segment, const AVPacket *packet,
                          const lp_packet_facts *facts) {
    lp_queued_packet *queued = malloc(sizeof *queued);
    if (queued)
        *queued = (lp_queued_packet){packet ? av_packet_clone(packet) : NULL, *facts,
                                     .bytes = LP_PACKET_OVERHEAD + (size_t)(packet ? packet->size : 0)};
    if (!allocated(queue, queued && (queued->packet || !packet))) {
        free(queued);
        return;
    }
    STAILQ_INSERT_TAIL(&segment->packets, queued, link);
    segment->packet_bytes += queued->bytes;
    queue->packet_bytes += queued->bytes;
    segment->streaming |=
        queue->plan.live || segment->packet_bytes > budget(queue->scheduler, PACKET_MEBIBYTES_PER_CORE) / 2;
    if (segment->streaming) {
        queue->primed = true;
        pthread_cond_broadcast(&queue->scheduler->for_work);
    }
}

/* Beyond its share of the budget, a queue may hold only the segment that no decoder can take until it is
 * whole. */
static bool holds_too_much(const lp_segment_queue *queue, const lp_segment *open) {
    const lp_scheduler *scheduler = queue->scheduler;
    return queue->packet_bytes >
               budget(scheduler, PACKET_MEBIBYTES_PER_CORE) / (size_t)scheduler->queue_count &&
           (open->streaming || queue->packet_bytes > open->packet_bytes);
}

latchpipe_status lp_queue_add(lp_segment_queue *queue, const AVPacket *packet, const lp_packet_facts *facts,
                              bool time_is_wanted) {
    pthread_mutex_lock(&queue->scheduler->lock);
    lp_segment *segment = queue->open;
    if (segment->done)
        return leave(queue, LATCHPIPE_END);
    segment->frames += facts->shown;
    segment->uncounted |= facts->uncounted;
    segment->software_only |= facts->software_only;
    segment->time_is_wanted |= time_is_wanted;
    append_packet(queue, segment, packet, facts);
    while (!queue->failure && holds_too_much(queue, segment))
        pause_demuxer(queue);
    return leave(queue, LATCHPIPE_OK);
}

void lp_queue_add_fault(lp_segment_queue *queue, const char *message) {
    pthread_mutex_lock(&queue->scheduler->lock);
    append_fault(queue, queue->open, message);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

void lp_queue_end_input(lp_segment_queue *queue) {
    pthread_mutex_lock(&queue->scheduler->lock);
    if (queue->open)
        close_segment(queue, queue->open);
    queue->open = NULL;
    queue->primed = queue->input_ended = true;
    pthread_cond_broadcast(&queue->scheduler->for_work);
    pthread_cond_signal(&queue->for_reader);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

latchpipe_status lp_queue_next_packet(lp_segment_queue *queue, lp_claim *claim, AVPacket *packet,
                                      lp_packet_facts *facts) {
    pthread_mutex_lock(&queue->scheduler->lock);
    lp_segment *segment = claim->segment;
    if (!segment)
        return leave(queue, LATCHPIPE_ERROR_STOPPED);
    while (!segment->closed && STAILQ_EMPTY(&segment->packets) && !queue->failure)
        pthread_cond_wait(&queue->scheduler->for_work, &queue->scheduler->lock);
    lp_queued_packet *next =
        claim->last_packet ? STAILQ_NEXT(claim->last_packet, link) : STAILQ_FIRST(&segment->packets);
    claim->end_time = segment->end_time;
    if (!next || queue->failure)
        return leave(queue, LATCHPIPE_END);
    *facts = next->facts;
    if (packet && next->packet)
        allocated(queue, av_packet_ref(packet, next->packet) == 0);
    if (segment->streaming)
        drop_first_packet(queue, segment);
    else
        claim->last_packet = next;
    return leave(queue, LATCHPIPE_OK);
}

void lp_queue_rewind(lp_claim *claim) {
    claim->last_packet = NULL;
}

void lp_queue_keep_on_cpu(lp_segment_queue *queue, const lp_claim *claim) {
    pthread_mutex_lock(&queue->scheduler->lock);
    if (claim->segment)
        claim->segment->software_only = true;
    pthread_mutex_unlock(&queue->scheduler->lock);
}

static bool is_provisional(const lp_segment *segment, const lp_result *result) {
    return result->position >= segment->settled && !segment->done && !result->fault;
}

/* The oldest segment can always go on until the reader has something to take. */
static bool has_room(const lp_segment_queue *queue, const lp_segment *segment) {
    int limit = result_limit(queue->scheduler);
    if (queue->scheduler->result_count < limit)
        return true;
    return segment == STAILQ_FIRST(&queue->order) &&
           (segment->result_count < FFMIN(limit, OLDEST_SEGMENT_RESULTS) ||
            is_provisional(segment, STAILQ_FIRST(&segment->results)));
}

latchpipe_status lp_queue_place(lp_segment_queue *queue, lp_claim *claim, int64_t index, bool wanted,
                                lp_result **result) {
    *result = NULL;
    pthread_mutex_lock(&queue->scheduler->lock);
    int64_t position = index - claim->first_index;
    while (claim->segment && !queue->failure && wanted && position >= claim->segment->placed &&
           !has_room(queue, claim->segment))
        pthread_cond_wait(&queue->scheduler->for_room, &queue->scheduler->lock);
    lp_segment *segment = claim->segment;
    if (!segment || queue->failure)
        return leave(queue, LATCHPIPE_ERROR_STOPPED);
    if (position >= segment->placed) {
        segment->placed = position + 1;
        *result = wanted ? append_result(queue, segment) : NULL;
        queue->incomplete += *result != NULL;
    }
    if (*result)
        (*result)->position = position;
    int64_t settled = claim->provisional ? position + 1 - MAX_PROVISIONAL : position + 1;
    if (segment->settled < FFMIN(settled, position) && segment == STAILQ_FIRST(&queue->order))
        pthread_cond_signal(&queue->for_reader);
    segment->settled = FFMAX(segment->settled, settled);
    return leave(queue, LATCHPIPE_OK);
}

void lp_queue_mark_provisional(lp_segment_queue *queue, const lp_claim *claim) {
    pthread_mutex_lock(&queue->scheduler->lock);
    for (lp_result *result = claim->segment ? STAILQ_FIRST(&claim->segment->results) : NULL; result;
         result = STAILQ_NEXT(result, link))
        result->found_damaged |= result->position >= claim->segment->settled;
    pthread_mutex_unlock(&queue->scheduler->lock);
}

void lp_queue_withdraw_provisional(lp_segment_queue *queue, const lp_claim *claim) {
    pthread_mutex_lock(&queue->scheduler->lock);
    lp_segment *segment = claim->segment;
    for (lp_result *result = segment ? STAILQ_FIRST(&segment->results) : NULL; result;
         result = STAILQ_NEXT(result, link)) {
        if (result->fault || result->position < segment->settled)
            continue;
        result->withdrawn = true;
        segment->placed = FFMIN(segment->placed, result->position);
    }
    pthread_cond_signal(&queue->for_reader);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

void lp_queue_complete(lp_segment_queue *queue, lp_result *result) {
    pthread_mutex_lock(&queue->scheduler->lock);
    result->ready = true;
    queue->incomplete--;
    if (queue->failure || result == STAILQ_FIRST(&STAILQ_FIRST(&queue->order)->results))
        pthread_cond_signal(&queue->for_reader);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

void lp_queue_report(lp_segment_queue *queue, const lp_claim *claim, const char *message) {
    pthread_mutex_lock(&queue->scheduler->lock);
    append_fault(queue, claim->segment, message);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

void lp_queue_release(lp_segment_queue *queue, lp_claim *claim) {
    pthread_mutex_lock(&queue->scheduler->lock);
    if (claim->segment) {
        claim->segment->placed = FFMAX(claim->segment->placed, claim->frames);
        queue->misnumbered |= claim->misnumbered;
        mark_done(queue, claim->segment);
    }
    claim->segment = NULL;
    if (--queue->decoders == 0)
        pthread_cond_signal(&queue->for_reader);
    pthread_mutex_unlock(&queue->scheduler->lock);
}

static void recycle(lp_segment_queue *queue, lp_result *result) {
    av_buffer_unref(&result->picture);
    av_freep((void *)&result->fault);
    STAILQ_INSERT_HEAD(&queue->scheduler->free_results, result, link);
}

static lp_result *pop_result(lp_segment_queue *queue, lp_segment *segment) {
    lp_result *result = STAILQ_FIRST(&segment->results);
    STAILQ_REMOVE_HEAD(&segment->results, link);
    segment->result_count--;
    queue->scheduler->result_count--;
    int limit = result_limit(queue->scheduler);
    bool too_few_for_margin = limit < OLDEST_SEGMENT_RESULTS;
    if (too_few_for_margin || segment->result_count == OLDEST_SEGMENT_RESULTS - WAKE_MARGIN ||
        queue->scheduler->result_count == limit - FFMAX(WAKE_MARGIN, limit / WAKE_FRACTION))
        pthread_cond_broadcast(&queue->scheduler->for_room);
    return result;
}

/* The next result, if it is ready. Segments that have no more are freed on the way. */
static lp_result *take_ready(lp_segment_queue *queue) {
    for (lp_segment *segment = STAILQ_FIRST(&queue->order); segment; segment = STAILQ_FIRST(&queue->order)) {
        lp_result *first = STAILQ_FIRST(&segment->results);
        for (; first && first->ready && first->withdrawn; first = STAILQ_FIRST(&segment->results))
            recycle(queue, pop_result(queue, segment));
        if (first && (!first->ready || is_provisional(segment, first)))
            return NULL;
        if (first) {
            first->frame.damaged |= first->found_damaged;
            return pop_result(queue, segment);
        }
        if (!segment->done || segment == queue->open)
            break;
        STAILQ_REMOVE_HEAD(&queue->order, order);
        free(segment);
        /* Of the decoders that wait for room, only the oldest segment's has gained any. */
        if (!STAILQ_EMPTY(&queue->order) && STAILQ_FIRST(&queue->order)->claim)
            pthread_cond_broadcast(&queue->scheduler->for_room);
    }
    return NULL;
}

latchpipe_status lp_queue_next(lp_segment_queue *queue, const lp_result **result, latchpipe_error *error) {
    struct timespec deadline = lp_next_check();
    pthread_mutex_lock(&queue->scheduler->lock);
    if (queue->being_read)
        recycle(queue, queue->being_read);
    latchpipe_status status = LATCHPIPE_OK;
    do {
        queue->being_read = queue->failure ? NULL : take_ready(queue);
        if (queue->failure)
            status = lp_pass_on(queue->failure, &queue->error, error);
        else if (queue->input_ended && STAILQ_EMPTY(&queue->order))
            status = LATCHPIPE_END;
    } while (!queue->being_read && status == LATCHPIPE_OK &&
             pthread_cond_timedwait(&queue->for_reader, &queue->scheduler->lock, &deadline) == 0);
    *result = queue->being_read;
    pthread_mutex_unlock(&queue->scheduler->lock);
    return status;
}

void lp_queue_close(lp_segment_queue *queue) {
    lp_scheduler *scheduler = queue->scheduler;
    pthread_mutex_lock(&scheduler->lock);
    lp_queue_fail_locked(queue, LATCHPIPE_ERROR_STOPPED, NULL);
    while (queue->decoders > 0 || queue->incomplete > 0)
        pthread_cond_wait(&queue->for_reader, &scheduler->lock);
    for (lp_segment *segment = STAILQ_FIRST(&queue->order), *next = NULL; segment; segment = next) {
        next = STAILQ_NEXT(segment, order);
        while (!STAILQ_EMPTY(&segment->packets))
            drop_first_packet(queue, segment);
        while (!STAILQ_EMPTY(&segment->results))
            recycle(queue, pop_result(queue, segment));
        free(segment);
    }
    if (queue->being_read)
        recycle(queue, queue->being_read);
    TAILQ_REMOVE(&scheduler->queues, queue, link);
    scheduler->queue_count--;
    queue->account->queues--;
    pthread_mutex_unlock(&scheduler->lock);
    pthread_cond_destroy(&queue->for_demuxer);
    pthread_cond_destroy(&queue->for_reader);
    free(queue);
}
