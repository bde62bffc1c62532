/* How many CPU cores there are to use, and threads to put on them. */
#ifndef LATCHPIPE_PIPELINE_CORES_H
#define LATCHPIPE_PIPELINE_CORES_H

#include <latchpipe/common.h>
#include <pthread.h>

/* `requested` if it is positive; otherwise what the affinity mask and a container's quota allow. */
int lp_count_cores(int requested);

/* Starts a thread with every signal blocked, so that signals reach the program's own threads. */
latchpipe_status lp_start_thread(pthread_t *thread, void *(*work)(void *), void *argument,
                                 latchpipe_error *error);

#endif
