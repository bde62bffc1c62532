/* Keeps the queue of runs: its packets, its results, their bounds and their order.
 *
 * A run's first index is the sum of the frames that earlier runs promise, so it is known before they are
 * decoded, and frames lost in one run do not renumber the next. Only after a run whose frames cannot be
 * counted from its packets does the demuxer wait for the decoder's count. */
#include "pipeline/runs_state.h"

#include "io/decoded.h"
#include "pipeline/cores.h"

enum {
    MEBIBYTE = 1 << 20,
    PACKET_MEBIBYTES_PER_CORE = 24,
    RESULT_MEBIBYTES_PER_CORE = 44,
    MAX_BUDGET_CORES = 16,
    PACKET_OVERHEAD = 512, /* bytes of bookkeeping */
    MAX_RESULTS = 8192,
    OLDEST_RUN_RESULTS = 32, /* what the oldest run may hold in a full queue */
    WAKE_MARGIN = 16,        /* results read before waiting decoders are woken */
};

/* For all queues together. */
static size_t budget(const lp_schedule *schedule, size_t mebibytes_per_core) {
    int cores = schedule->sessions_proven ? MAX_BUDGET_CORES : FFMIN(schedule->cores, MAX_BUDGET_CORES);
    return cores * mebibytes_per_core * MEBIBYTE;
}

static int result_limit(const lp_schedule *schedule) {
    size_t count = budget(schedule, RESULT_MEBIBYTES_PER_CORE) / FFMAX(schedule->result_bytes, 1);
    return (int)FFMAX(FFMIN(count, MAX_RESULTS), 2 * (size_t)WAKE_MARGIN);
}

lp_runs *lp_runs_open(lp_schedule *schedule, const lp_runs_plan *plan) {
    lp_runs *runs = calloc(1, sizeof *runs);
    if (!runs)
        return NULL;
    runs->schedule = schedule;
    runs->plan = *plan;
    runs->primed = plan->live;
    pthread_cond_init(&runs->for_demuxer, NULL);
    pthread_cond_init(&runs->for_reader, NULL);
    STAILQ_INIT(&runs->order);
    TAILQ_INIT(&runs->work);
    pthread_mutex_lock(&schedule->lock);
    TAILQ_INSERT_TAIL(&schedule->queues, runs, link);
    schedule->queue_count++;
    runs->serial = ++schedule->queues_opened;
    runs->failure = schedule->failure;
    runs->error = schedule->error;
    pthread_mutex_unlock(&schedule->lock);
    return runs;
}

void lp_runs_fail_locked(lp_runs *runs, latchpipe_status status, const latchpipe_error *error) {
    if (!runs->failure)
        runs->failure = error ? lp_pass_on(status, error, &runs->error) : lp_stopped(&runs->error);
    pthread_cond_broadcast(&runs->for_demuxer);
    pthread_cond_broadcast(&runs->schedule->for_work);
    pthread_cond_broadcast(&runs->schedule->for_room);
    pthread_cond_broadcast(&runs->for_reader);
}

void lp_runs_fail(lp_runs *runs, latchpipe_status status, const latchpipe_error *error) {
    pthread_mutex_lock(&runs->schedule->lock);
    lp_runs_fail_locked(runs, status, error);
    pthread_mutex_unlock(&runs->schedule->lock);
}

/* Fails the job unless an allocation succeeded, and says which. */
static bool allocated(lp_runs *runs, bool success) {
    latchpipe_error error;
    if (!success)
        lp_runs_fail_locked(runs, lp_out_of_memory(&error), &error);
    return success;
}

/* Unlocks, and returns `status` unless the job has failed. */
static latchpipe_status leave(lp_runs *runs, latchpipe_status status) {
    if (runs->failure)
        status = LATCHPIPE_ERROR_STOPPED;
    pthread_mutex_unlock(&runs->schedule->lock);
    return status;
}

bool lp_runs_failed(lp_runs *runs) {
    pthread_mutex_lock(&runs->schedule->lock);
    return leave(runs, LATCHPIPE_OK) != LATCHPIPE_OK;
}

static void drop_first_packet(lp_runs *runs, lp_run *run) {
    lp_queued_packet *first = STAILQ_FIRST(&run->packets);
    size_t bytes = (size_t)first->packet->size + PACKET_OVERHEAD;
    STAILQ_REMOVE_HEAD(&run->packets, link);
    run->packet_bytes -= bytes;
    runs->packet_bytes -= bytes;
    av_packet_free(&first->packet);
    free(first);
    pthread_cond_signal(&runs->for_demuxer);
}

static void mark_done(lp_runs *runs, lp_run *run) {
    while (!STAILQ_EMPTY(&run->packets))
        drop_first_packet(runs, run);
    run->done = true;
    run->claim = NULL;
    TAILQ_REMOVE(&runs->work, run, work);
    pthread_cond_signal(&runs->for_demuxer);
    pthread_cond_signal(&runs->for_reader);
    if (TAILQ_EMPTY(&runs->work))
        pthread_cond_broadcast(&runs->schedule->for_work);
}

static lp_result *append_result(lp_runs *runs, lp_run *run) {
    lp_result *result = STAILQ_FIRST(&runs->schedule->spare_results);
    if (result)
        STAILQ_REMOVE_HEAD(&runs->schedule->spare_results, link);
    else
        result = calloc(1, sizeof *result);
    if (!allocated(runs, result != NULL))
        return NULL;
    *result = (lp_result){.storage = result->storage, .capacity = result->capacity};
    STAILQ_INSERT_TAIL(&run->results, result, link);
    run->result_count++;
    runs->schedule->result_count++;
    return result;
}

static void append_fault(lp_runs *runs, lp_run *run, const char *message) {
    lp_result *result = run ? append_result(runs, run) : NULL;
    if (!result)
        return;
    result->fault = av_strdup(message);
    result->ready = allocated(runs, result->fault != NULL);
    pthread_cond_signal(&runs->for_reader);
}

static void rest_demuxer(lp_runs *runs) {
    if (!runs->primed)
        pthread_cond_broadcast(&runs->schedule->for_work);
    runs->primed = true;
    pthread_cond_wait(&runs->for_demuxer, &runs->schedule->lock);
}

/* A run with no wanted frame is done at once, undecoded. */
static void close_run(lp_runs *runs, lp_run *run) {
    run->closed = true;
    bool wanted = run->time_is_wanted &&
                  lp_next_wanted(&runs->plan.selection, run->first_index) < run->first_index + run->frames;
    if (!wanted && !run->uncounted && !run->claim && !run->done)
        mark_done(runs, run);
    else
        pthread_cond_broadcast(&runs->schedule->for_work);
}

/* Closes the open run and returns the index that follows it. */
static int64_t end_run(lp_runs *runs) {
    lp_run *run = runs->open;
    if (!run)
        return 0;
    close_run(runs, run);
    while (run->uncounted && !run->done && !runs->failure)
        rest_demuxer(runs);
    runs->open = NULL;
    pthread_cond_signal(&runs->for_reader);
    return run->first_index + (run->uncounted ? run->placed : run->frames);
}

latchpipe_status lp_runs_begin(lp_runs *runs) {
    pthread_mutex_lock(&runs->schedule->lock);
    int64_t index = end_run(runs);
    if (lp_next_wanted(&runs->plan.selection, index) == INT64_MAX)
        return leave(runs, LATCHPIPE_END);
    while (!runs->failure && lp_runs_has_enough_work(runs))
        rest_demuxer(runs);
    lp_run *run = runs->open = calloc(1, sizeof *run);
    if (allocated(runs, run != NULL)) {
        run->first_index = index;
        STAILQ_INIT(&run->packets);
        STAILQ_INIT(&run->results);
        STAILQ_INSERT_TAIL(&runs->order, run, order);
        TAILQ_INSERT_TAIL(&runs->work, run, work);
    }
    return leave(runs, LATCHPIPE_OK);
}

static void append_packet(lp_runs *runs, lp_run *run, const AVPacket *packet) {
    lp_queued_packet *queued = malloc(sizeof *queued);
    if (queued)
        queued->packet = av_packet_clone(packet);
    if (!allocated(runs, queued && queued->packet)) {
        free(queued);
        return;
    }
    STAILQ_INSERT_TAIL(&run->packets, queued, link);
    run->packet_bytes += (size_t)packet->size + PACKET_OVERHEAD;
    runs->packet_bytes += (size_t)packet->size + PACKET_OVERHEAD;
    run->streaming |=
        runs->plan.live || run->packet_bytes > budget(runs->schedule, PACKET_MEBIBYTES_PER_CORE) / 2;
    if (run->streaming) {
        runs->primed = true;
        pthread_cond_broadcast(&runs->schedule->for_work);
    }
}

/* Beyond its share of the budget, a queue may hold only the run that no decoder can take until it is whole.
 */
static bool holds_too_much(const lp_runs *runs, const lp_run *open) {
    const lp_schedule *schedule = runs->schedule;
    return runs->packet_bytes > budget(schedule, PACKET_MEBIBYTES_PER_CORE) / (size_t)schedule->queue_count &&
           (open->streaming || runs->packet_bytes > open->packet_bytes);
}

latchpipe_status lp_runs_add(lp_runs *runs, const AVPacket *packet, lp_packet_facts facts,
                             bool time_is_wanted) {
    pthread_mutex_lock(&runs->schedule->lock);
    lp_run *run = runs->open;
    if (run->done)
        return leave(runs, LATCHPIPE_END);
    run->frames += facts.shown;
    run->uncounted |= facts.uncounted;
    run->software_only |= facts.software_only;
    run->time_is_wanted |= time_is_wanted;
    if (packet)
        append_packet(runs, run, packet);
    while (!runs->failure && holds_too_much(runs, run))
        rest_demuxer(runs);
    return leave(runs, LATCHPIPE_OK);
}

void lp_runs_add_fault(lp_runs *runs, const char *message) {
    pthread_mutex_lock(&runs->schedule->lock);
    append_fault(runs, runs->open, message);
    pthread_mutex_unlock(&runs->schedule->lock);
}

void lp_runs_end_input(lp_runs *runs) {
    pthread_mutex_lock(&runs->schedule->lock);
    if (runs->open)
        close_run(runs, runs->open);
    runs->open = NULL;
    runs->primed = runs->input_ended = true;
    pthread_cond_broadcast(&runs->schedule->for_work);
    pthread_cond_signal(&runs->for_reader);
    pthread_mutex_unlock(&runs->schedule->lock);
}

latchpipe_status lp_runs_next_packet(lp_runs *runs, lp_claim *claim, AVPacket *packet) {
    pthread_mutex_lock(&runs->schedule->lock);
    lp_run *run = claim->run;
    if (!run)
        return leave(runs, LATCHPIPE_ERROR_STOPPED);
    while (!run->closed && STAILQ_EMPTY(&run->packets) && !runs->failure)
        pthread_cond_wait(&runs->schedule->for_work, &runs->schedule->lock);
    lp_queued_packet *next =
        claim->last_packet ? STAILQ_NEXT(claim->last_packet, link) : STAILQ_FIRST(&run->packets);
    if (!next)
        return leave(runs, LATCHPIPE_END);
    allocated(runs, av_packet_ref(packet, next->packet) == 0);
    if (run->streaming)
        drop_first_packet(runs, run);
    else
        claim->last_packet = next;
    return leave(runs, LATCHPIPE_OK);
}

void lp_runs_rewind(lp_claim *claim) {
    claim->last_packet = NULL;
    claim->position = 0;
}

static bool has_room(const lp_runs *runs, const lp_run *run) {
    return runs->schedule->result_count < result_limit(runs->schedule) ||
           (run == STAILQ_FIRST(&runs->order) && run->result_count < OLDEST_RUN_RESULTS);
}

latchpipe_status lp_runs_place(lp_runs *runs, lp_claim *claim, bool wanted, lp_result **result) {
    *result = NULL;
    pthread_mutex_lock(&runs->schedule->lock);
    int64_t position = claim->position++;
    while (claim->run && !runs->failure && wanted && position >= claim->run->placed &&
           !has_room(runs, claim->run))
        pthread_cond_wait(&runs->schedule->for_room, &runs->schedule->lock);
    lp_run *run = claim->run;
    if (!run || runs->failure)
        return leave(runs, LATCHPIPE_ERROR_STOPPED);
    /* A frame beyond the promised ones would take the next run's first index. */
    if (position >= run->placed && (run->uncounted || position < run->frames)) {
        run->placed++;
        *result = wanted ? append_result(runs, run) : NULL;
        runs->incomplete += *result != NULL;
    }
    return leave(runs, LATCHPIPE_OK);
}

void lp_runs_complete(lp_runs *runs, lp_result *result) {
    pthread_mutex_lock(&runs->schedule->lock);
    result->ready = true;
    runs->incomplete--;
    if (runs->failure || result == STAILQ_FIRST(&STAILQ_FIRST(&runs->order)->results))
        pthread_cond_signal(&runs->for_reader);
    pthread_mutex_unlock(&runs->schedule->lock);
}

void lp_runs_report(lp_runs *runs, const lp_claim *claim, const char *message) {
    pthread_mutex_lock(&runs->schedule->lock);
    append_fault(runs, claim->run, message);
    pthread_mutex_unlock(&runs->schedule->lock);
}

static void report_losses(lp_runs *runs, lp_run *run, int64_t given, lp_run_ending ending) {
    if (run->uncounted ? !ending.had_errors : given == run->frames && !ending.unmarked_damage)
        return;
    char message[sizeof runs->error.message];
    int64_t last = run->first_index + FFMAX(run->uncounted ? given : run->frames, 1) - 1;
    if (run->uncounted || given >= run->frames)
        (void)snprintf(message, sizeof message,
                       "%s: damaged data was skipped among frames %" PRId64 " to %" PRId64, runs->plan.name,
                       run->first_index, last);
    else
        (void)snprintf(message, sizeof message,
                       "%s: %" PRId64 " of frames %" PRId64 " to %" PRId64 " could not be decoded",
                       runs->plan.name, run->frames - given, run->first_index, last);
    append_fault(runs, run, message);
}

void lp_runs_release(lp_runs *runs, lp_claim *claim, lp_run_ending ending) {
    pthread_mutex_lock(&runs->schedule->lock);
    if (claim->run && ending.whole)
        report_losses(runs, claim->run, claim->position, ending);
    if (claim->run)
        mark_done(runs, claim->run);
    claim->run = NULL;
    if (--runs->decoders == 0)
        pthread_cond_signal(&runs->for_reader);
    pthread_mutex_unlock(&runs->schedule->lock);
}

static void recycle(lp_runs *runs, lp_result *result) {
    av_freep((void *)&result->fault);
    STAILQ_INSERT_HEAD(&runs->schedule->spare_results, result, link);
}

static lp_result *pop_result(lp_runs *runs, lp_run *run) {
    lp_result *result = STAILQ_FIRST(&run->results);
    STAILQ_REMOVE_HEAD(&run->results, link);
    run->result_count--;
    runs->schedule->result_count--;
    if (run->result_count == OLDEST_RUN_RESULTS - WAKE_MARGIN ||
        runs->schedule->result_count == result_limit(runs->schedule) - WAKE_MARGIN)
        pthread_cond_broadcast(&runs->schedule->for_room);
    return result;
}

/* The next result, if it is ready. Runs that have no more are freed on the way. */
static lp_result *take_ready(lp_runs *runs) {
    for (lp_run *run = STAILQ_FIRST(&runs->order); run; run = STAILQ_FIRST(&runs->order)) {
        if (!STAILQ_EMPTY(&run->results))
            return STAILQ_FIRST(&run->results)->ready ? pop_result(runs, run) : NULL;
        if (!run->done || run == runs->open)
            break;
        STAILQ_REMOVE_HEAD(&runs->order, order);
        free(run);
        pthread_cond_broadcast(&runs->schedule->for_room);
    }
    return NULL;
}

latchpipe_status lp_runs_next(lp_runs *runs, const lp_result **result, latchpipe_error *error) {
    struct timespec deadline = lp_next_check();
    pthread_mutex_lock(&runs->schedule->lock);
    if (runs->being_read)
        recycle(runs, runs->being_read);
    latchpipe_status status = LATCHPIPE_OK;
    do {
        runs->being_read = runs->failure ? NULL : take_ready(runs);
        if (runs->failure)
            status = lp_pass_on(runs->failure, &runs->error, error);
        else if (runs->input_ended && STAILQ_EMPTY(&runs->order))
            status = LATCHPIPE_END;
    } while (!runs->being_read && status == LATCHPIPE_OK &&
             pthread_cond_timedwait(&runs->for_reader, &runs->schedule->lock, &deadline) == 0);
    *result = runs->being_read;
    pthread_mutex_unlock(&runs->schedule->lock);
    return status;
}

void lp_runs_close(lp_runs *runs) {
    lp_schedule *schedule = runs->schedule;
    pthread_mutex_lock(&schedule->lock);
    lp_runs_fail_locked(runs, LATCHPIPE_ERROR_STOPPED, NULL);
    while (runs->decoders > 0 || runs->incomplete > 0)
        pthread_cond_wait(&runs->for_reader, &schedule->lock);
    for (lp_run *run = STAILQ_FIRST(&runs->order), *next = NULL; run; run = next) {
        next = STAILQ_NEXT(run, order);
        while (!STAILQ_EMPTY(&run->packets))
            drop_first_packet(runs, run);
        while (!STAILQ_EMPTY(&run->results))
            recycle(runs, pop_result(runs, run));
        free(run);
    }
    if (runs->being_read)
        recycle(runs, runs->being_read);
    TAILQ_REMOVE(&schedule->queues, runs, link);
    schedule->queue_count--;
    pthread_mutex_unlock(&schedule->lock);
    pthread_cond_destroy(&runs->for_demuxer);
    pthread_cond_destroy(&runs->for_reader);
    free(runs);
}
