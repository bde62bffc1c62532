#include "pipeline/matching/parallel.h"

#include "common/errors.h"
#include "common/threads.h"

#include <libavutil/common.h>

typedef struct loop {
    const latchpipe_match_job *job;
    int part_size;
    lp_range_function *work;
    void *context;
    pthread_mutex_t lock; /* of all that follows */
    lp_range rest;
    int64_t failed_at;
    latchpipe_status status;
    latchpipe_error error;
} loop;

static void run(void *argument, int rank) {
    loop *all = argument;
    pthread_mutex_lock(&all->lock);
    while (!all->status && all->rest.first < all->rest.end) {
        const lp_range part = {all->rest.first, FFMIN(all->rest.first + all->part_size, all->rest.end)};
        all->rest.first = part.end;
        bool stop = all->job->should_stop && all->job->should_stop(all->job->user);
        pthread_mutex_unlock(&all->lock);
        latchpipe_error error;
        latchpipe_status status = stop ? lp_stopped(&error) : all->work(all->context, rank, part, &error);
        pthread_mutex_lock(&all->lock);
        if (status && (!all->status || part.first < all->failed_at)) {
            all->failed_at = part.first;
            all->status = lp_pass_on(status, &error, &all->error);
        }
    }
    pthread_mutex_unlock(&all->lock);
}

int lp_count_range_threads(const latchpipe_match_job *job, lp_range whole, int part_size) {
    int64_t parts = (whole.end - whole.first + part_size - 1) / part_size;
    int cores = lp_count_cores(job->threads);
    return (int)av_clip64(parts, 1, FFMIN(cores, LATCHPIPE_MAX_THREADS));
}

latchpipe_status lp_for_each_range(const latchpipe_match_job *job, lp_range whole, int part_size,
                                   lp_range_function *work, void *context, latchpipe_error *error) {
    loop all = {job, part_size, work, context, PTHREAD_MUTEX_INITIALIZER, .rest = whole};
    lp_run_workers(lp_count_range_threads(job, whole, part_size), run, &all);
    return all.status ? lp_pass_on(all.status, &all.error, error) : LATCHPIPE_OK;
}
