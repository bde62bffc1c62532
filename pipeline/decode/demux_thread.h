/* The first stage: cuts the source into segments. */
#ifndef LATCHPIPE_PIPELINE_DECODE_DEMUX_THREAD_H
#define LATCHPIPE_PIPELINE_DECODE_DEMUX_THREAD_H

#include "pipeline/decode/input.h"

/* A thread's function. Its argument is the lp_input. */
void *lp_demux(void *argument);

#endif
