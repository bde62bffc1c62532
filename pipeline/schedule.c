/* Decides which decoder gets which run.
 *
 * Without NVDEC, every decoder takes the oldest run. An NVDEC session is many times as fast as a core, so a
 * CPU decoder on an old run would hold up all the results behind it. Once a session works, sessions take the
 * oldest runs, from CPU decoders if need be, and CPU decoders work far enough ahead to finish in time. */
#include "pipeline/runs_state.h"

enum {
    MAX_LEAD_FRAMES = 4000,   /* how far ahead of the sessions the CPU may work */
    FRAMES_PER_SESSION = 150, /* the work that repays the start of one more */
    RESERVED_CORES = 4,       /* left to the threads that feed the GPU and write the file */
    TAKE_OVER_FRACTION = 4,   /* a session takes over a run of which more than this part is left */
};

typedef struct backlog {
    int runs, waiting_runs;
    int64_t frames, waiting_frames;
} backlog;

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
    int64_t lead = frames * runs->nvdec_speed;
    return lead <= MAX_LEAD_FRAMES && runs->plan.cores > RESERVED_CORES ? lead : 0;
}

bool lp_runs_has_enough_work(const lp_runs *runs) {
    backlog sum = measure(runs);
    if (sum.waiting_runs < runs->plan.cores)
        return false;
    int64_t for_sessions = (int64_t)(runs->sessions_proven + 1) * FRAMES_PER_SESSION;
    int64_t for_helpers = 5 * lead_for(runs, sum.waiting_frames / sum.waiting_runs) / 4;
    return runs->sessions_proven == 0 || sum.waiting_frames >= FFMAX(for_sessions, for_helpers);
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
    return claim->rank < runs->plan.cores - RESERVED_CORES ? newest : NULL;
}

/* The driver starts sessions one at a time, so each waits until the one before it works. */
static void admit_session(const lp_runs *runs, lp_claim *claim) {
    if (claim->session == LP_SESSION_WAITING && claim->rank <= runs->sessions_proven &&
        measure(runs).frames >= (int64_t)claim->rank * FRAMES_PER_SESSION)
        claim->session = LP_SESSION_UNTRIED;
}

/* It also closes them one at a time, so those beyond one for each engine leave before the end. */
static bool is_surplus(const lp_runs *runs, const lp_claim *claim) {
    int64_t surplus = claim->rank + 1 - claim->engines;
    return runs->input_ended && measure(runs).waiting_frames < surplus * FRAMES_PER_SESSION;
}

static lp_run *find_run(const lp_runs *runs, lp_claim *claim) {
    if (!runs->primed || (runs->cpu_held && !claim->nvdec))
        return NULL;
    if (!claim->nvdec)
        return runs->sessions > 0 ? find_ahead_of_sessions(runs, claim) : find_oldest(runs, false);
    admit_session(runs, claim);
    if (claim->session == LP_SESSION_WAITING || is_surplus(runs, claim))
        return NULL;
    return find_oldest(runs, claim->session != LP_SESSION_FAILED);
}

static void assign(lp_runs *runs, lp_claim *claim, lp_run *run) {
    if (run->claim) {
        run->claim->run = NULL;
        pthread_cond_broadcast(&runs->for_room);
    }
    run->claim = claim;
    claim->run = run;
    claim->first_index = run->first_index;
    claim->end_index = run->closed && !run->uncounted ? run->first_index + run->frames : INT64_MAX;
    claim->threads = FFMAX(runs->plan.cores / FFMAX(measure(runs).runs, 1), 1);
    claim->repeatable = !run->streaming;
    claim->software_only = run->software_only;
    lp_runs_rewind(claim);
    pthread_cond_signal(&runs->for_demuxer);
}

bool lp_runs_claim(lp_runs *runs, lp_claim *claim) {
    pthread_mutex_lock(&runs->lock);
    lp_run *run = NULL;
    while (!runs->failure) {
        run = find_run(runs, claim);
        /* A session that finds nothing now never will, and closing it early takes no time from the job. */
        if (run || (runs->input_ended && (TAILQ_EMPTY(&runs->work) || claim->session != LP_SESSION_WAITING)))
            break;
        pthread_cond_wait(&runs->for_work, &runs->lock);
    }
    if (run)
        assign(runs, claim, run);
    pthread_mutex_unlock(&runs->lock);
    return run != NULL;
}

void lp_runs_hold_cpu(lp_runs *runs, bool hold) {
    pthread_mutex_lock(&runs->lock);
    runs->cpu_held = hold;
    pthread_cond_broadcast(&runs->for_work);
    pthread_mutex_unlock(&runs->lock);
}

void lp_runs_set_session(lp_runs *runs, lp_claim *claim, bool working) {
    if (claim->session == (working ? LP_SESSION_WORKING : LP_SESSION_FAILED))
        return;
    pthread_mutex_lock(&runs->lock);
    runs->sessions += working - (claim->session == LP_SESSION_WORKING);
    if (working)
        runs->sessions_proven = FFMAX(runs->sessions_proven, claim->rank + 1);
    runs->nvdec_speed = runs->sessions >= claim->engines ? claim->engines * claim->speed : 0;
    runs->cpu_held = false;
    claim->session = working ? LP_SESSION_WORKING : LP_SESSION_FAILED;
    pthread_cond_broadcast(&runs->for_work);
    pthread_cond_signal(&runs->for_demuxer);
    pthread_mutex_unlock(&runs->lock);
}
