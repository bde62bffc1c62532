/* How many CPU cores there are to use, and threads to put on them. */
#ifndef LATCHPIPE_COMMON_THREADS_H
#define LATCHPIPE_COMMON_THREADS_H

#include <latchpipe/common.h>
#include <pthread.h>
#include <semaphore.h>

/* `requested` if it is positive; otherwise what the affinity mask and a container's quota allow. */
int lp_count_cores(int requested);

/* The cores that a pool of threads may keep busy. Each thread holds one while it computes. */
typedef struct lp_cores {
    int count;
    sem_t free;
} lp_cores;

/* `requested` is as above. */
void lp_cores_init(lp_cores *cores, int requested);

void lp_cores_free(lp_cores *cores);

/* For threads that block all signals, so that the wait is never cut short. */
static inline void lp_take_core(lp_cores *cores) {
    sem_wait(&cores->free);
}

static inline void lp_give_core(lp_cores *cores) {
    sem_post(&cores->free);
}

/* The time for pthread_cond_timedwait at which a waiting thread should next ask whether to stop. */
struct timespec lp_next_check(void);

/* Starts a thread with every signal blocked, so that signals reach the program's own threads. */
latchpipe_status lp_start_thread(pthread_t *thread, void *(*work)(void *), void *argument,
                                 latchpipe_error *error);

#endif
