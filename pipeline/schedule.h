/* Shares one pool of decoders, and one budget of memory, among the queues of any number of jobs. */
#ifndef LATCHPIPE_PIPELINE_SCHEDULE_H
#define LATCHPIPE_PIPELINE_SCHEDULE_H

#include "pipeline/runs.h"

/* `result_bytes` is the most that one frame's features can take. NULL if memory is short. */
lp_schedule *lp_schedule_open(int cores, size_t result_bytes);

/* Says that no more queues will open, so that decoders leave as the work runs out. */
void lp_schedule_seal(lp_schedule *schedule);

/* Says how many jobs are running or still to come. Cores are kept free for them. */
void lp_schedule_expect(lp_schedule *schedule, int64_t jobs);

/* Fails every queue, later ones too, and sends the decoders away. */
void lp_schedule_fail(lp_schedule *schedule, latchpipe_status status, const latchpipe_error *error);

/* The first failure, or LATCHPIPE_OK. */
latchpipe_status lp_schedule_status(lp_schedule *schedule, latchpipe_error *error);

/* Waits for a run, from any queue. False when there will be no more for this decoder. */
bool lp_schedule_claim(lp_schedule *schedule, lp_claim *claim);

/* Says whether an NVDEC decoder's session is working, which decides what CPU decoders take. */
void lp_schedule_set_session(lp_schedule *schedule, lp_claim *claim, bool working);

/* Leaves the rest of the claimed queue to CPU decoders. */
void lp_schedule_refuse_nvdec(lp_schedule *schedule, const lp_claim *claim);

/* While it is set, CPU decoders take nothing that NVDEC could. It ends once a session works or fails. */
void lp_schedule_hold_cpu(lp_schedule *schedule, bool hold);

/* Call it once the queues are closed and the decoders have left. NULL is allowed. */
void lp_schedule_close(lp_schedule *schedule);

#endif
