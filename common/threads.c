#include "common/threads.h"

#include <latchpipe/job.h>
#include <libavutil/common.h>
#include <libavutil/cpu.h>
#include <limits.h>
#include <signal.h>
#include <time.h>

enum { PATIENCE_NANOSECONDS = 100000000, NANOSECONDS_PER_SECOND = 1000000000 };

/* Reads up to two numbers from a file; those that it lacks stay as they are. */
static void read_numbers(const char *path, long *first, long *second) {
    char line[64];
    FILE *file = fopen(path, "re");
    if (!file)
        return;
    if (fgets(line, sizeof line, file)) {
        char *rest = NULL;
        *first = strtol(line, &rest, 10);
        if (second)
            *second = strtol(rest, NULL, 10);
    }
    (void)fclose(file);
}

int lp_count_cores(int requested) {
    if (requested > 0)
        return requested;
    long cores = FFMIN(av_cpu_count(), LATCHPIPE_MAX_THREADS), quota = 0, period = 0;
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", &quota, NULL);
    read_numbers("/sys/fs/cgroup/cpu/cpu.cfs_period_us", &period, NULL);
    read_numbers("/sys/fs/cgroup/cpu.max", &quota, &period);
    return (int)(quota > 0 && period > 0 ? FFMIN(cores, (quota + period - 1) / period) : cores);
}

void lp_cores_init(lp_cores *cores, int requested) {
    cores->count = lp_count_cores(requested);
    /* With all of the machine to use, the kernel shares it out better: taking turns leaves cores idle. */
    bool unlimited = cores->count >= lp_count_cores(0);
    sem_init(&cores->free, 0, unlimited ? SEM_VALUE_MAX : (unsigned)cores->count);
}

void lp_cores_free(lp_cores *cores) {
    sem_destroy(&cores->free);
}

struct timespec lp_next_check(void) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_nsec += PATIENCE_NANOSECONDS;
    deadline.tv_sec += deadline.tv_nsec / NANOSECONDS_PER_SECOND;
    deadline.tv_nsec %= NANOSECONDS_PER_SECOND;
    return deadline;
}

latchpipe_status lp_start_thread(pthread_t *thread, void *(*work)(void *), void *argument,
                                 latchpipe_error *error) {
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(thread, NULL, work, argument);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return result == 0
               ? LATCHPIPE_OK
               : latchpipe_fail(error, LATCHPIPE_ERROR_MEMORY, "cannot start a thread; try fewer threads");
}
