/* Decides which decoder gets which run.
 *
 * Without NVDEC, every decoder takes the oldest run. An NVDEC session is many times as fast as a core, so a
 * CPU decoder on an old run would hold up all the results behind it. Once a session works, sessions take the
 * oldest runs, from CPU decoders if need be, and CPU decoders work far enough ahead to finish in time.
 *
 * Among several queues, a decoder goes to the one that has the fewest. With more queues than sessions, most
 * have a decoder to themselves, so a slow one holds up no other, and few results wait for their turn. */
#include "pipeline/runs_state.h"

#include "io/errors.h"

#include <limits.h>

enum {
    MAX_LEAD_FRAMES = 4000,   /* how far ahead of the sessions the CPU may work */
    FRAMES_PER_SESSION = 150, /* the work that repays the start of one more */
    RESERVED_CORES = 4,       /* left to the threads that feed the GPU and write the file */
    TAKE_OVER_FRACTION = 4,   /* a session takes over a run of which more than this part is left */
};

/* What speaks against a run, where several queues offer one. */
enum {
    COST_OF_MOVING = 1, /* to another queue */
    COST_PER_DECODER = 2,
    COST_OF_RESHAPING = 4, /* a session */
    COST_OF_WASTE = 16,    /* a session repeats a CPU decoder's work, or has to do it */
};

typedef struct backlog {
    int runs, waiting_runs;
    int64_t frames, waiting_frames;
} backlog;

lp_schedule *lp_schedule_open(int cores, size_t result_bytes) {
    lp_schedule *schedule = calloc(1, sizeof *schedule);
    if (!schedule)
        return NULL;
    schedule->cores = cores;
    schedule->result_bytes = result_bytes;
    pthread_mutex_init(&schedule->lock, NULL);
    pthread_cond_init(&schedule->for_work, NULL);
    pthread_cond_init(&schedule->for_room, NULL);
    TAILQ_INIT(&schedule->queues);
    STAILQ_INIT(&schedule->spare_results);
    return schedule;
}

static bool is_waiting(const lp_run *run) {
    return !run->claim && (run->closed || run->streaming);
}

static backlog measure(const lp_runs *runs) {
    backlog sum = {0};
    const lp_run *run = NULL;
    TAILQ_FOREACH(run, &runs->work, work) {
        sum.runs++;
        sum.frames += run->frames - run->placed;
        sum.waiting_runs += is_waiting(run);
        sum.waiting_frames += is_waiting(run) ? run->frames : 0;
    }
    return sum;
}

/* What the sessions decode while a core decodes a run of this length, or 0 if the CPU should not help. */
static int64_t lead_for(const lp_runs *runs, int64_t frames) {
    int64_t lead = frames * runs->schedule->busy_engines * runs->plan.session_speed;
    return lead <= MAX_LEAD_FRAMES && runs->schedule->cores > RESERVED_CORES ? lead : 0;
}

/* Each queue supplies an equal part. */
bool lp_runs_has_enough_work(const lp_runs *runs) {
    const lp_schedule *schedule = runs->schedule;
    backlog sum = measure(runs);
    if (sum.waiting_runs == 0 || sum.waiting_runs * schedule->queue_count < schedule->cores)
        return false;
    int64_t for_sessions = (int64_t)(schedule->sessions_proven + 1) * FRAMES_PER_SESSION;
    int64_t for_helpers = 5 * lead_for(runs, sum.waiting_frames / sum.waiting_runs) / 4;
    return schedule->sessions_proven == 0 || runs->plan.session_speed == 0 ||
           sum.waiting_frames * schedule->queue_count >= FFMAX(for_sessions, for_helpers);
}

static bool is_worth_taking_over(const lp_run *run) {
    return run->claim && !run->claim->nvdec && !run->streaming && !run->software_only &&
           (run->frames - run->placed) * TAKE_OVER_FRACTION > run->frames;
}

static lp_run *find_oldest(const lp_runs *runs, bool may_take_over) {
    lp_run *run = NULL;
    TAILQ_FOREACH(run, &runs->work, work) {
        if (is_waiting(run) || (may_take_over && is_worth_taking_over(run)))
            break;
    }
    return run;
}

static bool may_help(const lp_schedule *schedule, const lp_claim *claim) {
    return claim->rank < schedule->cores - RESERVED_CORES;
}

static lp_run *find_ahead_of_sessions(const lp_runs *runs, const lp_claim *claim) {
    lp_run *run = NULL, *newest = NULL;
    int64_t frames_before = 0;
    TAILQ_FOREACH(run, &runs->work, work) {
        if (!is_waiting(run))
            continue;
        if (run->software_only)
            return run;
        int64_t lead = lead_for(runs, run->frames);
        if (!run->streaming && lead > 0 && frames_before >= lead)
            newest = run;
        frames_before += run->frames;
    }
    return may_help(runs->schedule, claim) ? newest : NULL;
}

static lp_run *find_for_cpu(const lp_runs *runs, const lp_claim *claim) {
    const lp_schedule *schedule = runs->schedule;
    bool for_nvdec = runs->plan.session_speed > 0;
    if (for_nvdec && schedule->cpu_held)
        return NULL;
    bool left_over =
        schedule->queue_count > schedule->sessions && runs->decoders == 0 && may_help(schedule, claim);
    return for_nvdec && schedule->sessions > 0 && !left_over ? find_ahead_of_sessions(runs, claim)
                                                             : find_oldest(runs, false);
}

/* The driver starts sessions one at a time, so each waits until the one before it works. */
static void admit_session(const lp_schedule *schedule, lp_claim *claim) {
    if (claim->session != LP_SESSION_WAITING || claim->rank > schedule->sessions_proven)
        return;
    int64_t frames = 0;
    const lp_runs *runs = NULL;
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        frames += runs->plan.session_speed > 0 ? measure(runs).frames : 0;
    }
    if (frames >= (int64_t)claim->rank * FRAMES_PER_SESSION || schedule->expected_jobs > claim->rank)
        claim->session = LP_SESSION_UNTRIED;
}

/* It also closes them one at a time, so those beyond one for each engine leave before the end. */
static bool is_surplus(const lp_runs *runs, const lp_claim *claim) {
    int64_t surplus = claim->rank + 1 - claim->engines;
    return runs->schedule->sealed && runs->input_ended &&
           measure(runs).waiting_frames < surplus * FRAMES_PER_SESSION;
}

static lp_run *find_run(const lp_runs *runs, const lp_claim *claim) {
    if (!runs->primed || runs->failure)
        return NULL;
    if (!claim->nvdec)
        return find_for_cpu(runs, claim);
    if (runs->plan.session_speed == 0 || claim->session == LP_SESSION_WAITING || is_surplus(runs, claim))
        return NULL;
    return find_oldest(runs, claim->session != LP_SESSION_FAILED);
}

static int cost_of(const lp_runs *runs, const lp_run *run, const lp_claim *claim) {
    int cost = runs->decoders * COST_PER_DECODER + (runs->serial != claim->serial) * COST_OF_MOVING;
    if (claim->nvdec && memcmp(&claim->shape, &runs->plan.shape, sizeof claim->shape) != 0)
        cost += COST_OF_RESHAPING;
    if (claim->nvdec && (run->claim || run->streaming || run->software_only))
        cost += COST_OF_WASTE;
    return cost;
}

static int share_of_cores(const lp_schedule *schedule) {
    int64_t sharers = 0;
    const lp_runs *runs = NULL;
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        sharers += measure(runs).runs;
    }
    return (int)FFMAX(schedule->cores / FFMAX3(sharers, schedule->expected_jobs, 1), 1);
}

static void assign(lp_runs *runs, lp_claim *claim, lp_run *run) {
    if (run->claim) {
        run->claim->run = NULL;
        pthread_cond_broadcast(&runs->schedule->for_room);
    }
    runs->decoders++;
    run->claim = claim;
    claim->run = run;
    claim->flow = runs->plan.flow;
    claim->new_flow = claim->serial != runs->serial;
    claim->serial = runs->serial;
    claim->shape = runs->plan.shape;
    claim->first_index = run->first_index;
    claim->end_index = run->closed && !run->uncounted ? run->first_index + run->frames : INT64_MAX;
    claim->threads = share_of_cores(runs->schedule);
    claim->repeatable = !run->streaming;
    claim->software_only = run->software_only;
    lp_runs_rewind(claim);
    pthread_cond_signal(&runs->for_demuxer);
}

static bool assign_cheapest(lp_schedule *schedule, lp_claim *claim) {
    lp_runs *runs = NULL, *chosen_queue = NULL;
    lp_run *chosen = NULL;
    int least = INT_MAX;
    if (claim->nvdec)
        admit_session(schedule, claim);
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        lp_run *run = find_run(runs, claim);
        int cost = run ? cost_of(runs, run, claim) : INT_MAX;
        if (cost < least) {
            least = cost;
            chosen = run;
            chosen_queue = runs;
        }
    }
    if (chosen)
        assign(chosen_queue, claim, chosen);
    return chosen;
}

/* A session that finds nothing once the input has ended never will, and closing it early takes no time from
 * the job. */
static bool may_offer_more(const lp_schedule *schedule, const lp_claim *claim) {
    bool more = !schedule->sealed;
    const lp_runs *runs = NULL;
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        more |= !runs->failure &&
                (!runs->input_ended || (!TAILQ_EMPTY(&runs->work) && claim->session == LP_SESSION_WAITING));
    }
    return more && !schedule->failure;
}

bool lp_schedule_claim(lp_schedule *schedule, lp_claim *claim) {
    pthread_mutex_lock(&schedule->lock);
    bool found = false;
    while (!(found = assign_cheapest(schedule, claim)) && may_offer_more(schedule, claim))
        pthread_cond_wait(&schedule->for_work, &schedule->lock);
    pthread_mutex_unlock(&schedule->lock);
    return found;
}

/* Unlocks after a change that decoders or demuxers may be waiting for. */
static void announce(lp_schedule *schedule) {
    lp_runs *runs = NULL;
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        pthread_cond_signal(&runs->for_demuxer);
    }
    pthread_cond_broadcast(&schedule->for_work);
    pthread_mutex_unlock(&schedule->lock);
}

void lp_schedule_seal(lp_schedule *schedule) {
    pthread_mutex_lock(&schedule->lock);
    schedule->sealed = true;
    announce(schedule);
}

void lp_schedule_expect(lp_schedule *schedule, int64_t jobs) {
    pthread_mutex_lock(&schedule->lock);
    schedule->expected_jobs = jobs;
    pthread_mutex_unlock(&schedule->lock);
}

void lp_schedule_hold_cpu(lp_schedule *schedule, bool hold) {
    pthread_mutex_lock(&schedule->lock);
    schedule->cpu_held = hold;
    announce(schedule);
}

void lp_schedule_set_session(lp_schedule *schedule, lp_claim *claim, bool working) {
    if (claim->session == (working ? LP_SESSION_WORKING : LP_SESSION_FAILED))
        return;
    pthread_mutex_lock(&schedule->lock);
    schedule->sessions += working - (claim->session == LP_SESSION_WORKING);
    if (working)
        schedule->sessions_proven = FFMAX(schedule->sessions_proven, claim->rank + 1);
    schedule->busy_engines = schedule->sessions >= claim->engines ? claim->engines : 0;
    schedule->cpu_held = false;
    claim->session = working ? LP_SESSION_WORKING : LP_SESSION_FAILED;
    announce(schedule);
}

void lp_schedule_refuse_nvdec(lp_schedule *schedule, const lp_claim *claim) {
    pthread_mutex_lock(&schedule->lock);
    lp_runs *runs = NULL;
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        if (runs->serial == claim->serial)
            runs->plan.session_speed = 0;
    }
    announce(schedule);
}

void lp_schedule_fail(lp_schedule *schedule, latchpipe_status status, const latchpipe_error *error) {
    pthread_mutex_lock(&schedule->lock);
    if (!schedule->failure)
        schedule->failure =
            error ? lp_pass_on(status, error, &schedule->error) : lp_stopped(&schedule->error);
    lp_runs *runs = NULL;
    TAILQ_FOREACH(runs, &schedule->queues, link) {
        lp_runs_fail_locked(runs, status, &schedule->error);
    }
    announce(schedule);
}

latchpipe_status lp_schedule_status(lp_schedule *schedule, latchpipe_error *error) {
    pthread_mutex_lock(&schedule->lock);
    latchpipe_status status = schedule->failure;
    if (status && error)
        *error = schedule->error;
    pthread_mutex_unlock(&schedule->lock);
    return status;
}

void lp_schedule_close(lp_schedule *schedule) {
    if (!schedule)
        return;
    for (lp_result *result = STAILQ_FIRST(&schedule->spare_results), *next = NULL; result; result = next) {
        next = STAILQ_NEXT(result, link);
        av_free(result->storage);
        free(result);
    }
    pthread_cond_destroy(&schedule->for_work);
    pthread_cond_destroy(&schedule->for_room);
    pthread_mutex_destroy(&schedule->lock);
    free(schedule);
}
